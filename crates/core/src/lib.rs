//! The part of `latency-budget` that knows no runtime and links nothing.
//!
//! Users depend on the package `latency-budget`, which adds the back ends. This crate has no stable API of its own.
//!
//! Five words recur in every file, and `docs/internals/glossary.md` has the rest.
//!
//! - A *profile* is one table of `profiles.toml`, which has a model, its inputs and its budgets.
//! - A *budget* is one limit, such as `slowdown = "3%"`. Each becomes a test *case*.
//! - The *controller* is the process that `cargo test` starts. It runs models in child processes, the *workers*.
//!
//! The modules are listed in the order in which data flows, and each imports only from those above it.
//! `docs/internals/architecture.md` describes them.
#![allow(missing_docs, reason = "most items are public only so that the back ends can use them")]

#[cfg(test)]
extern crate self as latency_budget_core;

// General tools.
pub mod util;

pub mod quantity;

pub mod stats;

// What a model is, and what a profile asks of it.
pub mod model;

pub mod formats;

pub mod profile;

mod plan;

pub mod count;

// What runs in a worker process.
pub mod system;

pub mod backend;

pub mod protocol;

pub mod worker;

// Getting the candidate and the baseline ready to start.
mod cache;

pub mod executable;

mod timed_command;

mod python;

mod build;

mod launcher;

mod prepare;

// From measurements to verdicts and reports.
mod samples;

mod sampling;

#[warn(missing_docs)]
pub mod report;

mod verdict;

mod explain;

mod assemble;

mod gate;

mod record;

mod accept;

mod bisect;

// The entry points.
pub mod harness;

pub mod tooling;

#[cfg(test)]
#[path = "../../../tests/support/unit_tests.rs"]
mod testing;
