//! Describes one call of a PyTorch operator, with what the counting formulas need to know about it. The libtorch back
//! end's C++ shim writes this as JSON for each distinct call that it observes.

use serde::Deserialize;

use crate::model::Operand;

/// An operator, with the types and shapes of the operands of one call.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct CallSignature {
    /// The operator's name with its namespace, such as `aten::conv2d`.
    pub name: String,
    /// Whether PyTorch implements the operator by calling other operators.
    pub composite: bool,
    /// Whether PyTorch tags the operator as pointwise.
    pub elementwise: bool,
    pub inputs: Vec<Operand>,
    /// The name of each input in the operator's schema.
    #[serde(rename = "names")]
    pub input_names: Vec<String>,
    pub outputs: Vec<Operand>,
}

impl CallSignature {
    pub fn namespace(&self) -> &str {
        self.name.split_once("::").map_or("", |(namespace, _)| namespace)
    }

    /// Returns the name without its namespace, and without the underscores that mark it as internal or in-place.
    pub fn stem(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default().trim_matches('_')
    }

    pub fn input_named(&self, name: &str) -> Option<&Operand> {
        self.inputs.get(self.input_names.iter().position(|known| known == name)?)
    }
}
