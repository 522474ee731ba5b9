//! Runs the harness on a profile file of the moment, from a package of its own in the user's cache.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::{BaseStrategy, choose_base_strategy};

use crate::dependency::Backends;
use crate::origin::Origin;
use crate::project::Project;
use crate::scaffold;

#[derive(clap::Args)]
pub struct Runner {
    /// Also print every layer and operator
    #[arg(long)]
    table: bool,
    /// Where the reports go
    #[arg(long, value_name = "DIR", default_value = "latency-report")]
    out: PathBuf,
    /// More flags for the harness, such as --export trace
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
    #[command(flatten)]
    origin: Origin,
}

impl Runner {
    /// `mode` is the harness's flag for what to print. Returns whether it succeeded.
    pub fn run(&self, profiles: &Path, models: &[&Path], mode: &str) -> Result<bool> {
        let cache = choose_base_strategy().context("cannot find the cache folder")?.cache_dir();
        let origin = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.origin.dependency()?.to_string());
        let needed = Backends::for_models(models);
        let (flavour, wait) = if needed.libtorch { ("", "a few minutes") } else { ("onnx-", "a minute") };
        let folder = cache.join(format!("latency-budget/profiler-{flavour}{origin:016x}"));
        let runner = Project { package: folder.clone(), workspace: folder };
        if !scaffold::plan(&runner, &self.origin, needed, &[])?.apply()?.is_empty() {
            eprintln!("building the profiler in {}, which takes {wait}, once", runner.package.display());
        }
        let mut harness = runner.harness();
        harness.arg(mode).args(self.table.then_some("--table")).arg("--profiles").arg(profiles);
        harness.arg("--out").arg(std::path::absolute(&self.out)?).args(&self.flags);
        Ok(harness.status().context("cannot run cargo")?.success())
    }
}
