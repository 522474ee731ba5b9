//! The ways to drive a model other than calling it on one fixed input: `mix`, `files`, `generate`, `carry` and `load`.
//! A `Scenario` is part of the `Setup` that a worker receives. `scenario_keys.rs` reads it from the profile file.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::inputs::NamedInput;
use super::phase::Phase;
use super::sweep::SweepPoint;
use crate::quantity::Nanos;
use crate::util::display::{self, plural};

/// How a model is driven. The default is one caller that gives it the same input again and again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    /// Each combination of the `mix` once, in rising order. It is empty if the profile has no `mix`.
    pub mix: Vec<MixEntry>,
    /// The paths that each pattern of `files` matches. It is empty until `Setup::find_files` is called, since a `build`
    /// may make the files.
    pub files: IndexMap<String, Vec<PathBuf>>,
    pub generate: Option<Generate>,
    /// Pairs of an input and an output. The input takes what that output was in the previous run.
    pub carry: Vec<(PortName, PortName)>,
    pub load: Option<Load>,
}

/// One combination of the values of a `mix`, with the inputs that those values give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MixEntry {
    pub values: SweepPoint,
    /// How often the lists of the `mix` give this combination, which is how often it is drawn relative to the others.
    pub weight: usize,
    pub inputs: Option<Vec<NamedInput>>,
    pub generate: Option<Generate>,
}

/// The settings for generating text with a language model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generate {
    /// The length of the prompt, in tokens.
    pub prompt: usize,
    /// The number of tokens to generate.
    pub tokens: usize,
    /// The phase that is measured.
    pub phase: Phase,
}

/// How the profile refers to one of a model's inputs or outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PortName {
    Name(String),
    /// The position counts from 0.
    Position(usize),
}

/// The traffic under which a model is measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// The number of threads that call the model.
    pub concurrency: usize,
    /// The requests that arrive each second. Without a rate, each caller calls again as soon as it has its answer.
    pub rate: Option<f64>,
}

impl PortName {
    /// Returns whether this refers to the input or output that has this `position` and `name`.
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

    /// Returns whether a run's inputs depend on the previous run.
    pub fn has_state(&self) -> bool {
        self.generate.is_some() || !self.carry.is_empty()
    }

    /// Returns whether `carry` feeds the input that has this `position` and `name`.
    pub fn carries(&self, position: usize, name: &str) -> bool {
        self.carry.iter().any(|(input, _)| input.is(position, name))
    }

    pub fn callers(&self) -> usize {
        self.load.map_or(1, |load| load.concurrency)
    }

    pub fn rate(&self) -> Option<f64> {
        self.load?.rate
    }

    /// Returns the reason why these settings cannot be measured together, if there is one.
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
    /// Returns the mean time between two requests, if there is a `rate`.
    pub fn between_arrivals(self) -> Option<Duration> {
        self.rate.map(|rate| Duration::from_secs_f64(1.0 / rate))
    }

    /// Returns the longest that a request may take on average if the callers are to keep up with the `rate`.
    pub fn longest_mean_service_time(self) -> Option<Nanos> {
        self.rate.map(|rate| Nanos(1e9 * self.concurrency as f64 / rate))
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
