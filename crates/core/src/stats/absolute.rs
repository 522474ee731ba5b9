//! Holds a time or a share to a limit of its own: "A limit of its own" in docs/verdicts.md.
//!
//! The interval is the confidence sequence over processes that a comparison has. No baseline cancels the machine here,
//! and a tail is set by rare runs, so it is widened for bursts and for the machine's drift.

use statrs::statistics::Statistics;

use super::bursts::Bursts;
use super::paired::{half_width, normal_radius};
use super::{Assessment, Decision, Interval, Noise, Statistic, Terms};

/// Fewer processes than this may all have met the machine at one speed.
const PROCESSES_FOR_DRIFT: usize = 12;
/// A median can jump from one speed to another, so it is allowed this many standard errors.
const ERRORS_OF_A_MEDIAN: f64 = 6.0;
/// A tail or a mean is set by the roughest stretches, which lie this many standard deviations above the usual one.
const DEVIATIONS_OF_A_TAIL: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Check {
    pub statistic: Statistic,
    pub limit: f64,
    pub terms: Terms,
    pub noise: Noise,
    /// τ: the assumed length of a burst, in samples of this series.
    pub burst: f64,
}

/// How far an interval reaches from its estimate, in natural logarithms.
#[derive(Clone, Copy, Default)]
pub(super) struct Widths {
    pub below: f64,
    pub above: f64,
}

impl Check {
    /// `None` without samples. No process may be empty.
    pub fn judge(&self, processes: &[Vec<f64>]) -> Option<Assessment> {
        let long_process = processes.iter().map(Vec::len).max()?;
        let estimate = self.statistic.of(&processes.concat());
        let own_estimates: Vec<f64> = processes.iter().map(|runs| self.statistic.of(runs)).collect();
        let bursts = Bursts::new(self, processes, estimate);

        let of_bursts = bursts.widths();
        let of_processes = self.between_processes(processes, &own_estimates, estimate, of_bursts);
        let of_drift = self.for_drift(&own_estimates);
        let widest = |side: fn(Widths) -> f64| side(of_bursts).max(side(of_processes)).max(side(of_drift)).exp();
        let interval =
            Interval { estimate, lower: estimate / widest(|it| it.below), upper: estimate * widest(|it| it.above) };

        let (runs, runs_needed) = (processes.iter().map(Vec::len).sum(), bursts.runs_needed());
        Some(Assessment {
            decision: self.decide(interval, processes, &own_estimates, runs < runs_needed),
            interval,
            limit: self.limit,
            runs,
            processes: processes.len(),
            long_process,
            runs_needed,
            is_beyond: estimate > self.limit,
            is_always_beyond: own_estimates.iter().all(|own| *own > self.limit),
            is_drowned_by_waits: false,
            cut_short_to: bursts.cut_short_to(),
        })
    }

    /// The factor by which the bias of one process can move a figure.
    fn bias_of_one_process(&self) -> f64 {
        (normal_radius(1.0, self.terms.risk_of_passing) * self.noise.process_spread).exp()
    }

    /// The confidence sequence. A process counts by its part of the runs, as it does in the estimate.
    fn between_processes(&self, processes: &[Vec<f64>], own: &[f64], estimate: f64, of_runs: Widths) -> Widths {
        let runs = processes.iter().map(Vec::len).sum::<usize>() as f64;
        let weights = || processes.iter().map(|process| process.len() as f64 / runs);
        // This is Kish's effective sample size, which is the number of processes if all are equally long.
        let effective = 1.0 / weights().map(|weight| weight.powi(2)).sum::<f64>();
        let squares: f64 = weights().zip(own).map(|(weight, own)| (weight * (own / estimate).ln()).powi(2)).sum();
        let spread = if processes.len() > 1 { effective * (squares / (effective - 1.0)).sqrt() } else { 0.0 };
        let width = |of_runs: f64, risk| half_width(effective, spread, self.noise.process_spread, |_| of_runs, risk);
        Widths {
            below: width(of_runs.below, self.terms.risk_of_failing),
            above: width(of_runs.above, self.terms.risk_of_passing),
        }
    }

    /// A machine's speed can stay off for longer than several processes take, and those then agree too well.
    /// Replays of recorded timings set these widths.
    fn for_drift(&self, own_estimates: &[f64]) -> Widths {
        if !self.noise.follows_the_machine {
            return Widths::default();
        }
        let (count, most) = (own_estimates.len(), self.bias_of_one_process().ln());
        let spread = if count > 1 { own_estimates.iter().map(|own| own.ln()).std_dev() } else { 0.0 };
        let evenly = |width: f64| Widths { below: width.min(most), above: width.min(most) };
        match self.statistic {
            _ if count < PROCESSES_FOR_DRIFT && !self.terms.is_last => evenly(most),
            Statistic::P50 => evenly(ERRORS_OF_A_MEDIAN * spread / (count as f64).sqrt()),
            _ => Widths { below: 0.0, ..evenly(DEVIATIONS_OF_A_TAIL * spread) },
        }
    }

    fn decide(&self, interval: Interval, processes: &[Vec<f64>], own: &[f64], lacks_runs: bool) -> Decision {
        let Interval { estimate, lower, upper } = interval;
        let (limit, bias) = (self.limit, self.bias_of_one_process());
        let is_confirmed = own.iter().filter(|own| **own > limit).count() > 1 && own[own.len() - 1] > limit;
        // Bias may explain long processes that are a little over, but only another long one can show that.
        let for_long_processes = if upper <= limit && !self.terms.is_last { limit } else { limit * bias };
        if lower > limit {
            if is_confirmed { Decision::Fail } else { Decision::NeedsLongProcess }
        } else if is_slow_with_age(processes, own, for_long_processes) {
            Decision::NeedsLongProcess
        } else if upper <= limit {
            Decision::Pass
        } else if self.noise.once_per_process {
            Decision::NeedsProcesses
        } else if estimate * bias < limit && lacks_runs {
            Decision::NeedsRuns
        } else if own.iter().all(|own| *own > limit * bias) && !self.terms.is_last {
            Decision::NeedsLongProcess
        } else {
            Decision::NeedsProcesses
        }
    }
}

/// Whether the processes that ran longest are all beyond `bound`, beside others that were too short to say.
fn is_slow_with_age(processes: &[Vec<f64>], own_estimates: &[f64], bound: f64) -> bool {
    let longest = processes.iter().map(Vec::len).max().unwrap_or(0);
    let (long, short): (Vec<_>, Vec<_>) = processes.iter().zip(own_estimates).partition(|it| 2 * it.0.len() > longest);
    !short.is_empty() && long.iter().all(|(_, own)| **own > bound)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    const TERMS: Terms = Terms { risk_of_passing: 0.02, risk_of_failing: 0.02, is_last: false };
    const CHECK: Check =
        Check { statistic: Statistic::P50, limit: 100.0, terms: TERMS, noise: Noise::ABSOLUTE, burst: 1.0 };

    fn assess(check: Check, levels: &[f64], runs: usize) -> Assessment {
        check.judge(&levels.iter().map(|level| vec![*level; runs]).collect::<Vec<_>>()).unwrap()
    }

    fn decide(levels: &[f64], runs: usize) -> Decision {
        assess(CHECK, levels, runs).decision
    }

    #[test]
    fn a_clear_pass_needs_one_process_and_a_close_one_more() {
        assert_eq!(decide(&[30.0], 20), Decision::Pass);
        assert_eq!(decide(&[30.0], 3), Decision::NeedsRuns);
        assert_eq!(decide(&[95.0], 2000), Decision::NeedsProcesses);
        assert_eq!([decide(&[95.0; 11], 20), decide(&[95.0; 12], 20)], [Decision::NeedsProcesses, Decision::Pass]);
    }

    #[test]
    fn a_value_equal_to_its_limit_passes() {
        assert_eq!(decide(&[100.0; 12], 20), Decision::Pass);
    }

    #[test]
    fn a_failure_stands_only_when_a_fresh_process_agrees() {
        assert_eq!(decide(&[1000.0], 2000), Decision::NeedsLongProcess);
        assert_eq!(decide(&[1000.0, 1000.0], 20), Decision::Fail);
        assert!(!decide(&[1000.0, 50.0], 20).is_final());
    }

    #[test]
    fn a_verdict_waits_for_bursts_and_at_the_end_says_which_it_has_ruled_out() {
        let check = Check { burst: 20.0, ..CHECK };
        let decide = |levels: &[f64], runs| assess(check, levels, runs).decision;
        assert_eq!([decide(&[1.0], 209), decide(&[1.0], 210)], [Decision::NeedsRuns, Decision::Pass]);
        assert_eq!([decide(&[1e4; 2], 104), decide(&[1e4; 2], 105)], [Decision::NeedsLongProcess, Decision::Fail]);
        let last = assess(Check { terms: Terms { is_last: true, ..TERMS }, ..check }, &[1.0], 105);
        assert_eq!((last.decision, (100.0 * last.cut_short_to.unwrap()).round()), (Decision::Pass, 50.0));
    }

    #[test]
    fn at_the_end_a_stall_across_the_limit_holds_up_no_verdict_and_a_burst_does() {
        let check = Check { burst: 100.0, terms: Terms { is_last: true, ..TERMS }, ..CHECK };
        let decide = |usual, odd, runs, burst: Range<usize>| {
            let first = (0..runs).map(|run| if burst.contains(&run) { odd } else { usual }).collect();
            check.judge(&[first, vec![usual; 4]]).unwrap().decision
        };
        for runs in [20, 100, 750, 1100] {
            for lone in [0..1, 10..12] {
                assert_eq!(decide(1.0, 1e4, runs, lone.clone()), Decision::Pass, "{runs}");
                assert_eq!(decide(1e4, 1.0, runs, lone), Decision::Fail, "{runs}");
            }
        }
        assert!(!decide(1.0, 1e4, 750, 300..303).is_final());
    }

    #[test]
    fn a_rising_model_passes_only_at_the_end_and_if_its_latest_runs_do() {
        let decide = |growth, is_last| assess(CHECK, &[30.0], 20).with_growth(Some(growth), is_last).decision;
        assert_eq!(
            [decide(1.5, false), decide(1.5, true), decide(3.0, true)],
            [Decision::Rising, Decision::Pass, Decision::Rising]
        );
    }
}
