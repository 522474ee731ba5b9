//! Adopts the gate in temporary Cargo projects, with the commands that a user types.
//!
//! These tests compile real projects and fetch real packages, so a bare `cargo test` leaves them out. Run them with
//! `cargo test -p adoption`, or with `.ci/run adoption`, which first installs what they need: cargo-nextest and
//! micromamba. Add `-- --nocapture` to see each command with its time.
//!
//! Most of them install the subcommand from this repository's `HEAD`, so commit a change before you test it.

mod fetching_runtimes;
mod installing_from_git;
mod installing_packaged_crates;
mod judging_pull_requests;
mod nextest_and_shards;
mod onnx_without_cpp;
mod routine_baselines;
mod routines_without_libtorch;
mod support;
