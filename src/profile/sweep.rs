//! `sweep`: a profile repeated for each combination of its variables.

use indexmap::IndexMap;
use itertools::Itertools;

use super::node::{Entry, Read};

const MAX_POINTS: usize = 1024;

/// A value for each variable, in the order of the file.
pub type SweepPoint = IndexMap<String, i64>;

/// A point's part of a case's name: `batch_8::seq_64`.
pub fn label(point: &SweepPoint) -> String {
    point.iter().map(|(variable, value)| format!("{variable}_{value}")).join("::")
}

/// The keys under `at` that apply to a point, each with the variables that it names: one for each
/// value, and then one for the whole point.
pub fn at_keys(point: &SweepPoint) -> Vec<(String, Vec<String>)> {
    let singles = point.iter().map(|(variable, value)| SweepPoint::from([(variable.clone(), *value)]));
    let parts = singles.chain((point.len() > 1).then(|| point.clone()));
    parts.map(|part| (label(&part), part.into_keys().collect())).collect()
}

pub fn points(sweep: Option<&Entry>) -> Read<Vec<SweepPoint>> {
    let mut points = vec![SweepPoint::new()];
    let Some(sweep) = sweep.filter(|sweep| !sweep.node.is_false()) else {
        return Ok(points);
    };
    for variable in sweep.node.table()? {
        if !variable.key.starts_with(char::is_alphabetic) || variable.key.contains(':') {
            return Err(variable.problem("a sweep variable's name starts with a letter and has no colon"));
        }
        let values = variable.node.each(|value| Ok(value.whole(0, i32::MAX as u64)? as i64))?;
        if points.len() * values.len() > MAX_POINTS {
            return Err(sweep.problem(format!("this sweep has more than the limit of {MAX_POINTS} points")));
        }
        if values.is_empty() || values.iter().enumerate().any(|(index, value)| values[..index].contains(value)) {
            return Err(variable.node.problem("a sweep variable needs at least one value, and each value once"));
        }
        let extended =
            |point: &SweepPoint, value: i64| point.clone().into_iter().chain([(variable.key.clone(), value)]).collect();
        points = points.iter().flat_map(|point| values.iter().map(|value| extended(point, *value))).collect();
    }
    Ok(points)
}
