//! `cargo latency bisect`, which finds the commits that made a profile slower.
//!
//! The search needs the project's own routines and back ends, so this runs the gate's harness with `--bisect`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use latency_budget_core::harness::parse_min_slowdown;

use crate::gate_files::{GateFiles, cargos_gate};
use crate::wheel;

/// The arguments of `cargo latency bisect`.
#[derive(clap::Args)]
pub struct Bisect {
    /// A commit from before the slowdown
    good: String,
    /// A commit that has it
    #[arg(default_value = "HEAD")]
    bad: String,
    /// The profile to search, or one point of its sweep [default: every profile]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The least slowdown that makes a commit a culprit
    #[arg(long, value_name = "PERCENT", default_value = "3%", value_parser = check_percentage)]
    min_slowdown: String,
    /// Where report.html and bisect.json go [default: target/latency/bisect]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    files: GateFiles,
    /// More flags for the harness, such as --machine gpu
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

/// A mistake shows here at once, and in the harness only after a build.
fn check_percentage(text: &str) -> Result<String, String> {
    parse_min_slowdown(text).map(|_| text.to_owned())
}

impl Bisect {
    /// Returns whether the harness could search.
    pub fn run(self) -> Result<bool> {
        let harness = wheel::harness().or(cargos_gate()?.map(|gate| gate.harness()));
        let mut harness = harness.context("this project has no gate; add one with `cargo latency init`")?;
        let out = self.out.map_or_else(|| self.files.report_folder().map(|folder| folder.join("bisect")), Ok)?;
        harness.args(["--bisect", &self.good, &self.bad, "--min-slowdown", &self.min_slowdown]);
        harness.args(self.profile.map(|name| format!("--bisect-profile={name}")));
        harness.arg("--profiles").arg(self.files.profile_file()?).arg("--out").arg(std::path::absolute(out)?);
        Ok(harness.args(&self.flags).status().context("cannot start the harness")?.success())
    }
}
