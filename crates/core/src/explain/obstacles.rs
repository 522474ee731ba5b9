//! Says why a budget could not be checked, and what to do about it. These are the messages of the cases whose verdict
//! is `error`. Most are about a layer or an operator that cannot be found, or a figure that cannot be counted.

use itertools::Itertools;

use crate::count::Uncounted;
use crate::formats::onnx;
use crate::model::{Inspection, ModelKind, Subject, is_within, lineage};
use crate::plan::Budget;
use crate::profile::Pattern;
use crate::samples::Measured;
use crate::util::display::{abridged, did_you_mean};
use crate::verdict::Obstacle;

/// Words an obstacle, to follow the profile's name. `measured` is `None` if the model did not load.
pub fn describe(obstacle: &Obstacle, budget: Option<Budget>, measured: Option<&Measured>) -> String {
    match (obstacle, budget.zip(measured)) {
        (Obstacle::Failed(cause), _) => cause.clone(),
        (Obstacle::BaselineFailed(cause), _) => format!("the baseline: {cause}"),
        (Obstacle::NoItems, _) => {
            "`throughput` counts items by the first input, which is not a tensor or a list".to_owned()
        }
        (Obstacle::Absent, Some((budget, measured))) => why_absent(budget.subject, measured),
        (Obstacle::Uncounted(why), Some((budget, _))) => why_uncounted(why, budget),
        (Obstacle::HiddenInBaseline(reason), Some((budget, _))) => {
            format!("`{}` cannot be compared. In the baseline, {reason}", budget.subject.name())
        }
        (_, None) => unreachable!("only a budget on a loaded model meets the other obstacles"),
    }
}

fn layer_or_model(name: &str) -> String {
    if name.is_empty() { "the model".to_owned() } else { format!("`{name}`") }
}

fn why_uncounted(why: &Uncounted, budget: Budget) -> String {
    let key = budget.metric.key();
    let subject = layer_or_model(budget.subject.name());
    let reason = match why {
        Uncounted::TurnedOff => return format!("`{key}` cannot be budgeted with `count = false`"),
        Uncounted::DidNotRun => return "it did not run when the operators were traced".to_owned(),
        Uncounted::NoFormula(operators) => {
            let names = operators.iter().join(", ");
            let quoted = operators.iter().map(|name| format!("\"{name}\"")).join(", ");
            return format!("there is no FLOP formula for {names}. To count that as zero, set ignore_ops = [{quoted}]");
        }
        Uncounted::Hidden(reason) => reason.clone(),
        Uncounted::OutsideOperators => {
            format!("{subject} does its work outside the operators that can be seen; budget its time instead")
        }
        Uncounted::WeightsUnder(path) if path.is_empty() => {
            format!("{subject} uses variables at the root of its path; create them under the layer's own name")
        }
        Uncounted::WeightsUnder(path) => {
            format!("{subject} uses the variables under `{path}`; give the layer and its variables the same path")
        }
        Uncounted::UnknownWeights => {
            format!("{subject} uses weights that are not trainable variables under its own path")
        }
    };
    format!("`{key}` cannot be budgeted: {reason}")
}

/// Says why `subject` cannot be found in the model.
pub fn why_absent(subject: &Subject, measured: &Measured) -> String {
    let name = subject.name();
    let capabilities = &measured.inspection.structure.capabilities;
    let why_hidden = match subject {
        Subject::Op(_) => capabilities.operators.why_hidden(),
        Subject::Layer(_) | Subject::Pattern(_) => capabilities.layers.why_hidden(),
        Subject::Total => None,
    };
    if let Some(reason) = why_hidden {
        format!("`{name}` cannot be budgeted: {reason}")
    } else if let Subject::Op(kind) = subject {
        why_operator_is_absent(kind, measured)
    } else if let Some(new_name) = renamed_to(subject, measured) {
        format!("the baseline's layer `{name}` is now `{new_name}`; budget it by that name")
    } else {
        why_layer_is_absent(subject, &measured.inspection)
    }
}

fn why_operator_is_absent(kind: &str, measured: &Measured) -> String {
    let fused_kinds = measured.inspection.fused_kinds.iter();
    let hosts =
        fused_kinds.filter(|(_, fused)| fused.contains(kind)).map(|(host, _)| format!("`{host}`")).collect_vec();
    let kinds_that_ran = measured.counts.kinds();
    if !hosts.is_empty() {
        fused_into(kind, hosts)
    } else if kinds_that_ran.clone().next().is_none() {
        format!("no `{kind}` operator ran, nor any other")
    } else {
        let suggestion = did_you_mean(kind, kinds_that_ran.clone());
        format!("no `{kind}` operator ran{suggestion}\n  kinds that ran: {}", abridged(kinds_that_ran))
    }
}

/// Returns the candidate's name for a layer of the baseline, unless that layer was fused away or became the root.
fn renamed_to<'a>(layer: &'a Subject, measured: &'a Measured) -> Option<&'a str> {
    measured.baseline().filter(|baseline| baseline.has(layer))?;
    let new_name = measured.samples.pairing.successor(layer.name())?;
    (!new_name.is_empty() && measured.inspection.hosts_of(layer.name()).is_empty()).then_some(new_name)
}

fn fused_into(name: &str, hosts: Vec<String>) -> String {
    format!(
        "`{name}` has no kernel of its own: it was fused into {}, where its time went; budget that instead",
        abridged(hosts)
    )
}

/// `subject` is a layer or a pattern. The model may declare such a layer although none ran.
fn why_layer_is_absent(subject: &Subject, inspection: &Inspection) -> String {
    let name = subject.name();
    let pattern = matches!(subject, Subject::Pattern(_)).then(|| Pattern::new(name).ok()).flatten();
    let is_meant = |layer: &str| pattern.as_ref().map_or(layer == name, |pattern| pattern.matches(layer));
    match inspection.structure.declared.keys().find(|layer| !layer.is_empty() && is_meant(layer)) {
        Some(declared) => why_layer_did_not_run(declared, inspection),
        None if pattern.is_some() => format!("no layer matches `{name}`{}", hints_for_unknown_layer(name, inspection)),
        None => format!("the model has no layer `{name}`{}", hints_for_unknown_layer(name, inspection)),
    }
}

fn hints_for_unknown_layer(name: &str, inspection: &Inspection) -> String {
    let layers = inspection.layer_names().into_iter().filter(|layer| !layer.is_empty()).collect_vec();
    let mut hints = if layers.is_empty() && inspection.structure.kind == ModelKind::Python {
        "; it calls no module within another, and marks no stage with `latency_budget.layer`".to_owned()
    } else if layers.is_empty() && inspection.structure.kind.is_code() {
        "; it marks none with `layer`, and spans count only with the feature `tracing`".to_owned()
    } else {
        did_you_mean(name, layers)
    };
    if inspection.structure.format == onnx::FORMAT {
        hints += "\n  an export leaves no trace of a dropout, and may fold a batch norm into the convolution before it";
    }
    hints
}

fn why_layer_did_not_run(layer: &str, inspection: &Inspection) -> String {
    let hosts = inspection.hosts_of(layer);
    if !hosts.is_empty() {
        let has_parameters = inspection.structure.parameters.iter().any(|parameter| is_within(&parameter.owner, layer));
        let remark = if has_parameters { ". Its `params` can still be budgeted" } else { "" };
        return fused_into(layer, hosts.iter().map(|host| layer_or_model(host)).collect()) + remark;
    }
    // The nearest container that did run may have done the layer's work.
    let container = lineage(layer).find(|ancestor| inspection.layers.contains_key(*ancestor)).unwrap_or_default();
    let mut calls_of_container = inspection.calls.iter().filter(|call| inspection.layer_of(call) == container);
    let parent = layer_or_model(container);
    if calls_of_container.any(|call| inspection.operators[call.operator].fuses_layers) {
        format!("`{layer}` exists, but was fused into {parent}, which runs as one operator; budget that instead")
    } else if inspection.structure.format == onnx::FORMAT {
        format!(
            "`{layer}` exists, but was never called with these inputs, or the optimiser did its work in advance or \
             found it elsewhere; its counts are then those of {parent}"
        )
    } else {
        format!(
            "`{layer}` exists, but was never called with these inputs, or left no operator in the graph, or {parent} \
             used its weights directly"
        )
    }
}
