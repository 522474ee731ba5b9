//! Builds a [`Graph`] from a decoded ONNX file. It flattens the subgraphs, resolves every tensor's name to an index,
//! sorts the nodes, and works out which of them depend on the model's inputs. The file is not trusted to be well
//! formed: it may have cycles, or read tensors that nothing writes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use latency_budget_core::formats::onnx::{file, proto};
use latency_budget_core::util::display;
use latency_budget_core::util::hash::hash;
use prost::bytes::Bytes;

use super::export_notes::ExportNotes;
use super::structure::{Flow, Graph, Node, Subgraph, Tensor};

const MAX_NODES: usize = 1_000_000;
/// From this version of the format on, an initialiser that is listed as an input can be overridden in a run. Earlier
/// versions list every initialiser so, and mean nothing by it.
const FIRST_IR_WITH_OVERRIDES: i64 = 4;

/// The indices of one subgraph's own tensors, by their names.
type TensorNames = HashMap<String, usize>;

/// Returns the value of a `Constant` operator as a stored tensor, which is named after its output.
fn value_of_constant(mut node: proto::Node) -> proto::Tensor {
    proto::Tensor {
        name: node.outputs.pop().unwrap_or_default(),
        ..node.attributes.pop().and_then(|value| value.tensor).unwrap_or_default()
    }
}

impl Graph {
    /// Reads a model's file, and checks that its external data is all there.
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(file::read_checked(path)?).with_context(|| file::cannot_load(path))
    }

    /// Decodes the bytes of a model's file, without looking for its external data.
    pub fn decode(bytes: Bytes) -> Result<Self> {
        Self::new(file::decode(bytes)?)
    }

    pub fn new(model: proto::Model) -> Result<Self> {
        let main = model.graph.unwrap_or_default();
        let declared_inputs = main.inputs.clone();
        let mut graph = Self {
            producer: model.producer,
            outputs: main.outputs.iter().map(|output| output.name.clone()).collect(),
            export_notes: ExportNotes::of(&main),
            ..Self::default()
        };
        graph.add_subgraph(main, Subgraph::default(), &mut Vec::new())?;

        let defined: HashSet<_> = model.functions.iter().map(|function| (&function.domain, &function.name)).collect();
        graph.calls_functions =
            graph.nodes.iter().any(|node| defined.contains(&(&node.proto.domain, &node.proto.op_type)));
        // The body of a function is not analysed, but it has the same limit on its size.
        for proto::Function { nodes, .. } in model.functions {
            let body = proto::Graph { nodes, ..Default::default() };
            Self::default().add_subgraph(body, Subgraph::default(), &mut Vec::new())?;
        }

        let is_stored = |name: &str| graph.find(name, "").is_some_and(|tensor| graph.tensors[tensor].stored.is_some());
        let (stored, required): (Vec<_>, Vec<_>) =
            declared_inputs.into_iter().partition(|input| is_stored(&input.name));
        graph.inputs = required;
        if model.ir_version >= FIRST_IR_WITH_OVERRIDES {
            graph.overridable = stored.into_iter().map(|input| input.name).collect();
        }
        graph.sort();
        graph.propagate_flows();
        Ok(graph)
    }

    /// Appends the tensors and the nodes of `graph`, and those of the subgraphs within it. `place` says where it
    /// belongs. `visible` has the tensors of each graph around it, outermost first, which its nodes may read too.
    fn add_subgraph(&mut self, graph: proto::Graph, place: Subgraph, visible: &mut Vec<TensorNames>) -> Result<()> {
        let (constants, nodes): (Vec<_>, Vec<_>) =
            graph.nodes.into_iter().partition(|node| node.known_op() == "Constant");
        ensure!(
            self.nodes.len() + nodes.len() <= MAX_NODES,
            "it has more than the limit of {} nodes",
            display::exact(MAX_NODES as u64)
        );
        let subgraph = self.subgraphs.len();
        let scope = place.scope.clone();
        self.subgraphs.push(Subgraph { size: nodes.len(), ..place });

        let tensor = |name: &String| Tensor {
            name: name.clone(),
            scope: scope.clone(),
            producer: None,
            consumers: Vec::new(),
            stored: None,
            is_initializer: false,
            flow: Flow::Data,
        };
        let stored_tensor = |stored: proto::Tensor| {
            let named = tensor(&stored.name);
            Tensor { stored: Some(stored), flow: Flow::Constant, ..named }
        };
        let initializers =
            graph.initializers.into_iter().map(|stored| Tensor { is_initializer: true, ..stored_tensor(stored) });
        let constants = constants.into_iter().map(value_of_constant).map(stored_tensor);
        let inputs = graph.inputs.iter().map(|input| tensor(&input.name));
        let outputs = nodes.iter().flat_map(|node| &node.outputs).map(tensor);
        visible.push(self.add_tensors(initializers.chain(constants).chain(inputs).chain(outputs)));

        for (position, node) in nodes.into_iter().enumerate() {
            self.add_node(node, subgraph, position, visible)?;
        }
        visible.pop();
        Ok(())
    }

    /// Appends the tensors of one subgraph. Of several that have the same name, only the first is kept.
    fn add_tensors(&mut self, tensors: impl Iterator<Item = Tensor>) -> TensorNames {
        let mut names = TensorNames::new();
        for tensor in tensors {
            if !tensor.name.is_empty() && !names.contains_key(&tensor.name) {
                let index = self.tensors.len();
                names.insert(tensor.name.clone(), index);
                self.by_name.entry(tensor.name.clone()).or_default().push(index);
                self.tensors.push(tensor);
            }
        }
        names
    }

    /// Appends a node, links it to its tensors, and then appends its subgraphs.
    fn add_node(
        &mut self,
        mut proto: proto::Node,
        subgraph: usize,
        position: usize,
        visible: &mut Vec<TensorNames>,
    ) -> Result<()> {
        let resolve = |name: &String| visible.iter().rev().find_map(|tensors| tensors.get(name).copied());
        let first_output = proto.outputs.first().cloned().unwrap_or_default();
        let take_graph = |attribute: &mut proto::Attribute| Some((attribute.graph.take()?, attribute.name.clone()));
        let inner_graphs: Vec<_> = proto.attributes.iter_mut().filter_map(take_graph).collect();
        let node = Node {
            inputs: proto.inputs.iter().map(resolve).collect(),
            outputs: proto.outputs.iter().map(resolve).collect(),
            proto,
            parent: self.subgraphs[subgraph].parent,
            subgraph,
            has_subgraphs: !inner_graphs.is_empty(),
            position,
            flow: Flow::Data,
        };
        let index = self.nodes.len();
        node.reads().for_each(|tensor| self.tensors[tensor].consumers.push(index));
        node.writes().for_each(|tensor| self.tensors[tensor].producer = Some(index));
        self.nodes.push(node);

        for (inner, attribute) in inner_graphs {
            // The scope is made from names that the optimiser keeps.
            let scope = hash((&self.subgraphs[subgraph].scope, &first_output, &attribute)).to_string();
            self.add_subgraph(inner, Subgraph { parent: Some(index), attribute, scope, size: 0 }, visible)?;
        }
        Ok(())
    }

    /// Fills in `order` by a depth-first search. A file need not be sorted, and one that is keeps its order.
    fn sort(&mut self) {
        enum Step {
            VisitProducersOf(usize),
            Append(usize),
        }
        let mut is_visited = vec![false; self.nodes.len()];
        let mut stack: Vec<Step> = (0..self.nodes.len()).rev().map(Step::VisitProducersOf).collect();
        while let Some(step) = stack.pop() {
            match step {
                Step::Append(node) => self.order.push(node),
                Step::VisitProducersOf(node) if is_visited[node] => {}
                Step::VisitProducersOf(node) => {
                    is_visited[node] = true;
                    stack.push(Step::Append(node));
                    stack.extend(self.producers(node).map(Step::VisitProducersOf));
                }
            }
        }
    }

    /// Sets the [`Flow`] of each node from those of its inputs, and passes it on to the node's outputs.
    fn propagate_flows(&mut self) {
        for index in &self.order {
            let node = &mut self.nodes[*index];
            let of_inputs = node.reads().map(|tensor| self.tensors[tensor].flow).max();
            node.flow = match node.op() {
                // A subgraph can read tensors that are not among its node's inputs.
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
}
