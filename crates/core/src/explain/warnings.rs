//! Reasons to doubt a profile's figures.

use itertools::Itertools;

use crate::count::Uncounted;
use crate::model::{Metric, Subject};
use crate::profile::ProfileSpec;
use crate::protocol::Threading;
use crate::quantity::{Fraction, Nanos};
use crate::samples::{Measured, Series, Trends, Unscaled};
use crate::stats::Trend;
use crate::util::display::{bytes, plural, signed_percent};
use crate::verdict::Outcome;

/// A run that waited for more than this part of its wall time is marked as disturbed.
pub const NOTICEABLE_WAIT: Fraction = Fraction(0.05);
/// Unsynchronised timings diverge when they are under this part of the synchronised ones.
const DIVERGENT: Fraction = Fraction(0.8);

pub fn warnings(measured: &Measured, spec: &ProfileSpec) -> Vec<String> {
    let structure = &measured.inspection.structure;
    let mut warnings = [measured.loaded.warnings.as_slice(), &structure.warnings].concat();
    warnings.extend(
        structure.capabilities.layers.why_hidden().map(|reason| format!("there are no layer figures: {reason}")),
    );
    warnings.extend(
        structure
            .capabilities
            .layers
            .why_untimed()
            .filter(|_| structure.capabilities.layers.are_visible())
            .map(|reason| format!("there are no layer times: {reason}")),
    );
    if let Some(Err(why)) = measured.scale(spec) {
        warnings.push(format!("time limits apply unscaled: {}", unscaled(why)));
    }
    if let Err(Uncounted::NoFormula(operators)) = measured.counts.value(&Subject::Total, Metric::Macs) {
        let operators = operators.iter().join(", ");
        warnings.push(format!("FLOPs are not counted, because there is no formula for {operators}; see `ignore_ops`"));
    }
    warnings.extend(counts_are_partial(measured, spec));
    warnings.extend(other_output_shapes(measured, spec));
    if measured.samples.processes.iter().flat_map(|process| process.warmed_up.iter()).any(|side| !side.settled) {
        warnings.push("timings were still falling when warm-up gave up; set `warmup` to a number of runs".to_owned());
    }
    if let Some(line) = measured.printed.lines().last() {
        warnings.push(format!("the model or its runtime printed: {}", line.chars().take(200).collect::<String>()));
    }
    warnings.extend(trends(measured));
    warnings.extend(busy(measured));
    let throttled: Nanos = measured.samples.processes.iter().map(|process| process.throttled).sum();
    if throttled > Nanos::ZERO {
        warnings.push(format!("the CPU quota throttled this job for {throttled}"));
    }
    let unsynchronised = Series::of_one_process(measured.details.candidate.unsynchronised.iter().copied()).median();
    if let Some((early, whole)) = unsynchronised.zip(measured.times(&Subject::Total).median())
        && early < whole * DIVERGENT
    {
        warnings.push(format!("a timer without synchronisation would read {early}, while the device works for {whole}; only the latter is gated"));
    }
    warnings
}

/// For verdicts that were given when sampling ended, with fewer runs than the assumed bursts take.
pub fn cut_short(outcomes: &[Outcome]) -> Option<String> {
    let parts = outcomes.iter().filter_map(|outcome| match outcome {
        Outcome::Timed { judgement, .. } if judgement.assessment.decision.is_final() => {
            judgement.assessment.cut_short_to
        }
        _ => None,
    });
    let parts: Vec<f64> = parts.collect();
    let least = parts.iter().copied().reduce(f64::min)?;
    Some(format!(
        "{} had as little as {:.0}% of the runs that are needed to rule out stalls and slow bursts, so rare slow calls may have been missed; raise `max_time`, or `samples` if it is set",
        plural(parts.len(), "verdict"),
        (100.0 * least).floor()
    ))
}

fn trends(measured: &Measured) -> impl Iterator<Item = String> {
    let Trends { time, memory, slowdown, .. } = Trends::of(measured);
    let slower = time.map(|Trend { first, last, runs }| {
        format!("it kept getting slower: from {} to {} over {}", Nanos(first), Nanos(last), plural(runs, "call"))
    });
    let behind = slowdown.filter(|_| time.is_none()).map(|Trend { first, last, runs }| {
        let [first, last] = [first, last].map(|ratio| signed_percent(ratio - 1.0));
        format!("it kept getting slower against the baseline: from {first} to {last} over {}", plural(runs, "pair"))
    });
    let larger = memory.map(|trend| {
        let (each, all) = (bytes(trend.rise_in_a_run()), bytes(trend.last - trend.first));
        format!("it keeps memory: its process grew by {all} over {}, or {each} a call", plural(trend.runs, "call"))
    });
    [slower, behind, larger].into_iter().flatten()
}

fn other_output_shapes(measured: &Measured, spec: &ProfileSpec) -> Option<String> {
    let (then, now) = (measured.baseline()?.outputs.as_ref()?, measured.inspection.outputs.as_ref()?);
    let is_budgeted = spec.budgets.get(&(Subject::Total, Metric::OutputError)).is_some_and(Option::is_some);
    (!is_budgeted && !then.shapes().into_iter().sorted().eq(now.shapes().into_iter().sorted())).then(|| {
        format!(
            "its outputs have other shapes than the baseline's, {now} against {then}; `output_error` would fail that"
        )
    })
}

fn unscaled(why: Unscaled) -> String {
    match why {
        Unscaled::OnAccelerator(device) => {
            format!("the calibration workload runs on the CPU, and says nothing of {device}")
        }
        Unscaled::UnderLoad => "under `load`, latency does not follow the machine's speed in proportion".to_owned(),
        Unscaled::OtherWorkload { then, now } if then.number != now.number => {
            format!(
                "they were calibrated with workload {}, and this model runs {}; record them again",
                then.number, now.number
            )
        }
        Unscaled::OtherWorkload { then, now } => {
            format!(
                "they were calibrated with {} {}, and this is {}; record them again",
                then.kind().noun,
                then.build,
                now.build
            )
        }
        Unscaled::OtherThreads { then, now } => {
            format!("they were calibrated on {}, and this is on {now}; record them again", plural(then, "thread"))
        }
        Unscaled::Disturbed => "other work on the machine disturbed every run of the calibration workload".to_owned(),
        Unscaled::TooFarApart { then, now } => format!(
            "the calibration workload takes {now} here and took {then} then, more than {}× apart; record budgets for this machine",
            Unscaled::LARGEST_SCALE.0
        ),
    }
}

/// A tokeniser and a second runtime look the same from outside, so this cannot be an error.
fn counts_are_partial(measured: &Measured, spec: &ProfileSpec) -> Option<String> {
    let split = measured.inspection.time_splits.get("").filter(|split| split.own_code > split.in_operators)?;
    let mut budgeted = spec.budgets.iter().filter(|(_, limit)| limit.is_some()).map(|(target, _)| target);
    budgeted.find(|(subject, metric)| {
        matches!(metric, Metric::Macs | Metric::Flops | Metric::Memory)
            && measured.counts.value(subject, *metric).is_ok()
    })?;
    let part = 100.0 * (split.own_code / (split.own_code + split.in_operators)).0;
    Some(format!("counts and memory are those of the operators only, and {part:.0}% of the time is spent outside them"))
}

fn busy(measured: &Measured) -> Option<String> {
    let runs = || measured.samples.plain_runs();
    let (all, disturbed) = (runs().count(), runs().filter(|run| run.disturbed).count());
    let (waited, wall) = (runs().map(|run| run.waited).sum::<Nanos>(), runs().map(|run| run.wall).sum::<Nanos>());
    let preemptions = plural(runs().map(|run| run.preemptions as usize).sum(), "interruption");
    let consequence = match disturbed {
        _ if all == 0 => return None,
        _ if disturbed == all => "every run waited for a CPU, and these figures include the wait".to_owned(),
        _ if disturbed * 10 > all && measured.samples.drive.shows_disturbed_runs => {
            format!("{disturbed} of {all} requests were held up by waits for a CPU, and these figures include them")
        }
        _ if disturbed * 10 > all => {
            format!(
                "{disturbed} of {all} runs waited for a CPU ({preemptions}). These figures leave them out, and a pass counts them in full"
            )
        }
        0 if waited > wall * NOTICEABLE_WAIT && measured.loaded.threading != Threading::Pool => format!(
            "{} of the wall time went on waiting for a CPU, and is not counted ({preemptions})",
            Fraction((waited / wall).0)
        ),
        _ => return None,
    };
    Some(format!("the machine was busy: {consequence}"))
}
