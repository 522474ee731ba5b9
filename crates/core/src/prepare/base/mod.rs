//! Prepares a git baseline: a profile with the files, Python packages, libraries and Rust code that it had at the merge
//! base, or at another earlier commit. That commit is called the base here.
//!
//! Anything that the two sides shared by accident would hide that part of the change. So the base gets its own version
//! of whatever differs, and where that cannot be had, the comparison is refused with the reason. Whatever has not
//! changed is taken from the work tree, and costs nothing.
//!
//! `compare.rs` lists the steps. Each of them is a method of `Base`, in a file of its own.

mod build_tools;
mod built_files;
mod compare;
mod executables;
mod libraries;
mod model_files;
mod packages;
mod python_model;
mod sharing_rules;
mod state;
mod temporary_copies;

pub use build_tools::describe_packages;
pub use compare::{PreparedBase, prepare_base};
