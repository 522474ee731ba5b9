//! `cargo latency compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use latency_budget_core::formats::onnx::is_onnx;
use latency_budget_core::tooling::check_profile;
use toml_edit::Value;

use crate::runner::Runner;
use crate::starter::Conditions;

/// Sampling goes on until the slowdown is known to lie on one side of this, which stands for zero.
const NO_SLOWDOWN: &str = "0.0001%";

#[derive(clap::Args)]
pub struct Comparer {
    /// The model to compare with, in any format
    old: PathBuf,
    /// The model in question
    new: PathBuf,
    #[command(flatten)]
    conditions: Conditions,
    /// How long to go on while the two are too close to tell, like 2min [default: 30s]
    #[arg(long, value_name = "TIME")]
    max_time: Option<String>,
    #[command(flatten)]
    runner: Runner,
}

/// As it was typed, but for what would end a profile's name.
fn name_of(model: &Path) -> String {
    model.display().to_string().replace("::", "_")
}

impl Comparer {
    fn profiles(&self, folder: &Path) -> Result<String> {
        let table = |model: &Path| {
            model.metadata().with_context(|| format!("cannot read {}", model.display()))?;
            let path = std::path::absolute(model)?;
            self.conditions.table(&name_of(model), &path.to_string_lossy(), folder)
        };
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

    pub fn run(self) -> Result<bool> {
        ensure!(name_of(&self.old) != name_of(&self.new), "{} is given twice", self.old.display());
        let scratch = tempfile::tempdir()?;
        let text = self.profiles(scratch.path())?;
        let profiles = scratch.path().join("profiles.toml");
        check_profile(&profiles, &text, &name_of(&self.new))?;
        // Without any inputs, a side may take the other's examples.
        let may_lend = |from: &Path| {
            !self.conditions.has_inputs()
                && (from.extension().is_some_and(|it| it == "pt2")
                    || is_onnx(from) && self.conditions.check_inputs(from).is_ok())
        };
        for (model, other) in [(&self.old, &self.new), (&self.new, &self.old)] {
            if !may_lend(other) {
                self.conditions.check_inputs(model)?;
            }
        }
        std::fs::write(&profiles, text)?;
        self.runner.run(&profiles, &[&self.old, &self.new], "--compare")
    }
}
