//! Small graphs for tests.

use itertools::Itertools;
use latency_budget_core::formats::onnx::proto;

use super::Graph;
use crate::synthetic;

/// Each line is a name, a type, an output and the inputs. `-` is no name.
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
