//! Runs the harness on a profile file of the moment, from the project around it or from a package in the user's cache.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use etcetera::{BaseStrategy, choose_base_strategy};

use crate::dependency::Backends;
use crate::origin::Origin;
use crate::project::{Edits, Project};
use crate::scaffold;
use crate::templates::LIBTORCH_SCRIPTS;
use crate::test_target::TestTarget;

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
        let needed = Backends::for_models(models);
        let target = match self.gate_that_can(needed, mode) {
            Some(target) => target,
            None => TestTarget::find(&self.profiler(needed)?.package)?,
        };
        let mut harness = target.harness();
        harness.arg(mode).args(self.table.then_some("--table")).arg("--profiles").arg(profiles);
        harness.arg("--out").arg(std::path::absolute(&self.out)?).args(&self.flags);
        Ok(harness.status().context("cannot run cargo")?.success())
    }

    /// The one around the working directory, once its harness has been built.
    fn gate_that_can(&self, needed: Backends, mode: &str) -> Option<TestTarget> {
        let project = Project::around(&std::env::current_dir().ok()?).ok().filter(|_| !self.origin.is_given())?;
        // Without a manifest of its own, Cargo would take one from outside the repository.
        let folder = Some(project.package).filter(|folder| folder.join("Cargo.toml").exists())?;
        let target = TestTarget::find(&folder).ok()?;
        let lacks_a_backend = |has: Backends| needed.libtorch && !has.libtorch || needed.onnx && !has.onnx;
        // An older release refuses the flag before it gets to `--help`, and a `main` of the project's own may ignore both.
        let knows_the_mode = || {
            let help = target.harness().args([mode, "--help"]).stderr(Stdio::inherit()).output();
            help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--profiles"))
        };
        let why_not = if target.backends().is_ok_and(lacks_a_backend) {
            "lacks the feature for this format"
        } else if !knows_the_mode() {
            "does not build, or does not take this release's flags"
        } else {
            return Some(target);
        };
        eprintln!("not using this project's harness, which {why_not}");
        None
    }

    fn profiler(&self, needed: Backends) -> Result<Project> {
        let cache = choose_base_strategy().context("cannot find the cache folder")?.cache_dir();
        let origin = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.origin.dependency()?.to_string());
        let (flavour, wait) = if needed.libtorch { ("", "two or three minutes") } else { ("onnx-", "a minute") };
        let folder = cache.join(format!("latency-budget/profiler-{flavour}{origin:016x}"));
        let profiler = Project { package: folder.clone(), workspace: folder };
        if !scaffold::plan(&profiler, &self.origin, needed, &[])?.apply()?.is_empty() {
            eprintln!("building the profiler in {}, which takes {wait}, once", profiler.package.display());
        }
        // An earlier version of this tool may have made the package.
        let mut scripts = Edits::default();
        for (name, text) in LIBTORCH_SCRIPTS.into_iter().filter(|_| needed.libtorch) {
            scripts.update(profiler.workspace.join(name), text)?;
        }
        scripts.apply().map(|_| profiler)
    }
}
