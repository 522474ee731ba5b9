//! Converts measured times to the report's form: whole nanoseconds, and a summary of percentiles for a series of runs.

use statrs::statistics::{Data, OrderStatistics, Statistics};

use crate::model::{Metric, Subject};
use crate::profile::ProfileSpec;
use crate::quantity::Nanos;
use crate::report::Latency;
use crate::samples::Series;
use crate::stats::Statistic;

/// With fewer runs than these, the percentile would only repeat the maximum, so it is left out.
const MIN_RUNS_FOR_P99: usize = 100;
const MIN_RUNS_FOR_P99_9: usize = 1000;

pub fn rounded_ns(time: Nanos) -> f64 {
    time.0.round()
}

/// Summarises a series of times, or returns `None` if it is empty.
pub fn latency(times: &Series<Nanos>) -> Option<Latency> {
    let mut times = Data::new(times.pooled());
    let runs = times.len();
    if runs == 0 {
        return None;
    }
    let mean = times.iter().mean().round();
    let mut quantile = |probability: f64| times.quantile(probability).round();
    Some(Latency {
        p50: quantile(0.5),
        p90: Some(quantile(0.9)),
        p95: Some(quantile(0.95)),
        p99: (runs >= MIN_RUNS_FOR_P99).then(|| quantile(0.99)),
        p99_9: (runs >= MIN_RUNS_FOR_P99_9).then(|| quantile(0.999)),
        mean: Some(mean),
        min: Some(quantile(0.0)),
        max: Some(quantile(1.0)),
    })
}

/// Does what `latency` does, but keeps any percentile on which the total has a budget. A failure's message quotes that
/// percentile however few runs an input had, so the tables must have it too.
pub fn latency_with_budgeted_percentiles(times: &Series<Nanos>, spec: &ProfileSpec) -> Option<Latency> {
    let if_budgeted = |statistic: Statistic| {
        spec.budgets.get(&(Subject::Total, Metric::Latency(statistic)))?.as_ref()?;
        times.statistic(statistic).map(rounded_ns)
    };
    let mut latency = latency(times)?;
    latency.p99 = latency.p99.or_else(|| if_budgeted(Statistic::P99));
    latency.p99_9 = latency.p99_9.or_else(|| if_budgeted(Statistic::P99_9));
    Some(latency)
}
