//! Holds one timing budget to the samples.

use std::time::Duration;

use statrs::statistics::Data;

use crate::measure::{Iteration, Measured, Role, Samples, Series, Trends, View};
use crate::plan::Budget;
use crate::profile::{Load, Metric, ProfileSpec, Subject};
use crate::quantity::{Fraction, Nanos, Quantity, Rate, Ratio, Unit};
use crate::stats::{Assessment, Check, Decision, Interval, Noise, Statistic, Terms, assumed_spell, spread};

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
    /// The estimate, if it is beyond the limit, and most of that is because some runs are slower than the usual one.
    pub fn tail(&self, budget: Budget, measured: &Measured) -> Option<Nanos> {
        let (Metric::Latency(statistic), Quantity::Time(estimate), Quantity::Time(limit)) =
            (budget.metric, self.estimate, self.limit)
        else {
            return None;
        };
        let median = measured.times(budget.subject).median().filter(|_| statistic != Statistic::P50)?;
        (estimate > limit && estimate - median > median.less(limit)).then_some(estimate)
    }

    /// Of a time that each process gives once.
    pub fn of_starts(times: &Series<Nanos>, limit: Nanos, terms: Terms) -> Option<Self> {
        let check = Check {
            statistic: Statistic::P50,
            ceiling: limit.0,
            terms,
            noise: Noise::FIRST_RUN,
            spell: 1.0,
            growth: None,
        };
        Some(Self::new(check.judge(times.by_process())?, Quantity::Time(limit), Quantity::Time))
    }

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
    metric: Metric,
    statistic: Statistic,
    terms: Terms,
}

pub struct Judge<'a> {
    measured: &'a Measured,
    samples: &'a Samples,
    any_disturbed: bool,
    /// Of times, as opposed to shares and ratios.
    noise: Noise,
    /// The model's runs in all lanes among the whole runs, and among the pairs. Those can be separate stretches.
    calls: [usize; 2],
    /// The median of all their times.
    call: Duration,
    /// Whether each pair of runs has a layout of its own.
    moves_tensors: bool,
    trends: Trends,
    /// `None` unless calibration applies.
    scale: Option<Ratio>,
    min_effect: Fraction,
}

impl<'a> Judge<'a> {
    pub fn new(measured: &'a Measured, spec: &ProfileSpec) -> Self {
        let (samples, scale) = (&measured.samples, measured.scale(spec).and_then(Result::ok));
        // A machine's drift shows in the whole model. What a small layer scatters beyond that is its own.
        let calls = Series::of_one_process(samples.calls().map(samples.evened()));
        let wandering_spread = spread(&mut Data::new(calls.pooled()));
        let calls_in = |is_among: fn(&Iteration) -> bool| {
            samples.iterations().filter(|it| is_among(it)).map(|it| it.sides[0].iter().count()).sum()
        };
        Self {
            measured,
            samples,
            any_disturbed: samples.any_disturbed(),
            noise: Noise { wandering_spread, ..if scale.is_some() { Noise::CALIBRATED } else { Noise::ABSOLUTE } },
            calls: [calls_in(|it| !it.sliced), calls_in(|it| it.sides.len() > 1)],
            call: samples.load.and_then(Load::between_arrivals).unwrap_or_else(|| {
                calls.median().unwrap_or_default().duration() / samples.load.map_or(1, |load| load.concurrency as u32)
            }),
            moves_tensors: measured.padding().is_some() && samples.any_sliced() && samples.suits_slices(),
            trends: Trends::of(measured),
            scale,
            min_effect: spec.settings.min_effect,
        }
    }

    /// `None` while there are no samples to go on.
    pub fn judge(&self, budget: Budget, terms: Terms) -> Option<Judgement> {
        let look = Look { subject: budget.subject, metric: budget.metric, statistic: budget.metric.statistic(), terms };
        let scale = self.scale.unwrap_or(Ratio::SAME);
        Some(match (budget.metric, budget.limit.value) {
            (Metric::Latency(_), Quantity::Time(limit)) => {
                Judgement::new(self.latency(look, limit * scale)?, Quantity::Time(limit * scale), Quantity::Time)
            }
            (Metric::FirstRun, Quantity::Time(limit)) => {
                Judgement::of_starts(&self.samples.first_runs(), limit * scale, terms)?
            }
            (Metric::Share, limit @ Quantity::Fraction(share)) => {
                let assessment = self.assess(
                    look,
                    |view| self.samples.shares(look.subject, view),
                    share,
                    Noise { cluster: self.samples.deck.steps as f64, ..Noise::SHARE },
                )?;
                Judgement::new(assessment, limit, Quantity::Fraction)
            }
            (Metric::Slowdown, Quantity::Fraction(limit)) => self.slowdown(look, limit)?,
            (Metric::Throughput, Quantity::Rate(floor)) => {
                let look = Look { statistic: self.measured.throughput_statistic(), ..look };
                let (times, noise) = (
                    |view| self.measured.times_for_an_item(view),
                    Noise { cluster: self.samples.deck.steps as f64, ..self.noise },
                );
                let assessment = self.assess(look, times, floor.time_for(1) * scale, noise)?;
                let rate = |time| Quantity::Rate(self.measured.throughput_at(time));
                let judgement = Judgement::new(assessment, Quantity::Rate(Rate(floor.0 / scale.0)), rate);
                // The longest time is the lowest rate.
                Judgement { lower: judgement.upper, upper: judgement.lower, ..judgement }
            }
            (metric, limit) => unreachable!("{metric:?} is not timed, or was not read as {limit:?}"),
        })
    }

    fn assess<Figure: Unit>(
        &self,
        look: Look,
        read: impl Fn(View) -> Series<Figure>,
        ceiling: Figure,
        noise: Noise,
    ) -> Option<Assessment> {
        let assess = |view| {
            let (series, statistic, growth) = (read(view), look.statistic, self.trends.growth_of(look.metric));
            // A spell lasts so many calls, of which this series has only some.
            let calls = self.calls[usize::from(look.metric == Metric::Slowdown)];
            let part_of_calls = series.by_process().iter().map(Vec::len).sum::<usize>() as f64 / calls as f64;
            let spell = (assumed_spell(statistic, self.call) * part_of_calls).max(noise.cluster);
            Check { statistic, ceiling: ceiling.number(), terms: look.terms, noise, spell, growth }
                .judge(series.by_process())
        };
        if self.any_disturbed { Assessment::of_disturbed(ceiling.number(), assess) } else { assess(View::Clean) }
    }

    fn latency(&self, look: Look, limit: Nanos) -> Option<Assessment> {
        let times = |view| match self.scale {
            Some(_) => self.samples.levelled_times(look.subject, view),
            None => self.samples.times(Role::Model, look.subject, view),
        };
        let amplification = self.samples.congestion().map_or(1.0, |congestion| congestion.amplification());
        let process_spread = self.noise.process_spread * amplification;
        self.assess(look, times, limit, Noise { cluster: self.samples.cluster(), process_spread, ..self.noise })
    }

    fn slowdown(&self, look: Look, limit: Fraction) -> Option<Judgement> {
        let (subject, is_part) = (look.subject, *look.subject != Subject::Total);
        let noise = if self.moves_tensors && !is_part { Noise::PAIRED_AND_MOVED } else { Noise::PAIRED };
        let mut assessment =
            self.assess(look, |view| self.samples.ratios(subject, view), limit.as_increase(), noise)?;
        let mut negligible = false;
        if is_part && assessment.decision != Decision::Pass {
            // A part's bias reaches the total in proportion to its share.
            let Fraction(share) = Series::cleanest(|view| self.samples.paired_shares(subject, view)).median()?;
            let noise = Noise { process_spread: noise.process_spread * share, ..noise };
            let effects = |view| self.samples.effects(subject, view);
            let effect = self.assess(look, effects, self.min_effect.as_increase(), noise)?;
            negligible = effect.decision == Decision::Pass;
            // It passes by either, and fails only by both.
            let is_nearer_to_passing = matches!(effect.decision, Decision::NeedsRuns | Decision::Rising);
            if negligible || is_nearer_to_passing || assessment.decision == Decision::Fail {
                let Assessment { decision, runs_needed, part_of_spell, .. } = effect;
                assessment = Assessment { decision, runs_needed, part_of_spell, ..assessment };
            }
            assessment.is_beyond &= effect.is_beyond;
            assessment.is_always_beyond &= effect.is_always_beyond;
        }
        let assessment = assessment.in_runs(self.samples.pairs_in_a_block());
        let increase = |ratio: Ratio| Quantity::Fraction(ratio.increase());
        Some(Judgement { negligible, ..Judgement::new(assessment, Quantity::Fraction(limit), increase) })
    }
}
