//! Finds the node of each event in a profile, which gives only its name.
//!
//! A name is unique only within its own graph. The two branches of a merged decoder share nearly all of theirs, and a
//! profile does not say which branch ran. So that is worked out first, from all the events within the `If` together.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use super::graph::{Graph, MAIN_GRAPH, Node};
use super::timing::{Event, Profile};

/// What a profile calls a node that has no name.
pub fn numbered_name(node: &Node) -> String {
    format!("{}_{}", node.proto.op_type, node.position)
}

pub struct NodeNames {
    /// For each subgraph, its nodes by their names in a profile.
    by_name: Vec<HashMap<String, usize>>,
    /// The subgraphs of each node that has any. The one that it last ran is last.
    subgraphs_of: HashMap<usize, Vec<usize>>,
    may_guess: bool,
}

impl NodeNames {
    /// `names` has what a profile calls each node of `graph`, where that is known.
    pub fn new(graph: &Graph, names: impl Iterator<Item = Option<String>>) -> Self {
        let mut by_name = vec![HashMap::new(); graph.subgraphs.len()];
        for (node, name) in names.enumerate().filter_map(|(node, name)| Some((node, name?))) {
            by_name[graph.nodes[node].subgraph].entry(name).or_insert(node);
        }
        let inner = graph.subgraphs.iter().enumerate().filter_map(|(index, it)| Some((it.parent?, index)));
        Self { by_name, subgraphs_of: inner.into_group_map(), may_guess: false }
    }

    /// For an optimised graph, where some kernels have no name and their numbers are not known.
    pub fn with_guesses(self) -> Self {
        Self { may_guess: true, ..self }
    }

    /// The node of each event.
    pub fn identify(&mut self, graph: &Graph, profile: &Profile) -> Vec<Option<usize>> {
        let within = profile.events.iter().filter_map(|event| Some((event.parent?, event))).into_group_map();
        // For each event, the subgraph that the events within it belong to.
        let mut inner_graphs: Vec<usize> = Vec::new();
        let mut nodes = Vec::new();
        for (index, event) in profile.events.iter().enumerate() {
            let subgraph = event.parent.map_or(MAIN_GRAPH, |parent| inner_graphs[parent]);
            let node = self.by_name[subgraph].get(&event.name).copied();
            let node = node.or_else(|| self.claim_unnamed(graph, subgraph, &event.name));
            let inner = node.and_then(|node| self.subgraph_that_ran(graph, node, within.get(&index)?));
            inner_graphs.push(inner.unwrap_or(subgraph));
            nodes.push(node);
        }
        nodes
    }

    /// The kernels that the optimiser made without naming them are matched by their type, in order.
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

    /// Of those of `node`, the one that is most like the `events` within its own. A run that is only timed has no
    /// types or shapes to go by, so among equals this is the one that ran last.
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

/// How well a subgraph fits the events of one run of it. The earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    events_with_a_node: usize,
    difference_in_size: Reverse<usize>,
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
