//! Holds a statistic to a ceiling.

use super::interval::normal_quantile;
use super::{Interval, Noise, Statistic};

#[derive(Clone, Copy, Debug)]
pub struct Check {
    pub statistic: Statistic,
    pub ceiling: f64,
    /// The probability that one side of one interval is wrong.
    pub risk: f64,
    pub noise: Noise,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Pass,
    Fail,
    /// Beyond the ceiling, but no fresh process has confirmed it.
    Suspect,
    /// So far within the ceiling that only the number of runs is lacking.
    NeedsRuns,
    /// Close enough to the ceiling that one process's bias could explain the difference.
    NeedsProcesses,
}

#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub decision: Decision,
    pub interval: Interval,
    pub runs: usize,
    pub processes: usize,
    pub runs_needed: usize,
}

impl Decision {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

impl Check {
    pub fn runs_needed(&self) -> usize {
        if self.noise.once_per_process { 1 } else { self.statistic.runs_needed(self.risk) }
    }

    /// `None` without samples. No process may be empty.
    pub fn judge(&self, processes: &[Vec<f64>]) -> Option<Finding> {
        let (latest, earlier) = processes.split_last()?;
        let interval = Interval::of(processes, self.statistic, self.risk, self.noise);
        let beyond = |process: &Vec<f64>| self.statistic.of(process) > self.ceiling;
        let clearance = (normal_quantile(self.risk) * self.noise.process_spread).exp();
        let decision = if interval.upper <= self.ceiling {
            Decision::Pass
        } else if interval.lower > self.ceiling {
            if beyond(latest) && earlier.iter().any(beyond) { Decision::Fail } else { Decision::Suspect }
        } else if interval.estimate * clearance < self.ceiling && !self.noise.once_per_process {
            Decision::NeedsRuns
        } else {
            Decision::NeedsProcesses
        };
        let runs = processes.iter().map(Vec::len).sum();
        Some(Finding { decision, interval, runs, processes: processes.len(), runs_needed: self.runs_needed() })
    }
}

/// The risk for each check on the total, and for each on a layer or operator, such that all
/// intervals of all `looks` hold together with probability `confidence`. The total gets half of
/// the risk to itself, so that budgeting more layers does not blunt it.
pub fn split_risk(confidence: f64, looks: usize, on_total: usize, on_parts: usize) -> (f64, f64) {
    // Two sides, each the nearer of two bounds.
    let risk = (1.0 - confidence) / (4 * looks) as f64;
    let risk = if on_total > 0 && on_parts > 0 { risk / 2.0 } else { risk };
    (risk / on_total.max(1) as f64, risk / on_parts.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decide(levels: &[f64], runs: usize) -> Decision {
        let check = Check { statistic: Statistic::P50, ceiling: 100.0, risk: 0.001, noise: Noise::ABSOLUTE };
        check.judge(&levels.iter().map(|level| vec![*level; runs]).collect::<Vec<_>>()).unwrap().decision
    }

    #[test]
    fn a_clear_pass_needs_one_process_and_a_close_one_more() {
        assert_eq!(decide(&[30.0], 20), Decision::Pass);
        assert_eq!(decide(&[30.0], 3), Decision::NeedsRuns);
        assert_eq!(decide(&[95.0], 2000), Decision::NeedsProcesses);
        assert_eq!(decide(&[95.0; 3], 20), Decision::Pass);
    }

    #[test]
    fn a_value_equal_to_its_limit_passes() {
        assert_eq!(decide(&[100.0; 3], 20), Decision::Pass);
    }

    #[test]
    fn a_failure_stands_only_when_a_fresh_process_agrees() {
        assert_eq!(decide(&[1000.0], 2000), Decision::Suspect);
        assert_eq!(decide(&[1000.0, 1000.0], 20), Decision::Fail);
        assert!(!decide(&[1000.0, 50.0], 20).is_final());
    }
}
