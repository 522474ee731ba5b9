//! Judges one absolute limit, such as a `latency`, a `share` or a `throughput`, from the candidate's runs so far.
//!
//! It picks the series that the budget is on, scales the limit by any calibration, and says what noise to assume.
//! `stats` then gives the interval.

use std::time::Duration;

use crate::model::{Metric, Role, Subject};
use crate::plan::Budget;
use crate::profile::ProfileSpec;
use crate::quantity::{Nanos, Quantity, Rate, Ratio, Unit};
use crate::samples::{Measured, Samples, Series, Trends};
use crate::stats::paired::Basis;
use crate::stats::{
    AbsoluteLimit, AnalysisTerms, Assessment, DisturbedRunView, Interval, Noise, Statistic, assumed_burst_length,
    max_burst_length_beyond,
};

/// An assessment, with its figures in the budget's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    pub assessment: Assessment,
    pub estimate: Quantity,
    /// A bound is `None` where too few runs leave the interval open.
    pub lower: Option<Quantity>,
    pub upper: Option<Quantity>,
    /// The limit after calibration.
    pub limit: Quantity,
    /// Whether a slowdown passed only by adding less than `min_effect`.
    pub negligible: bool,
    /// This says which processes and which figure the estimate of a slowdown is of.
    pub basis: Basis,
}

impl AsRef<Assessment> for Judgement {
    fn as_ref(&self) -> &Assessment {
        &self.assessment
    }
}

impl Judgement {
    /// Returns the estimate if it is beyond the limit, and most of that is because some runs are slower than the usual
    /// one.
    pub fn tail(&self, budget: Budget, measured: &Measured) -> Option<Nanos> {
        let (Metric::Latency(statistic), Quantity::Time(estimate), Quantity::Time(limit)) =
            (budget.metric, self.estimate, self.limit)
        else {
            return None;
        };
        let median = measured.times(budget.subject).median().filter(|_| statistic != Statistic::P50)?;
        (estimate > limit && estimate - median > median.saturating_sub(limit)).then_some(estimate)
    }

    /// Judges a time that each process gives once.
    pub fn of_starts(times: &Series<Nanos>, limit: Nanos, terms: AnalysisTerms) -> Option<Self> {
        let check = AbsoluteLimit {
            statistic: Statistic::P50,
            limit: limit.0,
            terms,
            noise: Noise::FIRST_RUN,
            assumed_burst_length: 1.0,
        };
        Some(Self::new(check.judge(times.by_process())?, Quantity::Time(limit), Quantity::Time))
    }

    /// `convert` takes what was sampled to what was budgeted.
    pub(super) fn new<Sampled: Unit>(
        assessment: Assessment,
        limit: Quantity,
        convert: impl Fn(Sampled) -> Quantity,
    ) -> Self {
        let Interval { estimate, lower, upper } = assessment.interval;
        let convert = |number| convert(Sampled::from_number(number));
        let (lower, upper) = ((lower > 0.0).then(|| convert(lower)), upper.is_finite().then(|| convert(upper)));
        Self {
            assessment,
            estimate: convert(estimate),
            lower,
            upper,
            limit,
            negligible: false,
            basis: Basis::default(),
        }
    }
}

/// Returns the most calls that a burst is assumed to last. Only a budget that is a time bounds it.
pub(super) fn longest_burst(budget: &Budget) -> f64 {
    if let Quantity::Time(limit) = budget.limit.value {
        max_burst_length_beyond(limit.duration())
    } else {
        f64::INFINITY
    }
}

/// What one interim analysis is asked of one budget.
#[derive(Clone, Copy)]
struct Analysis<'a> {
    subject: &'a Subject,
    metric: Metric,
    statistic: Statistic,
    terms: AnalysisTerms,
    longest_burst: f64,
}

/// What all of a profile's absolute limits share at one interim analysis.
pub struct Judge<'a> {
    measured: &'a Measured,
    samples: &'a Samples,
    any_disturbed: bool,
    /// The noise that is assumed of times, as opposed to shares and ratios.
    noise: Noise,
    /// The number of the candidate's runs, in all slots.
    calls: usize,
    /// The time from one call to the next.
    call: Duration,
    trends: Trends,
    /// The factor for time limits. It is `None` unless calibration applies.
    scale: Option<Ratio>,
}

impl<'a> Judge<'a> {
    pub fn new(measured: &'a Measured, spec: &ProfileSpec) -> Self {
        let (samples, scale) = (&measured.samples, measured.scale(spec).and_then(Result::ok));
        let calls = Series::of_one_process(samples.calls().map(samples.evened()));
        let usual = if scale.is_some() { Noise::CALIBRATED } else { Noise::ABSOLUTE };
        let process_spread = if samples.pays_for_faults() { Noise::FAULTING } else { usual }.assumed_bias;
        Self {
            measured,
            samples,
            any_disturbed: samples.any_disturbed(),
            noise: Noise { assumed_bias: process_spread, ..usual },
            calls: samples.calls().count(),
            call: samples
                .drive
                .between_arrivals
                .unwrap_or_else(|| calls.median().unwrap_or_default().duration() / samples.drive.callers as u32),
            trends: Trends::of(measured),
            scale,
        }
    }

    /// Returns `None` while there are no samples to go on.
    pub fn judge(&self, budget: Budget, terms: AnalysisTerms) -> Option<Judgement> {
        let Budget { subject, metric, .. } = budget;
        let analysis =
            Analysis { subject, metric, statistic: metric.statistic(), terms, longest_burst: longest_burst(&budget) };
        let scale = self.scale.unwrap_or(Ratio::SAME);
        Some(match (budget.metric, budget.limit.value) {
            (Metric::Latency(_), Quantity::Time(limit)) => {
                Judgement::new(self.latency(analysis, limit * scale)?, Quantity::Time(limit * scale), Quantity::Time)
            }
            (Metric::FirstRun, Quantity::Time(limit)) => {
                Judgement::of_starts(&self.samples.first_runs(), limit * scale, terms)?
            }
            (Metric::Share, limit @ Quantity::Fraction(share)) => {
                let assessment = self.assess(
                    analysis,
                    |view| self.samples.shares(analysis.subject, view),
                    share,
                    Noise { cluster_size: self.samples.schedule.steps as f64, ..Noise::SHARE },
                )?;
                Judgement::new(assessment, limit, Quantity::Fraction)
            }
            (Metric::Throughput, Quantity::Rate(floor)) => {
                let analysis = Analysis { statistic: self.measured.throughput_statistic(), ..analysis };
                let (times, noise) = (
                    |view| self.measured.times_for_an_item(view),
                    Noise { cluster_size: self.samples.schedule.steps as f64, ..self.noise },
                );
                let assessment = self.assess(analysis, times, floor.time_for(1) * scale, noise)?;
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
        analysis: Analysis,
        read: impl Fn(DisturbedRunView) -> Series<Figure>,
        ceiling: Figure,
        noise: Noise,
    ) -> Option<Assessment> {
        let assess = |view| {
            let (series, statistic, growth) = (read(view), analysis.statistic, self.trends.growth_of(analysis.metric));
            // A burst lasts so many calls, of which this series has only some.
            let part_of_calls = series.by_process().iter().map(Vec::len).sum::<usize>() as f64 / self.calls as f64;
            let burst = (assumed_burst_length(statistic, self.call).min(analysis.longest_burst) * part_of_calls)
                .max(noise.cluster_size);
            let check = AbsoluteLimit {
                statistic,
                limit: ceiling.number(),
                terms: analysis.terms,
                noise,
                assumed_burst_length: burst,
            };
            Some(check.judge(series.by_process())?.with_growth(growth, analysis.terms.is_final_analysis))
        };
        if self.any_disturbed {
            Assessment::of_disturbed(ceiling.number(), assess)
        } else {
            assess(DisturbedRunView::Undisturbed)
        }
    }

    fn latency(&self, analysis: Analysis, limit: Nanos) -> Option<Assessment> {
        let times = |view| match self.scale {
            Some(_) => self.samples.levelled_times(analysis.subject, view),
            None => self.samples.times(Role::Candidate, analysis.subject, view),
        };
        let amplification = self.samples.congestion().map_or(1.0, |congestion| congestion.amplification());
        let process_spread = self.noise.assumed_bias * amplification;
        self.assess(
            analysis,
            times,
            limit,
            Noise { cluster_size: self.samples.cluster(), assumed_bias: process_spread, ..self.noise },
        )
    }
}
