//! What is known of a model, in terms that no back end owns.

mod layers;
mod operand;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use layers::{LayerTree, lineage, parent_of};
pub use operand::{Operand, Operator};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// The layer that holds it.
    pub owner: String,
    /// Tied parameters share this.
    pub identity: usize,
    pub elements: u64,
}

/// What a model says of itself without running. The whole model is the layer named "".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Structure {
    pub format: String,
    /// Every layer with its type, which is empty where the format does not keep it.
    pub declared: IndexMap<String, String>,
    /// `None` where the format hides them.
    pub parameters: Option<Vec<Parameter>>,
    /// Why the model has no layers to budget.
    pub without_layers: Option<String>,
    /// Why its operators cannot be seen.
    pub without_operators: Option<String>,
    pub warnings: Vec<String>,
}

/// One call of an operator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// An index into `Inspection::operators`.
    pub operator: usize,
    /// Zero if the model made the call, and one more for each operator between the two.
    pub depth: usize,
    /// An index into `Inspection::layers`.
    pub layer: usize,
}

/// What one traced run shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    pub structure: Structure,
    /// The layers that ran and their containers, each with the number of times it was called.
    pub layers: IndexMap<String, u64>,
    pub operators: Vec<Operator>,
    /// In the order in which they began.
    pub calls: Vec<Call>,
    pub outputs: Operand,
    pub peak_bytes: Option<u64>,
    /// The first dimension of the first input.
    pub items_per_run: Option<u64>,
}
