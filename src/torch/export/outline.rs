//! What a package can be checked against, to tell whether it was compiled from this archive.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::archive::Stored;
use super::schema::{Argument, GraphModule};

const BRANCHING: [&str; 4] = ["cond", "while_loop", "scan", "map_impl"];

pub struct Outline {
    /// Of every stored tensor.
    pub shapes: HashMap<String, Vec<i64>>,
    /// Those of several dimensions that an output depends on, each under all its names. A compiler inlines small vectors.
    pub needed_matrices: Vec<Vec<String>>,
    pub branches: bool,
    pub has_stand_ins: bool,
}

impl Outline {
    pub fn new(module: &GraphModule, stored: &IndexMap<String, Stored>) -> Self {
        let graph = &module.graph;
        let mut needed: HashSet<&str> = graph.outputs.iter().flat_map(Argument::names).collect();
        for node in graph.nodes.iter().rev() {
            if node.outputs.iter().flat_map(Argument::names).any(|name| needed.contains(name))
                && !node.reads_only_shapes()
            {
                needed.extend(node.reads());
            }
        }
        let is_needed = |input: &Argument| input.name().is_some_and(|name| needed.contains(name));
        let inputs = graph.inputs.iter().zip(&module.signature.input_specs).filter(|(input, _)| is_needed(input));
        let tensors = inputs.filter_map(|(_, spec)| Some(&stored.get(spec.parameter()?)?.tensor));
        let names = stored.iter().map(|(name, it)| (it.tensor.data_ptr(), name.clone())).into_group_map();
        let operators =
            graph.all_nodes().into_iter().filter_map(|it| it.target.strip_prefix("torch.ops.higher_order."));
        Self {
            shapes: stored.iter().map(|(name, stored)| (name.clone(), stored.tensor.size())).collect(),
            needed_matrices: tensors
                .filter(|it| it.dim() > 1 && it.numel() > 0)
                .map(|it| names[&it.data_ptr()].clone())
                .collect(),
            branches: operators.into_iter().any(|operator| BRANCHING.contains(&operator)),
            has_stand_ins: stored.values().any(|stored| stored.is_stand_in),
        }
    }
}
