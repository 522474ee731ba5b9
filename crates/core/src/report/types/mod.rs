//! The types that `report.json` is made of, which are also the public Rust API for reading a report. Their doc comments
//! become the descriptions in `schemas/report.schema.json`. Stored reports must go on opening, so a field may be added
//! to the file, and none is ever removed from it or changed.

mod case;
mod comparison;
mod environment;
mod gate_changes;
mod latency;
mod layers;
mod profile;
mod record;
mod report;
mod runs;
mod scenarios;

pub use case::{Case, Verdict};
pub use comparison::{BaselineModel, Change, Comparison, Culprit, Interval, KnownDrift, OpChange, Work};
pub use environment::{Machine, Provenance, Shard};
pub use gate_changes::{GateChange, GateChangeKind, GateChanges};
pub use latency::Latency;
pub use layers::{Layer, Op, OpCalls, Span};
pub use profile::{Profile, Total};
pub use report::Report;
pub(crate) use report::VERSION;
pub use runs::{Contention, Histogram, Run};
pub use scenarios::{ByInput, ByPosition, CountedRun, Load};
