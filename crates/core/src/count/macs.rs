//! Sums the multiply-accumulates (MACs) of a traced run by call, by layer and by kind of operator. The back end has
//! already applied its formulas to each operator. A sum remembers any operators that had no formula, so that it is
//! never mistaken for an exact count.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::{Arithmetic, Call, Inspection, Operator, lineage};

/// A sum of MACs, which is exact only if `uncounted` is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Macs {
    counted: u64,
    /// The names of the operators that are missing from the sum, because they have no formula.
    uncounted: BTreeSet<String>,
}

impl Macs {
    /// Returns the sum, or else the names of the operators that are missing from it.
    pub fn exact(&self) -> Result<u64, BTreeSet<String>> {
        if self.uncounted.is_empty() { Ok(self.counted) } else { Err(self.uncounted.clone()) }
    }

    fn add(&mut self, other: &Self) {
        self.counted = self.counted.saturating_add(other.counted);
        self.uncounted.extend(other.uncounted.iter().cloned());
    }
}

/// Returns the MACs of each of `Inspection::calls`. A nested call gets zero, since its MACs go to the outermost call.
/// The operators in `ignore_ops` count as zero if they have no formula.
pub fn by_call(inspection: &Inspection, ignore_ops: &[String]) -> Vec<Macs> {
    let of_outermost = |calls: &[Call]| {
        [count_call(calls, &inspection.operators, ignore_ops)].into_iter().pad_using(calls.len(), |_| Macs::default())
    };
    inspection.calls.chunk_by(|_, next| next.depth > 0).flat_map(of_outermost).collect()
}

/// Sums the MACs of each layer, including its children's. `by_call` is what the function of that name returned.
pub fn by_layer(inspection: &Inspection, by_call: &[Macs]) -> HashMap<String, Macs> {
    let mut by_layer: HashMap<_, _> = inspection.layers.keys().map(|name| (name.clone(), Macs::default())).collect();
    for (call, macs) in inspection.calls.iter().zip(by_call).filter(|(call, _)| call.depth == 0) {
        for name in lineage(inspection.layer_of(call)) {
            by_layer.entry(name.to_owned()).or_default().add(macs);
        }
    }
    by_layer
}

/// Sums the MACs of each kind of operator that the model called itself.
pub fn by_kind(inspection: &Inspection, by_call: &[Macs]) -> IndexMap<String, Macs> {
    let mut by_kind: IndexMap<String, Macs> = IndexMap::new();
    for (call, macs) in inspection.calls.iter().zip(by_call).filter(|(call, _)| call.depth == 0) {
        by_kind.entry(inspection.operators[call.operator].kind.clone()).or_default().add(macs);
    }
    by_kind
}

/// Counts the first of `calls`. The rest are the calls that it made, which count only if it does its arithmetic through
/// them.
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
            // An error should name the operator that the model's author wrote, and not its helpers.
            if total.uncounted.is_empty() { total } else { unknown() }
        }
    }
}
