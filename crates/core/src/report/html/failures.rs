//! "What failed", at the top of the HTML page. It has a card for each cause of failure, with errors after the measured
//! failures. A card gives one case in full, and one line for each other case, which opens into that case's message.
//!
//! The cards start from the exact groups of `report/failures.rs`, which share a `cause_id` or an error. Groups that
//! merely read alike are then put on one card, such as the same error about different files, or the same budget at each
//! point of a sweep. The text outputs cannot be that loose, because they print only one message for a group.

use std::iter::once;

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};
use regex_lite::Regex;

use super::cases::{self, interval, without_profile};
use super::sections::Sections;
use super::words::{budget_name, with_code};
use crate::report::types::{Case, Report, Verdict};
use crate::util::display::plural;

/// Any failures beyond this many cards are only in their profiles' tables.
const CARDS_SHOWN: usize = 50;
const OTHERS_ON_A_CARD: usize = 50;
/// A card's other cases start folded if there are more than this many.
const OTHERS_UNFOLDED: usize = 4;

/// What the cases on one card have in common. A sweep's points count as one profile, and numbers are left out,
/// since blocks and sizes differ in them.
#[derive(PartialEq, Eq, Hash)]
enum Wording<'a> {
    /// What changed in the first culprit, and the line of that change or else the profile.
    Change(String, &'a str),
    /// A profile, and the reason why its runs could not decide.
    Undecided(&'a str, String),
    /// A profile and one of its budgets, where there is no baseline to show a cause.
    Budget(&'a str, String),
    /// The first line of an error, without the names of files and layers.
    Error(String),
}

/// Returns the card that `case` belongs on. `names` matches the names of files and layers in a message.
fn wording<'a>(case: &'a Case, names: &Regex) -> Wording<'a> {
    let profile = case.profile.as_deref().and_then(|name| name.split("::").next()).unwrap_or_default();
    let without_numbers = |text: &str| text.replace(char::is_numeric, "");
    match (case.verdict, &case.cause, cases::reason(case)) {
        (Verdict::Error, ..) => Wording::Error(names.replace_all(without_profile(case), "…").into_owned()),
        (_, Some(cause), _) => Wording::Change(without_numbers(cause), case.source.as_deref().unwrap_or(profile)),
        (Verdict::Inconclusive, _, Some(why)) => Wording::Undecided(profile, without_numbers(why)),
        _ => Wording::Budget(profile, budget_name(case)),
    }
}

/// Returns the cases of each card, in the order in which the cards are shown.
fn cards(report: &Report) -> Vec<(Wording<'_>, Vec<&Case>)> {
    let names = Regex::new(r"`[^`]*`|[^\s:]*[/.]\w[^\s:,;]*").expect("a valid pattern");
    let mut cards: IndexMap<Wording, Vec<&Case>> = IndexMap::new();
    for failure in report.failures() {
        cards.entry(wording(failure.first, &names)).or_default().extend(once(failure.first).chain(failure.others));
    }
    cards.into_iter().sorted_by_key(|(wording, _)| matches!(wording, Wording::Error(_))).collect()
}

fn link<'a>(case: &'a Case, sections: &Sections<'a>) -> Markup {
    html! {
        a href={ "#" (sections.of_case(case).id) } {
            @if let Some(profile) = &case.profile { (profile) " · " }
            (budget_name(case))
        }
    }
}

/// Sets one line of a message with its label in bold. The label ends at the first two spaces in a row.
fn labelled(line: &str) -> Markup {
    let line = line.strip_prefix("  ").unwrap_or(line);
    let (label, rest) = line.split_at(line.find("  ").unwrap_or(0));
    html! { span { b { (label) } (rest) } }
}

/// Sets the lines of a message after the first. The line that points to this page is replaced by the name with which
/// the case can be run again.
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

/// Draws the case that stands for a card.
fn in_full<'a>(case: &'a Case, sections: &Sections<'a>) -> Markup {
    html! {
        h3 { (link(case, sections)) }
        p.claim { (with_code(without_profile(case))) }
        (details(case))
        @if case.estimate.is_some() {
            (interval(case))
            p.note { "● measured " (case.show_measured()) " · ┃ limit: " (cases::limit(case)) " · the band is where the true figure probably lies" }
        }
    }
}

/// Draws one of a card's other cases as a single line, which opens into the rest of its message.
fn in_brief<'a>(case: &'a Case, first: &Case, sections: &Sections<'a>) -> Markup {
    html! {
        details.brief {
            summary {
                (link(case, sections))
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

fn card<'a>(cases: &[&'a Case], sections: &Sections<'a>) -> Markup {
    let [first, others @ ..] = cases else { return html! {} };
    html! {
        article.failed {
            (in_full(first, sections))
            @if !others.is_empty() {
                details.others open[others.len() <= OTHERS_UNFOLDED] {
                    summary { (plural(others.len(), "more failure")) " like this one" }
                    @for case in others.iter().take(OTHERS_ON_A_CARD) { (in_brief(case, first, sections)) }
                    @if others.len() > OTHERS_ON_A_CARD { p.note { (others.len() - OTHERS_ON_A_CARD) " more are in the tables below." } }
                }
            }
        }
    }
}

pub fn failures<'a>(report: &'a Report, sections: &Sections<'a>) -> Markup {
    let cards = cards(report);
    html! {
        @if !cards.is_empty() {
            section #failures {
                h2 { "What failed" }
                @for (_, cases) in cards.iter().take(CARDS_SHOWN) { (card(cases, sections)) }
                @if cards.len() > CARDS_SHOWN { p { (cards.len() - CARDS_SHOWN) " more are in the tables below." } }
            }
        }
    }
}
