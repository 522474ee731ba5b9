//! What a budget can limit. A budget holds one `Metric` of one `Subject` to a limit, such as the `macs` of the layer
//! `conv1`, and becomes one test case.
//!
//! "Adding a metric" in docs/internals/architecture.md has the steps for a new one. Most matches on `Metric` are
//! exhaustive, so that the compiler names the places that need a decision.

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
    /// A pattern of layer names that has not yet been matched against a model, or that matched nothing.
    Pattern(String),
    /// The operators of this kind.
    Op(String),
}

/// A figure that a budget can limit. Every limit is a ceiling, except that of `Throughput`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Metric {
    /// A statistic of the time of one run, such as the median or the p95.
    Latency(Statistic),
    /// The part of the model's time that a layer or a kind of operator takes.
    Share,
    /// How much longer the candidate takes than the baseline, as a fraction.
    Slowdown,
    /// How much longer the candidate takes than the last release, as a fraction.
    Drift,
    /// The multiply-accumulates of one run.
    Macs,
    /// The floating-point operations of one run, which are twice the MACs.
    Flops,
    /// The number of parameters.
    Params,
    /// The peak of the tensor memory that one run allocates.
    Memory,
    /// The items that are processed each second. Its limit is a minimum.
    Throughput,
    /// The time of the first call after loading.
    FirstRun,
    /// How far the candidate's outputs lie from the baseline's, as a fraction.
    OutputError,
    /// The peak resident memory of a process that holds the model.
    Resident,
    /// The memory that each run keeps for good.
    Growth,
    /// The time from the model's file to a model that is ready to run.
    LoadTime,
    /// The lines at which `torch.compile` ends a graph early.
    GraphBreaks,
    /// The compilations that `torch.compile` makes after the first, over all of the inputs.
    Recompiles,
}

impl Subject {
    /// Returns the word for this kind of subject in a case's name.
    pub fn scope(&self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Layer(_) | Self::Pattern(_) => "layer",
            Self::Op(_) => "op",
        }
    }

    /// Returns the layer's name, the pattern or the operator's kind. The total is the root layer, whose name is empty.
    pub fn name(&self) -> &str {
        match self {
            Self::Total => "",
            Self::Layer(name) | Self::Pattern(name) | Self::Op(name) => name,
        }
    }
}

/// Writes the subject's part of a case's name, such as `total` or `layer::conv1`.
impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Total => formatter.write_str(self.scope()),
            Self::Layer(_) | Self::Pattern(_) | Self::Op(_) => write!(formatter, "{}::{}", self.scope(), self.name()),
        }
    }
}

impl Metric {
    /// The metric that a bare time limits, as in `total = "4ms"`.
    pub const MEDIAN: Self = Self::Latency(Statistic::P50);
    /// One metric for each key that a table of budgets can have. The parser and the schema know only those listed here.
    pub const ALL: [Self; 16] = [
        Self::MEDIAN,
        Self::Share,
        Self::Slowdown,
        Self::Drift,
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
        Self::GraphBreaks,
        Self::Recompiles,
    ];

    /// Returns the metric's key in a table of budgets in `profiles.toml`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Latency(_) => "latency",
            Self::Share => "share",
            Self::Slowdown => "slowdown",
            Self::Drift => "drift",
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
            Self::GraphBreaks => "graph_breaks",
            Self::Recompiles => "recompiles",
        }
    }

    /// Returns the last part of a case's name, which is also the case's `metric` in the report.
    pub fn label(self) -> &'static str {
        match self {
            Self::Latency(statistic) => statistic.name(),
            _ => self.key(),
        }
    }

    /// Returns whether a profile may put this metric's budget on `subject`.
    pub fn applies_to(self, subject: &Subject) -> bool {
        match self {
            Self::Latency(_) | Self::Slowdown | Self::Drift | Self::Macs | Self::Flops => true,
            Self::Share => *subject != Subject::Total,
            Self::Params => !matches!(subject, Subject::Op(_)),
            Self::Memory
            | Self::Throughput
            | Self::FirstRun
            | Self::OutputError
            | Self::Resident
            | Self::Growth
            | Self::LoadTime
            | Self::GraphBreaks
            | Self::Recompiles => *subject == Subject::Total,
        }
    }

    /// Returns the statistic of the samples that a timed metric is judged by. It is the median unless the budget names
    /// another.
    pub fn statistic(self) -> Statistic {
        if let Self::Latency(statistic) = self { statistic } else { Statistic::P50 }
    }

    /// Returns whether the metric is estimated from repeated timings, and judged by a confidence interval. Any other
    /// metric has one value, which is compared with its limit before timing begins.
    pub fn is_timed(self) -> bool {
        match self {
            Self::Latency(_)
            | Self::Share
            | Self::Slowdown
            | Self::Drift
            | Self::Throughput
            | Self::FirstRun
            | Self::LoadTime => true,
            Self::Macs
            | Self::Flops
            | Self::Params
            | Self::Memory
            | Self::OutputError
            | Self::Resident
            | Self::Growth
            | Self::GraphBreaks
            | Self::Recompiles => false,
        }
    }

    /// Returns whether the metric times a model's start, so that each worker process gives only one sample of it.
    pub fn is_startup_time(self) -> bool {
        match self {
            Self::FirstRun | Self::LoadTime => true,
            Self::Latency(_)
            | Self::Share
            | Self::Slowdown
            | Self::Drift
            | Self::Macs
            | Self::Flops
            | Self::Params
            | Self::Memory
            | Self::Throughput
            | Self::OutputError
            | Self::Resident
            | Self::Growth
            | Self::GraphBreaks
            | Self::Recompiles => false,
        }
    }

    /// Returns whether the metric is a ratio of two sides' times, which is judged from pairs of runs.
    pub fn is_paired(self) -> bool {
        matches!(self, Self::Slowdown | Self::Drift)
    }

    /// Returns the metric whose `label` this is.
    pub fn labelled(label: &str) -> Option<Self> {
        Statistic::ALL.map(Self::Latency).into_iter().chain(Self::ALL).find(|metric| metric.label() == label)
    }

    /// Returns whether the metric compares the candidate with the profile's `baseline`, and so has no value without one.
    pub fn needs_baseline(self) -> bool {
        match self {
            Self::Slowdown | Self::OutputError => true,
            Self::Latency(_)
            | Self::Drift
            | Self::Share
            | Self::Macs
            | Self::Flops
            | Self::Params
            | Self::Memory
            | Self::Throughput
            | Self::FirstRun
            | Self::Resident
            | Self::Growth
            | Self::LoadTime
            | Self::GraphBreaks
            | Self::Recompiles => false,
        }
    }
}
