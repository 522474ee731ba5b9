//! Holds a statistic to a ceiling.

use super::distributions::normal_quantile;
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

/// What the samples so far say of one check.
#[derive(Clone, Copy, Debug)]
pub struct Assessment {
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

impl AsRef<Assessment> for Assessment {
    fn as_ref(&self) -> &Assessment {
        self
    }
}

impl Check {
    fn runs_needed(&self) -> usize {
        if self.noise.once_per_process { 1 } else { self.statistic.runs_needed(self.risk) }
    }

    /// `None` without samples. No process may be empty.
    pub fn judge(&self, processes: &[Vec<f64>]) -> Option<Assessment> {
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
        Some(Assessment { decision, interval, runs, processes: processes.len(), runs_needed: self.runs_needed() })
    }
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
