//! Lists what each ONNX operator does with the values that it reads.
//!
//! The core's `backend::purposes` follows an input through this list to learn whether it is an index, a length or a
//! mask. An operator that is not named here is taken to compute other values from its inputs.

use std::collections::HashMap;

use itertools::Itertools;
use latency_budget_core::backend::purposes::{TensorUse, Usage};

use crate::array::ElementType;
use crate::graph::{Flow, Graph, Node};

/// These operators pass on the values of their first input.
const COPY_THE_FIRST: &[&str] = &[
    "Identity",
    "Cast",
    "CastLike",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Expand",
    "Tile",
    "Slice",
    "Split",
    "Pad",
    "Gather",
    "GatherND",
    "GatherElements",
    "Mod",
    "Clip",
    "Abs",
    "Trilu",
];
/// These operators pass on the values of any input.
const COPY_ANY: &[&str] = &["Concat", "And", "Or", "Min", "Max"];
const READ_ONLY_THE_SHAPE: &[&str] = &["Shape", "Size", "EyeLike", "RandomNormalLike", "RandomUniformLike"];

/// A score that gets a bias below this has no weight after a softmax.
const MASKING_BIAS: f64 = -100.0;

/// The shapes of the tensors that a run has shown, keyed by each tensor's number in the graph.
pub type SeenShapes = HashMap<usize, Vec<i64>>;

/// One node, whose inputs are known by their positions in the operator's specification.
struct NodeReader<'a> {
    graph: &'a Graph,
    node: &'a Node,
    seen: &'a SeenShapes,
}

/// Returns whether the input at `position` becomes a branch, a count or a shape.
fn steers(op: &str, position: usize) -> bool {
    match op {
        "If" | "NonZero" | "Unique" | "ConstantOfShape" | "HannWindow" | "HammingWindow" | "BlackmanWindow" => {
            position == 0
        }
        "Range" | "NonMaxSuppression" | "BeamSearch" | "GreedySearch" | "Sampling" | "WhisperBeamSearch" => true,
        "Loop" => position < 2,
        "Compress" | "Expand" | "Tile" | "Reshape" | "Pad" | "Split" | "SplitToSequence" | "TopK" | "OneHot" => {
            position == 1
        }
        "Upsample" | "AffineGrid" | "CenterCropPad" | "Col2Im" | "DFT" => position == 1,
        "Slice" => position > 0,
        "Resize" => position > 1,
        "STFT" => position == 1 || position == 3,
        "LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM" => position == 4,
        "GroupQueryAttention" => position == 5 || position == 6,
        _ => false,
    }
}

impl NodeReader<'_> {
    fn flow(&self, position: usize) -> Option<Flow> {
        Some(self.graph.tensors[self.node.input(position)?].flow)
    }

    /// Returns the shape of an input that is stored in the file, even if it has been cast or dequantised since, or else
    /// the shape that a run has shown.
    fn shape(&self, position: usize) -> Option<&[i64]> {
        let tensor = self.node.input(position)?;
        let keeps_the_shape =
            |node: usize| matches!(self.graph.nodes[node].op(), "Cast" | "DequantizeLinear" | "Identity");
        let mut ancestry =
            self.graph.ancestry(tensor).take_while(|earlier| earlier.producer.is_none_or(keeps_the_shape));
        let stored = ancestry.find_map(|earlier| earlier.stored.as_ref()).map(|stored| &stored.shape);
        stored.or(self.seen.get(&tensor)).map(Vec::as_slice)
    }

    /// Returns one size of an input. A negative `axis` counts from the end.
    fn size(&self, position: usize, axis: i64) -> Option<i64> {
        let shape = self.shape(position)?;
        shape.get(axis.checked_rem_euclid(shape.len() as i64)? as usize).copied()
    }

    /// Returns an integer attribute, or 0 if the node has none.
    fn attribute(&self, name: &str) -> i64 {
        self.node.proto.int(name).unwrap_or(0)
    }

    /// Returns the smallest of the axes that `GatherND` indexes. It takes a coordinate for each of several axes, and one
    /// range must serve them all.
    fn smallest_indexed_size(&self) -> Option<i64> {
        let axes = self.shape(0)?.iter().skip(self.attribute("batch_dims") as usize);
        axes.take(self.size(1, -1)? as usize).min().copied()
    }

    /// Returns the usage of an operand of a comparison, which is a length if the other operand is a range of positions.
    fn usage_in_comparison(&self, position: usize) -> Usage {
        let other = 1 - position;
        match (self.flow(other), self.shape(position), self.shape(other)) {
            (Some(Flow::Data), ..) => Usage::Computes,
            (_, Some(own), Some(other)) => Usage::of_comparing(own, other),
            (_, None, Some([] | [1])) => Usage::Computes,
            _ => Usage::Bounds(None),
        }
    }

    /// Returns the value of an input that is a constant of one element.
    fn number(&self, position: usize) -> Option<f64> {
        let stored = self.graph.weight(self.node, position)?;
        ElementType::with_code(stored.element)?.numbers(&stored.raw).exactly_one().ok()
    }

    /// Returns the usage of an operand of `Equal`. `mask == 0` negates a mask, and `mask == 1` does not.
    fn usage_in_equality(&self, position: usize) -> Usage {
        match self.number(1 - position) {
            Some(0.0) => Usage::Negates,
            Some(_) => Usage::Copies,
            None => Usage::Computes,
        }
    }

    /// Decides whether true in the condition of `Where` hides a position or keeps it. The branch that hides is the one
    /// that is a large negative constant. If neither is, it is the one that is not computed from the model's inputs.
    fn usage_as_condition(&self) -> Usage {
        // These are the node's inputs for true and for false.
        const BRANCHES: [usize; 2] = [1, 2];
        let is_bias = BRANCHES.map(|branch| self.number(branch).is_some_and(|number| number < MASKING_BIAS));
        let is_data = BRANCHES.map(|branch| self.flow(branch) == Some(Flow::Data));
        match (is_bias, is_data) {
            // True selects the branch that hides.
            ([true, false], _) | ([false, false], [false, true]) => Usage::Hides,
            // False does.
            ([false, true], _) | ([false, false], [true, false]) => Usage::Keeps,
            _ => Usage::Computes,
        }
    }

    /// Returns what the node does with the values of the input at `position`. It is nothing if only the shape is read.
    fn usages(&self, position: usize) -> Vec<Usage> {
        let op = self.node.op();
        let is_standard = !self.node.proto.domain.starts_with("com.microsoft");
        let usage = match (op, position) {
            _ if READ_ONLY_THE_SHAPE.contains(&op) => return Vec::new(),
            ("CastLike", 1) => return Vec::new(),
            (_, 0) if COPY_THE_FIRST.contains(&op) => Usage::Copies,
            _ if COPY_ANY.contains(&op) => Usage::Copies,
            ("Where", 1 | 2) | ("TopK", 0) => Usage::Copies,

            ("Gather" | "GatherElements" | "ScatterElements", 1) => {
                Usage::Indexes(self.size(0, self.attribute("axis")))
            }
            ("GatherBlockQuantized", 1) => Usage::Indexes(self.size(0, self.attribute("gather_axis"))),
            ("GatherND" | "ScatterND", 1) => Usage::Indexes(self.smallest_indexed_size()),
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 0) => Usage::Indexes(self.size(2, 0)),
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 1) => Usage::Indexes(self.size(4, 0)),
            ("EmbedLayerNormalization", 8) => Usage::Indexes(self.size(3, 0)),

            ("LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM", 4) => {
                Usage::Bounds(self.size(0, self.attribute("layout")))
            }
            ("ReverseSequence", 1) => Usage::Bounds(self.size(0, self.attribute("time_axis"))),
            ("Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual", 0 | 1) => self.usage_in_comparison(position),

            ("Attention", 3) if is_standard => Usage::Keeps,
            // ONNX Runtime's own attention operators take either a mask or the lengths.
            ("Attention", 3) | ("MultiHeadAttention", 4) | ("QAttention", 5) => {
                return vec![Usage::Bounds(self.size(0, 1)), Usage::Keeps];
            }
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 7) => Usage::Keeps,
            ("Not", 0) => Usage::Negates,
            ("Equal", 0 | 1) => self.usage_in_equality(position),
            ("Where", 0) => self.usage_as_condition(),
            ("Mul", 0 | 1) if self.flow(1 - position) == Some(Flow::Data) => Usage::Keeps,
            ("NonZero", 0) | ("Compress", 1) => Usage::Keeps,
            ("Sub", 1) if self.number(0) == Some(1.0) => Usage::Negates,
            ("Neg", 0) => Usage::Negates,
            ("Mul" | "Add", 0 | 1) if self.number(1 - position).is_some() => Usage::Scales,
            _ => Usage::Computes,
        };
        [usage].into_iter().chain(steers(op, position).then_some(Usage::Steers)).collect()
    }

    /// Returns the node's outputs, and those of the nodes whose subgraphs it is in.
    fn results(&self) -> Vec<usize> {
        let with_outer = std::iter::successors(Some(self.node), |node| Some(&self.graph.nodes[node.parent?]));
        with_outer.flat_map(Node::writes).collect()
    }

    /// Returns the tensors that follow from the node's inputs without being a copy of them: the order that `TopK`
    /// found, and the inputs of the node's subgraphs. `index` is the node's own number.
    fn indirect_results(&self, index: usize) -> Vec<usize> {
        let mut results = Vec::new();
        if self.node.op() == "TopK" {
            results.extend(self.node.writes().skip(1));
        }
        if self.node.has_subgraphs {
            let read_within = self.graph.nodes.iter().filter(|node| node.parent == Some(index)).flat_map(Node::reads);
            results.extend(read_within.filter(|tensor| {
                let tensor = &self.graph.tensors[*tensor];
                tensor.producer.is_none() && tensor.stored.is_none() && !tensor.scope.is_empty()
            }));
        }
        results
    }
}

/// Returns every use of a tensor that is computed from the inputs' values, in the order in which the nodes run.
pub fn tensor_uses<'a>(graph: &'a Graph, seen: &SeenShapes) -> Vec<TensorUse<'a>> {
    let mut uses = Vec::new();
    for (index, node) in graph.order.iter().map(|index| (*index, &graph.nodes[*index])) {
        let reader = NodeReader { graph, node, seen };
        let operator = node.proto.op_type.as_str();
        for position in (0..node.inputs.len()).filter(|position| reader.flow(*position) == Some(Flow::Data)) {
            let Some(reads) = node.input(position) else { continue };
            let usages = reader.usages(position);
            if !usages.is_empty() {
                uses.push(TensorUse {
                    operator,
                    reads,
                    usage: Usage::Computes,
                    writes: reader.indirect_results(index),
                });
            }
            uses.extend(usages.into_iter().map(|usage| TensorUse { operator, reads, usage, writes: reader.results() }));
        }
    }
    uses
}
