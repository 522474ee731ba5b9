//! Reads the key `sweep`, which repeats a profile for each combination of some variables, such as batch sizes. Each
//! combination is a point, with a name such as `batch_8::seq_64`. This file lists the points, names them, and says
//! which `at` tables apply to each.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::node::{Entry, Read};
use super::phase::Phase;

const MAX_POINTS: usize = 1024;

/// A value for each variable, in the order of the file.
pub type SweepPoint = IndexMap<String, i64>;

/// Returns a point's part of a case's name, such as `batch_8::seq_64` or `prompt_32::decode`.
pub fn label(point: &SweepPoint, phase: Option<Phase>) -> String {
    let values = point.iter().map(|(variable, value)| format!("{variable}_{value}"));
    values.chain(phase.map(|phase| phase.name().to_owned())).join("::")
}

/// Returns the keys under `at` that apply to a point, each with the variables that it names.
///
/// They are in the order in which they override one another: one for each variable's value, one for the whole point,
/// one for the phase, and then each of the first two kinds together with the phase.
pub fn at_keys(point: &SweepPoint, phase: Option<Phase>) -> Vec<(String, Vec<String>)> {
    let singles = point.iter().map(|(variable, value)| SweepPoint::from([(variable.clone(), *value)]));
    let parts = singles.chain((point.len() > 1).then(|| point.clone())).collect_vec();
    let in_phase = [SweepPoint::new()].into_iter().chain(parts.clone()).filter_map(|part| Some((part, Some(phase?))));
    let all = parts.into_iter().map(|part| (part, None)).chain(in_phase);
    all.map(|(part, phase)| (label(&part, phase), part.into_keys().collect())).collect()
}

/// Whether a variable may list a value more than once. A `mix` repeats a value to give it more weight.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Refused,
    Allowed,
}

/// Each variable's name and values.
pub type Variables<'a> = Vec<(&'a str, Vec<i64>)>;

/// Reads the variables of a `sweep` or of a `mix`.
pub fn variables(sweep: Option<&Entry>, repeats: Repeats) -> Read<Variables<'_>> {
    let mut variables = Vec::new();
    let mut points = 1;
    let Some(sweep) = sweep.filter(|sweep| !sweep.node.is_false()) else {
        return Ok(variables);
    };
    let key = &sweep.key;
    for variable in sweep.node.table()? {
        if !variable.key.starts_with(char::is_alphabetic) || variable.key.contains(':') {
            return Err(variable.problem(format!("a {key} variable's name starts with a letter and has no colon")));
        }
        let values = variable.node.each(|value| Ok(value.whole(0, i32::MAX as u64)? as i64))?;
        points *= values.len();
        if points > MAX_POINTS {
            return Err(sweep.problem(format!("this {key} has more than the limit of {MAX_POINTS} points")));
        }
        if values.is_empty() && repeats == Repeats::Allowed {
            return Err(variable.node.problem(format!("a {key} variable needs at least one value")));
        }
        if values.is_empty() || (repeats == Repeats::Refused && !values.iter().all_unique()) {
            return Err(variable.node.problem("a sweep variable needs at least one value, and each value once"));
        }
        variables.push((variable.key.as_str(), values));
    }
    Ok(variables)
}

/// Returns every combination of the values. The last variable changes fastest.
pub fn product(variables: &Variables) -> Vec<SweepPoint> {
    let names = || variables.iter().map(|(name, _)| (*name).to_owned());
    let combinations = variables.iter().map(|(_, values)| values.iter().copied()).multi_cartesian_product();
    combinations.map(|values| names().zip(values).collect()).collect()
}

/// Returns a few points that between them show every mistake that the whole product would.
///
/// Points differ in the `at` tables that they take, and otherwise only in numbers that can be too small or too large.
/// So these points have every value that `at_keys` name, and the least and the greatest of the other values.
pub fn representative_points(variables: &Variables, at_keys: &[&str]) -> Vec<SweepPoint> {
    let named =
        at_keys.iter().flat_map(|key| key.split("::")).unique().flat_map(|part| values_named_by(part, variables));
    let named: HashSet<(&str, i64)> = named.collect();
    let points_with_extreme = |extreme: fn(i64, i64) -> i64| {
        let kept = variables.iter().map(|(name, values)| {
            let (kept, others): (Vec<i64>, Vec<i64>) =
                values.iter().partition(|value| named.contains(&(name, **value)));
            (*name, kept.into_iter().chain(others.into_iter().reduce(extreme)).collect())
        });
        product(&kept.collect())
    };
    [i64::min, i64::max]
        .into_iter()
        .flat_map(points_with_extreme)
        .unique_by(|point| point.values().copied().collect_vec())
        .collect()
}

/// Returns the variable and the value that one part of an `at` key, such as `batch_8`, names. If the part is wrong, it
/// returns the nearest ones, which an error can then suggest.
fn values_named_by<'a>(part: &str, variables: &Variables<'a>) -> Vec<(&'a str, i64)> {
    let start = part.trim_end_matches(|character: char| character.is_ascii_digit());
    let Ok(number) = part[start.len()..].parse::<i64>() else { return Vec::new() };
    let spelt = variables.iter().find(|(name, _)| start.strip_suffix('_') == Some(name));
    let candidates = spelt.map_or(&variables[..], std::slice::from_ref).iter();
    candidates
        .filter_map(|(name, values)| Some((*name, *values.iter().min_by_key(|value| value.abs_diff(number))?)))
        .collect()
}
