//! Names the kinds of operator in a set of calls, in a short phrase such as "pow, tanh and 6 more".
//!
//! A cause has room for only a few kinds, so their order matters. It must put the costly ones first, and yet not change
//! with the noise in their times, or the same failure would be worded differently on each run.

use indexmap::IndexMap;
use itertools::Itertools;

use super::work::{LayerWork, OperatorCall};
use crate::quantity::{Fraction, Nanos};

/// A long list names this many kinds, and counts the rest.
const KINDS_NAMED: usize = 2;
/// A kind with less than this part of the calls' time goes to the end of the list.
const NEGLIGIBLE_SHARE: Fraction = Fraction(0.02);
/// A kind with more than this part of the time is named, wherever it runs among the others.
const DOMINANT_SHARE: Fraction = Fraction(0.75);

/// Names the kinds that a layer calls itself, or returns `None` if it calls no operator.
pub fn of_layer(layer: &LayerWork) -> Option<String> {
    (!layer.calls.is_empty()).then(|| list(&in_order(layer.calls.iter().copied())))
}

/// Returns the kinds of `calls` in the order in which they run, except that negligible ones come last, and a dominant
/// one comes first if `list` would otherwise leave it out.
pub fn in_order<'a>(calls: impl Iterator<Item = OperatorCall<'a>>) -> Vec<&'a str> {
    let mut times: IndexMap<&str, Nanos> = IndexMap::new();
    for call in calls {
        *times.entry(call.kind()).or_default() += call.time.unwrap_or_default();
    }
    let total: Nanos = times.values().copied().sum();
    let ordered = times.into_iter().sorted_by_key(|(_, time)| *time < total * NEGLIGIBLE_SHARE).collect_vec();
    let dominant = ordered.iter().position(|(_, time)| *time > total * DOMINANT_SHARE);
    let mut kinds = ordered.into_iter().map(|(kind, _)| kind).collect_vec();
    if let Some(place) = dominant.filter(|place| *place >= KINDS_NAMED && kinds.len() > KINDS_NAMED + 1) {
        kinds[..=place].rotate_right(1);
    }
    kinds
}

/// Joins `kinds` as "abs", "abs, median and div" or "abs, median and 2 more". It never says "and 1 more".
pub fn list(kinds: &[&str]) -> String {
    match kinds {
        [] | [_] => kinds.concat(),
        [first @ .., last] if first.len() <= KINDS_NAMED => format!("{} and {last}", first.join(", ")),
        _ => format!("{} and {} more", kinds[..KINDS_NAMED].join(", "), kinds.len() - KINDS_NAMED),
    }
}
