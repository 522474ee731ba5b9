//! What libtorch's operators are, and their formulas.

#[cfg(test)]
mod catalogue;
mod family;
mod formulas;
mod free;
mod names;
#[cfg(test)]
mod tests;

use latency_budget_core::model::{Arithmetic, Operand, Operator};
use serde::Deserialize;

use family::Family;

/// A call as the shim describes it.
#[derive(Clone, Debug, Deserialize)]
pub struct CallSignature {
    /// With its namespace: `aten::conv2d`.
    name: String,
    /// Whether it is written in terms of other operators.
    composite: bool,
    elementwise: bool,
    inputs: Vec<Operand>,
    /// Of the inputs.
    names: Vec<String>,
    outputs: Vec<Operand>,
}

impl CallSignature {
    fn namespace(&self) -> &str {
        self.name.split_once("::").map_or("", |(namespace, _)| namespace)
    }

    /// Without the namespace, and the underscores that mark it as internal or in-place.
    fn stem(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default().trim_matches('_')
    }

    fn input_named(&self, name: &str) -> Option<&Operand> {
        self.inputs.get(self.names.iter().position(|known| known == name)?)
    }

    fn arithmetic(&self, family: Option<Family>) -> Arithmetic {
        match family {
            Some(family) => formulas::macs(family, self).map_or(Arithmetic::Unknown, Arithmetic::Macs),
            None if free::is_free(self) => Arithmetic::Macs(0),
            // Only PyTorch's own composites are known to do all their arithmetic through other operators.
            None if self.composite && self.namespace() == "aten" => Arithmetic::InItsCalls,
            None => Arithmetic::Unknown,
        }
    }
}

impl From<CallSignature> for Operator {
    fn from(signature: CallSignature) -> Self {
        let family = family::family(&signature);
        Self {
            short_name: signature.stem().to_owned(),
            kind: family::kind(&signature, family),
            arithmetic: signature.arithmetic(family),
            takes_weights: family.is_some_and(Family::takes_weights) || signature.stem() == "embedding",
            fuses_layers: matches!(family, Some(Family::EncoderLayer | Family::MultiHeadAttention)),
            name: signature.name,
            inputs: signature.inputs,
            input_names: signature.names,
            outputs: signature.outputs,
        }
    }
}
