//! Tests that reading and analysing an ONNX file never panics, whatever the file holds. They use random graphs that
//! break ONNX's rules, and real files with some bytes changed.

use std::path::Path;

use latency_budget_core::formats::onnx;
use latency_budget_core::formats::onnx::proto;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use prost::Message;

use super::{Layers, origins, parameters};
use crate::graph::Graph;
use crate::ops::{self, Shapes};
use crate::{inputs, synthetic};

const OPS: [&str; 16] = [
    "Conv",
    "ConvTranspose",
    "Gemm",
    "MatMulNBits",
    "Einsum",
    "LSTM",
    "Attention",
    "QAttention",
    "MultiHeadAttention",
    "GroupQueryAttention",
    "DequantizeLinear",
    "ReorderOutput",
    "Constant",
    "Shape",
    "Add",
    "Relu",
];
const NAMES: [&str; 12] =
    ["", "/", "/a/Conv", "/a_1/a_1.0/Add", "a//b", "t1_nchwc", "é.::\n", "t0", "t1", "t2", "a.weight", "w"];

/// Runs every analysis, and checks what must hold for any graph.
fn analyse(file: &Graph, optimized: &Graph, shapes: &Shapes) {
    let layers = Layers::of(file);
    parameters(file, &layers, Path::new("/nowhere/model"));
    let _ = inputs::declared_inputs(file).and_then(|declared| inputs::complete(&declared, &[], &Default::default()));
    for (index, node) in file.nodes.iter().enumerate() {
        assert!(layers.declared.contains_key(layers.of_node(index)));
        let _ =
            (ops::kind(file, node, layers.torch_op(index)), ops::macs(node, shapes), Layers::source_line(file, index));
    }
    let claimed: Vec<usize> = origins(file, optimized).into_iter().flat_map(|origin| origin.nodes).collect();
    assert!(itertools::Itertools::all_unique(&mut claimed.iter()), "a node would count twice");
}

/// Generates a model whose nodes may form cycles, share outputs or read what nothing writes.
fn any_model() -> impl Strategy<Value = proto::Model> {
    let names = || prop::collection::vec(select(&NAMES[..]).prop_map(str::to_owned), 0..4);
    let node = (select(&OPS[..]), select(&NAMES[..]), names(), names(), "[ab.,é>-]{0,9}").prop_map(
        |(op, name, inputs, outputs, text)| {
            let equation =
                proto::Attribute { name: "equation".into(), text: text.clone().into(), ..Default::default() };
            let scopes = proto::Entry { key: "pkg.torch.onnx.name_scopes".into(), value: format!("[{text}]") };
            let metadata = Vec::from_iter((text.len() < 3).then_some(scopes));
            proto::Node { inputs, outputs, attributes: vec![equation], metadata, ..synthetic::node(op, "", name) }
        },
    );
    let model = |nodes| synthetic::model(nodes, &[("t0", &[2])], &[("a.weight", &[2, 1, 3]), ("w", &[])]);
    prop::collection::vec(node, 0..8).prop_map(model)
}

fn shapes() -> impl Strategy<Value = Shapes> {
    let shape =
        prop::collection::vec(select(&[0, 1, 3, -1, i64::MAX][..]), 0..6).prop_map(|it| crate::testing::tensor(&it));
    let some = || prop::collection::vec(shape.clone(), 0..10);
    (some(), some()).prop_map(|(inputs, outputs)| Shapes { inputs, outputs })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_graph_can_be_analysed(file in any_model(), optimized in any_model(), shapes in shapes()) {
        analyse(&Graph::new(file).unwrap(), &Graph::new(optimized).unwrap(), &shapes);
    }

    #[test]
    fn a_damaged_file_is_refused_or_analysed(
        name in select(&["net.onnx", "net.legacy.qdq.onnx", "control_flow.onnx", "data_above.onnx"][..]),
        edits in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4),
        cut in any::<Index>(),
    ) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/end-to-end/fixtures/onnx");
        let mut bytes = std::fs::read(folder.join(name)).unwrap();
        let whole = Graph::decode(bytes.clone().into()).unwrap();
        let length = bytes.len();
        // The last bytes are the operator sets, of which any but the first may be missing.
        prop_assert!(Graph::decode(bytes[..cut.index(length - 64)].to_vec().into()).is_err());
        edits.into_iter().for_each(|(place, byte)| bytes[place.index(length)] = byte);
        let data_files = onnx::file::decode(bytes.clone().into()).map(|model| onnx::external_data::data_files(&model));
        prop_assert!(data_files.iter().flatten().all(|path| path.is_relative() && !path.starts_with("..")));
        Graph::decode(bytes.into()).into_iter().for_each(|damaged| analyse(&damaged, &whole, &Shapes::default()));
    }
}

#[test]
fn subgraphs_nest_only_so_deep() {
    let nested = |depth| {
        let wrap = |inner, _| {
            let attributes = vec![proto::Attribute { graph: Some(inner), ..Default::default() }];
            proto::Graph { nodes: vec![proto::Node { attributes, ..Default::default() }], ..Default::default() }
        };
        let graph = Some((0..depth).fold(proto::Graph::default(), wrap));
        Graph::decode(proto::Model { graph, ..synthetic::model(Vec::new(), &[], &[]) }.encode_to_vec().into())
    };
    assert!(nested(30).is_ok() && nested(40).is_err_and(|error| error.to_string().contains("nest deeper")));
}
