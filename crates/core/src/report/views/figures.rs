//! Figures that the outputs derive from a report's layers and times, such as a layer's GFLOP/s or the furthest
//! percentile that a time has.

use crate::model::Subject;
use crate::report::types::{Latency, Layer, Profile};
use crate::stats::Statistic;
use crate::util::display;

impl Layer {
    /// Lists the layers that are fused into this one. A sibling is named without the parent's name.
    pub(crate) fn fusions(&self) -> String {
        let parent = self.name.rfind('.').map_or("", |dot| &self.name[..=dot]);
        let names: Vec<&str> = self.fused_with.iter().map(|name| name.strip_prefix(parent).unwrap_or(name)).collect();
        names.join(", ")
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Layer(self.name.clone())
    }

    pub(crate) fn median(&self) -> Option<f64> {
        self.latency_ns.as_ref().map(|latency| latency.p50)
    }

    /// Returns the layer's GFLOP/s. Where runs differ in their work, the time is that of the run whose MACs were
    /// counted.
    pub(crate) fn gigaflops(&self, profile: &Profile) -> Option<f64> {
        let do_runs_differ = profile.counted_run.is_some() || !profile.by_input.is_empty();
        let time = if do_runs_differ { self.counted_run_ns } else { self.median() };
        Some(2.0 * self.macs.filter(|macs| *macs > 0)? as f64 / time?)
    }
}

impl Latency {
    pub(crate) fn get(&self, statistic: Statistic) -> Option<f64> {
        match statistic {
            Statistic::P50 => Some(self.p50),
            Statistic::P90 => self.p90,
            Statistic::P95 => self.p95,
            Statistic::P99 => self.p99,
            Statistic::P99_9 => self.p99_9,
            Statistic::Mean => self.mean,
        }
    }

    /// Returns the name and the value of the furthest percentile that is present, up to p99.
    pub(crate) fn tail(&self) -> (&'static str, f64) {
        self.p99.map(|p99| ("p99", p99)).or(self.p95.map(|p95| ("p95", p95))).unwrap_or(("p50", self.p50))
    }

    /// Returns text such as "median 4 ms, p99 9 ms".
    pub(crate) fn median_and_tail(&self) -> String {
        let (name, tail) = self.tail();
        format!("median {}, {name} {}", display::duration(self.p50), display::duration(tail))
    }
}
