//! Finds the Cargo project around the working directory, and reads its configuration.
//!
//! A repository that is all Python has no such project yet. The working directory then stands for one, and `init`
//! creates it there.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use latency_budget_core::executable::output_of;
use latency_budget_core::harness::wheels_project;

use crate::dependency::Backends;
use crate::edits::read_toml;

/// The package that holds the gate, or is to hold it, and its workspace.
pub struct Project {
    /// The folder of the package's `Cargo.toml`, which may not exist yet.
    pub package: PathBuf,
    /// The root folder of the workspace.
    pub workspace: PathBuf,
}

/// Returns a command for the Cargo that started this tool, or else the one on the `PATH`.
pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

impl Project {
    /// Returns the nearest package at or above `folder` within its repository, or else `folder` itself. The wheel
    /// looks for the nearest profile file instead.
    pub fn around(folder: &Path) -> Result<Self> {
        if let Some(folder) = wheels_project() {
            return Ok(Self { package: folder.clone(), workspace: folder });
        }
        let boundary =
            folder.ancestors().find(|above| above.join("Cargo.toml").exists() || above.join(".git").exists());
        let Some(package) = boundary.filter(|above| above.join("Cargo.toml").exists()) else {
            return Ok(Self { package: folder.to_owned(), workspace: folder.to_owned() });
        };
        let located = output_of(
            cargo().args(["locate-project", "--workspace", "--message-format", "plain"]).current_dir(package),
        )?;
        let manifest = PathBuf::from(located.trim_end_matches('\n'));
        Ok(Self { package: package.to_owned(), workspace: manifest.parent().unwrap_or(package).to_owned() })
    }

    /// Returns the back ends that the package's manifest turns on, or `None` if it does not depend on latency-budget.
    pub fn backends(&self) -> Option<Backends> {
        let manifest = |folder: &PathBuf| read_toml(&folder.join("Cargo.toml")).ok();
        Backends::of_package(&manifest(&self.package)?, &manifest(&self.workspace)?)
    }

    /// Returns the Cargo configuration files within the workspace that apply to the package, the nearest first.
    pub fn configurations(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.package.ancestors().take_while(|folder| folder.starts_with(&self.workspace));
        folders
            .flat_map(|folder| [".cargo/config", ".cargo/config.toml"].map(|name| folder.join(name)))
            .filter(|path| path.is_file())
    }
}
