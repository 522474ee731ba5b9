//! A generation's time for each token, a mix's for each input, and what a load's requests spend their time on.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{Axis, Curve, Point, curves};
use super::table::{Cell, Table};
use super::words::{capitalised, heading, statistic_name};
use crate::report::{Latency, Profile, Report};
use crate::stats::Statistic;
use crate::util::display::{count, duration, plural, signed_percent};

/// The furthest percentile that all of these have.
pub fn common_tail<'a>(mut latencies: impl Iterator<Item = &'a Latency>) -> Statistic {
    if latencies.all(|latency| latency.p99.is_some()) { Statistic::P99 } else { Statistic::P95 }
}

pub fn positions(profile: &Profile) -> Markup {
    let Some((first, last)) = profile.by_position.first().zip(profile.by_position.last()) else { return html! {} };
    let tail = common_tail(profile.by_position.iter().map(|it| &it.latency_ns));
    let points = profile.by_position.iter().map(|it| Point {
        along: it.position as f64,
        value: it.latency_ns.p50,
        tail: it.latency_ns.get(tail),
        label: format!("after {}", plural(it.position, "token")),
    });
    let (x, curve) = (
        Axis::across(first.position as f64, last.position as f64),
        Curve { name: String::new(), points: points.collect() },
    );
    let title = "Time per token, by the number of tokens so far";
    html! { div.charts { (curves(title, &[curve], (x, x.ticks(1.0)), Some(tail), duration)) } }
}

/// Adds the usual statistics of a time, and any that the profile has a budget on. In the rows that `is_held` to those
/// budgets, a figure that is over its limit is marked.
fn with_times<'a, Row>(
    mut table: Table<'a, Row>,
    (report, profile): (&Report, &Profile),
    latency: impl Fn(&'a Row) -> &'a Latency,
    is_held: impl Fn(&Row) -> bool,
) -> Table<'a, Row> {
    // One that failed comes first, where a phone shows it.
    let has_failed = |statistic| report.budget_on(profile, statistic).is_some_and(|case| case.failed);
    for statistic in Statistic::ALL.into_iter().sorted_by_key(|it| (!has_failed(*it), *it != Statistic::Mean)) {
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
