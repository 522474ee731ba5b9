//! Holds one timing budget to the samples.

use super::cases::Budget;
use crate::measure::{Samples, Side, View};
use crate::profile::{Metric, Subject};
use crate::stats::{Check, Decision, Finding, Interval, Noise, Statistic, median};

/// A finding whose interval is in the budget's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    pub finding: Finding,
    /// After calibration.
    pub limit: f64,
    /// Whether a slowdown passed only by adding less than `min_effect`.
    pub negligible: bool,
}

pub struct Judge<'a> {
    pub samples: &'a Samples,
    pub any_disturbed: bool,
    /// Of the whole model's runs.
    pub spread: f64,
    /// `None` unless calibration applies.
    pub scale: Option<f64>,
    pub items_per_run: f64,
    pub min_effect: f64,
}

pub fn statistic_of(metric: Metric) -> Statistic {
    if let Metric::Latency(statistic) = metric { statistic } else { Statistic::P50 }
}

impl Judge<'_> {
    /// `None` while there are no samples to go on.
    pub fn judge(&self, budget: &Budget, risk: f64) -> Option<Judgement> {
        let Budget { subject, metric, limit } = budget;
        let scale = self.scale.unwrap_or(1.0);
        let check = |ceiling, noise| Check { statistic: statistic_of(*metric), ceiling, risk, noise };
        let as_is = |finding, limit| Judgement { finding, limit, negligible: false };
        Some(match metric {
            Metric::Share => {
                as_is(check(limit.value, Noise::SHARE).judge(&self.samples.shares(subject, View::Clean))?, limit.value)
            }
            Metric::FirstRun => as_is(
                check(limit.value * scale, Noise::FIRST_RUN).judge(&self.samples.first_runs())?,
                limit.value * scale,
            ),
            Metric::Slowdown => self.slowdown(subject, limit.value, risk)?,
            Metric::Throughput => {
                let convert = |value: f64| self.items_per_run * 1e9 / value;
                let mut finding = self.latency(subject, check(convert(limit.value) * scale, self.noise()))?;
                let Interval { estimate, lower, upper } = finding.interval;
                finding.interval =
                    Interval { estimate: convert(estimate), lower: convert(upper), upper: convert(lower) };
                as_is(finding, limit.value / scale)
            }
            _ => as_is(self.latency(subject, check(limit.value * scale, self.noise()))?, limit.value * scale),
        })
    }

    fn noise(&self) -> Noise {
        // A machine's drift shows in the whole model. What a small layer scatters beyond that is its own.
        Noise {
            wandering_spread: self.spread,
            ..if self.scale.is_some() { Noise::CALIBRATED } else { Noise::ABSOLUTE }
        }
    }

    fn latency(&self, subject: &Subject, check: Check) -> Option<Finding> {
        let judge = |view| check.judge(&self.samples.times(Side::Model, subject, view, self.scale.is_some()));
        let clean = judge(View::Clean);
        if !self.any_disturbed || clean.is_some_and(|finding| finding.decision.is_final()) {
            return clean;
        }
        // A disturbed run still bounds its own time from both sides.
        let (at_most, at_least) = (judge(View::AtMost)?, judge(View::AtLeast)?);
        let interval = Interval { lower: at_least.interval.lower, ..at_most.interval };
        match (at_most.decision, at_least.decision) {
            (Decision::Pass, _) => Some(Finding { interval, ..at_most }),
            (_, Decision::Fail | Decision::Suspect) => Some(Finding { interval, ..at_least }),
            _ => clean,
        }
    }

    fn slowdown(&self, subject: &Subject, limit: f64, risk: f64) -> Option<Judgement> {
        let check = |ceiling: f64, noise| Check { statistic: Statistic::P50, ceiling: 1.0 + ceiling, risk, noise };
        let noise = if *subject == Subject::Total { Noise::PAIRED_TOTAL } else { Noise::PAIRED_PART };
        let mut finding = check(limit, noise).judge(&self.samples.ratios(subject, View::Clean))?;
        let mut negligible = false;
        if *subject != Subject::Total && finding.decision != Decision::Pass {
            // A part's bias reaches the total in proportion to its share.
            let share = median(&self.samples.shares(subject, View::Clean).concat());
            let noise = Noise { process_spread: noise.process_spread * share, ..noise };
            let effect = check(self.min_effect, noise).judge(&self.samples.effects(subject, View::Clean))?.decision;
            negligible = effect == Decision::Pass;
            if negligible || finding.decision == Decision::Fail {
                finding.decision = effect;
            }
        }
        let Interval { estimate, lower, upper } = finding.interval;
        finding.interval = Interval { estimate: estimate - 1.0, lower: lower - 1.0, upper: upper - 1.0 };
        Some(Judgement { finding, limit, negligible })
    }
}
