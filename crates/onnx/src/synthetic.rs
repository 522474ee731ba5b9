//! Builds the small ONNX models that the harness needs for itself. They serve as the calibration workload, to measure
//! the profiler's overhead, to find out whether a GPU works, and in tests.

use std::path::Path;

use anyhow::Result;
use latency_budget_core::formats::onnx::proto;
use latency_budget_core::model::elements_in;
use prost::Message;
use tempfile::NamedTempFile;

use crate::array::{Array, ElementType};

/// ONNX's code for 32-bit floats.
const FLOAT: i32 = 1;

/// Returns a node that is named after its one output. The names in `inputs` are separated by spaces.
pub fn node(op_type: &str, inputs: &str, output: &str) -> proto::Node {
    let inputs = inputs.split(' ').map(str::to_owned).collect();
    let outputs = vec![output.to_owned()];
    proto::Node { name: output.to_owned(), op_type: op_type.to_owned(), inputs, outputs, ..proto::Node::default() }
}

fn filled_with_halves(shape: &[i64]) -> Array {
    let bytes = 0.5_f32.to_le_bytes().repeat(elements_in(shape) as usize);
    Array { element: ElementType::with_code(FLOAT).expect("it is listed"), shape: shape.to_vec(), bytes }
}

/// The names of some tensors, each with its shape.
pub type NamedShapes<'a> = &'a [(&'a str, &'a [i64])];

/// Returns a model of these nodes. Every tensor is of floats, and every weight is 0.5. The model's outputs are the
/// tensors that no node reads.
pub fn model(nodes: Vec<proto::Node>, inputs: NamedShapes, weights: NamedShapes) -> proto::Model {
    let declare = |name: &str, shape: Option<&[i64]>| {
        let dimension = |size: &i64| proto::Dimension { size: Some(*size), symbol: String::new() };
        let shape = shape.map(|shape| proto::Shape { dimensions: shape.iter().map(dimension).collect() });
        let tensor = Some(proto::TensorType { element: FLOAT, shape });
        proto::ValueInfo { name: name.to_owned(), r#type: Some(proto::Type { tensor }) }
    };
    let store = |(name, shape): &(&str, &[i64])| proto::Tensor {
        name: (*name).to_owned(),
        shape: shape.to_vec(),
        element: FLOAT,
        raw: filled_with_halves(shape).bytes.into(),
        ..proto::Tensor::default()
    };
    let is_read = |tensor: &String| nodes.iter().any(|node| node.inputs.contains(tensor));
    let unread = nodes.iter().flat_map(|node| &node.outputs).filter(|tensor| !is_read(tensor));
    let graph = proto::Graph {
        outputs: unread.map(|name| declare(name, None)).collect(),
        inputs: inputs.iter().map(|(name, shape)| declare(name, Some(shape))).collect(),
        initializers: weights.iter().map(store).collect(),
        nodes,
        ..proto::Graph::default()
    };
    proto::Model { ir_version: 8, opsets: vec![proto::Opset { version: 13 }], graph: Some(graph), ..Default::default() }
}

/// A model in a temporary file, with what a run of it needs.
pub struct SyntheticModel {
    file: NamedTempFile,
    pub inputs: Vec<(String, Array)>,
    pub outputs: Vec<String>,
}

impl SyntheticModel {
    /// Writes the result of [`model`] to a file, which is deleted when this is dropped.
    pub fn write(nodes: Vec<proto::Node>, inputs: NamedShapes, weights: NamedShapes) -> Result<Self> {
        let model = model(nodes, inputs, weights);
        let file = NamedTempFile::new()?;
        std::fs::write(&file, model.encode_to_vec())?;
        let outputs = model.graph.into_iter().flat_map(|graph| graph.outputs).map(|output| output.name).collect();
        Ok(Self {
            file,
            inputs: inputs.iter().map(|(name, shape)| ((*name).to_owned(), filled_with_halves(shape))).collect(),
            outputs,
        })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }
}

/// Returns a chain of additions of a single number. They do next to nothing, so their time in a profiled run is the
/// profiler's own.
pub fn chain(kernels: usize) -> Result<SyntheticModel> {
    let nodes = (0..kernels).map(|link| node("Add", &format!("sum{link} sum0"), &format!("sum{}", link + 1)));
    SyntheticModel::write(nodes.collect(), &[("sum0", &[1, 1, 1, 1])], &[])
}
