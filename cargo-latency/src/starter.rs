//! The first profile for a model, from the command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{Array, Key, Value};

#[derive(clap::Args)]
pub struct Starter {
    /// A torch.export archive (.pt2) or a TorchScript file
    model: PathBuf,
    /// The shape of its one input, like 1x3x224x224 [default: the archive's own inputs]
    #[arg(long, value_name = "SHAPE")]
    input_shape: Option<String>,
    /// The profile's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// cpu, cuda, cuda:N, mps or auto
    #[arg(long, default_value = "cpu")]
    device: String,
    /// A number, or all
    #[arg(long, default_value = "1")]
    threads: String,
}

impl Starter {
    pub fn name(&self) -> String {
        let file = self.model.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or("model");
        self.name.clone().unwrap_or_else(|| stem.replace(|it: char| !it.is_alphanumeric() && it != '-', "_"))
    }

    /// The model's path from `folder`, which must exist.
    pub fn model_from(&self, folder: &Path) -> Result<String> {
        self.model.metadata().with_context(|| format!("cannot read {}", self.model.display()))?;
        // The file itself may be a link, which the profile should go on following.
        let model = std::path::absolute(&self.model)?;
        let model = model.parent().unwrap_or(&model).canonicalize()?.join(model.file_name().unwrap_or_default());
        Ok(pathdiff::diff_paths(&model, folder.canonicalize()?).unwrap_or(model).to_string_lossy().into_owned())
    }

    /// The profile's table, for a file in `folder`.
    pub fn table(&self, folder: &Path) -> Result<String> {
        let inputs = match &self.input_shape {
            Some(shape) => {
                let sizes = shape
                    .trim_matches(['(', ')', '[', ']', ',', ' '])
                    .split(['x', 'X', '×', ','])
                    .map(|size| size.trim().parse::<i64>());
                let sizes: Array = sizes
                    .collect::<Result<_, _>>()
                    .ok()
                    .with_context(|| format!("`{shape}` is not a shape like 1x3x224x224"))?;
                format!("input_shape = {sizes}")
            }
            None => "# With no `input_shape` or `inputs`, the archive's own example inputs are used.".to_owned(),
        };
        let threads = self.threads.parse::<i64>().map_or_else(|_| Value::from(&self.threads), Value::from);
        let (name, model, device) =
            (Key::new(self.name()), Value::from(self.model_from(folder)?), Value::from(&self.device));
        Ok(format!("[profile.{name}]\nmodel = {model}\n{inputs}\ndevice = {device}\nthreads = {threads}\n"))
    }
}
