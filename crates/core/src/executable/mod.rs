//! Provides the program that a worker process runs.
//!
//! A worker is the user's own test program, started again. Usually the running program will do. If a profile names
//! another Cargo profile, or the baseline needs the Rust code of another revision, this module has Cargo build the same
//! test target in that way. [`Executables`] is the entry point.

mod cargo;
mod cargo_output;
mod compiled_dependencies;
mod configuration;
mod environment;
mod executables;
mod features;
mod fingerprint;
mod harness_release;
mod lock_file;
mod other_revision;
mod own_build;
mod program;
mod reads;
mod vendored;

pub use cargo::output_of;
pub use cargo_output::{Member, Workspace};
pub use configuration::configurations_read;
pub use environment::Environment;
pub use executables::Executables;
pub use harness_release::HARNESS_SOURCE;
pub use lock_file::LockedPackage;
pub use other_revision::OtherRevision;
pub use own_build::OwnBuild;
pub use program::Executable;
