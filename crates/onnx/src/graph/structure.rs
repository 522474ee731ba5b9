//! The types of a [`Graph`], and the questions that can be asked of one. A node is one use of an operator, and a tensor
//! is a value that nodes write and read. Both are known by their indices in the graph's lists, which include those of
//! every subgraph.

use std::collections::HashMap;

use latency_budget_core::formats::onnx::proto;

use super::export_notes::ExportNotes;

/// The index of the model's own graph in `Graph::subgraphs`.
pub const MAIN_GRAPH: usize = 0;

/// What a node or a tensor depends on. `Constant` < `Bookkeeping` < `Data`, and a node takes its inputs' maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    /// It depends only on what the file stores, and so is the same in every run.
    Constant,
    /// It depends on the shapes or quantisation scales of the inputs, and not on their single elements.
    Bookkeeping,
    /// It depends on the elements of the model's inputs.
    Data,
}

/// One use of an operator. `Constant` operators are not nodes here, but stored tensors.
pub struct Node {
    /// The node as the file has it, except that its subgraphs have been taken out.
    pub proto: proto::Node,
    /// The `If` or `Loop` whose subgraph holds this node. It is `None` in the main graph.
    pub parent: Option<usize>,
    /// The index in `Graph::subgraphs` of the graph that this node is in.
    pub subgraph: usize,
    pub has_subgraphs: bool,
    /// The runtime's number for this node within its own graph, by which the profiler reports a node that has no name.
    pub position: usize,
    /// The tensor at each position. An optional one that is left out is `None`, as it is in `outputs`.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<Option<usize>>,
    pub flow: Flow,
}

/// A value in the graph: an input, a stored constant, or the output of a node.
pub struct Tensor {
    pub name: String,
    /// The `scope` of the subgraph that it is in. Two subgraphs can each have a tensor of the same name.
    pub scope: String,
    /// The node that writes it.
    pub producer: Option<usize>,
    /// The nodes that read it.
    pub consumers: Vec<usize>,
    /// The values that the file has for it, if it is an initialiser or the result of a `Constant` operator.
    pub stored: Option<proto::Tensor>,
    pub is_initializer: bool,
    pub flow: Flow,
}

/// The model's own graph, a branch of an `If`, or the body of a loop.
#[derive(Default)]
pub struct Subgraph {
    /// The node that runs this subgraph.
    pub parent: Option<usize>,
    /// What that node calls it, such as `then_branch`.
    pub attribute: String,
    /// A name for this subgraph that is the same in the file and in the optimised graph. It is empty for the main
    /// graph.
    pub scope: String,
    /// The number of its own nodes, without those of subgraphs within it.
    pub size: usize,
}

/// A whole model.
#[derive(Default)]
pub struct Graph {
    /// The name of the tool that wrote the file.
    pub producer: String,
    /// The nodes in the order of the file. Those of a subgraph follow the node that runs it.
    pub nodes: Vec<Node>,
    /// The indices of the nodes, sorted so that each comes after those whose outputs it reads.
    pub order: Vec<usize>,
    pub tensors: Vec<Tensor>,
    pub subgraphs: Vec<Subgraph>,
    /// The inputs that a run must be given.
    pub inputs: Vec<proto::ValueInfo>,
    /// The initialisers that are also listed as inputs, so that a run may be given other values for them.
    pub overridable: Vec<String>,
    pub outputs: Vec<String>,
    pub export_notes: ExportNotes,
    /// Whether any node calls a function that the file itself defines. The nodes of such a function are not listed.
    pub calls_functions: bool,
    /// The tensors of each name.
    pub(super) by_name: HashMap<String, Vec<usize>>,
}

impl Node {
    /// Returns the name of the operator, or an empty text if it belongs to another library than ONNX or ONNX Runtime.
    pub fn op(&self) -> &str {
        self.proto.known_op()
    }

    pub fn input(&self, position: usize) -> Option<usize> {
        *self.inputs.get(position)?
    }

    /// Returns the tensors that the node reads.
    pub fn reads(&self) -> impl Iterator<Item = usize> + '_ {
        self.inputs.iter().flatten().copied()
    }

    /// Returns the tensors that the node writes.
    pub fn writes(&self) -> impl Iterator<Item = usize> + '_ {
        self.outputs.iter().flatten().copied()
    }
}

impl Graph {
    /// Returns the tensor of that name. If there are several, the one in `scope` is preferred.
    pub fn find(&self, name: &str, scope: &str) -> Option<usize> {
        let named = self.by_name.get(name)?;
        named.iter().find(|tensor| self.tensors[**tensor].scope == scope).or(named.first()).copied()
    }

    pub fn subgraph_of(&self, node: usize) -> &Subgraph {
        &self.subgraphs[self.nodes[node].subgraph]
    }

    /// Returns the nodes whose outputs `node` reads.
    pub fn producers(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        self.nodes[node].reads().filter_map(|tensor| self.tensors[tensor].producer)
    }

    /// Returns the nodes that read the outputs of `node`.
    pub fn consumers(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        self.nodes[node].writes().flat_map(|tensor| &self.tensors[tensor].consumers).copied()
    }

    /// Returns a constant tensor, followed by the tensors that it was made from, for instance by dequantising or
    /// transposing. The result is empty for a tensor that is not constant.
    pub fn ancestry(&self, tensor: usize) -> impl Iterator<Item = &Tensor> {
        // The limit stops the walk in a malformed graph that has a cycle.
        const LONGEST: usize = 16;
        let made_from = |tensor: &&Tensor| Some(&self.tensors[self.nodes[tensor.producer?].input(0)?]);
        std::iter::successors(Some(&self.tensors[tensor]), made_from)
            .take_while(|tensor| tensor.flow == Flow::Constant)
            .take(LONGEST)
    }

    /// Returns the stored tensor from which the input of `node` at `position` is made, if that input is constant.
    pub fn weight(&self, node: &Node, position: usize) -> Option<&proto::Tensor> {
        self.ancestry(node.input(position)?).find_map(|tensor| tensor.stored.as_ref())
    }
}
