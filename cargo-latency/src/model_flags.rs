//! The arguments that name one model and say how to run it, which `cargo latency init` and `cargo latency profile`
//! share.
//!
//! They become the table of a first profile for that model, without any budgets.

use std::path::Path;

use anyhow::Result;

use crate::model::Model;
use crate::run_flags::RunFlags;

/// A model, the name of its profile, and how to run it.
#[derive(clap::Args)]
pub struct ModelFlags {
    /// A Python function like bench.py:encoder, or a model file. The wheel takes only ONNX files
    pub model: Model,
    /// The profile's name [default: the function's or the file's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

impl ModelFlags {
    /// Returns the profile's name: the given one, or else the model's.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.model.short_name())
    }

    pub fn check_inputs(&self) -> Result<()> {
        self.run_flags.check_inputs(&self.model)
    }

    /// Returns the profile's table, for a profile file in `folder`.
    pub fn table(&self, folder: &Path) -> Result<String> {
        self.run_flags.table(&self.name(), &self.model.setting(folder)?, folder)
    }
}
