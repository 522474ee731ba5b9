//! Holds one timing budget to the samples.

use statrs::statistics::Data;

use crate::measure::{Measured, Role, Samples, Series, View};
use crate::plan::Budget;
use crate::profile::{Metric, ProfileSpec, Subject};
use crate::quantity::{Fraction, Nanos, Quantity, Rate, Ratio, Unit};
use crate::stats::{Assessment, Check, Decision, Interval, Noise, Statistic, spread};

/// An assessment, with its figures in the budget's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    pub assessment: Assessment,
    pub estimate: Quantity,
    /// `None` where too few runs leave the interval open.
    pub lower: Option<Quantity>,
    pub upper: Option<Quantity>,
    /// After calibration.
    pub limit: Quantity,
    /// Whether a slowdown passed only by adding less than `min_effect`.
    pub negligible: bool,
}

impl AsRef<Assessment> for Judgement {
    fn as_ref(&self) -> &Assessment {
        &self.assessment
    }
}

impl Judgement {
    /// `convert` takes what was sampled to what was budgeted.
    fn new<Sampled: Unit>(assessment: Assessment, limit: Quantity, convert: impl Fn(Sampled) -> Quantity) -> Self {
        let Interval { estimate, lower, upper } = assessment.interval;
        let convert = |number| convert(Sampled::from_number(number));
        let (lower, upper) = ((lower > 0.0).then(|| convert(lower)), upper.is_finite().then(|| convert(upper)));
        Self { assessment, estimate: convert(estimate), lower, upper, limit, negligible: false }
    }
}

/// What one look at the samples is asked of one budget.
#[derive(Clone, Copy)]
struct Look<'a> {
    subject: &'a Subject,
    statistic: Statistic,
    risk: f64,
}

impl Look<'_> {
    fn assess<Figure: Unit>(self, series: &Series<Figure>, ceiling: Figure, noise: Noise) -> Option<Assessment> {
        Check { statistic: self.statistic, ceiling: ceiling.number(), risk: self.risk, noise }
            .judge(series.by_process())
    }
}

pub struct Judge<'a> {
    samples: &'a Samples,
    any_disturbed: bool,
    /// Of times, as opposed to shares and ratios.
    noise: Noise,
    /// `None` unless calibration applies.
    scale: Option<Ratio>,
    items_per_run: u64,
    min_effect: Fraction,
}

impl<'a> Judge<'a> {
    pub fn new(measured: &'a Measured, spec: &ProfileSpec) -> Self {
        let (samples, scale) = (&measured.samples, measured.scale(spec).and_then(Result::ok));
        // A machine's drift shows in the whole model. What a small layer scatters beyond that is its own.
        let wandering_spread =
            spread(&mut Data::new(samples.times(Role::Model, &Subject::Total, View::AtMost).pooled()));
        Self {
            samples,
            any_disturbed: samples.any_disturbed(),
            noise: Noise { wandering_spread, ..if scale.is_some() { Noise::CALIBRATED } else { Noise::ABSOLUTE } },
            scale,
            items_per_run: measured.inspection.items_per_run.unwrap_or(1),
            min_effect: spec.settings.min_effect,
        }
    }

    /// `None` while there are no samples to go on.
    pub fn judge(&self, budget: Budget, risk: f64) -> Option<Judgement> {
        let look = Look { subject: budget.subject, statistic: budget.metric.statistic(), risk };
        let scale = self.scale.unwrap_or(Ratio::SAME);
        Some(match (budget.metric, budget.limit.value) {
            (Metric::Latency(_), Quantity::Time(limit)) => {
                Judgement::new(self.latency(look, limit * scale)?, Quantity::Time(limit * scale), Quantity::Time)
            }
            (Metric::FirstRun, Quantity::Time(limit)) => {
                let assessment = look.assess(&self.samples.first_runs(), limit * scale, Noise::FIRST_RUN)?;
                Judgement::new(assessment, Quantity::Time(limit * scale), Quantity::Time)
            }
            (Metric::Share, limit @ Quantity::Fraction(share)) => {
                let assessment = look.assess(&self.samples.shares(look.subject, View::Clean), share, Noise::SHARE)?;
                Judgement::new(assessment, limit, Quantity::Fraction)
            }
            (Metric::Slowdown, Quantity::Fraction(limit)) => self.slowdown(look, limit)?,
            (Metric::Throughput, Quantity::Rate(floor)) => {
                let assessment = self.latency(look, floor.time_for(self.items_per_run) * scale)?;
                let rate = |time| Quantity::Rate(Rate::of(self.items_per_run, time));
                let judgement = Judgement::new(assessment, Quantity::Rate(Rate(floor.0 / scale.0)), rate);
                // The longest time is the lowest rate.
                Judgement { lower: judgement.upper, upper: judgement.lower, ..judgement }
            }
            (metric, limit) => unreachable!("{metric:?} is not timed, or was not read as {limit:?}"),
        })
    }

    fn latency(&self, look: Look, limit: Nanos) -> Option<Assessment> {
        let assess = |view| {
            let times = match self.scale {
                Some(_) => self.samples.levelled_times(look.subject, view),
                None => self.samples.times(Role::Model, look.subject, view),
            };
            look.assess(&times, limit, self.noise)
        };
        let clean = assess(View::Clean);
        if !self.any_disturbed {
            return clean;
        }
        // A disturbed run still bounds its own time from both sides.
        let (at_most, at_least) = (assess(View::AtMost)?, assess(View::AtLeast)?);
        let interval = Interval { lower: at_least.interval.lower, ..at_most.interval };
        // Long runs are the likeliest to be left out, and the clean ones cannot speak for them.
        let slow_runs_were_left_out = at_least.interval.estimate > limit.number();
        let clean = clean.map(|clean| match clean.decision {
            Decision::Pass if slow_runs_were_left_out => Assessment { interval, ..at_least },
            _ => clean,
        });
        match (at_most.decision, at_least.decision) {
            _ if clean.is_some_and(|clean| clean.decision.is_final()) => clean,
            (Decision::Pass, _) => Some(Assessment { interval, ..at_most }),
            (_, Decision::Fail | Decision::Suspect) => Some(Assessment { interval, ..at_least }),
            _ => clean,
        }
    }

    fn slowdown(&self, look: Look, limit: Fraction) -> Option<Judgement> {
        let (subject, is_part) = (look.subject, *look.subject != Subject::Total);
        let noise = if is_part { Noise::PAIRED_PART } else { Noise::PAIRED_TOTAL };
        let mut assessment = look.assess(&self.samples.ratios(subject, View::Clean), limit.as_increase(), noise)?;
        let mut negligible = false;
        if is_part && assessment.decision != Decision::Pass {
            // A part's bias reaches the total in proportion to its share.
            let Fraction(share) = self.samples.shares(subject, View::Clean).median()?;
            let noise = Noise { process_spread: noise.process_spread * share, ..noise };
            let effect =
                look.assess(&self.samples.effects(subject, View::Clean), self.min_effect.as_increase(), noise)?;
            negligible = effect.decision == Decision::Pass;
            if negligible || assessment.decision == Decision::Fail {
                assessment.decision = effect.decision;
            }
        }
        let increase = |ratio: Ratio| Quantity::Fraction(ratio.increase());
        Some(Judgement { negligible, ..Judgement::new(assessment, Quantity::Fraction(limit), increase) })
    }
}
