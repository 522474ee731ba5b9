//! The kernels of one session, which are the nodes of the graph that ONNX Runtime made by optimising the model's file.
//! For each kernel this knows the nodes of the file that it stands for, and the name under which the profiler reports
//! it.

use super::node_names::{NodeNames, numbered_name};
use crate::analysis::{Origin, origins};
use crate::graph::{Graph, Node};
use crate::timing::Timeline;

/// The kernels of one session. A kernel is known by its index in `graph.nodes`.
pub struct Kernels {
    /// The optimised graph.
    pub graph: Graph,
    /// The origin of each kernel.
    pub origins: Vec<Origin>,
    names: NodeNames,
}

/// Returns what the profiler calls a kernel, if that can be told. A kernel without a name is reported by its type and a
/// number, and one that the optimiser left alone keeps the number that it has in the file.
fn reported_name(kernel: &Node, origin: &Origin, file: &Graph) -> Option<String> {
    if !kernel.proto.name.is_empty() {
        return Some(kernel.proto.name.clone());
    }
    if origin.is_inserted {
        return None;
    }
    let mut leads = origin.leads.iter().map(|lead| &file.nodes[*lead]);
    leads.find(|lead| lead.proto.op_type == kernel.proto.op_type).map(numbered_name)
}

impl Kernels {
    /// Traces the kernels of the `optimized` graph back to the graph of the model's `file`.
    pub fn new(file: &Graph, optimized: Graph) -> Self {
        let origins = origins(file, &optimized);
        let names = optimized.nodes.iter().zip(&origins).map(|(kernel, origin)| reported_name(kernel, origin, file));
        let names = NodeNames::new(&optimized, names).with_guesses();
        Self { graph: optimized, origins, names }
    }

    /// Returns the kernel of each event, or `None` for an event whose name fits no kernel.
    pub fn of_events(&mut self, timeline: &Timeline) -> Vec<Option<usize>> {
        self.names.identify(&self.graph, timeline)
    }
}
