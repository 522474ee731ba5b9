//! The parts of the HTML page that a profile has only under `generate`, `load`, `mix` or `files`. They show the time
//! per token as the text grows, where a request's time goes, and the time for each input. Each function draws nothing
//! for a profile without its scenario.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{Axis, Curve, Point, curves};
use super::table::{Cell, Table};
use super::words::{capitalised, heading, statistic_name};
use crate::report::types::{Latency, Profile, Report};
use crate::stats::Statistic;
use crate::util::display::{count, duration, plural, signed_percent};

/// Returns the p99 if all of `latencies` have one, and otherwise the p95.
pub fn common_tail<'a>(mut latencies: impl Iterator<Item = &'a Latency>) -> Statistic {
    if latencies.all(|latency| latency.p99.is_some()) { Statistic::P99 } else { Statistic::P95 }
}

/// Draws a generation's time per token against the number of tokens so far.
pub fn positions(profile: &Profile) -> Markup {
    let Some((first, last)) = profile.by_position.first().zip(profile.by_position.last()) else { return html! {} };
    let tail = common_tail(profile.by_position.iter().map(|step| &step.latency_ns));
    let points = profile.by_position.iter().map(|step| Point {
        along: step.position as f64,
        value: step.latency_ns.p50,
        tail: step.latency_ns.get(tail),
        label: format!("after {}", plural(step.position, "token")),
    });
    let x = Axis::across(first.position as f64, last.position as f64);
    let curve = Curve { name: String::new(), points: points.collect() };
    let title = "Time per token, by the number of tokens so far";
    html! { div.charts { (curves(title, &[curve], (x, x.ticks(1.0)), Some(tail), duration)) } }
}

/// Adds a column for each usual statistic of a row's `latency`, and for any other that the profile has a budget on. In
/// the rows to which those budgets apply, as `is_held` says, a figure that is over its limit is marked.
fn with_times<'a, Row>(
    mut table: Table<'a, Row>,
    (report, profile): (&Report, &Profile),
    latency: impl Fn(&'a Row) -> &'a Latency,
    is_held: impl Fn(&Row) -> bool,
) -> Table<'a, Row> {
    // A statistic whose budget failed comes first, where a phone's narrow screen shows it.
    let has_failed = |statistic| report.budget_on(profile, statistic).is_some_and(|case| case.failed);
    for statistic in
        Statistic::ALL.into_iter().sorted_by_key(|statistic| (!has_failed(*statistic), *statistic != Statistic::Mean))
    {
        let budget = report.budget_on(profile, statistic);
        if budget.is_none() && matches!(statistic, Statistic::P90 | Statistic::P99_9) {
            continue;
        }
        let name = heading(statistic_name(statistic));
        let limit = budget.and_then(|case| case.limit);
        let heading = limit.map_or(name.clone(), |limit| format!("{name} (limit {})", duration(limit)));
        let failed_limit = limit.filter(|_| has_failed(statistic));
        table = table.column(&heading, "figure", |row| {
            let time = latency(row).get(statistic)?;
            let is_over_its_limit = is_held(row) && failed_limit.is_some_and(|limit| time > limit);
            Some(Cell { is_over_its_limit, ..Cell::figure(time, duration(time)) })
        });
    }
    table.figure("Slowest", |row| latency(row).max, duration)
}

/// Draws how the model coped with its load, and a table that divides a request's time between the queue and the model.
pub fn load(report: &Report, profile: &Profile) -> Markup {
    const TOTAL: &str = "Total";
    let Some(load) = &profile.load else { return html! {} };
    let parts = [
        ("Waiting in the queue", load.queueing_ns.as_ref()),
        ("Running the model", Some(&load.service_ns)),
        (TOTAL, load.queueing_ns.as_ref().and(profile.total.latency_ns.as_ref())),
    ];
    let parts = parts.into_iter().filter_map(|(name, latency)| Some((name, latency?))).collect_vec();
    let table = Table::new("requests", &parts)
        .row_class(|(name, _)| (*name == TOTAL).then_some("total"))
        .name("Part", |(name, _)| (*name).to_owned());
    let table = with_times(table, (report, profile), |(_, latency)| latency, |part| Some(part) == parts.last());
    let note = load.lateness_ns.as_ref().map(|late| {
        format!(
            "The means add up to the total. The percentiles need not, since they come from different requests. \
             The test itself sent requests a median of {} late, which counts only if the callers were short of CPUs.",
            duration(late.p50)
        )
    });
    html! {
        h3 { "Under load" }
        p.load {
            "With " (plural(load.concurrency, "caller")) ", the model " (load.outcome()) "."
            @if load.rate.is_some() { " Requests arrive at random times, and each goes to the first caller that is free." }
            @else { " A caller sends its next request as soon as the last is answered." }
            @if let Some(shortfall) = load.shortfall() { " " (capitalised(&shortfall)) "." }
            @if !profile.layers.is_empty() { " The layers below were timed with no load." }
        }
        (table.render("Where a request's time goes", &note.unwrap_or_default()))
    }
}

/// Draws the table of times for each input.
pub fn inputs(report: &Report, profile: &Profile) -> Markup {
    let table = Table::new("inputs", &profile.by_input)
        .name("Input", |input| format!("{} {}", input.variable, input.value))
        .figure("Runs", |input| Some(input.runs as f64), count);
    with_times(table, (report, profile), |input| &input.latency_ns, |_| true)
        .figure("Against baseline", |input| input.slowdown, signed_percent)
        .render(
            &format!("Time for each input ({})", profile.by_input.len()),
            "A budget is judged on the runs of all the inputs together. Where one failed, the inputs over its limit are red.",
        )
}
