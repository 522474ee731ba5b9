//! Finds the counts that would be too low for a model that is code. Such code can compute and keep weights where
//! no runtime looks, so a traced run may show zero MACs or parameters for a layer that has many. Those counts become
//! errors, so that no budget passes on them. docs/reference/counts.md has the rules.

use std::collections::{HashMap, HashSet};

use super::macs::Macs;
use super::uncounted::Uncounted;
use crate::model::{Inspection, ModelKind, lineage};
use crate::quantity::{Nanos, Ratio};

/// The time that a layer may spend outside its operators before it is taken to do work there. This and the allowance
/// for each call are together about ten times what unoptimised code takes to enter a layer and call one operator.
const GLUE_FOR_A_LAYER: Nanos = Nanos::micros(40.0);
const GLUE_FOR_A_CALL: Nanos = Nanos::micros(5.0);
/// Python takes about this many times as long for both.
const SLOWNESS_OF_PYTHON: Ratio = Ratio(20.0);

/// Returns the layers that show no MACs, and whose operators do not account for their time.
pub fn work(inspection: &Inspection, macs: &HashMap<String, Macs>) -> HashSet<String> {
    if !inspection.structure.kind.is_code() {
        return HashSet::new();
    }
    let mut calls: HashMap<&str, f64> = HashMap::new();
    for layer in inspection.outermost_calls().flat_map(|(layer, _)| lineage(layer)) {
        *calls.entry(layer).or_default() += 1.0;
    }
    let is_unseen = |layer: &&String| {
        let calls = match calls.get(layer.as_str()) {
            Some(calls) => *calls,
            // In a routine, a layer with no operators is plain Rust. In a tch model it may be an identity.
            None if inspection.structure.kind == ModelKind::Routine => return true,
            // In Python, a stage with no operators is plain Python, whereas a module may be an identity.
            None if inspection.structure.kind == ModelKind::Python && inspection.type_of(layer).is_empty() => {
                return true;
            }
            None => 0.0,
        };
        // Compiled Python has no such times, and the compiler has seen all of its work.
        let Some(split) = inspection.time_splits.get(*layer) else { return inspection.compilation.is_none() };
        let glue = GLUE_FOR_A_LAYER + GLUE_FOR_A_CALL * Ratio(calls);
        let glue = if inspection.structure.kind == ModelKind::Python { glue * SLOWNESS_OF_PYTHON } else { glue };
        macs[*layer].exact() == Ok(0) && split.own_code > glue.max(split.in_operators)
    };
    inspection.layers.keys().filter(is_unseen).cloned().collect()
}

/// Returns the layers that use weights other than the parameters under their own path, each with the reason.
pub fn parameters(
    inspection: &Inspection,
    params: &HashMap<String, u64>,
    work_unseen: &HashSet<String>,
) -> HashMap<String, Uncounted> {
    let mut unseen = HashMap::new();
    for read in &inspection.weights_read {
        let holds_it =
            |layer: &str| read.owner.as_deref().is_some_and(|owner| lineage(owner).any(|holder| holder == layer));
        let why = read.owner.clone().map_or(Uncounted::UnknownWeights, Uncounted::WeightsUnder);
        unseen
            .extend(lineage(&read.layer).filter(|layer| !holds_it(layer)).map(|layer| (layer.to_owned(), why.clone())));
    }
    // A weight that is not trainable looks like any other tensor, except to the operator that takes it.
    let weighted = inspection
        .outermost_calls()
        .filter(|(_, operator)| inspection.structure.kind.is_code() && operator.takes_weights);
    let weighted = weighted.flat_map(|(layer, _)| lineage(layer)).map(|layer| (layer, Uncounted::UnknownWeights));
    let opaque = work_unseen.iter().map(|layer| (layer.as_str(), Uncounted::OutsideOperators));
    for (layer, why) in weighted.chain(opaque).filter(|(layer, _)| !params.contains_key(*layer)) {
        unseen.entry(layer.to_owned()).or_insert(why);
    }
    unseen
}
