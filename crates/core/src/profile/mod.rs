//! Reads `profiles.toml` into typed profiles. A profile names a model, says how to run it, and sets its budgets. Every
//! mistake in the file is reported at once, with its line.
//!
//! Start at `parser.rs`, which returns a `ProfileSpec` for each profile and sweep point. `overrides.rs` lays the file's
//! tables over one another, `setting_keys.rs` reads the plain settings, and `budgets.rs` reads the limits.

mod accepted;
mod budgets;
mod build;
mod calibration;
mod dtype;
mod inputs;
#[cfg(test)]
mod large_sweep_tests;
mod level;
mod model_source;
mod node;
mod onnx;
mod overrides;
mod parser;
mod pattern;
mod phase;
mod python;
mod routine;
mod runs;
mod scenario;
mod scenario_keys;
#[cfg(test)]
mod schema;
mod setting_keys;
mod settings;
mod setup;
mod source;
mod spec;
mod sweep;
#[cfg(test)]
mod tests;
pub mod units;
mod variable_uses;
mod variants;

pub use accepted::{ANY_OUTPUTS, Accepted, AcceptedAmounts};
pub use budgets::{Budgets, Limit};
pub use build::{Build, PythonEnvironment};
pub use calibration::{Calibration, Workload};
pub use inputs::{Contents, Input, InputLayout, NamedInput};
pub use model_source::{ModelSource, PythonCall, RoutineCall};
pub use onnx::{OnnxSettings, Optimization, onnx_release};
pub use parser::{NewMachine, ParseOptions, machine_labels, names, parse, parse_without_the_harness};
pub use pattern::{Pattern, is_pattern};
pub use phase::Phase;
pub use python::split_python_name;
pub use routine::RustKind;
pub use scenario::{Generate, Load, MixEntry, PortName, Scenario};
pub use settings::{Baseline, EarlierName, Fallback, Settings};
pub use setup::{Allocator, DeviceChoice, Setup, allowed_cpus};
pub use source::Source;
pub use spec::ProfileSpec;
pub use sweep::SweepPoint;
pub use variants::Variant;
