//! Converts a call of a PyTorch operator to the `Operator` that the rest of the harness works with. This is where the
//! lists of operators and the formulas come together to give the call its kind and its multiply-accumulates.

use super::call::CallSignature;
use super::family::{self, Family};
use super::{formulas, free};
use crate::model::{Arithmetic, Operator};

impl From<CallSignature> for Operator {
    fn from(call: CallSignature) -> Self {
        let family = family::family(&call);
        Self {
            short_name: call.stem().to_owned(),
            kind: family::kind(&call, family),
            arithmetic: arithmetic(&call, family),
            takes_weights: family.is_some_and(Family::takes_weights) || call.stem() == "embedding",
            fuses_layers: matches!(family, Some(Family::EncoderLayer | Family::MultiHeadAttention)),
            name: call.name,
            inputs: call.inputs,
            input_names: call.input_names,
            outputs: call.outputs,
        }
    }
}

/// Returns whether an operator is counted by the calls that it makes, if it is a composite. A back end that has to ask
/// for those calls need do so only then.
pub fn counts_through_its_calls(name: String, elementwise: bool) -> bool {
    let call = CallSignature { name, elementwise, composite: true, ..CallSignature::default() };
    arithmetic(&call, family::family(&call)) == Arithmetic::InItsCalls
}

fn arithmetic(call: &CallSignature, family: Option<Family>) -> Arithmetic {
    match family {
        Some(family) => formulas::macs(family, call).map_or(Arithmetic::Unknown, Arithmetic::Macs),
        None if free::is_free(call) => Arithmetic::Macs(0),
        // Only PyTorch's own composites are known to do all their arithmetic through other operators.
        None if call.composite && call.namespace() == "aten" => Arithmetic::InItsCalls,
        None => Arithmetic::Unknown,
    }
}
