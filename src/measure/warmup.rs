//! When timings have settled.

use std::time::Duration;

use super::Series;
use crate::quantity::{Nanos, Ratio};

/// TorchScript profiles on the first run and optimises on the second.
pub const COMPILING_RUNS: usize = 2;
const LEAST_WINDOW: usize = 3;
/// A fast model runs at least this often or this long, which takes it past late recompilations.
const AMPLE_RUNS: usize = 30;
const AMPLE_TIME: Duration = Duration::from_millis(120);
const LONGEST: Duration = Duration::from_secs(10);
/// Timings have settled when the last third takes at least this much of the one before.
const LEVEL: Ratio = Ratio(0.95);

/// `Some` once warm-up is over: whether the timings settled.
pub fn outcome(timings: &[Nanos], elapsed: Duration) -> Option<bool> {
    let steady = timings.get(COMPILING_RUNS..).unwrap_or_default();
    let window = LEAST_WINDOW.max(steady.len() / 3);
    let ample = timings.len() >= AMPLE_RUNS || elapsed >= AMPLE_TIME;
    let mut windows =
        steady.rchunks_exact(window).filter_map(|runs| Series::of_one_process(runs.iter().copied()).median());
    match (windows.next(), windows.next()) {
        (Some(last), Some(previous)) if ample && last >= previous * LEVEL => Some(true),
        (Some(_), Some(_)) if elapsed >= LONGEST => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of runs that warm-up takes, and whether it settled. `timing` is in milliseconds.
    fn warm_up(timing: impl Fn(i32) -> f64) -> (usize, bool) {
        let mut timings = Vec::new();
        loop {
            timings.push(Nanos(1e6 * timing(timings.len() as i32)));
            if let Some(settled) = outcome(&timings, timings.iter().copied().sum::<Nanos>().duration()) {
                return (timings.len(), settled);
            }
        }
    }

    #[test]
    fn a_slow_steady_model_warms_up_briefly_and_a_fast_one_amply() {
        assert_eq!(warm_up(|run| if run < 2 { 900.0 } else { 50.0 }), (8, true));
        assert_eq!(warm_up(|_| 0.01), (30, true));
    }

    #[test]
    fn warm_up_outlasts_a_fall_and_gives_up_on_an_endless_one() {
        let (runs, settled) = warm_up(|run| 50.0 + 500.0 * 0.8f64.powi(run));
        assert!(settled && 500.0 * 0.8f64.powi(runs as i32) < 1.0, "{runs}");
        assert!(!warm_up(|run| 2000.0 * 0.9f64.powi(run)).1);
    }
}
