//! The small models that the harness makes for itself.

use std::path::Path;

use anyhow::Result;
use latency_budget_core::backend::Work;
use latency_budget_core::formats::onnx::proto;
use latency_budget_core::profile::Workload;
use prost::Message;
use tempfile::NamedTempFile;

use super::array::{Array, Element, elements_in};
use super::runtime::{Api, Feeds, Options, Session};

const FLOAT: i32 = 1;

/// `inputs` are separated by spaces. It is named after its one output.
pub fn node(op_type: &str, inputs: &str, output: &str) -> proto::Node {
    let (inputs, outputs) = (inputs.split(' ').map(str::to_owned).collect(), vec![output.to_owned()]);
    proto::Node { name: output.to_owned(), op_type: op_type.to_owned(), inputs, outputs, ..proto::Node::default() }
}

fn halves(shape: &[i64]) -> Array {
    let bytes = 0.5_f32.to_le_bytes().repeat(elements_in(shape) as usize);
    Array { element: Element::with_code(FLOAT).expect("it is listed"), shape: shape.to_vec(), bytes }
}

type Shaped<'a> = &'a [(&'a str, &'a [i64])];

/// Every tensor is of floats. Its outputs are those that no node reads.
pub fn model(nodes: Vec<proto::Node>, inputs: Shaped, weights: Shaped) -> proto::Model {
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
        raw: halves(shape).bytes.into(),
        ..proto::Tensor::default()
    };
    let unread =
        nodes.iter().flat_map(|node| &node.outputs).filter(|it| !nodes.iter().any(|node| node.inputs.contains(it)));
    let graph = proto::Graph {
        outputs: unread.map(|name| declare(name, None)).collect(),
        inputs: inputs.iter().map(|(name, shape)| declare(name, Some(shape))).collect(),
        initializers: weights.iter().map(store).collect(),
        nodes,
        ..proto::Graph::default()
    };
    proto::Model { ir_version: 8, opsets: vec![proto::Opset { version: 13 }], graph: Some(graph), ..Default::default() }
}

pub struct Synthetic {
    file: NamedTempFile,
    inputs: Vec<(String, Array)>,
    outputs: Vec<String>,
}

impl Synthetic {
    fn new(nodes: Vec<proto::Node>, inputs: Shaped, weights: Shaped) -> Result<Self> {
        let (model, file) = (model(nodes, inputs, weights), NamedTempFile::new()?);
        std::fs::write(&file, model.encode_to_vec())?;
        let outputs = model.graph.into_iter().flat_map(|graph| graph.outputs).map(|output| output.name).collect();
        Ok(Self {
            file,
            inputs: inputs.iter().map(|(name, shape)| ((*name).to_owned(), halves(shape))).collect(),
            outputs,
        })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn feeds(&self) -> Result<Feeds> {
        Feeds::new(&self.inputs, &self.outputs)
    }
}

/// Kernels that do next to nothing, so that their time in a profile is the profiler's own.
pub fn chain(kernels: usize) -> Result<Synthetic> {
    let nodes = (0..kernels).map(|link| node("Add", &format!("sum{link} sum0"), &format!("sum{}", link + 1)));
    Synthetic::new(nodes.collect(), &[("sum0", &[1, 1, 1, 1])], &[])
}

/// Calibration workload 3: arithmetic, memory traffic and dispatch, on one thread. Users' files record its time, so it
/// must never change.
pub fn workload() -> Result<(Workload, Work)> {
    let mut nodes = vec![node("Conv", "image filters", "features"), node("Mul", "stream stream", "squares")];
    for step in 0..16 {
        nodes.push(node("MatMul", &format!("small{step} matrix"), &format!("product{step}")));
        nodes.push(node("Sigmoid", &format!("product{step}"), &format!("small{}", step + 1)));
    }
    let inputs: Shaped = &[("image", &[1, 32, 30, 30]), ("stream", &[1 << 18]), ("small0", &[32, 32])];
    let model = Synthetic::new(nodes, inputs, &[("filters", &[32, 32, 3, 3]), ("matrix", &[32, 32])])?;
    let (session, feeds) = (Session::open(model.path(), &Options::default())?, model.feeds()?);
    let run = move || session.run_plainly(&feeds).map(drop);
    Ok((Workload { number: 3, build: Api::get()?.version.clone(), threads: None }, Box::new(run)))
}
