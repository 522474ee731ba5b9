//! `cargo latency profile`, which runs the harness from a package of its own in the user's cache.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::{BaseStrategy, choose_base_strategy};
use latency_budget::unstable::check_profile;

use crate::origin::Origin;
use crate::project::Project;
use crate::scaffold;
use crate::starter::Starter;

#[derive(clap::Args)]
pub struct Profiler {
    #[command(flatten)]
    starter: Starter,
    /// Where the reports go
    #[arg(long, value_name = "DIR", default_value = "latency-report")]
    out: PathBuf,
    /// More flags for the harness, such as --export trace
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
    #[command(flatten)]
    origin: Origin,
}

impl Profiler {
    pub fn run(self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let profiles = scratch.path().join("profiles.toml");
        let table = self.starter.table(scratch.path())?;
        check_profile(&profiles, &table, &self.starter.name())?;
        self.starter.check_inputs()?;
        std::fs::write(&profiles, table)?;

        let cache = choose_base_strategy().context("cannot find the cache folder")?.cache_dir();
        let origin = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.origin.dependency()?.to_string());
        let folder = cache.join(format!("latency-budget/profiler-{origin:016x}"));
        let runner = Project { package: folder.clone(), workspace: folder };
        if !scaffold::plan(&runner, &self.origin, None)?.apply()?.is_empty() {
            eprintln!("building the profiler in {}, which takes a few minutes, once", runner.package.display());
        }
        let mut harness = runner.harness();
        harness
            .args(["--table", "--profiles"])
            .arg(&profiles)
            .arg("--out")
            .arg(std::path::absolute(&self.out)?)
            .args(&self.flags);
        Ok(harness.status().context("cannot run cargo")?.success())
    }
}
