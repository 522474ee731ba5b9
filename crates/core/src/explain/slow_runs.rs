//! Finds the layers that were slow in the slow runs, which need not be those that are slow in the usual ones.
//!
//! This explains a failed percentile such as a p99. The gate also uses it to see whether it has caught enough slow runs
//! with their layers timed, or should look for more.

use itertools::Itertools;

use crate::model::{Subject, is_within};
use crate::quantity::{Fraction, Nanos};
use crate::samples::{Measured, Series};

/// What the runs that timed the layers show of the slow ones among them.
pub struct SlowRuns<'a> {
    /// The number of those runs that were slow.
    pub slow: usize,
    /// The number of runs that timed the layers.
    pub all: usize,
    /// How much longer than its median each layer took in the slow runs, on average. The worst layer comes first.
    pub excess_by_layer: Vec<(&'a str, Nanos)>,
}

impl<'a> SlowRuns<'a> {
    /// Finds the runs in which `subject` was more than halfway from its median to `tail`, which is the figure that
    /// failed. It returns `None` for a kind of operator, and for a model whose layers cannot be timed.
    pub fn of(measured: &'a Measured, subject: &Subject, tail: Nanos) -> Option<Self> {
        if matches!(subject, Subject::Op(_))
            || measured.inspection.structure.capabilities.layers.why_untimed().is_some()
        {
            return None;
        }
        let mut self_times = measured.samples.undisturbed_self_times();
        self_times.retain(|name, _| is_within(name, subject.name()));
        let all = self_times.first().map_or(0, |(_, times)| times.len());
        let run_times: Vec<Nanos> = (0..all).map(|run| self_times.values().map(|times| times[run]).sum()).collect();
        // Instrumented runs are all slower than plain ones, so only the distance from the median carries over to them.
        let threshold = median(&run_times) + tail.saturating_sub(measured.times(subject).median()?) * Fraction(0.5);
        let slow_runs = run_times.iter().positions(|time| *time > threshold).collect_vec();
        let excess = |times: &[Nanos]| {
            let mean = slow_runs.iter().map(|run| times[*run]).sum::<Nanos>() * Fraction(1.0 / slow_runs.len() as f64);
            mean - median(times)
        };
        let excess_by_layer = self_times
            .into_iter()
            .map(|(name, times)| (name, excess(&times)))
            .filter(|(_, excess)| *excess > Nanos::ZERO)
            .sorted_by(|(_, one), (_, other)| other.0.total_cmp(&one.0))
            .collect();
        Some(Self { slow: slow_runs.len(), all, excess_by_layer })
    }
}

fn median(times: &[Nanos]) -> Nanos {
    Series::of_one_process(times.iter().copied()).median().unwrap_or_default()
}
