//! `mix`, `generate`, `carry` and `load`: the ways to drive a model other than one fixed input at a time.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::inputs::NamedInput;
use super::node::{Entry, Node, Read, Value, find};
use super::sweep::{self, SweepPoint};
use crate::quantity::Nanos;
use crate::util::display::{self, did_you_mean, plural};

const MAX_CALLERS: u64 = 256;
const MAX_TOKENS: u64 = 1 << 20;
const RATES: std::ops::RangeInclusive<f64> = 0.01..=1e6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    /// Each combination of the `mix` once, in rising order. Empty without one.
    pub mix: Vec<Mixed>,
    /// What each pattern of `files` matches. Empty until `Setup::find_files`, since a `build` may make them.
    pub files: IndexMap<String, Vec<PathBuf>>,
    pub generate: Option<Generate>,
    /// Each input, with the output of the run before that it takes.
    pub carry: Vec<(PortName, PortName)>,
    pub load: Option<Load>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mixed {
    pub values: SweepPoint,
    /// How often the lists give this combination.
    pub weight: usize,
    pub inputs: Option<Vec<NamedInput>>,
    pub generate: Option<Generate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Prefill,
    Decode,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generate {
    pub prompt: usize,
    pub tokens: usize,
    pub phase: Phase,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PortName {
    Name(String),
    /// From 0.
    Position(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub concurrency: usize,
    /// Arrivals a second. Without it, each caller calls again at once.
    pub rate: Option<f64>,
}

impl PortName {
    pub fn is(&self, position: usize, name: &str) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Position(own) => *own == position,
        }
    }
}

impl Scenario {
    pub fn phase(&self) -> Option<Phase> {
        self.generate.map(|generate| generate.phase)
    }

    /// Whether a run's inputs follow from the run before.
    pub fn has_state(&self) -> bool {
        self.generate.is_some() || !self.carry.is_empty()
    }

    /// Whether `carry` names this input.
    pub fn carries(&self, position: usize, name: &str) -> bool {
        self.carry.iter().any(|(input, _)| input.is(position, name))
    }

    pub fn callers(&self) -> usize {
        self.load.map_or(1, |load| load.concurrency)
    }

    pub fn rate(&self) -> Option<f64> {
        self.load?.rate
    }

    /// Why these cannot be measured together, if they cannot.
    pub(super) fn conflict(&self) -> Option<&'static str> {
        match self.load {
            Some(_) if self.generate.is_some() => Some(
                "`load` cannot go with `generate`: callers would share one cache, and a server's batching is not in the model's file",
            ),
            Some(Load { concurrency: 2.., .. }) if !self.carry.is_empty() => {
                Some("`carry` has one state, which several callers cannot share; set concurrency = 1")
            }
            _ => None,
        }
    }
}

impl Load {
    /// On average, under a `rate`.
    pub fn between_arrivals(self) -> Option<Duration> {
        self.rate.map(|rate| Duration::from_secs_f64(1.0 / rate))
    }

    /// The longest that a request can take on average, if the `rate` is to be kept up.
    pub fn allowance(self) -> Option<Nanos> {
        self.rate.map(|rate| Nanos(1e9 * self.concurrency as f64 / rate))
    }
}

impl Phase {
    pub const ALL: [Self; 2] = [Self::Prefill, Self::Decode];

    pub fn name(self) -> &'static str {
        ["prefill", "decode"][self as usize]
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => formatter.write_str(name),
            Self::Position(position) => position.fmt(formatter),
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let rate = self.rate.map(|rate| format!("{} requests a second for ", display::number(rate)));
        write!(formatter, "{}{}", rate.unwrap_or_default(), plural(self.concurrency, "caller"))
    }
}

/// Each combination with its weight. Without a `mix`, there is one that has no values.
pub(super) fn combinations(mix: Option<&Entry>, point: &SweepPoint) -> Read<Vec<(SweepPoint, usize)>> {
    if let Some(Ok(variables)) = mix.map(|mix| mix.node.table())
        && let Some(taken) = variables.iter().find(|variable| point.contains_key(&variable.key))
    {
        return Err(taken.problem(format!("`{}` is a variable of the `sweep` already", taken.key)));
    }
    let draws = sweep::product(&sweep::variables(mix, sweep::Repeats::Allowed)?);
    let in_order = draws.into_iter().sorted_by_key(|draw| draw.values().copied().collect_vec());
    Ok(in_order.dedup_with_count().map(|(weight, values)| (values, weight)).collect())
}

/// Reads the settings whose numbers can name a variable.
pub(super) struct NumberReader<'a> {
    pub used: &'a mut Vec<String>,
}

impl NumberReader<'_> {
    fn variable(&mut self, node: &Node, point: &SweepPoint) -> Read<Option<i64>> {
        let Value::Text(name) = &node.value else { return Ok(None) };
        self.used.push(name.clone());
        point.get(name).copied().map(Some).ok_or_else(|| {
            let nearest = did_you_mean(name, point.keys().map(String::as_str));
            node.problem(format!("`{name}` is neither a number nor a variable of the profile's `sweep`{nearest}"))
        })
    }

    fn whole(&mut self, node: &Node, point: &SweepPoint, most: u64) -> Read<usize> {
        match self.variable(node, point)? {
            None => node.whole(1, most).map(|number| number as usize),
            Some(value) if (1..=most).contains(&(value as u64)) => Ok(value as usize),
            Some(value) => {
                Err(node.problem(format!("this is {value}, and must be from 1 to {}", display::exact(most))))
            }
        }
    }

    /// Only the prompt's length can be drawn, so only it sees `with_mix`.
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
        let concurrency = find(table, "concurrency").map_or(Ok(1), |it| self.whole(&it.node, point, MAX_CALLERS))?;
        let mut rate = |node: &Node| {
            let rate = self.variable(node, point)?.map_or_else(|| node.number(), |rate| Ok(rate as f64))?;
            let outside = || node.problem("a rate is from 0.01 to 1,000,000 requests a second");
            Some(rate).filter(|rate| RATES.contains(rate)).ok_or_else(outside)
        };
        Ok(Load { concurrency, rate: find(table, "rate").map(|it| rate(&it.node)).transpose()? })
    }
}

pub(super) fn carry(node: &Node) -> Read<Vec<(PortName, PortName)>> {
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
