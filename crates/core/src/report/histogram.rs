//! Sorts the times of a profile's runs into the bins of a histogram. The report stores the histogram because it keeps
//! only a sample of the single runs, and the HTML page draws it.

use super::types::Histogram;
use crate::stats::Statistic;

const BINS: usize = 32;
/// A few very slow runs would flatten all the others, so the bins end at this many times the p95.
const FURTHEST_BEYOND_P95: f64 = 1.5;

impl Histogram {
    /// Returns the histogram of `times`, which are in nanoseconds, or `None` if there are none.
    pub(crate) fn of(times: &[f64]) -> Option<Self> {
        let from_ns = (0.95 * times.iter().copied().reduce(f64::min)?).floor();
        let slowest = times.iter().copied().reduce(f64::max)?;
        let to_ns = (1.05 * slowest).min(FURTHEST_BEYOND_P95 * Statistic::P95.of(times)).ceil();
        let mut runs = vec![0; BINS];
        for time in times {
            let bin = (time - from_ns) / (to_ns - from_ns) * BINS as f64;
            runs[(bin as usize).min(BINS - 1)] += 1;
        }
        Some(Self { from_ns, to_ns, runs })
    }
}
