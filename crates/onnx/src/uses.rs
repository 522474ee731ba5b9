//! What each ONNX operator does with the values that it reads, as far as that shows what an input is for.

use std::collections::HashMap;

use itertools::Itertools;
use latency_budget_core::backend::purposes::{Step, Use};

use super::array::Element;
use super::graph::{Flow, Graph, Node};

/// They pass on the values of their first input.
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
/// They pass on the values of any input.
const COPY_ANY: &[&str] = &["Concat", "And", "Or", "Min", "Max"];
const READ_ONLY_THE_SHAPE: &[&str] = &["Shape", "Size", "EyeLike", "RandomNormalLike", "RandomUniformLike"];

/// A score with such a bias is nothing after a softmax.
const LEAST_BIAS: f64 = -100.0;

/// The shapes of the tensors that a run has shown, by their numbers.
pub type SeenShapes = HashMap<usize, Vec<i64>>;

struct Reader<'a> {
    graph: &'a Graph,
    node: &'a Node,
    seen: &'a SeenShapes,
}

/// Whether the input at `position` becomes a branch, a count or a shape.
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

impl Reader<'_> {
    fn flow(&self, position: usize) -> Option<Flow> {
        Some(self.graph.tensors[self.node.input(position)?].flow)
    }

    /// Of a stored tensor, which may have been cast or dequantised since, or else as a run has shown it.
    fn shape(&self, position: usize) -> Option<&[i64]> {
        let tensor = self.node.input(position)?;
        let keeps_the_shape =
            |node: usize| matches!(self.graph.nodes[node].op(), "Cast" | "DequantizeLinear" | "Identity");
        let mut ancestry = self.graph.ancestry(tensor).take_while(|it| it.producer.is_none_or(keeps_the_shape));
        let stored = ancestry.find_map(|it| it.stored.as_ref()).map(|stored| &stored.shape);
        stored.or(self.seen.get(&tensor)).map(Vec::as_slice)
    }

    /// A negative `axis` counts from the end.
    fn size(&self, position: usize, axis: i64) -> Option<i64> {
        let shape = self.shape(position)?;
        shape.get(axis.checked_rem_euclid(shape.len() as i64)? as usize).copied()
    }

    fn attribute(&self, name: &str) -> i64 {
        self.node.proto.int(name).unwrap_or(0)
    }

    /// `GatherND` has a coordinate for each of several axes, and one range must serve them all.
    fn smallest_indexed_size(&self) -> Option<i64> {
        let axes = self.shape(0)?.iter().skip(self.attribute("batch_dims") as usize);
        axes.take(self.size(1, -1)? as usize).min().copied()
    }

    fn comparing(&self, position: usize) -> Use {
        let other = 1 - position;
        match (self.flow(other), self.shape(position), self.shape(other)) {
            (Some(Flow::Data), ..) => Use::Computes,
            (_, Some(own), Some(other)) => Use::of_comparing(own, other),
            (_, None, Some([] | [1])) => Use::Computes,
            _ => Use::Bounds(None),
        }
    }

    /// If the input is a constant of one element.
    fn number(&self, position: usize) -> Option<f64> {
        let stored = self.graph.weight(self.node, position)?;
        Element::with_code(stored.element)?.numbers(&stored.raw).exactly_one().ok()
    }

    /// `mask == 0` negates a mask, and `mask == 1` does not.
    fn testing_equality(&self, position: usize) -> Use {
        match self.number(1 - position) {
            Some(0.0) => Use::Negates,
            Some(_) => Use::Copies,
            None => Use::Computes,
        }
    }

    /// A hidden position gets the branch that is a large negative bias, or else the one that is no data.
    fn choosing(&self) -> Use {
        let is_bias = |branch| self.number(branch).is_some_and(|number| number < LEAST_BIAS);
        match ([1, 2].map(is_bias), [1, 2].map(|branch| self.flow(branch) == Some(Flow::Data))) {
            ([true, false], _) | ([false, false], [false, true]) => Use::Hides,
            ([false, true], _) | ([false, false], [true, false]) => Use::Keeps,
            _ => Use::Computes,
        }
    }

    fn uses(&self, position: usize) -> Vec<Use> {
        let (op, is_standard) = (self.node.op(), !self.node.proto.domain.starts_with("com.microsoft"));
        let usage = match (op, position) {
            _ if READ_ONLY_THE_SHAPE.contains(&op) => return Vec::new(),
            ("CastLike", 1) => return Vec::new(),
            (_, 0) if COPY_THE_FIRST.contains(&op) => Use::Copies,
            _ if COPY_ANY.contains(&op) => Use::Copies,
            ("Where", 1 | 2) | ("TopK", 0) => Use::Copies,

            ("Gather" | "GatherElements" | "ScatterElements", 1) => Use::Indexes(self.size(0, self.attribute("axis"))),
            ("GatherBlockQuantized", 1) => Use::Indexes(self.size(0, self.attribute("gather_axis"))),
            ("GatherND" | "ScatterND", 1) => Use::Indexes(self.smallest_indexed_size()),
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 0) => Use::Indexes(self.size(2, 0)),
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 1) => Use::Indexes(self.size(4, 0)),
            ("EmbedLayerNormalization", 8) => Use::Indexes(self.size(3, 0)),

            ("LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM", 4) => Use::Bounds(self.size(0, self.attribute("layout"))),
            ("ReverseSequence", 1) => Use::Bounds(self.size(0, self.attribute("time_axis"))),
            ("Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual", 0 | 1) => self.comparing(position),

            ("Attention", 3) if is_standard => Use::Keeps,
            // ONNX Runtime's own take either a mask or the lengths.
            ("Attention", 3) | ("MultiHeadAttention", 4) | ("QAttention", 5) => {
                return vec![Use::Bounds(self.size(0, 1)), Use::Keeps];
            }
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 7) => Use::Keeps,
            ("Not", 0) => Use::Negates,
            ("Equal", 0 | 1) => self.testing_equality(position),
            ("Where", 0) => self.choosing(),
            ("Mul", 0 | 1) if self.flow(1 - position) == Some(Flow::Data) => Use::Keeps,
            ("NonZero", 0) | ("Compress", 1) => Use::Keeps,
            ("Sub", 1) if self.number(0) == Some(1.0) => Use::Negates,
            ("Neg", 0) => Use::Negates,
            ("Mul" | "Add", 0 | 1) if self.number(1 - position).is_some() => Use::Scales,
            _ => Use::Computes,
        };
        [usage].into_iter().chain(steers(op, position).then_some(Use::Steers)).collect()
    }

    /// Its outputs, and those of the nodes whose subgraphs it is in.
    fn results(&self) -> Vec<usize> {
        let with_outer = std::iter::successors(Some(self.node), |node| Some(&self.graph.nodes[node.parent?]));
        with_outer.flat_map(Node::writes).collect()
    }

    /// What follows from its inputs without being a copy of them: the order that `TopK` found, and the inputs of its subgraphs.
    fn indirect_results(&self, index: usize) -> Vec<usize> {
        let (nodes, mut results) = (&self.graph.nodes, Vec::new());
        if self.node.op() == "TopK" {
            results.extend(self.node.writes().skip(1));
        }
        if self.node.has_subgraphs {
            let read_within = nodes.iter().filter(|node| node.parent == Some(index)).flat_map(Node::reads);
            results.extend(read_within.filter(|tensor| {
                let tensor = &self.graph.tensors[*tensor];
                tensor.producer.is_none() && tensor.stored.is_none() && !tensor.scope.is_empty()
            }));
        }
        results
    }
}

/// Every use of a tensor that follows from the inputs' values.
pub fn steps<'a>(graph: &'a Graph, seen: &SeenShapes) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    for (index, node) in graph.order.iter().map(|index| (*index, &graph.nodes[*index])) {
        let (reader, operator) = (Reader { graph, node, seen }, node.proto.op_type.as_str());
        for position in (0..node.inputs.len()).filter(|position| reader.flow(*position) == Some(Flow::Data)) {
            let (Some(reads), uses) = (node.input(position), reader.uses(position)) else { continue };
            if !uses.is_empty() {
                steps.push(Step { operator, reads, usage: Use::Computes, writes: reader.indirect_results(index) });
            }
            steps.extend(uses.into_iter().map(|usage| Step { operator, reads, usage, writes: reader.results() }));
        }
    }
    steps
}
