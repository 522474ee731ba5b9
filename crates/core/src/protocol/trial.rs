//! How the trial run of a Python model reports back.
//!
//! A trial is a worker without a controller. It is given a file with a [`Job`](super::Job) as JSON, loads the model and
//! runs it once on each input. It is traced meanwhile, which shows every file and package that the model depends on.

use std::path::{Path, PathBuf};

use crate::backend::python::ImportStep;

/// What a trial leaves as JSON: what the model imported, or why it did not run.
pub type TrialOutcome = Result<Vec<ImportStep>, String>;

/// The error of a trial begins with this if the machine lacks the profile's device.
pub const DEVICE_IS_MISSING: &str = "the device is missing: ";

/// Returns the file for the outcome of the trial that is described in the file `job`.
pub fn outcome_file(job: &Path) -> PathBuf {
    job.with_file_name("outcome.json")
}
