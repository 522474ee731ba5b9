//! Why a budget could not be checked, and what to do about it.

use itertools::Itertools;

use crate::count::Uncounted;
use crate::formats::onnx;
use crate::model::{Inspection, Subject, is_within, lineage};
use crate::plan::Budget;
use crate::profile::Pattern;
use crate::samples::Measured;
use crate::util::display::{abridged, did_you_mean};
use crate::verdict::Obstacle;

pub fn describe(obstacle: &Obstacle, budget: Option<Budget>, measured: Option<&Measured>) -> String {
    match (obstacle, budget.zip(measured)) {
        (Obstacle::Failed(cause), _) => cause.clone(),
        (Obstacle::BaselineFailed(cause), _) => format!("the baseline: {cause}"),
        (Obstacle::NoItems, _) => {
            "`throughput` counts items by the first input, which is not a tensor or a list".to_owned()
        }
        (Obstacle::Absent, Some((budget, measured))) => absent(budget.subject, measured),
        (Obstacle::Uncounted(why), Some((budget, _))) => uncounted(why, budget),
        (Obstacle::HiddenInBaseline(reason), Some((budget, _))) => {
            format!("`{}` cannot be compared. In the baseline, {reason}", budget.subject.name())
        }
        (_, None) => unreachable!("only a budget on a loaded model meets the other obstacles"),
    }
}

fn layer_or_model(name: &str) -> String {
    if name.is_empty() { "the model".to_owned() } else { format!("`{name}`") }
}

fn uncounted(why: &Uncounted, budget: Budget) -> String {
    let (key, subject) = (budget.metric.key(), layer_or_model(budget.subject.name()));
    let reason = match why {
        Uncounted::TurnedOff => return format!("`{key}` cannot be budgeted with `count = false`"),
        Uncounted::DidNotRun => return "it did not run when the operators were traced".to_owned(),
        Uncounted::NoFormula(operators) => {
            let (names, quoted) =
                (operators.iter().join(", "), operators.iter().map(|name| format!("\"{name}\"")).join(", "));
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

/// Why `subject` cannot be found in the model.
pub fn absent(subject: &Subject, measured: &Measured) -> String {
    let (name, structure) = (subject.name(), &measured.inspection.structure);
    match (subject, structure.capabilities.operators.why_hidden(), structure.capabilities.layers.why_hidden()) {
        (Subject::Op(_), Some(reason), _) | (Subject::Layer(_) | Subject::Pattern(_), _, Some(reason)) => {
            format!("`{name}` cannot be budgeted: {reason}")
        }
        (Subject::Op(_), ..) if measured.inspection.fused_kinds.values().any(|guests| guests.contains(name)) => {
            let hosts = measured.inspection.fused_kinds.iter().filter(|(_, guests)| guests.contains(name));
            fused_away(name, hosts.map(|(host, _)| format!("`{host}`")))
        }
        (Subject::Op(_), ..) => match measured.counts.kinds() {
            kinds if kinds.clone().next().is_none() => format!("no `{name}` operator ran, nor any other"),
            kinds => {
                format!(
                    "no `{name}` operator ran{}\n  kinds that ran: {}",
                    did_you_mean(name, kinds.clone()),
                    abridged(kinds)
                )
            }
        },
        _ => match measured
            .baseline()
            .filter(|it| it.has(subject))
            .and_then(|_| measured.samples.pairing.successor(name))
        {
            Some(new) if !new.is_empty() && measured.inspection.hosts_of(name).is_empty() => {
                format!("the baseline's layer `{name}` is now `{new}`; budget it by that name")
            }
            _ => absent_layer(subject, &measured.inspection),
        },
    }
}

fn fused_away(name: &str, hosts: impl Iterator<Item = String>) -> String {
    format!(
        "`{name}` has no kernel of its own: it was fused into {}, where its time went; budget that instead",
        abridged(hosts)
    )
}

fn absent_layer(subject: &Subject, inspection: &Inspection) -> String {
    let name = subject.name();
    let pattern = matches!(subject, Subject::Pattern(_)).then(|| Pattern::new(name).ok()).flatten();
    let is_meant = |layer: &str| pattern.as_ref().map_or(layer == name, |pattern| pattern.matches(layer));
    let Some(idle) = inspection.structure.declared.keys().find(|layer| !layer.is_empty() && is_meant(layer)) else {
        let ran: Vec<&str> = inspection.layer_names().into_iter().filter(|layer| !layer.is_empty()).collect();
        let problem = if pattern.is_some() { "no layer matches" } else { "the model has no layer" };
        let hint = match ran.is_empty() && inspection.structure.kind.is_rust_code() {
            true => "; it marks none with `layer`, and spans count only with the feature `tracing`".to_owned(),
            false => did_you_mean(name, ran),
        };
        let folded = match inspection.structure.format == onnx::FORMAT {
            true => {
                "\n  an export leaves no trace of a dropout, and may fold a batch norm into the convolution before it"
            }
            false => "",
        };
        return format!("{problem} `{name}`{hint}{folded}");
    };
    if let hosts @ [_, ..] = &inspection.hosts_of(idle)[..] {
        let has_parameters = inspection.structure.parameters.iter().any(|it| is_within(&it.owner, idle));
        let parameters = if has_parameters { ". Its `params` can still be budgeted" } else { "" };
        return fused_away(idle, hosts.iter().map(|host| layer_or_model(host))) + parameters;
    }
    let container = lineage(idle).find(|ancestor| inspection.layers.contains_key(*ancestor)).unwrap_or_default();
    let mut in_container = inspection.calls.iter().filter(|call| inspection.layer_of(call) == container);
    let parent = layer_or_model(container);
    if in_container.any(|call| inspection.operators[call.operator].fuses_layers) {
        format!("`{idle}` exists, but was fused into {parent}, which runs as one operator; budget that instead")
    } else if inspection.structure.format == onnx::FORMAT {
        format!(
            "`{idle}` exists, but was never called with these inputs, or the optimiser did its work in advance or found it \
             elsewhere; its counts are then those of {parent}"
        )
    } else {
        format!(
            "`{idle}` exists, but was never called with these inputs, or left no operator in the graph, or {parent} used its weights directly"
        )
    }
}
