//! What a budget can limit, and on what.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::stats::Statistic;

/// What a budget is on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// The whole model.
    Total,
    /// The layer of this name.
    Layer(String),
    /// A pattern of layer names that has not met a model, or that matched nothing.
    Pattern(String),
    /// The operators of this kind.
    Op(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Metric {
    Latency(Statistic),
    Share,
    Slowdown,
    Macs,
    Flops,
    Params,
    Memory,
    Throughput,
    FirstRun,
    OutputError,
    Resident,
    Growth,
    LoadTime,
}

impl Subject {
    pub fn scope(&self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Layer(_) | Self::Pattern(_) => "layer",
            Self::Op(_) => "op",
        }
    }

    /// Empty for the total, which is the layer at the root.
    pub fn name(&self) -> &str {
        match self {
            Self::Total => "",
            Self::Layer(name) | Self::Pattern(name) | Self::Op(name) => name,
        }
    }
}

/// Its part of a case's name.
impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Total => formatter.write_str(self.scope()),
            _ => write!(formatter, "{}::{}", self.scope(), self.name()),
        }
    }
}

impl Metric {
    pub const MEDIAN: Self = Self::Latency(Statistic::P50);
    pub const ALL: [Self; 13] = [
        Self::MEDIAN,
        Self::Share,
        Self::Slowdown,
        Self::Macs,
        Self::Flops,
        Self::Params,
        Self::Memory,
        Self::Throughput,
        Self::FirstRun,
        Self::OutputError,
        Self::Resident,
        Self::Growth,
        Self::LoadTime,
    ];

    /// Its key in a table of budgets.
    pub fn key(self) -> &'static str {
        match self {
            Self::Latency(_) => "latency",
            Self::Share => "share",
            Self::Slowdown => "slowdown",
            Self::Macs => "macs",
            Self::Flops => "flops",
            Self::Params => "params",
            Self::Memory => "memory",
            Self::Throughput => "throughput",
            Self::FirstRun => "first_run",
            Self::OutputError => "output_error",
            Self::Resident => "resident",
            Self::Growth => "growth",
            Self::LoadTime => "load_time",
        }
    }

    /// The last part of a case's name.
    pub fn label(self) -> &'static str {
        match self {
            Self::Latency(statistic) => statistic.name(),
            _ => self.key(),
        }
    }

    pub fn applies_to(self, subject: &Subject) -> bool {
        match self {
            Self::Latency(_) | Self::Slowdown | Self::Macs | Self::Flops => true,
            Self::Share => *subject != Subject::Total,
            Self::Params => !matches!(subject, Subject::Op(_)),
            Self::Memory
            | Self::Throughput
            | Self::FirstRun
            | Self::OutputError
            | Self::Resident
            | Self::Growth
            | Self::LoadTime => *subject == Subject::Total,
        }
    }

    /// What is judged of the runs, if it is timed.
    pub fn statistic(self) -> Statistic {
        if let Self::Latency(statistic) = self { statistic } else { Statistic::P50 }
    }

    pub fn is_timed(self) -> bool {
        !matches!(
            self,
            Self::Macs | Self::Flops | Self::Params | Self::Memory | Self::OutputError | Self::Resident | Self::Growth
        )
    }

    /// Whether a process gives one sample of it.
    pub fn is_of_a_start(self) -> bool {
        matches!(self, Self::FirstRun | Self::LoadTime)
    }

    pub fn needs_baseline(self) -> bool {
        matches!(self, Self::Slowdown | Self::OutputError)
    }
}
