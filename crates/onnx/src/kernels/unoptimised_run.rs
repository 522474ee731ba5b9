//! Finds the real shapes at each node of a model's file, from which its MACs are counted. The file rarely states them,
//! and an optimised session reports only its own kernels. So the model is run once in a profiled session that optimises
//! nothing. That run also shows which branches are taken.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use latency_budget_core::model::Operand;

use super::node_names::{NodeNames, profiler_name};
use crate::graph::{Graph, Node};
use crate::ops::{self, Shapes};
use crate::runtime::{Feeds, Options};
use crate::timing::{Profiler, ProfilerError};

/// What one run without optimisation showed. Nodes are known by their indices in the graph of the file.
#[derive(Default)]
pub struct UnoptimisedRun {
    /// For each node that may have MACs, the shapes of each time that it ran.
    pub calls: BTreeMap<usize, Vec<Shapes>>,
    subgraphs_that_ran: HashSet<usize>,
    /// The twin of a node in a branch that was not taken is the node of the same name and type in the branch that was.
    twins: HashMap<usize, usize>,
}

/// Puts the tensors that an event has `listed` at their positions among a node's inputs or outputs, in which optional
/// ones may be left out. If the event lists fewer tensors than the node has, none can be placed.
fn at_positions(listed: &[Operand], slots: &[Option<usize>]) -> Vec<Operand> {
    if listed.len() != slots.iter().flatten().count() {
        return Vec::new();
    }
    let mut listed = listed.iter().cloned();
    slots.iter().map(|slot| slot.and_then(|_| listed.next()).unwrap_or_default()).collect()
}

impl UnoptimisedRun {
    /// Makes the run in a session of its own. `graph` is that of the file at `model`.
    pub fn make(graph: &Graph, model: &Path, options: &Options, feeds: &Feeds) -> Result<Self, ProfilerError> {
        let timeline = Profiler::profile_a_new_session(model, &options.unoptimised(), feeds)
            .map_err(|error| error.with_context("it does not run unoptimised, which counting needs"))?;

        let names = graph.nodes.iter().map(|node| Some(profiler_name(node)));
        let node_of_each_event = NodeNames::new(graph, names).identify(graph, &timeline);
        let mut run = Self::default();
        for (event, index) in timeline.events.iter().zip(node_of_each_event) {
            let Some(index) = index else { continue };
            let node = &graph.nodes[index];
            run.subgraphs_that_ran.insert(node.subgraph);
            if !ops::has_no_macs(node) {
                let inputs = at_positions(&event.inputs, &node.inputs);
                let outputs = at_positions(&event.outputs, &node.outputs);
                run.calls.entry(index).or_default().push(Shapes { inputs, outputs });
            }
        }

        // Only a subgraph can be skipped. A node of the main graph that has no event ran under another name. It gets a
        // call without shapes, so that its MACs are reported as unknown and not as zero.
        for (index, node) in graph.nodes.iter().enumerate() {
            if node.parent.is_none() && !ops::has_no_macs(node) {
                run.calls.entry(index).or_insert_with(|| vec![Shapes::default()]);
            }
        }
        run.find_twins(graph);
        Ok(run)
    }

    /// Fills in `twins`. A node comes before the nodes of its subgraphs, so the twin of a nested `If` is known before
    /// it is needed.
    fn find_twins(&mut self, graph: &Graph) {
        let nested = graph.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node, node.parent?)));
        let (ran, skipped): (Vec<_>, Vec<_>) = nested.partition(|(_, node, _)| self.has_run(node));
        let key = |node: &Node, parent: usize| (parent, profiler_name(node), node.proto.op_type.clone());
        let ran: HashMap<_, usize> = ran.into_iter().map(|(index, node, parent)| (key(node, parent), index)).collect();
        for (index, node, parent) in skipped {
            if let Some(twin) = ran.get(&key(node, self.twin_that_ran(parent))) {
                self.twins.insert(index, *twin);
            }
        }
    }

    /// Returns whether the subgraph that `node` is in ran.
    pub fn has_run(&self, node: &Node) -> bool {
        self.subgraphs_that_ran.contains(&node.subgraph)
    }

    /// Returns the twin of `node` if it has one, and otherwise the node itself. Optimising can leave two branches so
    /// alike that a kernel is traced to the wrong one, and this corrects that.
    pub fn twin_that_ran(&self, node: usize) -> usize {
        self.twins.get(&node).copied().unwrap_or(node)
    }

    /// Returns the shapes of one call of a node. The first call is number 0, and a node in a loop has more.
    pub fn shapes(&self, node: usize, call: usize) -> Option<&Shapes> {
        self.calls.get(&node)?.get(call)
    }
}
