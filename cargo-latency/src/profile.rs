//! `cargo latency profile`, which shows where a model's time goes.
//!
//! It writes a temporary profile file with no budgets, and runs the harness on it with `--overview`. The user needs no
//! project for that.

use anyhow::Result;
use latency_budget_core::tooling::check_profile;

use crate::model_flags::ModelFlags;
use crate::runner::Runner;

/// The arguments of `cargo latency profile`.
#[derive(clap::Args)]
pub struct Profile {
    #[command(flatten)]
    model_flags: ModelFlags,
    #[command(flatten)]
    runner: Runner,
}

impl Profile {
    /// Returns whether the harness succeeded.
    pub fn run(self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let profiles = scratch.path().join("profiles.toml");
        let table = self.model_flags.table(scratch.path())?;
        check_profile(&profiles, &table, &self.model_flags.name())?;
        self.model_flags.check_inputs()?;
        std::fs::write(&profiles, table)?;
        self.runner.run(&profiles, &[&self.model_flags.model], "--overview")
    }
}
