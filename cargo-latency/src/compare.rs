//! `cargo latency compare`, which says whether one model is faster than another.
//!
//! It writes a temporary profile file in which the old model is the baseline of the new, and runs the harness on it
//! with `--compare`.

use std::path::Path;

use anyhow::{Result, ensure};
use latency_budget_core::formats::onnx::is_onnx;
use latency_budget_core::tooling::check_profile;
use toml_edit::Value;

use crate::model::Model;
use crate::run_flags::RunFlags;
use crate::runner::Runner;

/// The budget on the slowdown, which stands for zero. Sampling goes on until the new model is known to be either faster
/// or slower.
const NO_SLOWDOWN: &str = "0.0001%";

/// The arguments of `cargo latency compare`.
#[derive(clap::Args)]
pub struct Compare {
    /// The model to compare with: a Python function like bench.py:encoder, or a model file
    old: Model,
    /// The model in question
    new: Model,
    #[command(flatten)]
    run_flags: RunFlags,
    /// How long to go on while the two are too close to tell, like 2min [default: 30s]
    #[arg(long, value_name = "TIME")]
    max_time: Option<String>,
    #[command(flatten)]
    runner: Runner,
}

/// Returns the name of a model's profile. It is the path as it was typed, except for `::`, which would end the name.
fn name_of(model: &Model) -> String {
    model.to_string().replace("::", "_")
}

impl Compare {
    /// Returns the text of the profile file, which is to lie in `folder`.
    fn profiles(&self, folder: &Path) -> Result<String> {
        let table = |model: &Model| self.run_flags.table(&name_of(model), &model.setting(folder)?, folder);
        // Two equal models are always too close to tell, and an automatic time would spend minutes on them.
        let max_time = format!("max_time = {}\n", Value::from(self.max_time.as_deref().unwrap_or("30s")));
        Ok(format!(
            "{}\n{}{}baseline.profile = {}\ntotal = {{ slowdown = \"{NO_SLOWDOWN}\", output_error = \"0%\" }}\n",
            table(&self.old)?,
            table(&self.new)?,
            max_time,
            Value::from(name_of(&self.old)),
        ))
    }

    /// Returns whether the harness succeeded.
    pub fn run(self) -> Result<bool> {
        ensure!(name_of(&self.old) != name_of(&self.new), "{} is given twice", self.old);
        let scratch = tempfile::tempdir()?;
        let text = self.profiles(scratch.path())?;
        let profiles = scratch.path().join("profiles.toml");
        check_profile(&profiles, &text, &name_of(&self.new))?;
        // If no inputs are given, a model may use the other's, so it need not have any of its own.
        let can_supply_inputs = |model: &Model| {
            !self.run_flags.has_inputs()
                && (model.place().extension().is_some_and(|extension| extension == "pt2")
                    || is_onnx(model.place()) && self.run_flags.check_inputs(model).is_ok())
        };
        for (model, other) in [(&self.old, &self.new), (&self.new, &self.old)] {
            if !can_supply_inputs(other) {
                self.run_flags.check_inputs(model)?;
            }
        }
        std::fs::write(&profiles, text)?;
        self.runner.run(&profiles, &[&self.old, &self.new], "--compare")
    }
}
