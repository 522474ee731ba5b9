//! The page of a bisection. For each profile, it draws the change in time along the commits, gives a card for each commit
//! that made it slower, and lists the steps that were compared and the commits that were skipped.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{self, Axis, BOTTOM, Labelled, TOP};
use super::table::Table;
use super::words::{capitalised, describe_machine};
use super::{changes, page};
use crate::report::bisection::{Bisection, GuiltyCommit, SearchedProfile, Step};
use crate::report::types::Verdict;
use crate::util::display::{percent, plural, signed_percent};
use crate::util::git_history::short_id;

pub fn render_bisection(bisection: &Bisection) -> String {
    let ends = [bisection.commits.first(), bisection.commits.last()];
    let range = ends.into_iter().flatten().map(|end| short_id(&end.commit)).join("..");
    let body = html! {
        header {
            h1 { "Which commits are slower" } " "
            p.tally { (plural(bisection.culprits.len(), "culprit")) " in " code { (range) } }
        }
        @for profile in &bisection.profiles { (section(bisection, profile)) }
        footer { (describe_machine(&bisection.machine)) }
    };
    page::page(&format!("Which commits are slower: {range}"), body)
}

fn section(bisection: &Bisection, profile: &SearchedProfile) -> Markup {
    html! {
        section {
            h2 { (profile.name) }
            p { (capitalised(&bisection.conclusion(profile))) "." }
            @for whole in &profile.spread {
                p.warning {
                    "A slowdown of " (whole.size()) " is spread over small steps in " (bisection.commits_of(whole))
                    ". The table below has them."
                }
            }
            @if !profile.steps.is_empty() { div.charts { (chart(bisection, profile)) } }
            @for (culprit, step) in bisection.culprits_of(profile) { (card(bisection, culprit, step)) }
            (steps(bisection, profile))
            (Table::new("skipped-commits", &profile.skipped)
                .name("Commit", |skipped| bisection.title(&skipped.commit))
                .column("Why", "text", |skipped| Some(html! { pre { (skipped.reason) } }.into()))
                .render("Commits that were skipped", ""))
        }
    }
}

/// Draws the time along the commits, as a change from the first. A step over several commits is a slope, since nothing
/// says where within it the change lies.
fn chart(bisection: &Bisection, profile: &SearchedProfile) -> Markup {
    let mut level = 0.0;
    let mut ends = Vec::new();
    for step in &profile.steps {
        level = (1.0 + level) * (1.0 + step.slowdown()) - 1.0;
        ends.push((step, level));
    }
    let levels = || ends.iter().map(|(_, level)| *level);
    let margin = bisection.min_slowdown / 2.0;
    let across = Axis::across(0.0, (bisection.commits.len() - 1) as f64);
    let up = Axis::up(levels().fold(0.0, f64::min) - margin, levels().fold(margin, f64::max) + margin);
    let x = |commit: &str| across.at(bisection.position(commit) as f64);
    let start = profile.steps.first().map(|step| (x(&step.from), up.at(0.0)));
    let corners = start.into_iter().chain(ends.iter().map(|(step, level)| (x(&step.to), up.at(*level))));
    let marks = html! {
        @for skipped in &profile.skipped {
            line.boundary x1=(x(&skipped.commit)) x2=(x(&skipped.commit)) y1=(TOP) y2=(BOTTOM) {
                title { "Skipped: " (bisection.title(&skipped.commit)) }
            }
        }
        g.mark { polyline points=(corners.map(|(x, y)| format!("{x},{y}")).join(" ")) {} }
        @for (step, level) in &ends {
            @let is_guilty = step.verdict == Verdict::Fail;
            circle class=(if is_guilty { "guilty" } else { "mark" }) cx=(x(&step.to)) cy=(up.at(*level)) r=(if is_guilty { 5 } else { 3 }) {
                title { (bisection.commits_of(step)) ": " (step.size()) }
            }
        }
    };
    let key = html! {
        span.guilty { "● slower by more than " (percent(bisection.min_slowdown)) }
        span.mark { "● the end of another step" }
        @if !profile.skipped.is_empty() { span { "┊ skipped" } }
    };
    let (across, up) = (Labelled::round(across, 1.0, &whole_number), Labelled::round(up, 1e-3, &percent));
    charts::chart("Change in time since the good commit, by the number of commits after it", key, across, up, marks)
}

fn whole_number(number: f64) -> String {
    number.to_string()
}

fn card(bisection: &Bisection, culprit: &GuiltyCommit, step: &Step) -> Markup {
    html! {
        article.failed {
            h3 { (bisection.title(&culprit.commit)) }
            p.claim { "It changed the time by " (step.size()) "." }
            @for other in culprit.range.iter().filter(|commit| **commit != culprit.commit) {
                p { "Or else it was " (bisection.title(other)) ", which was skipped." }
            }
            @if let Some(comparison) = &step.comparison {
                @for difference in &comparison.differences { p.note { "It differs from the commit before in " (difference) } }
                (changes::chart(comparison))
            }
        }
    }
}

fn steps(bisection: &Bisection, profile: &SearchedProfile) -> Markup {
    let limit = percent(bisection.min_slowdown);
    let result = |step: &Step| match step.verdict {
        _ if step.comparison.is_none() => "the same model, so not timed".to_owned(),
        Verdict::Fail => format!("more than {limit} slower"),
        Verdict::Pass => format!("not {limit} slower"),
        _ => "undecided".to_owned(),
    };
    let interval = |step: &Step| step.comparison.as_ref()?.interval.clone();
    let is_worth_a_cause = |step: &Step| step.slowdown() > bisection.min_slowdown / 3.0;
    Table::new("steps", &profile.steps)
        .row_class(|step| (step.verdict == Verdict::Fail).then_some("failed"))
        .name("Commits", |step| bisection.commits_of(step))
        .figure("Change", |step| step.comparison.as_ref().map(|_| step.slowdown()), signed_percent)
        .figure("At least", |step| interval(step)?.lower, signed_percent)
        .figure("At most", |step| interval(step)?.upper, signed_percent)
        .text("Result", result)
        .text("Layer that added most", |step| step.worst_layer().filter(|_| is_worth_a_cause(step)).unwrap_or_default())
        .render("Steps", "Each step compares its last commit with the one before its first, side by side.")
}
