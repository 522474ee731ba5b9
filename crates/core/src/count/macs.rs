//! Sums the multiply-accumulates that a back end gave for each call.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::{Arithmetic, Call, Inspection, Operator, lineage};

/// A number of MACs, unless `uncounted` names operators that are missing from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Macs {
    counted: u64,
    uncounted: BTreeSet<String>,
}

impl Macs {
    pub fn exact(&self) -> Result<u64, BTreeSet<String>> {
        if self.uncounted.is_empty() { Ok(self.counted) } else { Err(self.uncounted.clone()) }
    }

    fn add(&mut self, other: &Self) {
        self.counted = self.counted.saturating_add(other.counted);
        self.uncounted.extend(other.uncounted.iter().cloned());
    }
}

/// For each of `Inspection::calls`. One that another made has none of its own.
pub fn by_call(inspection: &Inspection, ignore_ops: &[String]) -> Vec<Macs> {
    let of_outermost = |calls: &[Call]| {
        [count_call(calls, &inspection.operators, ignore_ops)].into_iter().pad_using(calls.len(), |_| Macs::default())
    };
    inspection.calls.chunk_by(|_, next| next.depth > 0).flat_map(of_outermost).collect()
}

pub fn by_layer_and_kind(inspection: &Inspection, by_call: &[Macs]) -> (HashMap<String, Macs>, IndexMap<String, Macs>) {
    let mut by_layer: HashMap<_, _> = inspection.layers.keys().map(|name| (name.clone(), Macs::default())).collect();
    let mut by_kind: IndexMap<String, Macs> = IndexMap::new();
    for (call, macs) in inspection.calls.iter().zip(by_call).filter(|(call, _)| call.depth == 0) {
        for name in lineage(inspection.layer_of(call)) {
            by_layer.entry(name.to_owned()).or_default().add(macs);
        }
        by_kind.entry(inspection.operators[call.operator].kind.clone()).or_default().add(macs);
    }
    (by_layer, by_kind)
}

/// Counts `calls[0]`. The rest are the calls that it made, which count only if it has no formula.
fn count_call(calls: &[Call], operators: &[Operator], ignore_ops: &[String]) -> Macs {
    let operator = &operators[calls[0].operator];
    let is_ignored =
        || ignore_ops.iter().any(|name| [&operator.name, &operator.short_name, &operator.kind].contains(&name));
    let unknown = || Macs { counted: 0, uncounted: BTreeSet::from([operator.name.clone()]) };
    match operator.arithmetic {
        Arithmetic::Macs(counted) => Macs { counted, ..Macs::default() },
        _ if is_ignored() => Macs::default(),
        Arithmetic::Unknown => unknown(),
        Arithmetic::InItsCalls => {
            let mut total = Macs::default();
            for inner in calls[1..].chunk_by(|_, next| next.depth > calls[0].depth + 1) {
                total.add(&count_call(inner, operators, ignore_ops));
            }
            // Name the operator that the model's author wrote, not its helpers.
            if total.uncounted.is_empty() { total } else { unknown() }
        }
    }
}
