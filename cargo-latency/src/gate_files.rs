//! Finds the profile file and the reports of the gate around the working directory, as its harness would. `accept` and
//! `bisect` work on those.

use std::path::PathBuf;

use anyhow::Result;

use crate::project::Project;
use crate::test_target::TestTarget;
use crate::wheel;

#[derive(clap::Args)]
pub struct GateFiles {
    /// The profile file [default: the project's profiles.toml]
    #[arg(long, env = "LATENCY_PROFILES", value_name = "FILE")]
    profiles: Option<PathBuf>,
}

/// Returns the gate that Cargo builds for the working directory. The wheel has none.
pub fn cargos_gate() -> Result<Option<TestTarget>> {
    let package = Project::around(&std::env::current_dir()?)?.package;
    let is_a_package = !wheel::is_running() && package.join("Cargo.toml").exists();
    Ok(is_a_package.then(|| TestTarget::find(&package).ok()).flatten())
}

impl GateFiles {
    pub fn profile_file(&self) -> Result<PathBuf> {
        if let Some(file) = &self.profiles {
            return Ok(std::path::absolute(file)?);
        }
        let folder = match cargos_gate()? {
            Some(gate) => gate.package_folder,
            None => Project::around(&std::env::current_dir()?)?.package,
        };
        Ok(folder.join("profiles.toml"))
    }

    /// Returns the folder that the gate writes its reports to, unless it is told another.
    pub fn report_folder(&self) -> Result<PathBuf> {
        let target = match cargos_gate()? {
            Some(gate) => gate.target_folder,
            None => self.profile_file()?.with_file_name("target"),
        };
        Ok(target.join("latency"))
    }
}
