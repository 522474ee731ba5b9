//! Whether a figure keeps rising within a process: "Trends" in docs/verdicts.md.

use statrs::statistics::{Data, OrderStatistics};

/// Independent runs put this many stretches in rising order once in 720 times.
const STRETCHES: usize = 6;
const LEAST_RUNS_IN_A_STRETCH: usize = 2;

/// The levels at the start and the end of a lasting rise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trend {
    pub first: f64,
    pub last: f64,
    /// From the one to the other.
    pub runs: usize,
}

impl Trend {
    /// Less than this, times rise by chance.
    const LEAST_SLOWING: f64 = 1.05;

    /// In the longest process, since each starts afresh. `rises` is told which stretches are above the one before.
    fn of(processes: &[Vec<f64>], rises: impl Fn(&[bool]) -> bool) -> Option<Self> {
        let runs = processes.iter().max_by_key(|runs| runs.len())?;
        let length = Some(runs.len() / STRETCHES).filter(|length| *length >= LEAST_RUNS_IN_A_STRETCH)?;
        // Noise only adds, so the lower quartile follows the model more closely than the median.
        let level = |stretch: &[f64]| Data::new(stretch.to_vec()).lower_quartile();
        let levels: Vec<f64> = runs[runs.len() - STRETCHES * length..].chunks(length).map(level).collect();
        let trend = Self { first: levels[0], last: levels[STRETCHES - 1], runs: (STRETCHES - 1) * length };
        rises(&levels.windows(2).map(|pair| pair[0] < pair[1]).collect::<Vec<_>>()).then_some(trend)
    }

    pub fn of_times(processes: &[Vec<f64>]) -> Option<Self> {
        Self::of(processes, |steps| !steps.contains(&false)).filter(|it| it.last >= it.first * Self::LEAST_SLOWING)
    }

    /// An allocator takes memory in steps, so a peak may rest for a stretch or two, but not for the last two.
    pub fn of_peaks(processes: &[Vec<f64>]) -> Option<Self> {
        Self::of(processes, |steps| steps.iter().filter(|rose| !**rose).count() <= 2 && !steps.ends_with(&[false; 2]))
    }

    pub fn rise_in_a_run(self) -> f64 {
        (self.last - self.first) / self.runs as f64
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
