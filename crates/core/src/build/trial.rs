//! The trial run of a Python model, as a recipe that makes no files.
//!
//! To the harness, a Python model depends on whatever it reads, just as an export does. So it is run once under the
//! tracer, and the result is cached like any other. If the work tree's result suits the base too, the two sides are the
//! same. `protocol::trial` describes the worker's end.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::trace::Trace;
use crate::backend::python::{ImportStep, PythonExtension};
use crate::executable::Environment;
use crate::protocol::trial::{TrialOutcome, outcome_file};
use crate::python::INTERPRETER;

/// All that a trial needs besides a tree to run in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trial {
    /// The model's name, for messages.
    pub model: String,
    /// The worker's job, as JSON that is the same in every tree.
    pub job: String,
    pub extension: PythonExtension,
    pub variables: Vec<(&'static str, String)>,
    /// The files that the profile names, such as inputs. Each side's are compared elsewhere.
    pub given_files: Vec<PathBuf>,
}

impl Trial {
    /// Returns the shell's command, which is also the key in the cache. It therefore has no paths of this machine.
    pub fn command(&self) -> String {
        let job = blake3::hash(self.job.as_bytes());
        format!(r#"exec {INTERPRETER} "$LATENCY_SCRIPT" "$LATENCY_EXTENSION" --trial "$LATENCY_JOB" # {job}"#)
    }

    fn job_file(scratch: &Path) -> PathBuf {
        scratch.join("job.json")
    }

    /// Writes the job into the folder `scratch`, and sets the variables that the command needs.
    pub(super) fn set_up(&self, scratch: &Path, environment: &mut Environment) -> Result<()> {
        fs::write(Self::job_file(scratch), &self.job)?;
        let [script, library] = self.extension.arguments();
        let paths =
            [("LATENCY_SCRIPT", script), ("LATENCY_EXTENSION", library), ("LATENCY_JOB", Self::job_file(scratch))];
        paths.into_iter().for_each(|(name, path)| environment.set(name, Some(path.into())));
        self.variables.iter().for_each(|(name, value)| environment.set(name, Some(value.into())));
        Ok(())
    }

    /// Removes the files that the harness itself read from a trace.
    pub(super) fn leave_out_own_files(&self, trace: &mut Trace) {
        let own = || self.given_files.iter().chain([&self.extension.package, &self.extension.library]);
        trace.paths.retain(|path, _| !own().any(|own| path.starts_with(own)));
    }

    /// Returns what the model imported, or the error that it met. `printed` is the end of its output.
    pub(super) fn outcome(&self, scratch: &Path, printed: &str) -> Result<Vec<ImportStep>> {
        let outcome = fs::read(outcome_file(&Self::job_file(scratch))).ok();
        let outcome = outcome.with_context(|| format!("{} ended its process. {printed}", self.model))?;
        serde_json::from_slice::<TrialOutcome>(&outcome)?.map_err(|error| anyhow!(error))
    }
}
