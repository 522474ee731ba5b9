//! Looks in a traced run for signs that a model's timings may not be those of production. The model may be in training
//! mode, may return NaNs, or may choose its work from the values of a random input. Each of these gives a warning in
//! the report.

use latency_budget_core::backend::run_warnings;
use latency_budget_core::model::{Inspection, Operand, Operator};
use tch::Tensor;

use super::element::ElementType;
use super::inputs::uses::steers_by_value;

/// Returns the warnings for one traced run. `steered_at_random` names the operator through which the values of a random
/// input decide the work, if there is one.
pub fn about_run(inspection: &Inspection, steered_at_random: Option<&str>, outputs: &[Tensor]) -> Vec<String> {
    let mut warnings = Vec::from_iter(steered_at_random.map(run_warnings::steered_by_random_values));
    if let Some((_, operator)) = inspection.outermost_calls().find(|(_, operator)| is_training(operator)) {
        warnings
            .push(format!("{} runs in training mode; call model.eval() before tracing or exporting", operator.name));
    }
    if outputs.iter().any(has_non_finite) {
        warnings.push(run_warnings::NOT_FINITE.to_owned());
    }
    warnings
}

/// Whether other values of the same shapes might make the model do other work.
pub fn may_branch(inspection: &Inspection) -> bool {
    inspection.outermost_calls().any(|(_, operator)| steers_by_value(operator))
}

/// Whether the call is a dropout or a batch norm that acts as it does in training.
fn is_training(operator: &Operator) -> bool {
    let is_set = |index: usize| operator.inputs.get(index) == Some(&Operand::Bool(true));
    match operator.short_name.as_str() {
        // A dropout's inputs are the tensor, the probability and `train`.
        "dropout" | "feature_dropout" | "native_dropout" => is_set(2) && operator.inputs[1] != Operand::Float(0.0),
        // Input 5 is `training`, and input 3 is the running mean. A batch norm that has no running statistics sets
        // `training` in eval mode too.
        "batch_norm" | "native_batch_norm" | "native_batch_norm_legit_functional" => {
            is_set(5) && operator.inputs[3] != Operand::None
        }
        _ => false,
    }
}

fn has_non_finite(tensor: &Tensor) -> bool {
    // The extremes carry any NaN, and need no temporary the size of the output.
    let is_non_finite = |extreme: Result<Tensor, _>| {
        extreme.and_then(|extreme| extreme.f_double_value(&[])).is_ok_and(|value| !value.is_finite())
    };
    ElementType::of(tensor).is_float() && (is_non_finite(tensor.f_max()) || is_non_finite(tensor.f_min()))
}
