//! What the profiler adds to each kernel's event: some microseconds, which is much for a small kernel.
//!
//! It does like work within an event and between two, and both slow down alike when caches are cold. So the cost within
//! is a run's own typical gap, plus the difference between the two in a chain of kernels that do nothing.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use latency_budget_core::model::Detail;
use latency_budget_core::quantity::{Nanos, Ratio};
use latency_budget_core::stats::median;

use super::{Profile, Profiler};
use crate::runtime::Options;
use crate::synthetic;

const TRIALS: usize = 9;
/// A gap this many times the chain's held something else, such as a preemption.
const LONGEST_GAP: Ratio = Ratio(4.0);

/// For one kernel of the chain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub within: Nanos,
    pub between: Nanos,
}

fn gaps(profile: &Profile) -> impl Iterator<Item = Nanos> {
    let neighbours = profile.events.iter().tuple_windows().filter(|(one, next)| one.parent == next.parent);
    neighbours.map(|(one, next)| next.start - one.end())
}

/// Not a median, since the times are whole microseconds.
fn mean(times: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let times = times.collect_vec();
    (!times.is_empty()).then(|| times.iter().copied().sum::<Nanos>() / Ratio(times.len() as f64))
}

impl Cost {
    /// It depends on the machine, the runtime's version and whether there is a pool of threads.
    pub fn measure(threads: usize) -> Result<Self> {
        let (chain, options, mut profiler) =
            (synthetic::chain(32)?, Options { threads, ..Options::default() }, Profiler::new()?);
        let ((session, _), feeds) = (profiler.open(chain.path(), &options)?, chain.feeds()?);
        let mut trial = |_| {
            profiler.prepare(chain.path(), &options, &feeds)?;
            session.run_plainly(&feeds)?;
            let (mut outputs, start) = (feeds.empty_outputs(), Instant::now());
            session.run(&feeds, None, &mut outputs)?;
            let plain = Nanos::from(start.elapsed());
            profiler.run(&session, &feeds, &mut feeds.empty_outputs())?;
            let profile = profiler.read(Detail::Shapes)?;
            let added = profile.events.iter().map(|event| event.length).sum::<Nanos>() - plain;
            Ok((added.0 / profile.events.len().max(1) as f64, mean(gaps(&profile)).unwrap_or_default().0))
        };
        let (within, between): (Vec<f64>, Vec<f64>) = (0..TRIALS).map(&mut trial).collect::<Result<_>>()?;
        Ok(Self { within: Nanos(median(&within)), between: Nanos(median(&between)) })
    }

    /// For each kernel of that run.
    pub fn in_run(self, profile: &Profile) -> Self {
        let between = mean(gaps(profile).filter(|gap| *gap <= self.between * LONGEST_GAP)).unwrap_or(self.between);
        Self { within: (self.within + between).less(self.between), between }
    }
}
