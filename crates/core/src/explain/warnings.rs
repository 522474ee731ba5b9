//! Lists the reasons to doubt a profile's figures, such as a busy machine or a model that keeps getting slower.
//!
//! A warning belongs to the whole profile and not to one case, and it fails nothing. Each function below looks for one
//! kind of warning, and returns its words if it applies.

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

/// A wait for a CPU is worth showing if it is more than this part of the wall time.
pub const NOTICEABLE_WAIT: Fraction = Fraction(0.05);
/// A timer without synchronisation is misleading if it reads less than this part of the time that the device works.
const MISLEADING_SHARE: Fraction = Fraction(0.8);
/// A warning quotes at most this many characters of what the model printed.
const LONGEST_QUOTE: usize = 200;

/// Returns all the warnings that a profile's measurements give, beginning with those of its back end.
pub fn warnings(measured: &Measured, spec: &ProfileSpec) -> Vec<String> {
    let mut warnings = [measured.loaded.warnings.as_slice(), &measured.inspection.structure.warnings].concat();
    warnings.extend(missing_layer_figures(measured));
    warnings.extend(unscaled_limits(measured, spec));
    warnings.extend(missing_formulas(measured));
    warnings.extend(partial_counts(measured, spec));
    warnings.extend(changed_output_shapes(measured, spec));
    warnings.extend(unfinished_warm_up(measured));
    warnings.extend(printed_output(measured));
    warnings.extend(trends(measured));
    warnings.extend(busy_machine(measured));
    warnings.extend(throttling(measured));
    warnings.extend(misleading_timer(measured));
    warnings
}

/// Warns of verdicts that were given when sampling had to end, with too few runs to have met a stall or a burst.
pub fn cut_short_warning(outcomes: &[Outcome]) -> Option<String> {
    let fraction_sampled = |outcome: &Outcome| match outcome {
        Outcome::Timed { judgement, .. } if judgement.assessment.decision.is_final() => {
            judgement.assessment.fraction_sampled_if_cut_short
        }
        _ => None,
    };
    let fractions = outcomes.iter().filter_map(fraction_sampled).collect_vec();
    let least = fractions.iter().copied().reduce(f64::min)?;
    Some(format!(
        "{} had as little as {:.0}% of the runs that are needed to rule out stalls and slow bursts, so rare slow calls \
         may have been missed; raise `max_time`, or `samples` if it is set",
        plural(fractions.len(), "verdict"),
        (100.0 * least).floor()
    ))
}

fn missing_layer_figures(measured: &Measured) -> Option<String> {
    let layers = &measured.inspection.structure.capabilities.layers;
    match layers.why_hidden() {
        Some(reason) => Some(format!("there are no layer figures: {reason}")),
        None => layers.why_untimed().map(|reason| format!("there are no layer times: {reason}")),
    }
}

/// Warns if the profile has a `calibration` that could not be applied.
fn unscaled_limits(measured: &Measured, spec: &ProfileSpec) -> Option<String> {
    let reason = match measured.scale(spec)?.err()? {
        Unscaled::OnAccelerator(device) => {
            format!("the calibration workload runs on the CPU, and says nothing of {device}")
        }
        Unscaled::UnderLoad => "under `load`, latency does not follow the machine's speed in proportion".to_owned(),
        Unscaled::OtherWorkload { then, now } if then.number != now.number => format!(
            "they were calibrated with workload {}, and this model runs {}; record them again",
            then.number, now.number
        ),
        Unscaled::OtherWorkload { then, now } => format!(
            "they were calibrated with {} {}, and this is {}; record them again",
            then.kind().noun,
            then.build,
            now.build
        ),
        Unscaled::OtherThreads { then, now } => {
            format!("they were calibrated on {}, and this is on {now}; record them again", plural(then, "thread"))
        }
        Unscaled::Disturbed => "other work on the machine disturbed every run of the calibration workload".to_owned(),
        Unscaled::TooFarApart { then, now } => format!(
            "the calibration workload takes {now} here and took {then} then, more than {}× apart; record budgets for \
             this machine",
            Unscaled::LARGEST_SCALE.0
        ),
    };
    Some(format!("time limits apply unscaled: {reason}"))
}

fn missing_formulas(measured: &Measured) -> Option<String> {
    let Err(Uncounted::NoFormula(operators)) = measured.counts.value(&Subject::Total, Metric::Macs) else {
        return None;
    };
    let operators = operators.iter().join(", ");
    Some(format!("FLOPs are not counted, because there is no formula for {operators}; see `ignore_ops`"))
}

/// Warns if a count is budgeted for code that spends most of its time outside the operators that can be counted. This
/// cannot be an error, because a tokeniser, which has no MACs, looks the same from outside as a second runtime.
fn partial_counts(measured: &Measured, spec: &ProfileSpec) -> Option<String> {
    let split = measured.inspection.time_splits.get("").filter(|split| split.own_code > split.in_operators)?;
    let has_budgeted_count = spec.budgets.iter().any(|((subject, metric), limit)| {
        // Every count but that of the parameters is summed over operators.
        limit.is_some() && *metric != Metric::Params && measured.counts.value(subject, *metric).is_ok()
    });
    let outside = 100.0 * (split.own_code / (split.own_code + split.in_operators)).0;
    has_budgeted_count.then(|| {
        format!(
            "counts and memory are those of the operators only, and {outside:.0}% of the time is spent outside them"
        )
    })
}

/// Warns if the two sides return tensors of different shapes, and no `output_error` is there to fail that.
fn changed_output_shapes(measured: &Measured, spec: &ProfileSpec) -> Option<String> {
    let baseline = measured.baseline()?.outputs.as_ref()?;
    let candidate = measured.inspection.outputs.as_ref()?;
    let is_budgeted = spec.budgets.get(&(Subject::Total, Metric::OutputError)).is_some_and(Option::is_some);
    let have_same_shapes = baseline.shapes().into_iter().sorted().eq(candidate.shapes().into_iter().sorted());
    (!is_budgeted && !have_same_shapes).then(|| {
        format!(
            "its outputs have other shapes than the baseline's, {candidate} against {baseline}; `output_error` would \
             fail that"
        )
    })
}

fn unfinished_warm_up(measured: &Measured) -> Option<String> {
    let mut warm_ups = measured.samples.processes.iter().flat_map(|process| process.warmed_up.iter());
    warm_ups
        .any(|warm_up| !warm_up.settled)
        .then(|| "timings were still falling when warm-up gave up; set `warmup` to a number of runs".to_owned())
}

fn printed_output(measured: &Measured) -> Option<String> {
    let last_line: String = measured.printed.lines().last()?.chars().take(LONGEST_QUOTE).collect();
    Some(format!("the model or its runtime printed: {last_line}"))
}

/// Warns of a time or a memory that kept rising within one process.
fn trends(measured: &Measured) -> Vec<String> {
    let Trends { time, memory, slowdown, .. } = Trends::of(measured);
    let mut warnings = Vec::new();
    if let Some(Trend { first, last, runs }) = time {
        let calls = plural(runs, "call");
        warnings.push(format!("it kept getting slower: from {} to {} over {calls}", Nanos(first), Nanos(last)));
    } else if let Some(Trend { first, last, runs }) = slowdown {
        let first = signed_percent(first - 1.0);
        let last = signed_percent(last - 1.0);
        let pairs = plural(runs, "pair");
        warnings.push(format!("it kept getting slower against the baseline: from {first} to {last} over {pairs}"));
    }
    if let Some(trend) = memory {
        let in_all = bytes(trend.last - trend.first);
        let in_each = bytes(trend.rise_in_a_run());
        let calls = plural(trend.runs, "call");
        warnings.push(format!("it keeps memory: its process grew by {in_all} over {calls}, or {in_each} a call"));
    }
    warnings
}

/// Warns if the runs often waited for a CPU, and says what the figures make of those waits.
fn busy_machine(measured: &Measured) -> Option<String> {
    let runs = || measured.samples.plain_runs();
    let all = runs().count();
    let disturbed = runs().filter(|run| run.disturbed).count();
    let over_a_tenth_are_disturbed = disturbed * 10 > all;
    let waited: Nanos = runs().map(|run| run.waited).sum();
    let wall: Nanos = runs().map(|run| run.wall).sum();
    let preemptions = plural(runs().map(|run| run.preemptions as usize).sum(), "interruption");
    let consequence = if all == 0 {
        return None;
    } else if disturbed == all {
        "every run waited for a CPU, and these figures include the wait".to_owned()
    } else if over_a_tenth_are_disturbed && measured.samples.drive.shows_disturbed_runs {
        format!("{disturbed} of {all} requests were held up by waits for a CPU, and these figures include them")
    } else if over_a_tenth_are_disturbed {
        format!(
            "{disturbed} of {all} runs waited for a CPU ({preemptions}). These figures leave them out, and a pass \
             counts them in full"
        )
    } else if disturbed == 0 && waited > wall * NOTICEABLE_WAIT && measured.loaded.threading != Threading::Pool {
        let share = Fraction((waited / wall).0);
        format!("{share} of the wall time went on waiting for a CPU, and is not counted ({preemptions})")
    } else {
        return None;
    };
    Some(format!("the machine was busy: {consequence}"))
}

fn throttling(measured: &Measured) -> Option<String> {
    let throttled: Nanos = measured.samples.processes.iter().map(|process| process.throttled).sum();
    (throttled > Nanos::ZERO).then(|| format!("the CPU quota throttled this job for {throttled}"))
}

/// Warns if a timer that does not wait for the accelerator would read much less, as a user's own timer may have done.
fn misleading_timer(measured: &Measured) -> Option<String> {
    let unsynchronised = Series::of_one_process(measured.details.candidate.unsynchronised.iter().copied()).median()?;
    let synchronised = measured.times(&Subject::Total).median()?;
    (unsynchronised < synchronised * MISLEADING_SHARE).then(|| {
        format!(
            "a timer without synchronisation would read {unsynchronised}, while the device works for {synchronised}; \
             only the latter is gated"
        )
    })
}
