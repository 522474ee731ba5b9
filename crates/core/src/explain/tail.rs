//! The layers that were slow in the slow runs, which need not be those that are slow in the usual ones.

use itertools::Itertools;

use crate::model::{Subject, is_within};
use crate::quantity::{Fraction, Nanos};
use crate::samples::{Measured, Series};

/// Of the runs that timed the layers.
pub struct SlowRuns<'a> {
    pub slow: usize,
    pub all: usize,
    /// What each layer took in them beyond its median, on average. The worst is first.
    pub layers: Vec<(&'a str, Nanos)>,
}

impl<'a> SlowRuns<'a> {
    /// A run is slow if it lies nearer to `tail` than to the median, or beyond it. `None` without such layers.
    pub fn of(measured: &'a Measured, subject: &Subject, tail: Nanos) -> Option<Self> {
        if matches!(subject, Subject::Op(_))
            || measured.inspection.structure.capabilities.layers.why_untimed().is_some()
        {
            return None;
        }
        let mut layers = measured.samples.undisturbed_self_times();
        layers.retain(|name, _| is_within(name, subject.name()));
        let median = |times: &[Nanos]| Series::of_one_process(times.iter().copied()).median().unwrap_or_default();
        let all = layers.first().map_or(0, |(_, times)| times.len());
        let wholes: Vec<Nanos> = (0..all).map(|run| layers.values().map(|times| times[run]).sum()).collect();
        // Probed runs take longer throughout, so it is the way from the median that carries over.
        let threshold = median(&wholes) + tail.less(measured.times(subject).median()?) * Fraction(0.5);
        let slow = wholes.iter().positions(|whole| *whole > threshold).collect_vec();
        let excess = |(name, times): (&'a str, Vec<Nanos>)| {
            let mean = slow.iter().map(|run| times[*run]).sum::<Nanos>() * Fraction(1.0 / slow.len() as f64);
            (name, mean - median(&times))
        };
        let layers = layers.into_iter().map(excess).filter(|(_, excess)| *excess > Nanos::ZERO);
        Some(Self { slow: slow.len(), all, layers: layers.sorted_by(|a, b| b.1.0.total_cmp(&a.1.0)).collect() })
    }
}
