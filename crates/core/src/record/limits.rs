//! Chooses limits from measurements.

use anyhow::{Result, ensure};
use statrs::statistics::{Data, OrderStatistics};

use super::proposal::{NewBudget, Proposal};
use super::targets::{patterns, targets};
use crate::explain;
use crate::model::{Metric, Subject};
use crate::plan::{CaseId, Selection};
use crate::profile::{Calibration, ProfileSpec};
use crate::quantity::{Fraction, Nanos, Quantity, Rate, Ratio};
use crate::samples::{Measured, Series};
use crate::sampling::LoadTimes;
use crate::stats::{Design, Statistic, Stopping, USUAL_TIME, View};

/// The least headroom.
const TOTAL_FLOOR: Fraction = Fraction(0.4);
const PART_FLOOR: Fraction = Fraction(0.6);
const LOAD_FLOOR: Fraction = Fraction(1.0);
const START_FLOOR: Fraction = Fraction(2.0);
/// A percentile of a mix can lie just below a much slower input, so its limit is taken this much of the way to the top.
const TOWARDS_THE_TOP: f64 = 0.25;
/// How far the interval of a median reaches, in standard errors of its rank.
const REACH_OF_A_MEDIAN: f64 = 4.0;
const TOO_BUSY: &str =
    "other work on the machine disturbed nearly every run; record on a quieter one, or with fewer `threads`";

pub fn can_be_calibrated(measured: &Measured) -> bool {
    measured.loaded.device == "cpu" && measured.samples.drive.allows_calibration
}

fn counted(measured: &Measured, subject: &Subject, metric: Metric) -> Option<u64> {
    match metric {
        Metric::Resident => measured.footprint.resident.clone()?.ok().map(|resident| resident.peak),
        _ => measured.counts.value(subject, metric).ok(),
    }
}

/// `headroom` is `None` to follow the noise.
pub fn propose<'a>(
    spec: &'a ProfileSpec,
    measured: &Measured,
    selection: &dyn Selection,
    headroom: Option<Fraction>,
) -> Result<Proposal<'a>> {
    let (wanted, left_out): (Vec<_>, Vec<_>) = targets(spec, measured)
        .into_iter()
        .partition(|(subject, metric)| selection.includes(&CaseId::new(&spec.name, subject.clone(), *metric)));

    // Time limits that are not recorded now keep their meaning only under the old calibration.
    let old_scale = measured.scale(spec).and_then(Result::ok);
    let keeps_times = left_out.iter().any(|target| target.1.is_timed() && spec.budgets.contains_key(target))
        || (old_scale.is_some() && patterns(spec).any(|(_, metric)| matches!(metric, Metric::Latency(_))));
    let scale = old_scale.filter(|_| keeps_times).unwrap_or(Ratio::SAME);
    let mut budgets = Vec::new();
    for (subject, metric) in wanted {
        if metric.is_timed() {
            budgets.push(timed_budget(spec, measured, subject, metric, headroom, scale)?);
        } else if let Some(value @ 1..) = counted(measured, &subject, metric) {
            let limit = match metric {
                // Scratch memory differs between CPUs and versions of a runtime.
                Metric::Memory | Metric::Resident => {
                    Quantity::Bytes((value as f64 * headroom.unwrap_or(TOTAL_FLOOR).as_increase().0).ceil())
                }
                _ => Quantity::Count(value as f64),
            };
            budgets.push(NewBudget { subject, metric, limit, headroom: None });
        }
    }
    let recalibrates =
        !keeps_times && budgets.iter().any(|budget| budget.metric.is_timed() && budget.metric != Metric::LoadTime);
    ensure!(!recalibrates || !can_be_calibrated(measured) || measured.samples.workload_time().is_some(), TOO_BUSY);
    let calibration = measured.samples.workload_time().filter(|_| recalibrates).map(|time| Calibration {
        time: Nanos(rounded(time.0, f64::round)),
        workload: measured.loaded.workload.clone(),
    });
    Ok(Proposal { spec, budgets, calibration, warnings: explain::warnings(measured, spec) })
}

fn timed_budget(
    spec: &ProfileSpec,
    measured: &Measured,
    subject: Subject,
    metric: Metric,
    headroom: Option<Fraction>,
    scale: Ratio,
) -> Result<NewBudget> {
    let samples = &measured.samples;
    let of_total = if samples.drive.times_include_queueing { LOAD_FLOOR } else { TOTAL_FLOOR };
    let (times, floor) = match (metric, &subject) {
        (Metric::FirstRun, _) => (samples.first_runs(), START_FLOOR),
        (Metric::LoadTime, _) => (LoadTimes::series(&measured.load_times), START_FLOOR),
        (Metric::Throughput, _) => (measured.times_for_an_item(View::Clean), of_total),
        (_, Subject::Total) => (samples.levelled_times(&subject, View::Clean), of_total),
        _ => (samples.levelled_times(&subject, View::Clean), PART_FLOOR),
    };
    let statistic = if metric == Metric::Throughput { measured.throughput_statistic() } else { metric.statistic() };
    if !metric.is_of_a_start() {
        check_samples(spec, statistic, samples.cluster())?;
    }
    let quantile = quantile_for_a_mix(spec, measured, statistic);
    let figure = |times: &[f64]| match quantile {
        Some(quantile) => Data::new(times.to_vec()).quantile(quantile),
        None => statistic.of(times),
    };
    ensure!(times.by_process().len() >= 2, TOO_BUSY);
    let headroom = headroom.unwrap_or(Fraction(headroom_for_noise(&times, figure).0.max(floor.0)));
    // Calibration does not apply to loading.
    let time = Nanos(figure(&times.pooled())) * headroom.as_increase()
        / if metric == Metric::LoadTime { Ratio::SAME } else { scale };
    let limit = match metric {
        Metric::Throughput => Quantity::Rate(Rate(rounded(measured.throughput_at(time).0, f64::floor))),
        _ => Quantity::Time(Nanos(rounded(time.0, f64::ceil))),
    };
    Ok(NewBudget { subject, metric, limit, headroom: Some(headroom) })
}

/// Refuses a fixed number of `samples` that would leave the recorded budget undecided, however fast the model is.
fn check_samples(spec: &ProfileSpec, statistic: Statistic, cluster: f64) -> Result<()> {
    let Some(samples) = spec.settings.samples else { return Ok(()) };
    let design = Design::new(spec.settings.confidence.0, Stopping::AfterRuns(samples), spec.settings.max_time);
    let needed = design.fewest_runs_to_pass(statistic, cluster);
    ensure!(
        samples >= needed,
        "a limit on the {} needs at least {needed} runs to pass, and `samples` is {samples}; raise it, or leave it out",
        statistic.name()
    );
    Ok(())
}

/// The quantile that stands in for a percentile where the inputs differ. It is `None` for a mean, or with one input.
fn quantile_for_a_mix(spec: &ProfileSpec, measured: &Measured, statistic: Statistic) -> Option<f64> {
    let part = statistic.probability().filter(|_| measured.items.len() > 1)?;
    let mut towards_the_top = TOWARDS_THE_TOP;
    // A slow model gets few runs, so the interval of its median reaches further, and the limit has to clear all of it.
    // A tail is given time for the runs that it needs.
    if statistic == Statistic::P50 {
        let run = measured.times(&Subject::Total).statistic(Statistic::Mean)?;
        let time = Nanos::from(spec.settings.max_time.unwrap_or(USUAL_TIME));
        let runs = spec.settings.samples.map_or((time / run).0, |samples| samples as f64);
        towards_the_top = (REACH_OF_A_MEDIAN / runs.sqrt()).clamp(TOWARDS_THE_TOP, 1.0);
    }
    Some(part + (1.0 - part) * towards_the_top)
}

/// Puts the limit as far above the slowest process as that is above them all. A fast process
/// cannot fail a gate, and room made for it would only hide a slowdown.
fn headroom_for_noise(times: &Series<Nanos>, figure: impl Fn(&[f64]) -> f64) -> Fraction {
    let slowest = times.by_process().iter().map(|process| figure(process)).fold(0.0, f64::max);
    Ratio((slowest / figure(&times.pooled())).powi(2)).increase()
}

/// To three digits, which is all that the file shows.
fn rounded(value: f64, round: fn(f64) -> f64) -> f64 {
    let power = value.log10().floor() as i32 - 2;
    format!("{}e{power}", round(value / 10f64.powi(power))).parse().unwrap_or(value)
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
