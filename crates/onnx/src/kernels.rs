//! The kernels of one session: which each event is, and which nodes of the file get its time.

use super::graph::{Graph, Node, Origin, origins};
use super::node_names::{NodeNames, numbered_name};
use super::timing::Profile;

pub struct Kernels {
    pub graph: Graph,
    /// For each node of `graph`.
    pub origins: Vec<Origin>,
    names: NodeNames,
}

impl Kernels {
    pub fn new(file: &Graph, optimized: Graph) -> Self {
        let origins = origins(file, &optimized);
        let name_of = |(kernel, origin): (&Node, &Origin)| {
            // A node that the optimiser left alone keeps its number.
            let mut leads = origin.leads.iter().map(|lead| &file.nodes[*lead]).filter(|_| !origin.is_inserted);
            let numbered = || leads.find(|lead| lead.proto.op_type == kernel.proto.op_type).map(numbered_name);
            Some(kernel.proto.name.clone()).filter(|name| !name.is_empty()).or_else(numbered)
        };
        let names = NodeNames::new(&optimized, optimized.nodes.iter().zip(&origins).map(name_of)).with_guesses();
        Self { graph: optimized, origins, names }
    }

    /// The kernel of each event.
    pub fn of_events(&mut self, profile: &Profile) -> Vec<Option<usize>> {
        self.names.identify(&self.graph, profile)
    }
}
