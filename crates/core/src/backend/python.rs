//! What the core knows of the back end for Python models.
//!
//! That back end is an extension module, which the user's own interpreter loads, and that interpreter is then the
//! worker. A controller therefore needs only to know where its files are. In the wheel, the controller runs in such an
//! interpreter too.

use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::profile::Setup;

/// The files that turn an interpreter into a worker.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PythonExtension {
    /// The folder of the package `latency_budget`.
    pub package: PathBuf,
    /// The extension module, which any Python from 3.9 on can load.
    pub library: PathBuf,
}

impl PythonExtension {
    /// Returns the arguments with which an interpreter becomes a worker.
    pub fn arguments(&self) -> [PathBuf; 2] {
        [self.package.join("_worker/start.py"), self.library.clone()]
    }
}

/// The installation of the wheel that a process runs from.
#[derive(Debug)]
pub struct Wheel {
    pub interpreter: PathBuf,
    pub extension: PythonExtension,
}

/// The wheel's command sets this before it does anything else. It stays empty in a program that Cargo has built.
pub static WHEEL: OnceLock<Wheel> = OnceLock::new();

/// One thing that a Python model does as it starts, and that a worker can do in advance for the copies that it forks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImportStep {
    /// It imports this module of an installed package.
    Import(String),
    /// It sets a variable to a value, which a package may read as it is imported.
    SetVariable(String, String),
    /// It imports the repository's own copy of this installed package, so the installed one must not be imported.
    Shadow(String),
}

/// Returns the variables that a Python model's process starts with.
pub fn environment(setup: &Setup) -> Vec<(&'static str, String)> {
    let pools = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"];
    let mut variables = pools.map(|name| (name, setup.thread_count().to_string())).to_vec();
    // The order of a set, and the collisions in a dictionary, would otherwise differ between the two sides.
    variables.extend([("PYTHONHASHSEED", "0".to_owned()), ("PYTHONUNBUFFERED", "1".to_owned())]);
    // Even a pool of one would take the work off the thread that is timed.
    variables.extend((setup.thread_count() == 1).then(|| ("TOKENIZERS_PARALLELISM", "false".to_owned())));
    variables
}
