//! `cargo latency profile`.

use anyhow::Result;
use latency_budget_core::tooling::check_profile;

use crate::runner::Runner;
use crate::starter::Starter;

#[derive(clap::Args)]
pub struct Profiler {
    #[command(flatten)]
    starter: Starter,
    #[command(flatten)]
    runner: Runner,
}

impl Profiler {
    pub fn run(self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let profiles = scratch.path().join("profiles.toml");
        let table = self.starter.table(scratch.path())?;
        check_profile(&profiles, &table, &self.starter.name())?;
        self.starter.check_inputs()?;
        std::fs::write(&profiles, table)?;
        self.runner.run(&profiles, &[&self.starter.model], "--overview")
    }
}
