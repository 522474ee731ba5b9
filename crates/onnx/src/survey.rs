//! The real shapes at the file's own nodes, from one run of a session that optimises nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::model::Operand;

use super::graph::{Graph, Node};
use super::node_names::{NodeNames, numbered_name};
use super::ops::{self, Shapes};
use super::runtime::{Feeds, Options};
use super::timing::Profiler;

#[derive(Default)]
pub struct Survey {
    /// For each node that may have MACs, the tensors of each time that it ran.
    pub calls: BTreeMap<usize, Vec<Shapes>>,
    subgraphs_that_ran: HashSet<usize>,
    /// For a node in a branch that was not taken, the one of the same name and type in the branch that was.
    twins: HashMap<usize, usize>,
}

pub fn name_in_a_profile(node: &Node) -> String {
    if node.proto.name.is_empty() { numbered_name(node) } else { node.proto.name.clone() }
}

/// A profile lists only the tensors that are there. If that is not all of them, none can be placed.
fn at_positions(listed: &[Operand], slots: &[Option<usize>]) -> Vec<Operand> {
    let (is_complete, mut listed) = (listed.len() == slots.iter().flatten().count(), listed.iter().cloned());
    slots.iter().filter(|_| is_complete).map(|slot| slot.and_then(|_| listed.next()).unwrap_or_default()).collect()
}

impl Survey {
    /// `graph` is that of the file `model`.
    pub fn take(graph: &Graph, model: &Path, options: &Options, feeds: &Feeds) -> Result<Self> {
        let profile = Profiler::once(model, &options.unoptimised(), feeds)
            .context("it does not run unoptimised, which counting needs")?;

        let names = graph.nodes.iter().map(|node| Some(name_in_a_profile(node)));
        let nodes = NodeNames::new(graph, names).identify(graph, &profile);
        let mut survey = Self::default();
        for (event, index) in profile.events.iter().zip(nodes).filter_map(|(event, node)| Some((event, node?))) {
            let node = &graph.nodes[index];
            survey.subgraphs_that_ran.insert(node.subgraph);
            let (inputs, outputs) =
                (at_positions(&event.inputs, &node.inputs), at_positions(&event.outputs, &node.outputs));
            if !ops::is_free(node) {
                survey.calls.entry(index).or_default().push(Shapes { inputs, outputs });
            }
        }
        // Only a subgraph can be passed over. Any other node ran under another name, and so cannot be counted.
        for (index, _) in
            graph.nodes.iter().enumerate().filter(|(_, node)| node.parent.is_none() && !ops::is_free(node))
        {
            survey.calls.entry(index).or_insert_with(|| vec![Shapes::default()]);
        }
        survey.find_twins(graph);
        Ok(survey)
    }

    /// A node comes before those of its subgraphs, so the twin of an inner `If` is known before it is needed.
    fn find_twins(&mut self, graph: &Graph) {
        let inner = graph.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node, node.parent?)));
        let (ran, passed_over): (Vec<_>, Vec<_>) = inner.partition(|(_, node, _)| self.has_run(node));
        let key = |node: &Node, parent: usize| (parent, name_in_a_profile(node), node.proto.op_type.clone());
        let ran: HashMap<_, usize> = ran.into_iter().map(|(index, node, parent)| (key(node, parent), index)).collect();
        for (index, node, parent) in passed_over {
            let twin = ran.get(&key(node, self.twin_that_ran(parent)));
            self.twins.extend(twin.map(|twin| (index, *twin)));
        }
    }

    /// Whether the graph that `node` is in ran.
    pub fn has_run(&self, node: &Node) -> bool {
        self.subgraphs_that_ran.contains(&node.subgraph)
    }

    /// Optimising can leave two branches so alike that a kernel is traced to the wrong one. This gives the node
    /// that really ran, which for any other node is itself.
    pub fn twin_that_ran(&self, node: usize) -> usize {
        self.twins.get(&node).copied().unwrap_or(node)
    }

    pub fn shapes(&self, node: usize, call: usize) -> Option<&Shapes> {
        self.calls.get(&node)?.get(call)
    }
}
