//! Runs the harness on a temporary profile file, for `cargo latency profile` and `cargo latency compare`.
//!
//! The gate of the project around the working directory is used if it can do the job, since that is already built.
//! Otherwise the harness is built once in a small package in the user's cache, which messages call the profiler.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use etcetera::{BaseStrategy, choose_base_strategy};

use crate::dependency::Backends;
use crate::edits::Edits;
use crate::model::Model;
use crate::origin::Origin;
use crate::project::Project;
use crate::scaffold;
use crate::templates::LIBTORCH_SCRIPTS;
use crate::test_target::TestTarget;
use crate::wheel;

/// The flags that say how to run the harness, and what it should write.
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

fn users_cache() -> Result<PathBuf> {
    Ok(choose_base_strategy().context("cannot find the cache folder")?.cache_dir().join("latency-budget"))
}

impl Runner {
    /// Runs the harness on the file `profiles`, which names `models`. `mode` is the harness's flag for what to print.
    /// Returns whether it succeeded.
    pub fn run(&self, profiles: &Path, models: &[&Model], mode: &str) -> Result<bool> {
        let mut harness = wheel::harness().map_or_else(|| self.built_by_cargo(Backends::for_models(models)), Ok)?;
        // The wheel would keep its cache beside the temporary profile file.
        if wheel::is_running() && std::env::var_os("LATENCY_CACHE").is_none() {
            harness.env("LATENCY_CACHE", users_cache()?.join("wheel"));
        }
        harness.arg(mode).args(self.table.then_some("--table")).arg("--profiles").arg(profiles);
        harness.arg("--out").arg(std::path::absolute(&self.out)?).args(&self.flags);
        Ok(harness.status().context("cannot start the harness")?.success())
    }

    fn built_by_cargo(&self, needed: Backends) -> Result<Command> {
        match self.projects_gate(needed) {
            Some(target) => Ok(target.harness()),
            None => Ok(TestTarget::find(&self.profiler(needed)?.package)?.harness()),
        }
    }

    /// Returns the gate of the project around the working directory, if it has the `needed` back ends and works. This
    /// builds it, if it is out of date.
    fn projects_gate(&self, needed: Backends) -> Option<TestTarget> {
        if self.origin.is_given() {
            return None;
        }
        let project = Project::around(&std::env::current_dir().ok()?).ok()?;
        // Without a manifest in the project, Cargo would take one from outside the repository.
        let folder = Some(project.package).filter(|folder| folder.join("Cargo.toml").exists())?;
        let target = TestTarget::find(&folder).ok()?;
        // A `main` of the project's own may ignore its flags, and would then succeed without measuring anything.
        let takes_flags = || {
            let help = target.harness().arg("--help").stderr(Stdio::inherit()).output();
            help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--profiles"))
        };
        let why_not = if target.backends().is_ok_and(|backends| !backends.cover(needed)) {
            "lacks the feature for this format"
        } else if !takes_flags() {
            "does not build, or ignores its flags"
        } else {
            return Some(target);
        };
        eprintln!("not using this project's harness, which {why_not}");
        None
    }

    /// Returns the package in the user's cache, after writing whatever it lacks. There is one for each source of the
    /// library, with and without libtorch.
    fn profiler(&self, needed: Backends) -> Result<Project> {
        let origin = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.origin.dependency()?.to_string());
        let (flavour, wait) = if needed.libtorch { ("", "two or three minutes") } else { ("onnx-", "a minute") };
        let folder = users_cache()?.join(format!("profiler-{flavour}{origin:016x}"));
        let profiler = Project { package: folder.clone(), workspace: folder };
        if !scaffold::plan(&profiler, &self.origin, needed, &[])?.apply()?.is_empty() {
            eprintln!("building the profiler in {}, which takes {wait}, once", profiler.package.display());
        }
        // The package outlives upgrades of this tool, and its scripts are not the user's to edit, so they are kept
        // current.
        let mut scripts = Edits::default();
        for (name, text) in LIBTORCH_SCRIPTS.into_iter().filter(|_| needed.libtorch) {
            scripts.update(profiler.workspace.join(name), text)?;
        }
        scripts.apply().map(|_| profiler)
    }
}
