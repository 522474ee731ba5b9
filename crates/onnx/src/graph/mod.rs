//! A model's nodes and tensors, those of its subgraphs too, linked by number.

mod exported;
#[cfg(test)]
mod fuzz;
mod labels;
mod layers;
mod origins;
mod parameters;
mod paths;
#[cfg(test)]
mod sketch;
mod weight_inputs;

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use latency_budget_core::formats::onnx::proto;
use latency_budget_core::util::display;

pub use layers::Layers;
pub use origins::{Origin, origins};
pub use parameters::parameters;
pub use weight_inputs::weight_inputs;

const MAX_NODES: usize = 1_000_000;
/// The place of the model's own graph in `Graph::subgraphs`.
pub const MAIN_GRAPH: usize = 0;
/// Earlier versions of the format list every initialiser as an input, and mean nothing by it.
const FIRST_IR_WITH_OVERRIDES: i64 = 4;

/// What a value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Constant,
    /// The sizes or scales of other tensors, and not their elements.
    Bookkeeping,
    Data,
}

pub struct Node {
    /// Without its subgraphs.
    pub proto: proto::Node,
    /// The node whose subgraph holds it.
    pub parent: Option<usize>,
    /// The graph that it is in, as an index into `Graph::subgraphs`.
    pub subgraph: usize,
    pub has_subgraphs: bool,
    /// The runtime's number for it within its own graph, by which a profile knows a node that has no name.
    pub position: usize,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<Option<usize>>,
    pub flow: Flow,
}

pub struct Tensor {
    pub name: String,
    /// Says which subgraph it is in. Two of those can use one name.
    pub scope: String,
    pub producer: Option<usize>,
    pub consumers: Vec<usize>,
    /// For an initialiser, or the value of a `Constant` node.
    pub stored: Option<proto::Tensor>,
    pub is_initializer: bool,
    pub flow: Flow,
}

/// The model's own graph, a branch of an `If`, or the body of a loop.
#[derive(Default)]
pub struct Subgraph {
    /// The node that runs it.
    pub parent: Option<usize>,
    /// What that node calls it, such as `then_branch`.
    pub attribute: String,
    /// A name for it that is the same in the file and in the optimised graph.
    pub scope: String,
    /// The number of its own nodes.
    pub size: usize,
}

#[derive(Default)]
pub struct Graph {
    pub producer: String,
    pub nodes: Vec<Node>,
    /// Each node after those that it reads.
    pub order: Vec<usize>,
    pub tensors: Vec<Tensor>,
    pub subgraphs: Vec<Subgraph>,
    /// Those that a run must be given.
    pub inputs: Vec<proto::ValueInfo>,
    /// The initialisers that are also listed as inputs, so that a run may be given other values for them.
    pub overridable: Vec<String>,
    pub outputs: Vec<String>,
    pub exported: exported::Exported,
    /// The bodies of the functions that the file defines, and whether its graph calls one.
    functions: Vec<Graph>,
    pub calls_functions: bool,
    by_name: HashMap<String, Vec<usize>>,
}

impl Node {
    pub fn op(&self) -> &str {
        self.proto.known_op()
    }

    pub fn input(&self, position: usize) -> Option<usize> {
        *self.inputs.get(position)?
    }

    pub fn reads(&self) -> impl Iterator<Item = usize> + '_ {
        self.inputs.iter().flatten().copied()
    }

    pub fn writes(&self) -> impl Iterator<Item = usize> + '_ {
        self.outputs.iter().flatten().copied()
    }
}

impl Graph {
    pub fn new(model: proto::Model) -> Result<Self> {
        let main = model.graph.unwrap_or_default();
        let mut graph = Self { producer: model.producer, inputs: main.inputs.clone(), ..Self::default() };
        graph.outputs = main.outputs.iter().map(|output| output.name.clone()).collect();
        graph.exported = exported::Exported::of(&main);
        graph.add(main, Subgraph::default(), &mut Vec::new())?;
        let defined: HashSet<_> = model.functions.iter().map(|function| (&function.domain, &function.name)).collect();
        graph.calls_functions =
            graph.nodes.iter().any(|node| defined.contains(&(&node.proto.domain, &node.proto.op_type)));
        for proto::Function { nodes, .. } in model.functions {
            let body = Some(proto::Graph { nodes, ..Default::default() });
            graph.functions.push(Self::new(proto::Model { graph: body, ..Default::default() })?);
        }
        let is_stored = |name: &str| graph.find(name, "").is_some_and(|tensor| graph.tensors[tensor].stored.is_some());
        let (stored, required): (Vec<_>, Vec<_>) = graph.inputs.iter().cloned().partition(|it| is_stored(&it.name));
        graph.inputs = required;
        if model.ir_version >= FIRST_IR_WITH_OVERRIDES {
            graph.overridable = stored.into_iter().map(|input| input.name).collect();
        }
        graph.sort();
        graph.follow_flows();
        Ok(graph)
    }

    /// `visible` has the tensors of each graph around this one.
    fn add(&mut self, graph: proto::Graph, place: Subgraph, visible: &mut Vec<HashMap<String, usize>>) -> Result<()> {
        let (constants, nodes): (Vec<_>, Vec<_>) = graph.nodes.into_iter().partition(|it| it.known_op() == "Constant");
        let limit = MAX_NODES as u64;
        ensure!(
            self.nodes.len() + nodes.len() <= MAX_NODES,
            "it has more than the limit of {} nodes",
            display::exact(limit)
        );
        let (subgraph, parent, scope) = (self.subgraphs.len(), place.parent, place.scope.clone());
        self.subgraphs.push(Subgraph { size: nodes.len(), ..place });
        let constants = constants.into_iter().map(|mut node| proto::Tensor {
            name: node.outputs.pop().unwrap_or_default(),
            ..node.attributes.pop().and_then(|value| value.tensor).unwrap_or_default()
        });
        let first_constant = self.tensors.len() + graph.initializers.len();
        let stored = graph.initializers.into_iter().chain(constants).map(|tensor| (tensor.name.clone(), Some(tensor)));
        let computed = graph.inputs.iter().map(|input| &input.name).chain(nodes.iter().flat_map(|node| &node.outputs));
        let mut own = HashMap::new();
        for (name, stored) in stored.chain(computed.map(|name| (name.clone(), None))).filter(|it| !it.0.is_empty()) {
            own.entry(name.clone()).or_insert_with(|| {
                self.by_name.entry(name.clone()).or_default().push(self.tensors.len());
                let flow = if stored.is_some() { Flow::Constant } else { Flow::Data };
                let (scope, is_initializer) =
                    (scope.to_owned(), stored.is_some() && self.tensors.len() < first_constant);
                self.tensors.push(Tensor {
                    name,
                    scope,
                    producer: None,
                    consumers: Vec::new(),
                    stored,
                    is_initializer,
                    flow,
                });
                self.tensors.len() - 1
            });
        }
        visible.push(own);
        for (position, mut proto) in nodes.into_iter().enumerate() {
            let resolve = |name: &String| visible.iter().rev().find_map(|tensors| tensors.get(name).copied());
            let (inputs, outputs) =
                (proto.inputs.iter().map(resolve).collect(), proto.outputs.iter().map(resolve).collect());
            let first_output = proto.outputs.first().cloned().unwrap_or_default();
            let subgraphs = proto.attributes.iter_mut().filter_map(|it| Some((it.graph.take()?, it.name.clone())));
            let (subgraphs, index): (Vec<_>, _) = (subgraphs.collect(), self.nodes.len());
            let node = Node {
                proto,
                parent,
                subgraph,
                has_subgraphs: !subgraphs.is_empty(),
                position,
                inputs,
                outputs,
                flow: Flow::Data,
            };
            node.reads().for_each(|tensor| self.tensors[tensor].consumers.push(index));
            node.writes().for_each(|tensor| self.tensors[tensor].producer = Some(index));
            self.nodes.push(node);
            for (inner, attribute) in subgraphs {
                let scope = latency_budget_core::util::hash::hash((&scope, &first_output, &attribute)).to_string();
                self.add(inner, Subgraph { parent: Some(index), attribute, scope, size: 0 }, visible)?;
            }
        }
        visible.pop();
        Ok(())
    }

    /// A file need not be sorted. One that is keeps its order.
    fn sort(&mut self) {
        let mut is_met = vec![false; self.nodes.len()];
        let mut pending: Vec<(usize, bool)> = (0..self.nodes.len()).rev().map(|node| (node, false)).collect();
        while let Some((node, is_ready)) = pending.pop() {
            if is_ready {
                self.order.push(node);
            } else if !std::mem::replace(&mut is_met[node], true) {
                pending.push((node, true));
                pending.extend(self.producers(node).map(|producer| (producer, false)));
            }
        }
    }

    fn follow_flows(&mut self) {
        for index in &self.order {
            let node = &mut self.nodes[*index];
            let of_inputs = node.reads().map(|tensor| self.tensors[tensor].flow).max();
            node.flow = match node.op() {
                _ if node.has_subgraphs => Flow::Data,
                "Shape" | "Size" => of_inputs.unwrap_or(Flow::Data).min(Flow::Bookkeeping),
                _ => of_inputs.unwrap_or(Flow::Data),
            };
            for (position, tensor) in node.writes().enumerate() {
                let is_scale = position > 0 && node.op() == "DynamicQuantizeLinear";
                self.tensors[tensor].flow = if is_scale { node.flow.min(Flow::Bookkeeping) } else { node.flow };
            }
        }
    }

    /// The tensor of that name, in `scope` if there are several.
    pub fn find(&self, name: &str, scope: &str) -> Option<usize> {
        let named = self.by_name.get(name)?;
        named.iter().find(|tensor| self.tensors[**tensor].scope == scope).or(named.first()).copied()
    }

    pub fn subgraph_of(&self, node: usize) -> &Subgraph {
        &self.subgraphs[self.nodes[node].subgraph]
    }

    pub fn producers(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        self.nodes[node].reads().filter_map(|tensor| self.tensors[tensor].producer)
    }

    pub fn consumers(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        self.nodes[node].writes().flat_map(|tensor| &self.tensors[tensor].consumers).copied()
    }

    /// A constant, and then what it was made from, such as by dequantising or transposing. Empty for any other tensor.
    pub fn ancestry(&self, tensor: usize) -> impl Iterator<Item = &Tensor> {
        const LONGEST: usize = 16;
        let made_from = |tensor: &&Tensor| Some(&self.tensors[self.nodes[tensor.producer?].input(0)?]);
        std::iter::successors(Some(&self.tensors[tensor]), made_from)
            .take_while(|it| it.flow == Flow::Constant)
            .take(LONGEST)
    }

    /// The stored tensor behind a node's input.
    pub fn weight(&self, node: &Node, position: usize) -> Option<&proto::Tensor> {
        self.ancestry(node.input(position)?).find_map(|tensor| tensor.stored.as_ref())
    }
}
