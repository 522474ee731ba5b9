//! `sweep`: a profile repeated for each combination of its variables.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::node::{Entry, Read};
use super::scenario::Phase;

const MAX_POINTS: usize = 1024;

/// A value for each variable, in the order of the file.
pub type SweepPoint = IndexMap<String, i64>;

/// A point's part of a case's name: `batch_8::seq_64`, or `prompt_32::decode`.
pub fn label(point: &SweepPoint, phase: Option<Phase>) -> String {
    let values = point.iter().map(|(variable, value)| format!("{variable}_{value}"));
    values.chain(phase.map(|phase| phase.name().to_owned())).join("::")
}

/// The keys under `at` that apply to a point, each with the variables that it names: one for each
/// value, and then one for the whole point. After those come the phase, and each of them with the phase.
pub fn at_keys(point: &SweepPoint, phase: Option<Phase>) -> Vec<(String, Vec<String>)> {
    let singles = point.iter().map(|(variable, value)| SweepPoint::from([(variable.clone(), *value)]));
    let parts = singles.chain((point.len() > 1).then(|| point.clone())).collect_vec();
    let in_phase = [SweepPoint::new()].into_iter().chain(parts.clone()).filter_map(|part| Some((part, Some(phase?))));
    let all = parts.into_iter().map(|part| (part, None)).chain(in_phase);
    all.map(|(part, phase)| (label(&part, phase), part.into_keys().collect())).collect()
}

/// Whether a variable may have a value more than once.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Refused,
    Allowed,
}

/// Each variable's name and values.
pub type Variables<'a> = Vec<(&'a str, Vec<i64>)>;

/// Those of a `sweep` or a `mix`.
pub fn variables(sweep: Option<&Entry>, repeats: Repeats) -> Read<Variables<'_>> {
    let (mut variables, mut points) = (Vec::new(), 1);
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

/// Every combination of the values. The last variable changes fastest.
pub fn product(variables: &Variables) -> Vec<SweepPoint> {
    let names = || variables.iter().map(|(name, _)| (*name).to_owned());
    let combinations = variables.iter().map(|(_, values)| values.iter().copied()).multi_cartesian_product();
    combinations.map(|values| names().zip(values).collect()).collect()
}

/// A few points that show every mistake of the whole product. Points differ in the `at` tables that they take, and
/// otherwise only in numbers that can be too small or too large.
pub fn telling_points(variables: &Variables, at_keys: &[&str]) -> Vec<SweepPoint> {
    let named = at_keys.iter().flat_map(|key| key.split("::")).unique().flat_map(|part| meant_by(part, variables));
    let named: HashSet<(&str, i64)> = named.collect();
    let with_the_others = |extreme: fn(i64, i64) -> i64| {
        let kept = variables.iter().map(|(name, values)| {
            let (kept, others): (Vec<i64>, Vec<i64>) = values.iter().partition(|it| named.contains(&(name, **it)));
            (*name, kept.into_iter().chain(others.into_iter().reduce(extreme)).collect())
        });
        product(&kept.collect())
    };
    [i64::min, i64::max]
        .into_iter()
        .flat_map(with_the_others)
        .unique_by(|it| it.values().copied().collect_vec())
        .collect()
}

/// The value that a part of an `at` key names. For a wrong one, those that an error can suggest in its place.
fn meant_by<'a>(part: &str, variables: &Variables<'a>) -> Vec<(&'a str, i64)> {
    let start = part.trim_end_matches(|character: char| character.is_ascii_digit());
    let Ok(number) = part[start.len()..].parse::<i64>() else { return Vec::new() };
    let spelt = variables.iter().find(|(name, _)| start.strip_suffix('_') == Some(name));
    let candidates = spelt.map_or(&variables[..], std::slice::from_ref).iter();
    candidates
        .filter_map(|(name, values)| Some((*name, *values.iter().min_by_key(|it| it.abs_diff(number))?)))
        .collect()
}
