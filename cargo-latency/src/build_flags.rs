//! The flags `--build` and `--sources` of `cargo latency init`, which name the script that exports a model.
//!
//! They become the profile's `build` setting, with which the gate makes the model for both the candidate and the
//! baseline, so that it need not be committed.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use toml_edit::{Array, InlineTable, Value};

/// How the model is made, if it is not simply a file.
#[derive(clap::Args)]
pub struct BuildFlags {
    /// The shell command that makes the model, like "python3 export.py"
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// With --build: files that count as read even if the command is not seen to open them, like 'net/**'
    #[arg(long, value_name = "GLOB", num_args = 1.., requires = "build")]
    sources: Vec<PathBuf>,
}

impl BuildFlags {
    pub fn is_given(&self) -> bool {
        self.build.is_some()
    }

    /// Runs the command if the model does not exist yet, so that its inputs can be checked before the long first build.
    pub fn make_if_missing(&self, model: &Path) -> Result<()> {
        let Some(command) = self.build.as_ref().filter(|_| !model.exists()) else { return Ok(()) };
        println!("making {} with `{command}`", model.display());
        std::fs::create_dir_all(std::path::absolute(model)?.with_file_name(""))?;
        let status = Command::new("/bin/sh").args(["-c", command]).status().context("cannot start a shell")?;
        ensure!(status.success(), "`{command}` failed with {status}");
        ensure!(model.exists(), "`{command}` did not make {}", model.display());
        latency_budget_core::tooling::mark_as_built(model)
    }

    /// Returns the line `build = …` for a profile file in `folder`, or nothing if there is no command.
    ///
    /// The flags are relative to the working directory, which may lie below `folder`. The command then begins with a
    /// `cd`.
    pub fn setting(&self, folder: &Path) -> Result<String> {
        let Some(command) = &self.build else { return Ok(String::new()) };
        let here = std::env::current_dir()?;
        let from_folder = |path: &Path| {
            pathdiff::diff_paths(here.join(path), folder).unwrap_or_default().to_string_lossy().into_owned()
        };
        let command = match from_folder(Path::new("")) {
            below if below.is_empty() => command.clone(),
            below => format!("cd './{}' && {command}", below.replace('\'', r"'\''")),
        };
        let sources: Array = self
            .sources
            .iter()
            .map(|pattern| from_folder(pattern))
            .map(|pattern| if pattern.is_empty() { ".".to_owned() } else { pattern })
            .collect();
        let sources = (!sources.is_empty()).then(|| ("sources", Value::from(sources)));
        Ok(format!(
            "build = {}\n",
            InlineTable::from_iter([("command", Value::from(command))].into_iter().chain(sources))
        ))
    }
}
