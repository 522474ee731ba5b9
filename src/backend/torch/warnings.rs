//! Signs, in one traced run, that the timings may not be those of production.

use tch::Tensor;

use super::element::Element;
use crate::backend::run_warnings;
use crate::model::{Inspection, Operand, Operator};

pub fn about_run(inspection: &Inspection, reads_random_input: &[bool], outputs: &[Tensor]) -> Vec<String> {
    let outermost = || {
        let calls = inspection.calls.iter().zip(reads_random_input).filter(|(call, _)| call.depth == 0);
        calls.map(|(call, random)| (&inspection.operators[call.operator], *random))
    };
    let mut warnings = Vec::new();
    if let Some((operator, _)) = outermost().find(|(operator, random)| *random && steers_by_value(operator)) {
        warnings.push(run_warnings::steered_by_random_values(&operator.name));
    }
    if let Some((operator, _)) = outermost().find(|(operator, _)| is_training(operator)) {
        warnings
            .push(format!("{} runs in training mode; call model.eval() before tracing or exporting", operator.name));
    }
    if outputs.iter().any(has_non_finite) {
        warnings.push(run_warnings::NOT_FINITE.to_owned());
    }
    warnings
}

pub fn may_branch(inspection: &Inspection) -> bool {
    inspection.outermost_calls().any(|(_, operator)| steers_by_value(operator))
}

/// Whether a tensor's values become a branch, a count or a shape.
fn steers_by_value(operator: &Operator) -> bool {
    let is_mask = |index: &Operand| matches!(index, Operand::Tensor { dtype, .. } if dtype == "bool");
    match (operator.short_name.as_str(), operator.inputs.as_slice()) {
        ("item" | "is_nonzero" | "local_scalar_dense" | "equal" | "allclose", _) => true,
        ("nonzero" | "nonzero_numpy" | "argwhere" | "masked_select" | "bincount" | "nms", _) => true,
        ("nested_tensor_from_mask" | "nested_tensor_from_mask_left_aligned", _) | ("where", [_]) => true,
        ("index", [_, Operand::List(indices)]) => indices.iter().any(is_mask),
        (stem, _) => stem.starts_with("unique"),
    }
}

fn is_training(operator: &Operator) -> bool {
    let is_set = |index: usize| operator.inputs.get(index) == Some(&Operand::Bool(true));
    match operator.short_name.as_str() {
        "dropout" | "feature_dropout" | "native_dropout" => is_set(2) && operator.inputs[1] != Operand::Float(0.0),
        // Without running statistics, batch normalisation uses the batch's in eval mode too.
        "batch_norm" | "native_batch_norm" | "native_batch_norm_legit_functional" => {
            is_set(5) && operator.inputs[3] != Operand::None
        }
        _ => false,
    }
}

fn has_non_finite(tensor: &Tensor) -> bool {
    // The extremes carry any NaN, and need no temporary the size of the output.
    let is_non_finite =
        |extreme: Result<Tensor, _>| extreme.and_then(|it| it.f_double_value(&[])).is_ok_and(|it| !it.is_finite());
    Element::of(tensor).is_float() && (is_non_finite(tensor.f_max()) || is_non_finite(tensor.f_min()))
}
