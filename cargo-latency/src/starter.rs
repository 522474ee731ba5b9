//! The first profile for a model, from the command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::is_onnx;
use toml_edit::{Key, Value};

use crate::input::Input;
use crate::signature;

#[derive(clap::Args)]
pub struct Starter {
    /// A torch.export archive (.pt2), a TorchScript file or an ONNX model
    pub model: PathBuf,
    /// The profile's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub conditions: Conditions,
}

/// What a model is given, and where it runs.
#[derive(clap::Args)]
pub struct Conditions {
    /// One of its inputs, like input_ids=1x64:int64, or a whole entry of a profile's `inputs`, like
    /// '{ name = "speed", shape = [1], fill = 1.0 }'. Repeat it for each [default: the model's own inputs]
    #[arg(long, value_name = "NAME=SHAPE[:DTYPE]", value_parser = Input::parse, conflicts_with = "input_shape")]
    input: Vec<Input>,
    /// The shape of its one input, like 1x3x224x224
    #[arg(long, value_name = "SHAPE", value_parser = Input::parse_shape)]
    input_shape: Option<Input>,
    /// cpu, cuda, cuda:N, mps or auto [default: cpu]
    #[arg(long)]
    device: Option<String>,
    /// A number, or all [default: 1]
    #[arg(long)]
    threads: Option<String>,
}

/// `path` is from the current folder. The file itself may be a link, which the profile should go on following.
fn path_from(folder: &Path, path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let parent = path.parent().unwrap_or(&path);
    // A pattern's folder may have a wildcard.
    let parent = parent.canonicalize().unwrap_or(parent.to_owned());
    let path = parent.join(path.file_name().unwrap_or_default());
    Ok(pathdiff::diff_paths(&path, folder.canonicalize()?).unwrap_or(path).to_string_lossy().into_owned())
}

impl Starter {
    pub fn name(&self) -> String {
        let file = self.model.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or("model");
        self.name.clone().unwrap_or_else(|| stem.replace(|it: char| !it.is_alphanumeric() && it != '-', "_"))
    }

    pub fn check_inputs(&self) -> Result<()> {
        self.conditions.check_inputs(&self.model)
    }

    /// The model's path from `folder`, which must exist.
    pub fn model_from(&self, folder: &Path) -> Result<String> {
        self.model.metadata().with_context(|| format!("cannot read {}", self.model.display()))?;
        path_from(folder, &self.model)
    }

    /// The profile's table, for a file in `folder`.
    pub fn table(&self, folder: &Path) -> Result<String> {
        self.conditions.table(&self.name(), &self.model_from(folder)?, folder)
    }
}

impl Conditions {
    pub fn has_inputs(&self) -> bool {
        self.input_shape.is_some() || !self.input.is_empty()
    }

    /// Each key of its table, and whether the command line chose it.
    pub fn keys_given(&self) -> [(&'static str, bool); 4] {
        let inputs = self.has_inputs();
        [
            ("inputs", inputs),
            ("input_shape", inputs),
            ("device", self.device.is_some()),
            ("threads", self.threads.is_some()),
        ]
    }

    pub fn check_inputs(&self, model: &Path) -> Result<()> {
        if is_onnx(model) {
            let model = Value::from(&*std::path::absolute(model)?.to_string_lossy());
            let settings = format!("model = {model}\n{}", self.inputs(Path::new("."))?);
            let profile = latency_budget_core::tooling::only_profile(Path::new(""), &settings)?;
            return latency_budget_onnx::check_inputs(
                profile.model().file().context("it has no file")?,
                &profile.settings.setup,
            );
        }
        signature::check(model, &self.input.iter().chain(&self.input_shape).cloned().collect::<Vec<_>>())
    }

    /// As lines of a profile in `folder`.
    fn inputs(&self, folder: &Path) -> Result<String> {
        let line = |input: &Input| Ok(format!("  {},\n", input.entry(|path| path_from(folder, path))?));
        Ok(match self.input_shape.as_ref().and_then(Input::shape) {
            Some(shape) => format!("input_shape = {shape}\n"),
            None if self.input.is_empty() => String::new(),
            None => format!("inputs = [\n{}]\n", self.input.iter().map(line).collect::<Result<String>>()?),
        })
    }

    pub fn table(&self, name: &str, model: &str, folder: &Path) -> Result<String> {
        let inputs = match self.inputs(folder)? {
            none if none.is_empty() && model.ends_with(".pt2") => {
                "# With no `input_shape` or `inputs`, the archive's own example inputs are used.\n".to_owned()
            }
            inputs => inputs,
        };
        let threads = self.threads.as_deref().unwrap_or("1");
        let threads = threads.parse::<i64>().map_or_else(|_| Value::from(threads), Value::from);
        let (name, model, device) =
            (Key::new(name), Value::from(model), Value::from(self.device.as_deref().unwrap_or("cpu")));
        Ok(format!("[profile.{name}]\nmodel = {model}\n{inputs}device = {device}\nthreads = {threads}\n"))
    }
}
