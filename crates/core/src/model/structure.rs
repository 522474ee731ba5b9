//! What a back end can say about a model without running it: its format, its declared layers and its parameters. A
//! `Structure` is read when the model loads. It becomes part of the `Inspection`, which adds what a traced run shows.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::capabilities::{Capabilities, ModelKind};

/// The `Structure::format` of an AOTInductor package.
pub const PACKAGE_FORMAT: &str = "aotinductor";

/// One weight tensor of a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parameter {
    /// The name of the layer that holds the parameter.
    pub owner: String,
    /// A number that is the same for tied parameters, so that they are counted once.
    pub identity: usize,
    pub elements: u64,
    /// A hash of a few of the parameter's values, which identifies it after a rename. `fingerprint.rs` makes it.
    pub fingerprint: Option<u64>,
}

/// What is known of a model before it runs. The whole model is the layer named "".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Structure {
    /// The name of the model's format as the report gives it, such as `torchscript` or `onnx`.
    pub format: String,
    /// The runtime's name and version, if the runtime is chosen when the model runs and not when the test is built.
    pub runtime: Option<String>,
    /// The name of every layer, with its class. The class is empty where the format does not keep it.
    pub declared: IndexMap<String, String>,
    pub kind: ModelKind,
    pub parameters: Vec<Parameter>,
    pub capabilities: Capabilities,
    /// Reasons to doubt the figures, which the report shows to the user.
    pub warnings: Vec<String>,
}
