//! The kernels of one session: which each event is, and which nodes of the file get its time.

use std::collections::HashMap;

use super::graph::{Graph, Node, Origin, origins};
use super::timing::Profile;

/// What a profile calls a node that has no name.
pub fn numbered_name(node: &Node) -> String {
    format!("{}_{}", node.proto.op_type, node.position)
}

/// A node by the one whose subgraph it is in, and its name in a profile.
pub type ByName = HashMap<(Option<usize>, String), usize>;

/// The node of each event. `otherwise` is asked for a name that is not known.
pub fn identify(
    profile: &Profile,
    known: &mut ByName,
    mut otherwise: impl FnMut(&ByName, Option<usize>, &str) -> Option<usize>,
) -> Vec<Option<usize>> {
    let mut nodes: Vec<Option<usize>> = Vec::new();
    for event in &profile.events {
        let key = (event.parent.and_then(|parent| nodes[parent]), event.name.clone());
        let node = known.get(&key).copied().or_else(|| otherwise(known, key.0, &key.1));
        known.extend(node.map(|node| (key, node)));
        nodes.push(node);
    }
    nodes
}

pub struct Kernels {
    pub graph: Graph,
    /// For each node of `graph`.
    pub origins: Vec<Origin>,
    known: ByName,
}

impl Kernels {
    pub fn new(file: &Graph, optimized: Graph) -> Self {
        let (origins, mut known) = (origins(file, &optimized), ByName::new());
        for (index, (kernel, origin)) in optimized.nodes.iter().zip(&origins).enumerate().rev() {
            // A node that the optimiser left alone keeps its number.
            let mut leads = origin.leads.iter().map(|lead| &file.nodes[*lead]).filter(|_| !origin.is_inserted);
            let numbered = || leads.find(|lead| lead.proto.op_type == kernel.proto.op_type).map(numbered_name);
            let name = Some(kernel.proto.name.clone()).filter(|name| !name.is_empty()).or_else(numbered);
            known.extend(name.map(|name| ((kernel.parent, name), index)));
        }
        Self { graph: optimized, origins, known }
    }

    /// The kernel of each event. New kernels without names are matched by their type, in order.
    pub fn of_events(&mut self, profile: &Profile) -> Vec<Option<usize>> {
        identify(profile, &mut self.known, |known, parent, name| {
            let (op_type, _number) = name.rsplit_once('_')?;
            let fits =
                |node: &Node| node.proto.name.is_empty() && node.proto.op_type == op_type && node.parent == parent;
            let mut fitting = self.graph.order.iter().copied().filter(|kernel| fits(&self.graph.nodes[*kernel]));
            fitting.clone().find(|kernel| !known.values().any(|taken| taken == kernel)).or_else(|| fitting.next())
        })
    }
}
