//! A card for each cause of failure, with the measured ones first. It gives the cause once, and one line for each other
//! budget that the same cause fails.

use std::iter::once;

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};
use regex_lite::Regex;

use super::anchors::Anchors;
use super::cases::{self, interval, without_profile};
use super::words::{budget_name, with_code};
use crate::report::{Case, Report, Verdict};
use crate::util::display::plural;

/// More than this are in their profiles' tables only.
const CARDS_SHOWN: usize = 50;
const OTHERS_ON_A_CARD: usize = 50;
const OTHERS_UNFOLDED: usize = 4;

/// What the cases on one card have in common. A sweep's points count as one profile, and numbers are left out,
/// since blocks and sizes differ in them.
#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    /// What the first culprit did, and its line or else its profile.
    Change(String, &'a str),
    /// A profile, and why its runs could not decide.
    Undecided(&'a str, String),
    /// A profile and one of its budgets, where there is no baseline to show a cause.
    Budget(&'a str, String),
    /// The first line of an error, without the names of files and layers.
    Error(String),
}

fn cause<'a>(case: &'a Case, names: &Regex) -> Cause<'a> {
    let profile = case.profile.as_deref().and_then(|name| name.split("::").next()).unwrap_or_default();
    let without_numbers = |text: &str| text.replace(char::is_numeric, "");
    match (case.verdict, &case.cause, cases::reason(case)) {
        (Verdict::Error, ..) => Cause::Error(names.replace_all(without_profile(case), "…").into_owned()),
        (_, Some(cause), _) => Cause::Change(without_numbers(cause), case.source.as_deref().unwrap_or(profile)),
        (Verdict::Inconclusive, _, Some(why)) => Cause::Undecided(profile, without_numbers(why)),
        _ => Cause::Budget(profile, budget_name(case)),
    }
}

fn cards(report: &Report) -> Vec<(Cause<'_>, Vec<&Case>)> {
    let names = Regex::new(r"`[^`]*`|[^\s:]*[/.]\w[^\s:,;]*").expect("a valid pattern");
    let mut cards: IndexMap<Cause, Vec<&Case>> = IndexMap::new();
    for failure in report.failures() {
        cards.entry(cause(failure.first, &names)).or_default().extend(once(failure.first).chain(failure.others));
    }
    cards.into_iter().sorted_by_key(|(cause, _)| matches!(cause, Cause::Error(_))).collect()
}

fn link<'a>(case: &'a Case, anchors: &Anchors<'a>) -> Markup {
    html! {
        a href={ "#" (anchors.of(case).id) } {
            @if let Some(profile) = &case.profile { (profile) " · " }
            (budget_name(case))
        }
    }
}

/// A line of a message, whose label ends at the first wide gap.
fn labelled(line: &str) -> Markup {
    let line = line.strip_prefix("  ").unwrap_or(line);
    let (label, rest) = line.split_at(line.find("  ").unwrap_or(0));
    html! { span { b { (label) } (rest) } }
}

/// The lines below the first. The one that points to this page gives way to the name by which to run the case again.
fn details(case: &Case) -> Markup {
    let lines = case.message.lines().skip(1).filter(|line| !line.starts_with("  report        ")).collect_vec();
    html! {
        pre {
            @if lines.iter().all(|line| line.starts_with("  ")) {
                @for line in lines { (labelled(line)) }
            } @else {
                // A traceback, or an excerpt of the profile file, keeps its own layout.
                (lines.join("\n"))
            }
            @if case.profile.is_some() { (labelled(&format!("test          {}", case.name))) }
        }
    }
}

fn in_full<'a>(case: &'a Case, anchors: &Anchors<'a>) -> Markup {
    html! {
        h3 { (link(case, anchors)) }
        p.claim { (with_code(without_profile(case))) }
        (details(case))
        @if case.estimate.is_some() {
            (interval(case))
            p.note { "● measured " (case.show_measured()) " · ┃ limit: " (cases::limit(case)) " · the band is where the true figure probably lies" }
        }
    }
}

/// One line, which opens into the rest of its message.
fn in_brief<'a>(case: &'a Case, first: &Case, anchors: &Anchors<'a>) -> Markup {
    html! {
        details.brief {
            summary {
                (link(case, anchors))
                @if case.estimate.is_some() {
                    " is " (case.show_measured()) ", and should be " (cases::limit(case))
                } @else if without_profile(case) != without_profile(first) {
                    " — " (with_code(without_profile(case)))
                }
            }
            (details(case))
        }
    }
}

fn card<'a>(cases: &[&'a Case], anchors: &Anchors<'a>) -> Markup {
    let [first, others @ ..] = cases else { return html! {} };
    html! {
        article.failed {
            (in_full(first, anchors))
            @if !others.is_empty() {
                details.others open[others.len() <= OTHERS_UNFOLDED] {
                    summary { (plural(others.len(), "more failure")) " like this one" }
                    @for case in others.iter().take(OTHERS_ON_A_CARD) { (in_brief(case, first, anchors)) }
                    @if others.len() > OTHERS_ON_A_CARD { p.note { (others.len() - OTHERS_ON_A_CARD) " more are in the tables below." } }
                }
            }
        }
    }
}

pub fn failures<'a>(report: &'a Report, anchors: &Anchors<'a>) -> Markup {
    let cards = cards(report);
    html! {
        @if !cards.is_empty() {
            section #failures {
                h2 { "What failed" }
                @for (_, cases) in cards.iter().take(CARDS_SHOWN) { (card(cases, anchors)) }
                @if cards.len() > CARDS_SHOWN { p { (cards.len() - CARDS_SHOWN) " more are in the tables below." } }
            }
        }
    }
}
