//! A card for each cause of failure, with the measured ones first.

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};
use regex_lite::Regex;

use super::anchors::Anchors;
use super::cases::interval;
use crate::display::plural;
use crate::report::failures::Failure;
use crate::report::{Case, Report, Verdict};

/// More than this are in their profiles' tables only.
const CARDS_SHOWN: usize = 50;
const OTHERS_ON_A_CARD: usize = 50;

#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    /// A profile, and what its culprit did, without the numbers of blocks and sizes.
    Measured(&'a Option<String>, String),
    /// The first line of an error, without the names of files and layers.
    Error(String),
}

fn cards(report: &Report) -> Vec<(Cause<'_>, Vec<Failure<'_>>)> {
    let names = Regex::new(r"`[^`]*`|[^\s:]*[/.]\w[^\s:,;]*").expect("a valid pattern");
    let mut cards: IndexMap<Cause, Vec<Failure>> = IndexMap::new();
    for failure in report.failures() {
        let case = failure.first;
        let cause = match case.verdict {
            Verdict::Error => Cause::Error(names.replace_all(without_profile(case), "…").into_owned()),
            _ => Cause::Measured(
                &case.profile,
                case.cause.as_ref().map_or(case.name.clone(), |it| it.replace(char::is_numeric, "")),
            ),
        };
        cards.entry(cause).or_default().push(failure);
    }
    cards.into_iter().sorted_by_key(|(cause, _)| matches!(cause, Cause::Error(_))).collect()
}

fn without_profile(case: &Case) -> &str {
    let rest = case.profile.as_ref().and_then(|profile| case.headline().strip_prefix(profile)?.strip_prefix(": "));
    rest.unwrap_or(case.headline())
}

fn linked(case: &Case, anchors: &Anchors, text: &str) -> Markup {
    html! { @if let Some(id) = anchors.of(case) { a href={ "#" (id) } { (text) } } @else { (text) } }
}

fn in_full(failure: &Failure, anchors: &Anchors) -> Markup {
    let case = failure.first;
    html! {
        h3 { (linked(case, anchors, &case.name)) }
        pre { (failure.message()) }
        @if case.estimate.is_some() {
            (interval(case))
            p.note { "● measured " (case.show_measured()) " · ┃ limit " (case.show(case.limit)) }
        }
    }
}

/// One line for each, which opens into its message.
fn in_brief(failures: &[Failure], anchors: &Anchors) -> Markup {
    html! {
        @for failure in failures.iter().take(OTHERS_ON_A_CARD) {
            @let case = failure.first;
            @let name = case.profile.as_ref().filter(|_| case.verdict == Verdict::Error).unwrap_or(&case.name);
            details.brief { summary { (linked(case, anchors, name)) ": " (without_profile(case)) } pre { (failure.message()) } }
        }
        @if failures.len() > OTHERS_ON_A_CARD { p.note { (failures.len() - OTHERS_ON_A_CARD) " more are in the tables below." } }
    }
}

pub fn failures(report: &Report, anchors: &Anchors) -> Markup {
    let cards = cards(report);
    html! {
        @if !cards.is_empty() {
            section #failures {
                h2 { "Failures" }
                @for (cause, failures) in cards.iter().take(CARDS_SHOWN) {
                    article.failed {
                        @if let (Cause::Error(text), 2..) = (cause, failures.len()) {
                            h3 { (plural(failures.len(), "error")) ": " (text) }
                            (in_brief(failures, anchors))
                        } @else {
                            (in_full(&failures[0], anchors))
                            @if failures.len() > 1 {
                                details {
                                    summary { (plural(failures.len() - 1, "more case")) " with this cause" }
                                    (in_brief(&failures[1..], anchors))
                                }
                            }
                        }
                    }
                }
                @if cards.len() > CARDS_SHOWN { p { (cards.len() - CARDS_SHOWN) " more are in the tables below." } }
            }
        }
    }
}
