//! Chooses the limit of each budget that recording writes.
//!
//! A count is recorded exactly. A time or a memory gets *headroom*, which is a margin above what was measured, so that
//! the unchanged model passes on every later run. A time's headroom grows with the noise between processes.

use anyhow::{Result, ensure};
use statrs::statistics::{Data, OrderStatistics};

use super::proposal::{NewBudget, Proposal};
use super::targets::{patterns, targets};
use crate::explain;
use crate::model::{LimitKind, Metric, Subject};
use crate::plan::{CaseId, Selection};
use crate::profile::{Calibration, ProfileSpec};
use crate::quantity::{Fraction, Nanos, Quantity, Rate, Ratio};
use crate::samples::{Measured, Series};
use crate::sampling::LoadTimes;
use crate::stats::{DisturbedRunView, SequentialTest, Statistic, StoppingRule, USUAL_TIME};

/// A time gets at least this much headroom, however quiet the machine was. A part is a layer or a kind of operator, and
/// a start is a `first_run` or a `load_time`.
const MIN_HEADROOM_OF_TOTAL: Fraction = Fraction(0.4);
const MIN_HEADROOM_OF_PART: Fraction = Fraction(0.6);
const MIN_HEADROOM_UNDER_LOAD: Fraction = Fraction(1.0);
const MIN_HEADROOM_OF_START: Fraction = Fraction(2.0);
const HEADROOM_OF_MEMORY: Fraction = Fraction(0.4);
/// A percentile of a mix can lie just below a much slower input. So its limit is taken from a higher percentile, which
/// is at least this part of the way to the slowest run.
const MIN_SHIFT_IN_A_MIX: f64 = 0.25;
/// The confidence interval of a median reaches about this many standard errors of its rank.
const STANDARD_ERRORS_OF_A_MEDIAN: f64 = 4.0;
const TOO_BUSY: &str =
    "other work on the machine disturbed nearly every run; record on a quieter one, or with fewer `threads`";

/// Returns whether the speed of the calibration workload says anything about this model's.
pub fn can_be_calibrated(measured: &Measured) -> bool {
    measured.loaded.device == "cpu" && measured.samples.drive.allows_calibration
}

/// Chooses a limit for each of the profile's targets that `selection` includes. `headroom` is that of `--headroom`.
/// Without it, a time's headroom follows the noise.
pub fn propose<'a>(
    spec: &'a ProfileSpec,
    measured: &Measured,
    selection: &dyn Selection,
    headroom: Option<Fraction>,
) -> Result<Proposal<'a>> {
    let (selected, left_out): (Vec<_>, Vec<_>) = targets(spec, measured)
        .into_iter()
        .partition(|(subject, metric)| selection.includes(&CaseId::new(&spec.name, subject.clone(), *metric)));

    // Time limits that are not recorded now keep their meaning only under the old calibration. If there are any, that
    // stays, and the new limits are converted to the speed that the machine had then.
    let old_scale = measured.scale(spec).and_then(Result::ok);
    let leaves_out_a_time =
        left_out.iter().any(|target @ (_, metric)| metric.is_timed() && spec.budgets.contains_key(target));
    let has_scaled_pattern =
        old_scale.is_some() && patterns(spec).any(|(_, metric)| matches!(metric, Metric::Latency(_)));
    let keeps_calibration = leaves_out_a_time || has_scaled_pattern;
    let scale = old_scale.filter(|_| keeps_calibration).unwrap_or(Ratio::SAME);

    let chooser = LimitChooser { spec, measured, headroom, scale };
    let mut budgets = Vec::new();
    for (subject, metric) in selected {
        budgets.extend(chooser.budget(subject, metric)?);
    }
    let needs_calibration = !keeps_calibration && budgets.iter().any(|budget| follows_calibration(budget.metric));
    let calibration = if needs_calibration { new_calibration(measured)? } else { None };
    Ok(Proposal { spec, budgets, calibration, warnings: explain::warnings(measured, spec) })
}

fn follows_calibration(metric: Metric) -> bool {
    metric.is_timed() && metric != Metric::LoadTime
}

/// Returns what the calibration workload took, or `None` for a model that cannot be calibrated.
fn new_calibration(measured: &Measured) -> Result<Option<Calibration>> {
    let time = measured.samples.workload_time();
    ensure!(time.is_some() || !can_be_calibrated(measured), TOO_BUSY);
    Ok(time.map(|time| Calibration {
        time: Nanos(to_three_digits(time.0, f64::round)),
        workload: measured.loaded.workload.clone(),
    }))
}

/// All that the limits of one profile are chosen from.
struct LimitChooser<'a> {
    spec: &'a ProfileSpec,
    measured: &'a Measured,
    /// The headroom that the user asked for, if any.
    headroom: Option<Fraction>,
    /// The factor by which the calibration that the file is left with multiplies time limits on this machine.
    scale: Ratio,
}

impl LimitChooser<'_> {
    /// Returns the budget to write, or `None` if there is no figure to take its limit from.
    fn budget(&self, subject: Subject, metric: Metric) -> Result<Option<NewBudget>> {
        let limit = match LimitKind::of(metric) {
            LimitKind::Time => return self.time_budget(subject, metric).map(Some),
            LimitKind::ExactCount => self.count(&subject, metric).map(Quantity::Count),
            LimitKind::Memory => {
                let factor = self.headroom.unwrap_or(HEADROOM_OF_MEMORY).as_increase().0;
                self.count(&subject, metric).map(|bytes| Quantity::Bytes((bytes * factor).ceil()))
            }
            LimitKind::Policy => None,
        };
        Ok(limit.map(|limit| NewBudget { subject, metric, limit, headroom: None }))
    }

    /// Returns the value of a metric that is not timed, unless it is unknown, or is a zero that no limit can be.
    fn count(&self, subject: &Subject, metric: Metric) -> Option<f64> {
        let value = match metric {
            Metric::Resident => self.measured.footprint.resident.as_ref()?.as_ref().ok()?.peak,
            _ => self.measured.counts.value(subject, metric).ok()?,
        };
        (value > 0 || matches!(metric, Metric::GraphBreaks | Metric::Recompiles)).then_some(value as f64)
    }

    fn time_budget(&self, subject: Subject, metric: Metric) -> Result<NewBudget> {
        let measured = self.measured;
        let statistic = if metric == Metric::Throughput { measured.throughput_statistic() } else { metric.statistic() };
        if !metric.is_startup_time() {
            self.check_samples_suffice(statistic)?;
        }
        let times = self.times(&subject, metric);
        ensure!(times.by_process().len() >= 2, TOO_BUSY);
        let quantile = self.quantile_for_a_mix(statistic);
        let figure_of = |times: &[f64]| match quantile {
            Some(quantile) => Data::new(times.to_vec()).quantile(quantile),
            None => statistic.of(times),
        };
        let least = min_headroom(&subject, metric, measured.samples.drive.times_include_queueing);
        let automatic = Fraction(headroom_for_noise(&times, figure_of).0.max(least.0));
        let headroom = self.headroom.unwrap_or(automatic);
        let scale = if follows_calibration(metric) { self.scale } else { Ratio::SAME };
        let time = Nanos(figure_of(&times.pooled())) * headroom.as_increase() / scale;
        // A limit is rounded in the direction that loosens it.
        let limit = match metric {
            Metric::Throughput => Quantity::Rate(Rate(to_three_digits(measured.throughput_at(time).0, f64::floor))),
            _ => Quantity::Time(Nanos(to_three_digits(time.0, f64::ceil))),
        };
        Ok(NewBudget { subject, metric, limit, headroom: Some(headroom) })
    }

    /// Returns the times that a timed metric's limit is chosen from. Those of a `throughput` are the times for one
    /// item.
    fn times(&self, subject: &Subject, metric: Metric) -> Series<Nanos> {
        let measured = self.measured;
        match metric {
            Metric::FirstRun => measured.samples.first_runs(),
            Metric::LoadTime => LoadTimes::series(&measured.load_times),
            Metric::Throughput => measured.times_for_an_item(DisturbedRunView::Undisturbed),
            _ => measured.samples.levelled_times(subject, DisturbedRunView::Undisturbed),
        }
    }

    /// Refuses a fixed number of `samples` that would leave the recorded budget undecided, however fast the model is.
    fn check_samples_suffice(&self, statistic: Statistic) -> Result<()> {
        let settings = &self.spec.settings;
        let Some(samples) = settings.samples else { return Ok(()) };
        let design = SequentialTest::new(settings.confidence.0, StoppingRule::AfterRuns(samples), settings.max_time);
        let needed = design.fewest_runs_to_pass(statistic, self.measured.samples.cluster());
        ensure!(
            samples >= needed,
            "a limit on the {} needs at least {needed} runs to pass, and `samples` is {samples}; raise it, or leave it out",
            statistic.name()
        );
        Ok(())
    }

    /// Returns the higher quantile that stands in for a percentile where the inputs differ. It is `None` for a mean, or
    /// if there is one input.
    fn quantile_for_a_mix(&self, statistic: Statistic) -> Option<f64> {
        let settings = &self.spec.settings;
        let probability = statistic.probability().filter(|_| self.measured.items.len() > 1)?;
        let mut shift = MIN_SHIFT_IN_A_MIX;
        // A slow model gets few runs, so the interval of its median is wide, and the limit has to clear all of it. A
        // tail needs no such care, because the gate gives it time for all the runs that it needs.
        if statistic == Statistic::P50 {
            let mean_run = self.measured.times(&Subject::Total).statistic(Statistic::Mean)?;
            let time_allowed = Nanos::from(settings.max_time.unwrap_or(USUAL_TIME));
            let runs = settings.samples.map_or((time_allowed / mean_run).0, |samples| samples as f64);
            shift = (STANDARD_ERRORS_OF_A_MEDIAN / runs.sqrt()).clamp(MIN_SHIFT_IN_A_MIX, 1.0);
        }
        Some(probability + (1.0 - probability) * shift)
    }
}

/// Chooses the limit for a `figure` that a run of the gate gave, with the least headroom that recording would. `scale` is
/// the factor by which that run's calibration multiplied the time limits.
pub fn with_least_headroom(
    spec: &ProfileSpec,
    subject: Subject,
    metric: Metric,
    figure: f64,
    scale: Ratio,
) -> NewBudget {
    let headroom = metric.is_timed().then(|| min_headroom(&subject, metric, spec.scenario().load.is_some()));
    let scale = if follows_calibration(metric) { scale } else { Ratio::SAME };
    let limit = match headroom.map(|headroom| headroom.as_increase().0 / scale.0) {
        Some(factor) if metric == Metric::Throughput => {
            Quantity::Rate(Rate(to_three_digits(figure / factor, f64::floor)))
        }
        Some(factor) => Quantity::Time(Nanos(to_three_digits(figure * factor, f64::ceil))),
        None if LimitKind::of(metric) == LimitKind::Memory => {
            Quantity::Bytes((figure * HEADROOM_OF_MEMORY.as_increase().0).ceil())
        }
        None => Quantity::Count(figure),
    };
    NewBudget { subject, metric, limit, headroom }
}

fn min_headroom(subject: &Subject, metric: Metric, includes_queueing: bool) -> Fraction {
    if metric.is_startup_time() {
        MIN_HEADROOM_OF_START
    } else if *subject != Subject::Total {
        MIN_HEADROOM_OF_PART
    } else if includes_queueing {
        MIN_HEADROOM_UNDER_LOAD
    } else {
        MIN_HEADROOM_OF_TOTAL
    }
}

/// Returns the headroom that puts the limit as far above the slowest process as that is above all of them together. A
/// fast process cannot fail a gate, and room made for it would only hide a slowdown.
fn headroom_for_noise(times: &Series<Nanos>, figure_of: impl Fn(&[f64]) -> f64) -> Fraction {
    let slowest = times.by_process().iter().map(|process| figure_of(process)).fold(0.0, f64::max);
    Ratio((slowest / figure_of(&times.pooled())).powi(2)).increase()
}

/// Rounds to three significant digits, which is all that the file shows.
fn to_three_digits(value: f64, round: fn(f64) -> f64) -> f64 {
    let exponent = value.log10().floor() as i32 - 2;
    // Parsing gives exactly the number that the file will read back as, which multiplying by a power of ten may not.
    format!("{}e{exponent}", round(value / 10f64.powi(exponent))).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headroom_follows_a_slow_process_and_not_a_fast_one() {
        let times = |odd_one: f64| Series::new([10.0, 10.0, odd_one].map(|time| [Nanos(time); 9]));
        let with = |odd_one| headroom_for_noise(&times(odd_one), crate::stats::median);
        assert_eq!([with(15.0), with(5.0)], [Fraction(1.25), Fraction(0.0)]);
    }
}
