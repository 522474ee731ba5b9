//! What a budget can limit, and on what.

use crate::stats::Statistic;

/// What a budget is on. A layer's name may be a pattern until it has met a model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Total,
    Layer(String),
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
}

impl Subject {
    /// Its part of a case's name.
    pub fn label(&self) -> String {
        match self {
            Self::Total => "total".to_owned(),
            Self::Layer(name) => format!("layer::{name}"),
            Self::Op(kind) => format!("op::{kind}"),
        }
    }
}

impl Metric {
    pub const MEDIAN: Self = Self::Latency(Statistic::P50);
    pub const ALL: [Self; 9] = [
        Self::MEDIAN,
        Self::Share,
        Self::Slowdown,
        Self::Macs,
        Self::Flops,
        Self::Params,
        Self::Memory,
        Self::Throughput,
        Self::FirstRun,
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
            Self::Memory | Self::Throughput | Self::FirstRun => *subject == Subject::Total,
        }
    }

    pub fn is_timed(self) -> bool {
        !matches!(self, Self::Macs | Self::Flops | Self::Params | Self::Memory)
    }
}
