//! From the operators that ran to MACs and parameters, by layer and by kind.

mod family;
mod formulas;
mod free;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

pub use family::kind;

use crate::model::{Call, Inspection, Operator, Parameter, lineage};

/// A number of MACs, unless `uncounted` names operators that are missing from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Macs {
    counted: u64,
    pub uncounted: BTreeSet<String>,
}

impl Macs {
    pub fn exact(&self) -> Option<u64> {
        self.uncounted.is_empty().then_some(self.counted)
    }

    fn add(&mut self, other: &Self) {
        self.counted = self.counted.saturating_add(other.counted);
        self.uncounted.extend(other.uncounted.iter().cloned());
    }
}

/// Layers include their children, and the layer "" is the whole model.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub layer_macs: HashMap<String, Macs>,
    pub kind_macs: IndexMap<String, Macs>,
    /// `None` where the format hides the parameters.
    params: Option<HashMap<String, u64>>,
}

impl Counts {
    pub fn new(inspection: &Inspection, ignore_ops: &[String]) -> Self {
        let mut counts = Self {
            layer_macs: inspection.layers.keys().map(|name| (name.clone(), Macs::default())).collect(),
            params: inspection.structure.parameters.as_deref().map(count_parameters),
            ..Self::default()
        };
        for calls in inspection.calls.chunk_by(|_, next| next.depth > 0) {
            let macs = count_call(calls, &inspection.operators, ignore_ops);
            let (layer, _) = inspection.layers.get_index(calls[0].layer).expect("calls are made by layers that ran");
            for name in lineage(layer) {
                counts.layer_macs.entry(name.to_owned()).or_default().add(&macs);
            }
            counts.kind_macs.entry(kind(&inspection.operators[calls[0].operator])).or_default().add(&macs);
        }
        counts
    }

    pub fn params(&self, layer: &str) -> Option<u64> {
        self.params.as_ref().map(|params| params.get(layer).copied().unwrap_or(0))
    }
}

/// Counts `calls[0]`. The rest are the calls that it made, which count only if it has no formula.
fn count_call(calls: &[Call], operators: &[Operator], ignore_ops: &[String]) -> Macs {
    let operator = &operators[calls[0].operator];
    let family = family::family(operator);
    if let Some(counted) = family.and_then(|family| formulas::macs(family, operator)) {
        return Macs { counted, ..Macs::default() };
    }
    let ignored =
        ignore_ops.iter().any(|name| *name == operator.name || *name == operator.stem() || *name == kind(operator));
    if ignored || (family.is_none() && free::is_free(operator)) {
        return Macs::default();
    }
    let unknown = Macs { counted: 0, uncounted: BTreeSet::from([operator.name.clone()]) };
    // Only PyTorch's own composites are known to do all their arithmetic through other operators.
    if !operator.composite || operator.namespace() != "aten" || family.is_some() {
        return unknown;
    }
    let mut total = Macs::default();
    for inner in calls[1..].chunk_by(|_, next| next.depth > calls[0].depth + 1) {
        total.add(&count_call(inner, operators, ignore_ops));
    }
    // Name the operator that the model's author wrote, not its helpers.
    if total.uncounted.is_empty() { total } else { unknown }
}

fn count_parameters(parameters: &[Parameter]) -> HashMap<String, u64> {
    let mut seen = HashSet::new();
    let mut totals = HashMap::new();
    for parameter in parameters {
        for layer in lineage(&parameter.owner).filter(|layer| seen.insert((*layer, parameter.identity))) {
            *totals.entry(layer.to_owned()).or_default() += parameter.elements;
        }
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Operand;

    fn operator(name: &str, composite: bool, shapes: &[&[i64]]) -> Operator {
        let mut inputs: Vec<Operand> =
            shapes.iter().map(|shape| Operand::Tensor { shape: shape.to_vec(), dtype: "float32".into() }).collect();
        let outputs = inputs.pop().into_iter().collect();
        Operator { name: name.into(), composite, elementwise: false, inputs, outputs }
    }

    fn total(calls: Vec<(usize, Operator)>, ignore_ops: &[String]) -> Macs {
        let inspection = Inspection {
            layers: IndexMap::from([(String::new(), 1)]),
            calls: calls
                .iter()
                .enumerate()
                .map(|(operator, (depth, _))| Call { operator, depth: *depth, layer: 0 })
                .collect(),
            operators: calls.into_iter().map(|(_, operator)| operator).collect(),
            ..Inspection::default()
        };
        Counts::new(&inspection, ignore_ops).layer_macs[""].clone()
    }

    fn product(name: &str) -> Operator {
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
        assert_eq!(total(calls, &[]).exact(), Some(48));
    }

    #[test]
    fn another_library_is_never_taken_on_trust() {
        let calls =
            || vec![(0, product("acme::linear")), (1, operator("aten::empty", false, &[])), (0, product("aten::mm"))];
        assert_eq!(total(calls(), &[]).uncounted, BTreeSet::from(["acme::linear".to_owned()]));
        assert_eq!(total(calls(), &[]).exact(), None);
        assert_eq!(total(calls(), &["acme::linear".to_owned()]).exact(), Some(24));
    }

    #[test]
    fn packed_weights_and_fused_additions_do_not_mislead() {
        assert_eq!(total(vec![(0, product("aten::_weight_int8pack_mm"))], &[]).exact(), Some(24));
        let image: &[i64] = &[1, 2, 5, 5];
        let fused = operator("quantized::conv2d_add", false, &[image, image, &[2, 2, 3, 3], image]);
        assert_eq!(total(vec![(0, fused)], &[]).exact(), Some(50 * 18));
    }

    #[test]
    fn a_padded_batch_on_the_fused_path_counts_its_real_lengths() {
        let mut layer = operator("aten::_transformer_encoder_layer_fwd", false, &[&[4_i64][..]; 19]);
        layer.inputs[0] = Operand::Ragged(vec![vec![3, 4], vec![1, 4]]);
        for (index, shape) in [(3, [12, 4]), (5, [4, 4]), (14, [8, 4]), (16, [4, 8])] {
            layer.inputs[index] = Operand::Tensor { shape: shape.to_vec(), dtype: "float32".into() };
        }
        assert_eq!(total(vec![(0, layer)], &[]).exact(), Some(4 * 128 + 2 * 4 * (9 + 1)));
    }
}
