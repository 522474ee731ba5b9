//! Signs, in one traced run, that the timings may not be those of production.

use latency_budget_core::backend::run_warnings;
use latency_budget_core::model::{Inspection, Operand, Operator};
use tch::Tensor;

use super::element::Element;
use super::uses::steers_by_value;

/// `steered_at_random` is the operator through which a random input steers the work.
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

pub fn may_branch(inspection: &Inspection) -> bool {
    inspection.outermost_calls().any(|(_, operator)| steers_by_value(operator))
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
