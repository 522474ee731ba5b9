//! Summarises an exported model, so that an AOTInductor package can be checked against it. A profile's `compiled_from`
//! claims that the package was compiled from this archive. `compiled::source_archive` tests that claim by comparing the
//! package's weights with those listed here.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use latency_budget_core::formats::pytorch::export::schema::{Argument, Graph, GraphModule};

use super::stored_tensors::StoredTensor;

/// The higher-order operators that choose between subgraphs or repeat one.
const BRANCHING: [&str; 4] = ["cond", "while_loop", "scan", "map_impl"];

/// What a package that was compiled from an archive should have in common with it.
pub struct Outline {
    /// The shape of every stored tensor, by name.
    pub shapes: HashMap<String, Vec<i64>>,
    /// The parameters that a package must hold, each with all the names under which it is tied. They are those that an
    /// output depends on and that have several dimensions, since the compiler may inline a small vector.
    pub needed_matrices: Vec<Vec<String>>,
    /// Whether the graph has a branch or a loop.
    pub branches: bool,
    /// Whether the archive lacks the values of some weights.
    pub has_stand_ins: bool,
}

impl Outline {
    pub fn new(module: &GraphModule, stored: &IndexMap<String, StoredTensor>) -> Self {
        let graph = &module.graph;
        let needed = needed_values(graph);
        let is_needed = |input: &Argument| input.name().is_some_and(|name| needed.contains(name));
        let inputs = graph.inputs.iter().zip(&module.signature.input_specs).filter(|(input, _)| is_needed(input));
        let parameters = inputs.filter_map(|(_, spec)| Some(&stored.get(spec.parameter()?)?.tensor));
        let matrices = parameters.filter(|tensor| tensor.dim() > 1 && tensor.numel() > 0);
        let names_by_address =
            stored.iter().map(|(name, stored)| (stored.tensor.data_ptr(), name.clone())).into_group_map();
        let mut higher_order =
            graph.all_nodes().into_iter().filter_map(|node| node.target.strip_prefix("torch.ops.higher_order."));
        Self {
            shapes: stored.iter().map(|(name, stored)| (name.clone(), stored.tensor.size())).collect(),
            needed_matrices: matrices.map(|matrix| names_by_address[&matrix.data_ptr()].clone()).collect(),
            branches: higher_order.any(|operator| BRANCHING.contains(&operator)),
            has_stand_ins: stored.values().any(|stored| stored.is_stand_in),
        }
    }
}

/// Returns the names of the values whose contents the graph's outputs depend on.
fn needed_values(graph: &Graph) -> HashSet<&str> {
    let mut needed: HashSet<&str> = graph.outputs.iter().flat_map(Argument::names).collect();
    for node in graph.nodes.iter().rev() {
        let is_needed = node.outputs.iter().flat_map(Argument::names).any(|name| needed.contains(name));
        if is_needed && !node.reads_only_shapes() {
            needed.extend(node.reads());
        }
    }
    needed
}
