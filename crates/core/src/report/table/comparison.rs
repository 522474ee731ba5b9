//! Two models side by side: their times, outputs, counts and layers.

use super::grid::{Row, Style, figure, grid, text};
use crate::report::{Comparison, Culprit, Profile};
use crate::util::display::{
    bytes, count, duration, layers_name, number, percent, plural, range, share, signed_duration, signed_percent,
};

const CHANGES_SHOWN: usize = 8;

/// It claims a direction only if the whole interval lies on one side.
fn answer(profile: &Profile, comparison: &Comparison) -> String {
    let (new, old, slowdown) = (&profile.name, &comparison.source, comparison.total.slowdown);
    let (lower, upper) = comparison.interval.as_ref().map_or((None, None), |it| (it.lower, it.upper));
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

fn totals(profile: &Profile, comparison: &Comparison, style: Style) -> String {
    let (old, new, time) = (comparison.baseline_model.clone().unwrap_or_default(), &profile.total, &comparison.total);
    let row = |label: &str, sides: [Option<u64>; 2], show: fn(f64) -> String| -> Row {
        let [old, new] = sides.map(|side| side.map(|value| value as f64));
        let change = old.zip(new).filter(|(old, _)| *old > 0.0).map(|(old, new)| signed_percent(new / old - 1.0));
        let [old, new] = [old, new].map(|side| side.map_or("not seen".to_owned(), show));
        [label.to_owned(), old, new, change.unwrap_or_default()].into()
    };
    // From the pairs, since two separate medians could each come from another spell of the machine.
    let [before, after] = [1.0, 1.0 + time.slowdown].map(|ratio| duration(time.baseline_ns * ratio));
    let rows = vec![
        ["Format".to_owned(), old.format, profile.format.clone().unwrap_or_default(), String::new()].into(),
        ["Time".to_owned(), before, after, signed_percent(time.slowdown)].into(),
        row("MACs", [old.macs, new.macs], count),
        row("Parameters", [old.params, new.params], count),
        row("Peak memory", [old.memory_bytes, new.memory_bytes], bytes),
    ];
    grid(&[text("", 0), figure("Old", 0), figure("New", 0), figure("Change", 0)], rows, Vec::new(), style)
}

fn changes(comparison: &Comparison, style: Style) -> String {
    let mut sizes: Vec<f64> = comparison.changes.iter().map(|it| it.added_ns.abs()).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let least =
        sizes.get(CHANGES_SHOWN - 1).copied().unwrap_or(0.0).max(sizes.first().map_or(0.0, |most| most / 100.0));
    let mut shown: Vec<&Culprit> = comparison.changes.iter().filter(|it| it.added_ns.abs() >= least).collect();
    if comparison.total.added_ns < 0.0 {
        shown.reverse();
    }
    let rest = comparison.total.added_ns - shown.iter().map(|it| it.added_ns).sum::<f64>();
    let line = |added: f64, text: &str| style.labelled(&signed_duration(added), text);
    let culprit = |it: &&Culprit| {
        let at = it.source.as_ref().map(|source| format!(", at {source}")).unwrap_or_default();
        line(it.added_ns, &format!("{}: {}{at}", layers_name(&it.name, &it.layers), it.cause))
    };
    match comparison.unassigned_ns {
        None => style.prose("Layers cannot be compared, since one side shows none."),
        Some(_) if shown.is_empty() => style.prose("No layer clearly changed."),
        Some(_) if rest.abs() < least => shown.iter().map(culprit).collect(),
        Some(_) => shown.iter().map(culprit).collect::<String>() + &line(rest, "all the other layers together"),
    }
}

/// `outputs` says how those compare.
pub fn comparison(profile: &Profile, outputs: &str, style: Style) -> String {
    let Some(comparison) = &profile.baseline else { return String::new() };
    let mut text = style.paint("1", style.prose(&answer(profile, comparison)).trim_end()) + "\n";
    if let Some(interval) = &comparison.interval {
        let ends = range(interval.lower.map(signed_percent), interval.upper.map(signed_percent));
        let (pairs, processes) = (comparison.pairs.unwrap_or(0), comparison.processes.unwrap_or(0));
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
