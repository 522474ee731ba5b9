//! Makes the candidate and the baseline ready to start, before anything is measured.
//!
//! The candidate is a profile as the work tree has it. Its baseline may be another file, another profile, or the same
//! profile at the merge base with a git branch, which this module calls the base. For each of them the result is a
//! `WorkerSpec`: a program, a model and its settings. Getting there can mean running export scripts, installing Python
//! packages and compiling Rust, all of which is cached.
//!
//! [`BaselineResolver`] is the entry point. It also lists how the two sides differ, and says when they are the same, so
//! that nothing need be timed. `release.rs` has it prepare the last release in the same way, and `snapshot.rs` any commit of
//! a bisection.

mod base;
mod base_profile;
mod candidate;
mod cargo_variables;
mod changed_files;
mod checkout;
mod differences;
mod earlier_commit;
mod earlier_profiles;
mod file_baseline;
mod ignored_files;
mod library_paths;
mod onnx_release;
mod open_watcher;
mod python_model;
mod release;
mod resolved;
mod resolver;
mod revision;
mod runtime_change;
mod script_pins;
mod snapshot;
mod toolchain;

pub use earlier_profiles::{EarlierProfile, EarlierProfiles};
pub use resolved::{BaselineInfo, ResolvedBaseline};
pub use resolver::BaselineResolver;
pub use revision::CHECKOUT;
pub use snapshot::Snapshot;
