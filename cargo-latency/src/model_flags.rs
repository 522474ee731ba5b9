//! The arguments that name one model and say how to run it, which `cargo latency init` and `cargo latency profile`
//! share.
//!
//! They become the table of a first profile for that model, without any budgets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::run_flags::{RunFlags, path_from};

/// A model, the name of its profile, and how to run it.
#[derive(clap::Args)]
pub struct ModelFlags {
    /// A torch.export archive (.pt2), a TorchScript file or an ONNX model
    pub model: PathBuf,
    /// The profile's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

impl ModelFlags {
    /// Returns the profile's name: the given one, or else the model file's name up to its first dot.
    pub fn name(&self) -> String {
        let file = self.model.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or("model");
        self.name
            .clone()
            .unwrap_or_else(|| stem.replace(|character: char| !character.is_alphanumeric() && character != '-', "_"))
    }

    pub fn check_inputs(&self) -> Result<()> {
        self.run_flags.check_inputs(&self.model)
    }

    /// Returns the model's path relative to `folder`. Both must exist.
    pub fn model_from(&self, folder: &Path) -> Result<String> {
        self.model.metadata().with_context(|| format!("cannot read {}", self.model.display()))?;
        path_from(folder, &self.model)
    }

    /// Returns the profile's table, for a profile file in `folder`.
    pub fn table(&self, folder: &Path) -> Result<String> {
        self.run_flags.table(&self.name(), &self.model_from(folder)?, folder)
    }
}
