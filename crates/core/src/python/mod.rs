//! Python environments: what a repository declares, what an interpreter has installed, and how to make an
//! environment for another revision.
//!
//! A profile's `build` command usually exports a model with Python. If a change upgrades a package such as
//! transformers, the baseline must be exported with the earlier release, or the upgrade would not be measured.
//! `prepare` decides when that is needed, and this module provides the means.

pub mod declarations;
mod installed;
mod lock_files;
mod names;
pub mod overlay;
pub mod pins;
mod resolver;
mod uv;

pub use installed::{INTERPRETER, Package, Python};
pub use names::{canonical_name, required_name};
pub use resolver::PinResolver;
pub use uv::Uv;
