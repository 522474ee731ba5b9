//! `sweep`: a profile repeated for each combination of its variables.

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

/// Every combination of the values of a `sweep` or a `mix`.
pub fn product(sweep: Option<&Entry>, repeats: Repeats) -> Read<Vec<SweepPoint>> {
    let mut points = vec![SweepPoint::new()];
    let Some(sweep) = sweep.filter(|sweep| !sweep.node.is_false()) else {
        return Ok(points);
    };
    let key = &sweep.key;
    for variable in sweep.node.table()? {
        if !variable.key.starts_with(char::is_alphabetic) || variable.key.contains(':') {
            return Err(variable.problem(format!("a {key} variable's name starts with a letter and has no colon")));
        }
        let values = variable.node.each(|value| Ok(value.whole(0, i32::MAX as u64)? as i64))?;
        if points.len() * values.len() > MAX_POINTS {
            return Err(sweep.problem(format!("this {key} has more than the limit of {MAX_POINTS} points")));
        }
        if values.is_empty() && repeats == Repeats::Allowed {
            return Err(variable.node.problem(format!("a {key} variable needs at least one value")));
        }
        if values.is_empty() || (repeats == Repeats::Refused && !values.iter().all_unique()) {
            return Err(variable.node.problem("a sweep variable needs at least one value, and each value once"));
        }
        let extended =
            |point: &SweepPoint, value: i64| point.clone().into_iter().chain([(variable.key.clone(), value)]).collect();
        points = points.iter().flat_map(|point| values.iter().map(|value| extended(point, *value))).collect();
    }
    Ok(points)
}
