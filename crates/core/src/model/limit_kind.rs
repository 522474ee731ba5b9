//! Says for each metric how recording chooses its limit, or that it leaves the limit to the user.
//!
//! Recording renews a budget on a new metric once the metric is listed here and a profile has that budget. To have it
//! added to profiles that lack it as well, list it in `standard_targets`, in `record/targets.rs`.

use super::metric::Metric;

#[derive(Clone, Copy, PartialEq)]
pub enum LimitKind {
    /// The limit is the count itself, since that is the same on every machine.
    ExactCount,
    /// The limit is the measured bytes plus headroom, since scratch memory differs between CPUs and runtimes' versions.
    Memory,
    /// The limit is a measured time plus headroom for noise, or the rate that such a time gives.
    Time,
    /// The limit states what the user will tolerate, which no measurement can say. Recording leaves it as it is.
    Policy,
}

impl LimitKind {
    pub fn of(metric: Metric) -> Self {
        match metric {
            Metric::Macs | Metric::Flops | Metric::Params | Metric::GraphBreaks | Metric::Recompiles => {
                Self::ExactCount
            }
            Metric::Memory | Metric::Resident => Self::Memory,
            Metric::Latency(_) | Metric::Throughput | Metric::FirstRun | Metric::LoadTime => Self::Time,
            Metric::Share | Metric::Slowdown | Metric::Drift | Metric::OutputError | Metric::Growth => Self::Policy,
        }
    }
}
