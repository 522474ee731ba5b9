//! Measures the time that ONNX Runtime's profiler adds to each kernel's event. That is some microseconds, which is much
//! for a small kernel.
//!
//! The profiler does similar work within an event and between two events, and both slow down alike when the caches are
//! cold. Only the gaps between events can be seen in a model's run. So the overhead within an event is taken to be the
//! run's own typical gap, plus the difference between the two in a chain of kernels that do nothing.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use latency_budget_core::model::Detail;
use latency_budget_core::quantity::{Nanos, Ratio};
use latency_budget_core::stats::median;

use super::profiler::Profiler;
use super::timeline::Timeline;
use crate::runtime::{Feeds, Options};
use crate::synthetic;

const KERNELS_IN_THE_CHAIN: usize = 32;
/// The number of times that the chain is run with and without the profiler.
const TRIALS: usize = 9;
/// A gap that is more than this many times the chain's held something else, such as a preemption.
const LONGEST_GAP: Ratio = Ratio(4.0);

/// The time that the profiler takes for each kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overhead {
    /// The part that lies within the kernel's event, and so makes the kernel look slower.
    pub within: Nanos,
    /// The part that lies between that event and the next.
    pub between: Nanos,
}

/// Returns the times between the successive events of each subgraph.
fn gaps(timeline: &Timeline) -> impl Iterator<Item = Nanos> {
    let neighbours = timeline.events.iter().tuple_windows().filter(|(one, next)| one.parent == next.parent);
    neighbours.map(|(one, next)| next.start - one.end())
}

/// Returns the mean of `times`, if there are any. A median would be too coarse, since they are whole microseconds.
fn mean(times: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let times = times.collect_vec();
    (!times.is_empty()).then(|| times.iter().copied().sum::<Nanos>() / Ratio(times.len() as f64))
}

impl Overhead {
    /// Measures the overhead on the chain. It depends on the machine, on the runtime's version, and on whether there is
    /// a pool of threads.
    pub fn measure(threads: usize) -> Result<Self> {
        let chain = synthetic::chain(KERNELS_IN_THE_CHAIN)?;
        let options = Options { threads, ..Options::default() };
        let mut profiler = Profiler::new()?;
        let (session, _) = profiler.open(chain.path(), &options)?;
        let feeds = Feeds::new(&chain.inputs, &chain.outputs)?;

        let mut within = Vec::new();
        let mut between = Vec::new();
        for _ in 0..TRIALS {
            profiler.prepare(chain.path(), &options, &feeds)?;
            // This run only warms the caches for the next.
            session.run_plainly(&feeds)?;
            let mut outputs = feeds.empty_outputs();
            let start = Instant::now();
            session.run(&feeds, None, &mut outputs)?;
            let plain = Nanos::from(start.elapsed());

            profiler.run(&session, &feeds, &mut feeds.empty_outputs())?;
            let timeline = profiler.read(Detail::Shapes)?;
            let added = timeline.events.iter().map(|event| event.length).sum::<Nanos>() - plain;
            within.push(added.0 / timeline.events.len().max(1) as f64);
            between.push(mean(gaps(&timeline)).unwrap_or_default().0);
        }
        Ok(Self { within: Nanos(median(&within)), between: Nanos(median(&between)) })
    }

    /// Adjusts the chain's overhead to one run of a model, by the gaps between that run's events.
    pub fn in_run(self, timeline: &Timeline) -> Self {
        let between = mean(gaps(timeline).filter(|gap| *gap <= self.between * LONGEST_GAP)).unwrap_or(self.between);
        Self { within: (self.within + between).saturating_sub(self.between), between }
    }
}
