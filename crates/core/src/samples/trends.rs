//! Finds out whether a model gets slower or larger from call to call, as one with a leak or a growing cache does.
//!
//! Such a model could pass on its early calls, so a trend delays every pass. "Trends" in docs/internals/statistics.md
//! has the rules.

use super::measured::Measured;
use super::store::Samples;
use crate::model::{Metric, Subject};
use crate::protocol::{Iteration, Timing};
use crate::stats::{DisturbedRunView, Trend, median};

/// Less growth than this can be an allocator's, which takes memory in large steps.
const LEAST_BYTES: f64 = (1 << 20) as f64;
/// A worker keeps its samples, and a growing list of them is copied, so they can take this many times their size.
const SLACK_IN_SAMPLES: f64 = 3.0;
/// A model that has kept this much is not run on to see what comes of it.
const MOST_BYTES: f64 = (1 << 30) as f64;

/// The lasting rises that a profile's runs show.
#[derive(Clone, Copy, Default)]
pub struct Trends {
    /// A rise in the time of the candidate's calls, in nanoseconds.
    pub time: Option<Trend>,
    /// A rise in the worker's memory, in bytes.
    pub memory: Option<Trend>,
    /// A rise in the pairs' ratios.
    pub slowdown: Option<Trend>,
    /// The latest time over the typical one, or 1 without a trend. `slowdown_growth` is the same of the ratios.
    time_growth: f64,
    slowdown_growth: f64,
}

/// Reads a figure from each call of each process. Pairs are slower, so one figure never mixes them with runs alone.
fn of_calls(samples: &Samples, paired: bool, figure: impl Fn(&Timing) -> f64) -> Vec<Vec<f64>> {
    let of_process = |iterations: &[Iteration]| {
        let calls = iterations.iter().filter(|it| it.is_paired() == paired).flat_map(|it| it.sides.candidate.iter());
        calls.map(&figure).collect()
    };
    samples.processes.iter().map(|process| of_process(&process.iterations)).collect()
}

impl Trends {
    pub fn of(measured: &Measured) -> Self {
        let samples = &measured.samples;
        let paired = 2 * samples.iterations().filter(|it| it.is_paired()).count() > samples.iterations().count();
        let evened = samples.evened();
        let times = of_calls(samples, paired, |run| evened(run).0);
        let ratios: Vec<_> =
            samples.pairs(&Subject::Total, DisturbedRunView::Undisturbed).into_iter().map(|it| it.ratios).collect();
        let (time, slowdown) = (Trend::of_times(&times), Trend::of_times(&ratios));
        let ours = SLACK_IN_SAMPLES * measured.bytes_for_a_run() as f64;
        // As its holes move, a heap can grow by about what one run allocates.
        let least = LEAST_BYTES + measured.inspection.peak_bytes.unwrap_or(0) as f64;
        let memory = Trend::of_peaks(&of_calls(samples, paired, |run| run.peak_resident as f64))
            .filter(|trend| trend.last - trend.first > least && trend.rise_in_a_run() > ours)
            .filter(|_| measured.inspection.structure.capabilities.growth_while_instrumented.why_not().is_none());

        let growth = |trend: Option<Trend>, all: &[Vec<f64>]| trend.map_or(1.0, |it| it.last / median(&all.concat()));
        let (time_growth, slowdown_growth) = (growth(time, &times), growth(slowdown, &ratios));
        Self { time, memory, slowdown, time_growth, slowdown_growth }
    }

    /// Returns the factor by which `metric` has grown, or `None` if there is no trend at all. Any trend delays every
    /// pass, but only a figure's own trend counts against it.
    pub fn growth_of(&self, metric: Metric) -> Option<f64> {
        self.time.or(self.memory).or(self.slowdown)?;
        Some(match metric {
            Metric::Slowdown => self.slowdown_growth.max(1.0),
            Metric::Share => 1.0,
            _ => self.time_growth.max(1.0),
        })
    }

    /// Whether the model has leaked so much that it must not be run any more.
    pub fn has_kept_too_much(&self) -> bool {
        self.memory.is_some_and(|trend| trend.last - trend.first >= MOST_BYTES)
    }
}
