//! Finds a trend, which is a steady rise in time or memory within one process. It cuts the runs of the longest process
//! into six stretches, and checks whether each stretch lies above the one before. No case passes while a trend lasts.
//! "Trends" in `docs/internals/statistics.md` has the whole rule.

use statrs::statistics::{Data, OrderStatistics};

/// Independent runs put this many stretches in rising order only once in 720 times.
const STRETCHES: usize = 6;
const MIN_RUNS_IN_A_STRETCH: usize = 2;
/// A rise in time counts only if the last stretch is this many times the first, since smaller ones come by chance.
const MIN_SLOWDOWN: f64 = 1.05;
/// An allocator takes memory in large blocks, so a growing peak may stay level for this many steps between stretches.
const MAX_STEPS_WITHOUT_GROWTH: usize = 2;

/// The levels at the start and at the end of a lasting rise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trend {
    /// The level of the first stretch.
    pub first: f64,
    /// The level of the last stretch.
    pub last: f64,
    /// The number of runs from the first stretch to the last.
    pub runs: usize,
}

impl Trend {
    /// Looks for a trend in each process's times, or in its paired ratios. Every step between stretches must rise.
    pub fn of_times(processes: &[Vec<f64>]) -> Option<Self> {
        let stretches = Stretches::of_longest(processes)?;
        let trend = stretches.as_trend();
        let always_rises = !stretches.rises().contains(&false);
        (always_rises && trend.last >= trend.first * MIN_SLOWDOWN).then_some(trend)
    }

    /// Looks for a trend in each process's peaks of memory. Most steps between stretches must rise, and so must one of
    /// the last two, or else the growth has stopped.
    pub fn of_peaks(processes: &[Vec<f64>]) -> Option<Self> {
        let stretches = Stretches::of_longest(processes)?;
        let rises = stretches.rises();
        let steps_without_growth = rises.iter().filter(|rose| !**rose).count();
        let has_stopped = rises.ends_with(&[false; MAX_STEPS_WITHOUT_GROWTH]);
        (steps_without_growth <= MAX_STEPS_WITHOUT_GROWTH && !has_stopped).then(|| stretches.as_trend())
    }

    /// Returns the average rise from one run to the next.
    pub fn rise_in_a_run(self) -> f64 {
        (self.last - self.first) / self.runs as f64
    }
}

/// The runs of one process, cut into stretches of equal length.
struct Stretches {
    /// The lower quartile of each stretch. Noise only adds, so that follows the model more closely than the median.
    levels: Vec<f64>,
    runs_in_each: usize,
}

impl Stretches {
    /// Cuts up the longest process, since a trend starts afresh in each. Returns `None` if it has too few runs.
    fn of_longest(processes: &[Vec<f64>]) -> Option<Self> {
        let runs = processes.iter().max_by_key(|runs| runs.len())?;
        let runs_in_each = runs.len() / STRETCHES;
        if runs_in_each < MIN_RUNS_IN_A_STRETCH {
            return None;
        }
        let latest_runs = &runs[runs.len() - STRETCHES * runs_in_each..];
        let level = |stretch: &[f64]| Data::new(stretch.to_vec()).lower_quartile();
        Some(Self { levels: latest_runs.chunks(runs_in_each).map(level).collect(), runs_in_each })
    }

    /// Returns, for each step from one stretch to the next, whether the level rose.
    fn rises(&self) -> Vec<bool> {
        self.levels.iter().zip(&self.levels[1..]).map(|(earlier, later)| earlier < later).collect()
    }

    fn as_trend(&self) -> Trend {
        Trend { first: self.levels[0], last: self.levels[STRETCHES - 1], runs: (STRETCHES - 1) * self.runs_in_each }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rise_is_a_trend_and_a_step_or_a_slight_one_is_not() {
        let trend = |time: fn(f64) -> f64| {
            let with_stalls = |run: u32| time(run.into()) + if run.is_multiple_of(7) { 500.0 } else { 0.0 };
            Trend::of_times(&[vec![100.0; 20], (0..600).map(with_stalls).collect()])
        };
        assert!((trend(|run| 100.0 + 0.1 * run).unwrap().rise_in_a_run() - 0.1).abs() < 0.002);
        assert_eq!(trend(|run| if run < 300.0 { 100.0 } else { 150.0 }), None);
        assert_eq!(trend(|run| 100.0 + 0.001 * run), None);
    }
}
