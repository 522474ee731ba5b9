//! The public methods for reading a report from Rust. They find a profile or a layer by name, and sum layers or
//! operators by any key, such as their class. A layer's figures include its children's, so the sums take care that
//! nothing counts twice.

use std::collections::{BTreeMap, HashMap};

use super::types::{Layer, Op, Profile, Report};
use crate::model::parent_of;

/// The sum over a group of layers or operators.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sum {
    /// The number of calls.
    pub calls: u64,
    /// The sum of the median times, or `None` if any member was not timed.
    pub time_ns: Option<f64>,
    /// The multiply-accumulates, or `None` if any member was not counted.
    pub macs: Option<u64>,
}

fn grouped<Key: Ord>(items: impl Iterator<Item = (Key, Sum)>) -> BTreeMap<Key, Sum> {
    let mut groups = BTreeMap::new();
    for (key, item) in items {
        let sum = groups.entry(key).or_insert(Sum { calls: 0, time_ns: Some(0.0), macs: Some(0) });
        sum.calls += item.calls;
        sum.time_ns = sum.time_ns.zip(item.time_ns).map(|(sum, item)| sum + item);
        sum.macs = sum.macs.zip(item.macs).map(|(sum, item)| sum + item);
    }
    groups
}

impl Report {
    /// Returns the profile of this name, which includes the values of any `sweep`, as in `alexnet::batch_8`.
    pub fn profile(&self, name: &str) -> Option<&Profile> {
        self.profiles.iter().find(|profile| profile.name == name)
    }

    /// Returns whether any case fails the run.
    pub fn failed(&self) -> bool {
        self.cases.iter().any(|case| case.failed)
    }
}

impl Profile {
    /// Returns the layer of this name.
    pub fn layer(&self, name: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.name == name)
    }

    /// Returns the layers that contain no others.
    pub fn leaves(&self) -> impl Iterator<Item = &Layer> {
        // The layers are listed depth first, so a layer's first child comes directly after it.
        let next_is_child = |index: usize, layer: &Layer| {
            self.layers.get(index + 1).is_some_and(|next| parent_of(&next.name) == Some(&layer.name))
        };
        self.layers
            .iter()
            .enumerate()
            .filter(move |(index, layer)| !next_is_child(*index, layer))
            .map(|(_, layer)| layer)
    }

    /// Sums the layers that share a key. Each brings its own time and MACs without its children's,
    /// so nothing counts twice.
    pub fn sum_layers_by<Key: Ord>(&self, mut key: impl FnMut(&Layer) -> Key) -> BTreeMap<Key, Sum> {
        let mut in_children: HashMap<Option<&str>, u64> = HashMap::new();
        for layer in &self.layers {
            *in_children.entry(parent_of(&layer.name)).or_default() += layer.macs.unwrap_or(0);
        }
        grouped(self.layers.iter().map(|layer| {
            let children = in_children.get(&Some(layer.name.as_str())).copied().unwrap_or(0);
            (
                key(layer),
                Sum {
                    calls: layer.calls,
                    time_ns: layer.self_ns,
                    macs: layer.macs.map(|macs| macs.saturating_sub(children)),
                },
            )
        }))
    }

    /// Sums the entries of `ops` that share a key. Each entry covers all the calls of one kind of operator.
    pub fn sum_ops_by<Key: Ord>(&self, mut key: impl FnMut(&Op) -> Key) -> BTreeMap<Key, Sum> {
        grouped(self.ops.iter().map(|op| {
            (
                key(op),
                Sum { calls: op.calls, time_ns: op.latency_ns.as_ref().map(|latency| latency.p50), macs: op.macs },
            )
        }))
    }
}
