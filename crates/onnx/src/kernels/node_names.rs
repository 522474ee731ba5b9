//! Finds the node of a graph that each of the profiler's events belongs to. An event gives only the node's name.
//!
//! A name is unique only within its own subgraph. The two branches of a merged decoder share nearly all of their names,
//! and the profiler does not say which branch ran. So that is worked out first, from all the events within the `If`
//! together.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use crate::graph::{Graph, MAIN_GRAPH, Node};
use crate::timing::{Event, Timeline};

/// Returns what the profiler calls a node that has no name.
pub fn numbered_name(node: &Node) -> String {
    format!("{}_{}", node.proto.op_type, node.position)
}

/// Returns what the profiler calls a node of a graph that has not been optimised.
pub fn profiler_name(node: &Node) -> String {
    if node.proto.name.is_empty() { numbered_name(node) } else { node.proto.name.clone() }
}

/// An index of one graph's nodes by the names that the profiler gives them.
pub struct NodeNames {
    /// For each subgraph, its nodes by their names.
    by_name: Vec<HashMap<String, usize>>,
    /// The subgraphs of each node that has any. The one that ran most recently is last.
    subgraphs_of: HashMap<usize, Vec<usize>>,
    /// Whether an unknown name may be given to an unnamed node of the same type.
    may_guess: bool,
}

impl NodeNames {
    /// Makes the index. `names` has what the profiler calls each node of `graph`, where that is known.
    pub fn new(graph: &Graph, names: impl Iterator<Item = Option<String>>) -> Self {
        let mut by_name = vec![HashMap::new(); graph.subgraphs.len()];
        for (node, name) in names.enumerate().filter_map(|(node, name)| Some((node, name?))) {
            by_name[graph.nodes[node].subgraph].entry(name).or_insert(node);
        }
        let inner = graph.subgraphs.iter().enumerate().filter_map(|(index, subgraph)| Some((subgraph.parent?, index)));
        Self { by_name, subgraphs_of: inner.into_group_map(), may_guess: false }
    }

    /// Allows guesses, which an optimised graph needs: some of its kernels have no name, and their numbers are not
    /// known.
    pub fn with_guesses(self) -> Self {
        Self { may_guess: true, ..self }
    }

    /// Returns the node of each event, or `None` for an event that fits no node.
    pub fn identify(&mut self, graph: &Graph, timeline: &Timeline) -> Vec<Option<usize>> {
        let events_within = timeline.events.iter().filter_map(|event| Some((event.parent?, event))).into_group_map();
        // For each event so far, this has the subgraph that the events within it belong to.
        let mut inner_graphs: Vec<usize> = Vec::new();
        let mut nodes = Vec::new();
        for (index, event) in timeline.events.iter().enumerate() {
            let subgraph = event.parent.map_or(MAIN_GRAPH, |parent| inner_graphs[parent]);
            let node = self.by_name[subgraph].get(&event.name).copied();
            let node = node.or_else(|| self.claim_unnamed(graph, subgraph, &event.name));
            let inner = node.and_then(|node| self.subgraph_that_ran(graph, node, events_within.get(&index)?));
            inner_graphs.push(inner.unwrap_or(subgraph));
            nodes.push(node);
        }
        nodes
    }

    /// Finds a node for an event with a name like `Conv_12`, and remembers the choice. The kernels that the optimiser
    /// made without naming them are matched by their type, in the order of the graph.
    fn claim_unnamed(&mut self, graph: &Graph, subgraph: usize, name: &str) -> Option<usize> {
        let (op_type, _number) = name.rsplit_once('_').filter(|_| self.may_guess)?;
        let fits =
            |node: &Node| node.proto.name.is_empty() && node.proto.op_type == op_type && node.subgraph == subgraph;
        let mut fitting = graph.order.iter().copied().filter(|node| fits(&graph.nodes[*node]));
        let known = &mut self.by_name[subgraph];
        let node = fitting.clone().find(|node| !known.values().contains(node)).or_else(|| fitting.next())?;
        known.insert(name.to_owned(), node);
        Some(node)
    }

    /// Returns the subgraph of `node` that best fits the `events` within the node's own event. A timed run reports no
    /// types or shapes to go by, so among equals the one that ran most recently is chosen.
    fn subgraph_that_ran(&mut self, graph: &Graph, node: usize, events: &[&Event]) -> Option<usize> {
        let candidates = self.subgraphs_of.get_mut(&node)?;
        if candidates.len() > 1 {
            let likeness = |subgraph: &&usize| likeness(graph, **subgraph, &self.by_name[**subgraph], events);
            let best = candidates.iter().position_max_by_key(likeness)?;
            candidates[best..].rotate_left(1);
        }
        candidates.last().copied()
    }
}

/// How well a subgraph fits the events of one run. The fields are compared in order, and more is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    /// The number of events that have a node of their name and type in the subgraph.
    events_with_a_node: usize,
    /// The difference between the numbers of nodes and of events.
    difference_in_size: Reverse<usize>,
    /// The number of those nodes' weights whose shape is among their event's inputs.
    weights_with_their_shape: usize,
}

fn likeness(graph: &Graph, subgraph: usize, by_name: &HashMap<String, usize>, events: &[&Event]) -> Likeness {
    let named = events.iter().filter_map(|event| Some((event, &graph.nodes[*by_name.get(&event.name)?])));
    let matched = named.filter(|(event, node)| event.op_type.is_empty() || event.op_type == node.proto.op_type);
    let weights_seen = |(event, node): (&&Event, &Node)| {
        let weights = node.reads().filter_map(|tensor| graph.tensors[tensor].stored.as_ref());
        weights.filter(|weight| event.inputs.iter().any(|input| input.shape() == Some(&weight.shape))).count()
    };
    Likeness {
        events_with_a_node: matched.clone().count(),
        difference_in_size: Reverse(graph.subgraphs[subgraph].size.abs_diff(events.len())),
        weights_with_their_shape: matched.map(weights_seen).sum(),
    }
}
