//! What libtorch's operators are, and their formulas.

mod family;
mod formulas;
mod free;

use serde::Deserialize;

use crate::model::{Arithmetic, Operand, Operator};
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
        let of_any_two_tensors =
            |family| matches!(family, Family::Matmul { .. } | Family::SummedBatch | Family::Attention);
        Self {
            short_name: signature.stem().to_owned(),
            kind: family::kind(&signature),
            arithmetic: signature.arithmetic(family),
            takes_weights: family.is_some_and(|family| !of_any_two_tensors(family)) || signature.stem() == "embedding",
            fuses_layers: matches!(family, Some(Family::EncoderLayer | Family::MultiHeadAttention)),
            name: signature.name,
            inputs: signature.inputs,
            input_names: signature.names,
            outputs: signature.outputs,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::count::{Counts, Uncounted};
    use crate::model::{Call, Inspection};
    use crate::profile::{Metric, Settings, Subject};
    use crate::testing::tensor;

    fn operator(name: &str, composite: bool, shapes: &[&[i64]]) -> CallSignature {
        let mut inputs: Vec<Operand> = shapes.iter().map(|shape| tensor(shape)).collect();
        let outputs = inputs.pop().into_iter().collect();
        CallSignature { name: name.into(), composite, elementwise: false, inputs, names: Vec::new(), outputs }
    }

    fn total(calls: Vec<(usize, CallSignature)>, ignore_ops: &[String]) -> Result<u64, Uncounted> {
        let inspection = Inspection {
            layers: indexmap::IndexMap::from([(String::new(), 1)]),
            calls: calls
                .iter()
                .enumerate()
                .map(|(operator, (depth, _))| Call { operator, depth: *depth, ..Call::default() })
                .collect(),
            operators: calls.into_iter().map(|(_, signature)| signature.into()).collect(),
            ..Inspection::default()
        };
        let settings = Settings { ignore_ops: ignore_ops.to_vec(), ..Settings::default() };
        Counts::new(&inspection, &settings).value(&Subject::Total, Metric::Macs)
    }

    fn product(name: &str) -> CallSignature {
        operator(name, true, &[&[2, 3], &[3, 4], &[2, 4]])
    }

    #[test]
    fn an_operator_that_calls_another_counts_once() {
        let calls = vec![
            (0, operator("aten::einsum", true, &[])),
            (1, product("aten::matmul")),
            (2, product("aten::mm")),
            (1, product("aten::mm")),
        ];
        assert_eq!(total(calls, &[]), Ok(48));
    }

    #[test]
    fn another_library_is_never_taken_on_trust() {
        let calls =
            || vec![(0, product("acme::linear")), (1, operator("aten::empty", false, &[])), (0, product("aten::mm"))];
        assert_eq!(total(calls(), &[]), Err(Uncounted::NoFormula(["acme::linear".to_owned()].into())));
        assert_eq!(total(calls(), &["acme::linear".to_owned()]), Ok(24));
    }

    #[test]
    fn packed_weights_and_fused_additions_do_not_mislead() {
        assert_eq!(total(vec![(0, product("aten::_weight_int8pack_mm"))], &[]), Ok(24));
        let image: &[i64] = &[1, 2, 5, 5];
        let fused = operator("quantized::conv2d_add", false, &[image, image, &[2, 2, 3, 3], image]);
        assert_eq!(total(vec![(0, fused)], &[]), Ok(50 * 18));
    }

    #[test]
    fn a_padded_batch_on_the_fused_path_counts_its_real_lengths() {
        let mut layer = operator("aten::_transformer_encoder_layer_fwd", false, &[&[4_i64][..]; 19]);
        layer.inputs[0] = Operand::Ragged(vec![vec![3, 4], vec![1, 4]]);
        for (index, shape) in [(3, [12, 4]), (5, [4, 4]), (14, [8, 4]), (16, [4, 8])] {
            layer.inputs[index] = tensor(&shape);
        }
        assert_eq!(total(vec![(0, layer)], &[]), Ok(4 * 128 + 2 * 4 * (9 + 1)));
    }
}
