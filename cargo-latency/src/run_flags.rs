//! The flags that say how to run a model: its inputs, its device and its threads.
//!
//! `init`, `profile` and `compare` all take them, and write them into a profile. The inputs are first checked against
//! the model file, so that a mistake shows before the long first build.

use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::is_onnx;
use toml_edit::{Key, Value};

use crate::input::Input;
use crate::model::{Model, path_from};
use crate::signature;

/// What a model is given, and where it runs.
#[derive(clap::Args)]
pub struct RunFlags {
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

impl RunFlags {
    pub fn has_inputs(&self) -> bool {
        self.input_shape.is_some() || !self.input.is_empty()
    }

    /// Returns the keys of a profile that these flags replace.
    pub fn keys_given(&self) -> Vec<&'static str> {
        let mut keys = if self.has_inputs() { vec!["inputs", "input_shape"] } else { Vec::new() };
        keys.extend(self.device.is_some().then_some("device"));
        keys.extend(self.threads.is_some().then_some("threads"));
        keys
    }

    /// Checks the inputs against those that `model` declares, without loading any runtime.
    pub fn check_inputs(&self, model: &Model) -> Result<()> {
        // Only a worker can tell what a Python model takes.
        let Some(model) = model.file() else { return Ok(()) };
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

    /// Returns the inputs as lines of a profile file in `folder`.
    fn inputs(&self, folder: &Path) -> Result<String> {
        let line = |input: &Input| Ok(format!("  {},\n", input.entry(|path| path_from(folder, path))?));
        Ok(match self.input_shape.as_ref().and_then(Input::shape) {
            Some(shape) => format!("input_shape = {shape}\n"),
            None if self.input.is_empty() => String::new(),
            None => format!("inputs = [\n{}]\n", self.input.iter().map(line).collect::<Result<String>>()?),
        })
    }

    /// Returns the table of the profile `name`, for a profile file in `folder`. `model` is the value to write there.
    pub fn table(&self, name: &str, model: &Value, folder: &Path) -> Result<String> {
        let inputs = match self.inputs(folder)? {
            none if none.is_empty() && model.as_str().is_some_and(|file| file.ends_with(".pt2")) => {
                "# With no `input_shape` or `inputs`, the archive's own example inputs are used.\n".to_owned()
            }
            inputs => inputs,
        };
        let threads = self.threads.as_deref().unwrap_or("1");
        let threads = threads.parse::<i64>().map_or_else(|_| Value::from(threads), Value::from);
        let name = Key::new(name);
        let device = Value::from(self.device.as_deref().unwrap_or("cpu"));
        Ok(format!("[profile.{name}]\nmodel = {model}\n{inputs}device = {device}\nthreads = {threads}\n"))
    }
}
