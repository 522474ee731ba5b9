//! Builds small graphs for unit tests from one line of text for each node. Every graph has the input `x` and the
//! weights `u`, `w`, `table.a.weight` and `table.b.weight`.

use itertools::Itertools;
use latency_budget_core::formats::onnx::proto;

use super::structure::Graph;
use crate::synthetic;

/// Each line has a node's name, its operator, its output and its inputs, separated by spaces. The name `-` means that
/// it has none.
pub fn graph(lines: &[&str]) -> Graph {
    let node = |line: &&str| {
        let (name, op, output, inputs) = line.splitn(4, ' ').collect_tuple().unwrap();
        proto::Node { name: name.replace('-', ""), ..synthetic::node(op, inputs, output) }
    };
    Graph::new(synthetic::model(
        lines.iter().map(node).collect(),
        &[("x", &[1])],
        &[("u", &[1]), ("w", &[1]), ("table.a.weight", &[1]), ("table.b.weight", &[1])],
    ))
    .unwrap()
}
