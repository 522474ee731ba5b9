//! What `cargo latency compare` prints about two models. It begins with one sentence on which is faster, and goes on to
//! a table of their times and counts, and the layers that changed most. The baseline is called the old model here, and
//! the candidate the new one.

use super::grid::{Paint, Row, Style, figure, grid, text};
use crate::model::Sides;
use crate::report::types::{Comparison, Culprit, Profile};
use crate::util::display::{
    bytes, count, duration, layers_name, number, percent, plural, range, share, signed_duration, signed_percent,
};

const CHANGES_SHOWN: usize = 8;

/// Says which model is faster. It claims a direction only if the whole confidence interval lies on one side of zero.
fn answer(profile: &Profile, comparison: &Comparison) -> String {
    let new = &profile.name;
    let old = &comparison.source;
    let slowdown = comparison.total.slowdown;
    let lower = comparison.interval.as_ref().and_then(|interval| interval.lower);
    let upper = comparison.interval.as_ref().and_then(|interval| interval.upper);
    if upper.is_some_and(|upper| upper < 0.0) {
        format!(
            "{new} is faster than {old}: it takes {} less time ({}× the speed)",
            share(-slowdown),
            number(1.0 / (1.0 + slowdown))
        )
    } else if lower.is_some_and(|lower| lower > 0.0) {
        format!("{new} is slower than {old}: it takes {} more time", share(slowdown))
    } else {
        format!("{new} is not provably faster or slower than {old}: it reads {}", signed_percent(slowdown))
    }
}

/// Returns the row for a count, which either model may lack.
fn count_row(label: &str, counts: Sides<Option<u64>>, show: fn(f64) -> String) -> Row {
    let counts = counts.map(|count| count.map(|count| count as f64));
    let both = counts.baseline.zip(counts.candidate).filter(|(old, _)| *old > 0.0);
    let change = both.map(|(old, new)| signed_percent(new / old - 1.0));
    let cells = counts.map(|count| count.map_or("not seen".to_owned(), show));
    [label.to_owned(), cells.baseline, cells.candidate, change.unwrap_or_default()].into()
}

/// Returns the table of both models' formats, times and counts.
fn totals(profile: &Profile, comparison: &Comparison, style: Style) -> String {
    let old = comparison.baseline_model.clone().unwrap_or_default();
    let new = &profile.total;
    let time = &comparison.total;
    // The new time is worked out from the pairs, since machine drift could move two separate medians apart.
    let new_time = time.baseline_ns * (1.0 + time.slowdown);
    let rows = vec![
        ["Format".to_owned(), old.format, profile.format.clone().unwrap_or_default(), String::new()].into(),
        ["Time".to_owned(), duration(time.baseline_ns), duration(new_time), signed_percent(time.slowdown)].into(),
        count_row("MACs", Sides { baseline: old.macs, candidate: new.macs }, count),
        count_row("Parameters", Sides { baseline: old.params, candidate: new.params }, count),
        count_row("Peak memory", Sides { baseline: old.memory_bytes, candidate: new.memory_bytes }, bytes),
    ];
    grid(&[text("", 0), figure("Old", 0), figure("New", 0), figure("Change", 0)], rows, Vec::new(), style)
}

/// Lists the layers that changed most, beginning with those that moved in the same direction as the total.
fn changes(comparison: &Comparison, style: Style) -> String {
    let mut sizes: Vec<f64> = comparison.changes.iter().map(|culprit| culprit.added_ns.abs()).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    // A change is shown if it is among the largest few, and is at least a hundredth of the largest.
    let least_of_the_few = sizes.get(CHANGES_SHOWN - 1).copied().unwrap_or(0.0);
    let least = least_of_the_few.max(sizes.first().map_or(0.0, |most| most / 100.0));
    let mut shown: Vec<&Culprit> =
        comparison.changes.iter().filter(|culprit| culprit.added_ns.abs() >= least).collect();
    if comparison.total.added_ns < 0.0 {
        shown.reverse();
    }
    let rest = comparison.total.added_ns - shown.iter().map(|culprit| culprit.added_ns).sum::<f64>();
    let line = |added: f64, text: &str| style.labelled(&signed_duration(added), text);
    let describe = |culprit: &&Culprit| {
        let at = culprit.source.as_ref().map(|source| format!(", at {source}")).unwrap_or_default();
        let cause = culprit.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        line(culprit.added_ns, &format!("{}{cause}{at}", layers_name(&culprit.name, &culprit.layers)))
    };
    match comparison.unassigned_ns {
        None => style.prose("Layers cannot be compared, since one side shows none."),
        Some(_) if shown.is_empty() => style.prose("No layer clearly changed."),
        Some(_) if rest.abs() < least => shown.iter().map(describe).collect(),
        Some(_) => shown.iter().map(describe).collect::<String>() + &line(rest, "all the other layers together"),
    }
}

/// Returns the whole text, or nothing if `profile` has no baseline. `outputs` is a sentence on how the two models'
/// outputs compare.
pub fn comparison(profile: &Profile, outputs: &str, style: Style) -> String {
    let Some(comparison) = &profile.baseline else { return String::new() };
    let mut text = style.paint(Paint::Bold, style.prose(&answer(profile, comparison)).trim_end()) + "\n";
    if let Some(interval) = &comparison.interval {
        let ends = range(interval.lower.map(signed_percent), interval.upper.map(signed_percent));
        let pairs = comparison.pairs.unwrap_or(0);
        let processes = comparison.processes.unwrap_or(0);
        let evidence = format!("{} in {}", plural(pairs, "pair"), plural(processes, "process"));
        let conditions = format!("{}, {}", profile.device, plural(profile.threads, "thread"));
        text += &style.labelled(
            &format!("{} interval", percent(interval.confidence)),
            &format!("{ends}, from {evidence} on {conditions}"),
        );
    }
    text += &style.labelled("outputs", outputs);
    text.extend(comparison.differences.iter().map(|difference| style.labelled("differs", difference)));
    text.extend(profile.warnings.iter().map(|warning| style.labelled("warning", warning)));
    format!("{text}\n{}\n{}", totals(profile, comparison, style), changes(comparison, style))
}
