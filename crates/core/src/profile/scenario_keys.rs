//! Reads the keys `mix`, `generate`, `load` and `carry` into the types of `scenario.rs`. A number in `generate` or
//! `load` may be the name of a sweep variable, so they are read again for each point of the sweep.

use itertools::Itertools;

use super::node::{Entry, Node, Read, Value, find};
use super::phase::Phase;
use super::scenario::{Generate, Load, PortName};
use super::sweep::{self, SweepPoint};
use crate::util::display::{self, did_you_mean};

const MAX_CALLERS: u64 = 256;

const MAX_TOKENS: u64 = 1 << 20;

/// The allowed rates, in requests a second.
const RATES: std::ops::RangeInclusive<f64> = 0.01..=1e6;

/// Returns each combination of the `mix`'s values in rising order, with how often its lists give that combination.
/// Without a `mix`, there is one combination, which has no values.
pub fn combinations(mix: Option<&Entry>, point: &SweepPoint) -> Read<Vec<(SweepPoint, usize)>> {
    if let Some(Ok(variables)) = mix.map(|mix| mix.node.table())
        && let Some(taken) = variables.iter().find(|variable| point.contains_key(&variable.key))
    {
        return Err(taken.problem(format!("`{}` is a variable of the `sweep` already", taken.key)));
    }
    let draws = sweep::product(&sweep::variables(mix, sweep::Repeats::Allowed)?);
    let in_order = draws.into_iter().sorted_by_key(|draw| draw.values().copied().collect_vec());
    Ok(in_order.dedup_with_count().map(|(weight, values)| (values, weight)).collect())
}

/// Reads the settings whose numbers can be the names of variables.
pub struct NumberReader<'a> {
    /// The names of the variables that have been used so far. The reader adds to them.
    pub used: &'a mut Vec<String>,
}

impl NumberReader<'_> {
    /// Returns the value of the variable that `node` names, or `None` if `node` is not a string.
    fn variable(&mut self, node: &Node, point: &SweepPoint) -> Read<Option<i64>> {
        let Value::Text(name) = &node.value else { return Ok(None) };
        self.used.push(name.clone());
        point.get(name).copied().map(Some).ok_or_else(|| {
            let nearest = did_you_mean(name, point.keys().map(String::as_str));
            node.problem(format!("`{name}` is neither a number nor a variable of the profile's `sweep`{nearest}"))
        })
    }

    /// Reads a whole number from 1 to `most`, which is written out or is a variable.
    fn whole(&mut self, node: &Node, point: &SweepPoint, most: u64) -> Read<usize> {
        match self.variable(node, point)? {
            None => node.whole(1, most).map(|number| number as usize),
            Some(value) if (1..=most).contains(&(value as u64)) => Ok(value as usize),
            Some(value) => {
                Err(node.problem(format!("this is {value}, and must be from 1 to {}", display::exact(most))))
            }
        }
    }

    /// Reads `generate`. `with_mix` is `point` together with the values of the `mix`, which only the prompt's length
    /// may use.
    pub fn generate(&mut self, node: &Node, point: &SweepPoint, with_mix: &SweepPoint, phase: Phase) -> Read<Generate> {
        let table = node.table_of(&["prompt", "tokens"])?;
        let (prompt, tokens) = find(table, "prompt")
            .zip(find(table, "tokens"))
            .ok_or_else(|| node.problem("`generate` needs both lengths, like { prompt = 32, tokens = 16 }"))?;
        let prompt = self.whole(&prompt.node, with_mix, MAX_TOKENS)?;
        Ok(Generate { prompt, tokens: self.whole(&tokens.node, point, MAX_TOKENS)?, phase })
    }

    pub fn load(&mut self, node: &Node, point: &SweepPoint) -> Read<Load> {
        let table = node.table_of(&["concurrency", "rate"])?;
        if table.is_empty() {
            return Err(node.problem("`load` needs a `concurrency`, a `rate` or both"));
        }
        let concurrency =
            find(table, "concurrency").map_or(Ok(1), |entry| self.whole(&entry.node, point, MAX_CALLERS))?;
        let mut rate = |node: &Node| {
            let rate = self.variable(node, point)?.map_or_else(|| node.number(), |rate| Ok(rate as f64))?;
            let outside = || node.problem("a rate is from 0.01 to 1,000,000 requests a second");
            Some(rate).filter(|rate| RATES.contains(rate)).ok_or_else(outside)
        };
        Ok(Load { concurrency, rate: find(table, "rate").map(|entry| rate(&entry.node)).transpose()? })
    }
}

/// Reads `carry`, as pairs of an input and the output that feeds it.
pub fn carry(node: &Node) -> Read<Vec<(PortName, PortName)>> {
    let port = |text: &str| text.parse().map_or_else(|_| PortName::Name(text.to_owned()), PortName::Position);
    let link = |entry: &Entry| match &entry.node.value {
        Value::Integer(_) => Ok((port(&entry.key), PortName::Position(entry.node.whole(0, i32::MAX as u64)? as usize))),
        Value::Text(_) => Ok((port(&entry.key), port(entry.node.text()?))),
        Value::Table(_) => Err(entry.problem("put a name that has dots in quotes")),
        _ => Err(entry.node.expected("an output's name or position")),
    };
    match node.table()? {
        [] => Err(node.problem("`carry` needs an input and its output, like { state_in = \"state_out\" }")),
        links => links.iter().map(link).collect(),
    }
}
