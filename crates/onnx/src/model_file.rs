//! An ONNX file that has been read and analysed, but not yet loaded by ONNX Runtime. Making the inputs and
//! instrumenting the runs both start from this.

use std::path::{Path, PathBuf};

use anyhow::Result;
use latency_budget_core::profile::Setup;

use crate::analysis::Layers;
use crate::graph::Graph;
use crate::runtime::Options;
use crate::seeding;

/// A model's file, what it contains, and how it is to be run.
pub struct ModelFile {
    pub path: PathBuf,
    /// The options for a session of this model. They have a seed if its graph draws random numbers.
    pub options: Options,
    pub graph: Graph,
    pub layers: Layers,
}

impl ModelFile {
    pub fn read(path: &Path, setup: &Setup, options: Options) -> Result<Self> {
        let graph = Graph::read(path)?;
        let options = Options { seed: seeding::is_needed(&graph).then(|| setup.runtime_seed()), ..options };
        Ok(Self { path: path.to_owned(), options, layers: Layers::of(&graph), graph })
    }
}
