//! Works out how much a report's failures need to be allowed.
//!
//! A limit that is just above what was measured stays red, because a pass needs the whole confidence interval below it.
//! So each amount has *room* above the measurement, which is enough for the next run to be decided quickly.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::{LimitKind, Metric, Subject, pattern_of, skeleton};
use crate::profile::{ANY_OUTPUTS, AcceptedAmounts, Pattern, ProfileSpec};
use crate::quantity::{Fraction, Ratio};
use crate::record::{self, Proposal};
use crate::report::{Case, Report, Verdict};

/// The least room, as a part of the slowdown. Before it passes a case, the gate allows for time slices reading a change a
/// tenth too low. The change itself moves by as much from one run to the next, and its interval needs the rest.
const LEAST_ROOM: f64 = 0.3;
/// A noisy measurement gets more room, which is this part of the distance to the upper end of its interval.
const ROOM_OF_INTERVAL: f64 = 0.25;
/// The room is never more than this part of the slowdown, however wide the interval.
const MOST_ROOM: f64 = 0.5;
/// Every slowdown gets this much more, for the noise that does not grow with it.
const ROOM_FOR_NOISE: f64 = 0.01;
/// A `drift` that failed is left this far within its limit, which is what a `slowdown` of 3% gives an unchanged model.
const CLEARANCE_OF_DRIFT: f64 = 1.03;
/// Another CPU rounds differently, so an error of the outputs is accepted at this many times what was measured.
const FACTOR_OF_OUTPUT_ERROR: f64 = 1.25;
/// A time or an undecided slowdown that has used more than this part of its limit could fail the next run.
const NEARLY_USED_UP: f64 = 0.9;

/// Says why a failure cannot be accepted, and what to do instead.
pub fn why_not(case: &Case) -> &'static str {
    match (case.verdict, case.target().map(|(_, metric)| metric)) {
        (Verdict::Error, _) | (_, None) => "It was not measured",
        (Verdict::Inconclusive, _) if case.used().is_none_or(|used| used < 1.0) => {
            "It is not known to be over its limit"
        }
        (_, Some(Metric::Slowdown | Metric::Drift)) if case.limit.is_some_and(|limit| limit < 0.0) => {
            "It requires a speed-up, so edit its limit"
        }
        (_, Some(metric)) if metric.needs_baseline() => {
            "An entry counts only against a baseline in git, so replace the baseline or edit the limit"
        }
        _ => "Edit its limit",
    }
}

fn cases_of<'a>(spec: &'a ProfileSpec, report: &'a Report) -> impl Iterator<Item = &'a Case> + Clone {
    report.cases.iter().filter(|case| case.profile.as_ref() == Some(&spec.name))
}

/// Proposes new limits for a profile's counts, times and sizes that failed, and for its times that nearly did.
pub fn new_limits<'a>(spec: &'a ProfileSpec, report: &Report) -> Option<Proposal<'a>> {
    cases_of(spec, report).find(|case| case.can_be_accepted)?;
    let scale = Ratio(report.profile(&spec.name)?.scale);
    let new_limit = |case: &Case| {
        let (subject, metric) = case.target()?;
        let is_needed = match LimitKind::of(metric) {
            LimitKind::Policy => false,
            LimitKind::Time => case.can_be_accepted || case.used()? > NEARLY_USED_UP,
            LimitKind::ExactCount | LimitKind::Memory => case.can_be_accepted,
        };
        let figure = case.estimate.filter(|_| is_needed)?;
        Some(record::with_least_headroom(spec, subject.clone(), metric, figure, scale))
    };
    let budgets = cases_of(spec, report).filter_map(new_limit).collect_vec();
    (!budgets.is_empty()).then(|| Proposal { spec, budgets, calibration: None, warnings: Vec::new() })
}

/// Returns the entry that the `points` of one profile need together, if any, with the largest slowdown that was measured
/// of the whole model.
pub fn new_entry(points: &[ProfileSpec], report: &Report) -> Option<(AcceptedAmounts, Option<Fraction>)> {
    let needs_an_entry = |case: &Case| {
        case.can_be_accepted && case.target().is_some_and(|(_, metric)| LimitKind::of(metric) == LimitKind::Policy)
    };
    let (failing, others): (Vec<_>, Vec<_>) = points.iter().partition(|it| cases_of(it, report).any(needs_an_entry));
    let cases = failing.iter().flat_map(|point| cases_of(point, report)).collect_vec();
    let mut amounts = AcceptedAmounts::default();
    let mut layers = BTreeMap::new();
    let raise = |known: &mut Fraction, needed: Fraction| known.0 = known.0.max(needed.0);
    for case in &cases {
        let Some(((subject, metric), needed)) = case.target().zip(needed_by(case)) else { continue };
        match subject {
            Subject::Total if metric == Metric::OutputError => {
                raise(amounts.output_error.get_or_insert(needed), needed)
            }
            Subject::Total => raise(amounts.slowdown.get_or_insert(needed), needed),
            Subject::Op(kind) => raise(amounts.ops.entry(kind.clone()).or_insert(needed), needed),
            Subject::Layer(name) | Subject::Pattern(name) => {
                raise(layers.entry(name.as_str()).or_insert(needed), needed)
            }
        }
    }
    let budgeted_layers = cases.iter().filter_map(|case| case.target()).filter(|(_, metric)| metric.is_paired());
    amounts.layers = in_few_lines(&layers, &budgeted_layers.map(|(subject, _)| subject.name()).collect_vec());
    if !others.is_empty() {
        amounts.at = failing.iter().map(|point| point.label()).collect();
    }
    let of_the_total = cases.iter().filter(|case| case.target() == Some((&Subject::Total, Metric::Slowdown)));
    let measured = of_the_total.filter_map(|case| case.estimate).reduce(f64::max).map(Fraction);
    (!amounts.is_empty()).then_some((amounts, measured))
}

/// Returns the amount that a new entry must allow of one comparison, or `None` if it needs nothing.
///
/// A case that was left undecided is allowed for too if it is near its limit, since it could fail the next run.
fn needed_by(case: &Case) -> Option<Fraction> {
    let (_, metric) = case.target()?;
    let limit = case.limit?;
    if metric == Metric::OutputError {
        let beyond_limit = |error: f64| rounded_up(error * FACTOR_OF_OUTPUT_ERROR - case.accepted.unwrap_or(0.0));
        return case.can_be_accepted.then(|| case.estimate.map_or(ANY_OUTPUTS, beyond_limit));
    }
    let estimate = case.estimate.filter(|_| metric.is_paired() && limit > 0.0)?;
    let for_the_interval = (case.upper.unwrap_or(f64::INFINITY) - estimate) * ROOM_OF_INTERVAL;
    let with_room = estimate + for_the_interval.min(MOST_ROOM * estimate).max(LEAST_ROOM * estimate) + ROOM_FOR_NOISE;
    if !(case.can_be_accepted || case.verdict == Verdict::Inconclusive && estimate > NEARLY_USED_UP * limit) {
        return None;
    }
    // The change's own slowdown is accepted in full, so that it uses up none of the drift. Of a drift, which earlier
    // changes have added to, only what is beyond the limit is accepted.
    let allowed = match metric {
        Metric::Drift => (1.0 + limit) / CLEARANCE_OF_DRIFT,
        _ => 1.0 + case.accepted.unwrap_or(0.0),
    };
    Some(rounded_up(((1.0 + with_room) / allowed - 1.0).max(ROOM_FOR_NOISE)))
}

/// Rounds up to two significant digits, and from 1% on to a whole percent.
fn rounded_up(fraction: f64) -> Fraction {
    let percent = 100.0 * fraction;
    let exponent = percent.log10().floor() as i32 - 1;
    let exponent = if percent >= 1.0 { exponent.max(0) } else { exponent };
    // Parsing gives exactly the number that the file will read back as.
    let text = format!("{}e{}", (percent / 10f64.powi(exponent)).ceil(), exponent - 2);
    Fraction(text.parse().unwrap_or(fraction))
}

/// Says what the layers need with as few names as it can. The same layer of repeated blocks becomes a pattern, unless
/// that would match one of the `budgeted` layers that needs nothing. A container is left out if a layer inside it covers
/// it.
fn in_few_lines(needed: &BTreeMap<&str, Fraction>, budgeted: &[&str]) -> BTreeMap<String, Fraction> {
    let mut written = AcceptedAmounts::default();
    let depth = |name: &str| name.split('.').count();
    let groups = needed.keys().copied().into_group_map_by(|name| skeleton(name));
    for mut names in groups.into_values().sorted_by_key(|names| (std::cmp::Reverse(depth(names[0])), names[0])) {
        let covered = |name: &str| written.of(&Subject::Layer(name.to_owned()), Metric::Slowdown);
        names.retain(|name| covered(name).is_none_or(|amount| amount < needed[name]));
        let Some(most) = names.iter().map(|name| needed[name].0).reduce(f64::max) else { continue };
        let pattern = pattern_of(names.iter().copied());
        let matches_others = |it: Pattern| budgeted.iter().any(|name| it.matches(name) && !needed.contains_key(name));
        if Pattern::new(&pattern).is_ok_and(matches_others) {
            written.layers.extend(names.iter().map(|name| (name.to_string(), needed[name])));
        } else {
            written.layers.insert(pattern, Fraction(most));
        }
    }
    written.layers
}
