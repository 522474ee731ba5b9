//! Decides when a warm-up is over, from the times of its runs alone.
//!
//! The runs are cut into windows. The times have settled once the median of the last window is no longer clearly below
//! that of the window before it.

use std::time::Duration;

use crate::quantity::{Nanos, Ratio};
use crate::stats::Statistic;

/// The first run takes its pages and the second grows the heap, so only the third shows what faults a model goes on paying.
pub const RUNS_FOR_PAGE_FAULTS: usize = 3;
/// A window has at least this many runs, or as few as fill `WINDOW_TIME`.
const LEAST_WINDOW: usize = 3;
const WINDOW_TIME: Nanos = Nanos(150e6);
/// A fast model runs at least this often or this long, which takes it past late recompilations.
const AMPLE_RUNS: usize = 30;
const AMPLE_TIME: Duration = Duration::from_millis(120);
/// Timings have settled when the last window's median is at least this much of the one before it.
const LEVEL: Ratio = Ratio(0.95);
/// A run was warm if it took at most this many times as long as the settled ones.
const WARM: Ratio = Ratio(1.1);

/// Returns the number of runs in a window, which grows to a third of them all.
fn window(timings: &[Nanos]) -> usize {
    let filling = timings.last().map_or(1, |last| (WINDOW_TIME / *last).0 as usize);
    filling.clamp(1, LEAST_WINDOW).max(timings.len() / 3)
}

/// Yields the medians of the windows, latest first.
pub fn levels(timings: &[Nanos]) -> impl Iterator<Item = Nanos> {
    let window = window(timings).min(timings.len()).max(1);
    timings
        .rchunks_exact(window)
        .map(|runs| Nanos(Statistic::P50.of(&runs.iter().map(|time| time.0).collect::<Vec<_>>())))
}

/// Returns `None` while the warm-up must go on, and then whether the timings settled. `timings` begin after any runs
/// that compile.
pub fn outcome(timings: &[Nanos], elapsed: Duration, longest: Duration) -> Option<bool> {
    let ample = timings.len() >= AMPLE_RUNS || elapsed >= AMPLE_TIME;
    let mut levels = levels(timings);
    match (levels.next(), levels.next()) {
        (Some(last), Some(previous)) if ample && last >= previous * LEVEL => Some(true),
        (Some(_), Some(_)) if elapsed >= longest => Some(false),
        _ => None,
    }
}

/// Returns how many of these runs it took to get warm. That covers the runs that were slow at first, and any later slow
/// stretch.
pub fn cold_runs(timings: &[Nanos]) -> usize {
    let settled = levels(timings).next().unwrap_or_default();
    let is_cold = |time: &Nanos| *time > settled * WARM;
    let stretch = timings.windows(LEAST_WINDOW).rposition(|runs| runs.iter().all(is_cold));
    stretch.map_or(timings.iter().take_while(|time| is_cold(time)).count(), |start| start + LEAST_WINDOW)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs that warm-up takes, and whether it settled. `timing` is in milliseconds.
    fn warm_up(timing: impl Fn(i32) -> f64) -> (Vec<Nanos>, bool) {
        let mut timings = Vec::new();
        loop {
            timings.push(Nanos(1e6 * timing(timings.len() as i32)));
            if let Some(settled) =
                outcome(&timings, timings.iter().copied().sum::<Nanos>().duration(), crate::protocol::LONGEST_WARM_UP)
            {
                return (timings, settled);
            }
        }
    }

    #[test]
    fn the_slower_a_steady_model_is_the_fewer_runs_it_takes() {
        let runs = |millis| warm_up(|_| millis).0;
        assert_eq!([4500.0, 50.0, 0.01].map(|millis| runs(millis).len()), [2, 6, 30]);
        assert_eq!([4500.0, 50.0, 0.01].map(|millis| cold_runs(&runs(millis))), [0, 0, 0]);
    }

    #[test]
    fn a_late_stretch_of_slow_runs_is_cold_and_one_stall_is_not() {
        let cold = |slow: std::ops::Range<usize>| {
            cold_runs(&(0..30).map(|run| Nanos(if slow.contains(&run) { 5e6 } else { 1e6 })).collect::<Vec<_>>())
        };
        assert_eq!([cold(0..1), cold(8..12), cold(8..9)], [1, 12, 0]);
    }

    #[test]
    fn warm_up_outlasts_a_fall_and_gives_up_on_an_endless_one() {
        let (runs, settled) = warm_up(|run| 50.0 + 500.0 * 0.8f64.powi(run));
        assert!(settled && 500.0 * 0.8f64.powi(runs.len() as i32) < 1.0, "{}", runs.len());
        assert!((19..24).contains(&cold_runs(&runs)), "{}", cold_runs(&runs));
        assert!(!warm_up(|run| 2000.0 * 0.9f64.powi(run)).1);
    }
}
