//! A decoder's cache: the size of its heads, and the outputs that go back in as inputs.

use latency_budget_core::backend::PRESENT;
use latency_budget_core::profile::Scenario;

use super::graph::{Flow, Graph, Node};

/// The last size of what `node` computes, from the nearest product before it. The operators in between, such as a bias,
/// a norm or a rotary embedding, keep that size.
fn width(graph: &Graph, node: &Node) -> Option<i64> {
    let before = |node: &&Node| {
        let data = node.reads().find(|tensor| graph.tensors[*tensor].flow == Flow::Data)?;
        Some(&graph.nodes[graph.tensors[data].producer?])
    };
    let mut earlier = std::iter::successors(Some(node), before).take(graph.nodes.len());
    let product = earlier.find(|node| node.op().contains("MatMul") || matches!(node.op(), "Split" | "Slice"))?;
    let of_weight = || graph.weight(product, 1).filter(|_| product.op() == "MatMul")?.shape.last().copied();
    product.proto.int("N").or_else(of_weight)
}

/// Of an input that is the past keys or values of a `GroupQueryAttention`. onnxruntime-genai leaves it symbolic.
pub fn head_size(graph: &Graph, input: &str) -> Option<i64> {
    let past = graph.find(input, "")?;
    let mut readers = graph.tensors[past].consumers.iter().map(|node| &graph.nodes[*node]);
    let attention = readers
        .find(|node| node.op() == "GroupQueryAttention" && [3, 4].map(|it| node.input(it)).contains(&Some(past)))?;
    let (heads, shared_heads) = (attention.proto.int("num_heads")?, attention.proto.int("kv_num_heads")?);

    // Its result has a part for each head, and the next product reads it whole.
    let next = graph.tensors[attention.writes().next()?].consumers.iter().map(|node| &graph.nodes[*node]);
    let read_next = next.filter(|node| node.op().contains("MatMul")).find_map(|product| {
        product.proto.int("K").or_else(|| graph.tensors[product.input(1)?].stored.as_ref()?.shape.first().copied())
    });
    // Without keys of its own, its first input has the queries, keys and values side by side.
    let heads_in_the_first = if attention.input(1).is_some() { heads } else { heads + 2 * shared_heads };
    let from_the_queries =
        || width(graph, &graph.nodes[graph.tensors[attention.input(0)?].producer?])?.checked_div(heads_in_the_first);
    read_next.and_then(|width| width.checked_div(heads)).or_else(from_the_queries)
}

/// For each output, whether only the next run reads it. A generation reads the scores itself.
pub fn carried_outputs(graph: &Graph, scenario: &Scenario) -> Vec<bool> {
    let generates = scenario.generate.is_some();
    let scores = graph.outputs.iter().position(|name| name == "logits").unwrap_or(0);
    let is_carried = |(position, name): (usize, &String)| {
        let is_named = scenario.carry.iter().any(|(_, output)| output.is(position, name));
        if generates { position != scores && (is_named || name.starts_with(PRESENT)) } else { is_named }
    };
    graph.outputs.iter().enumerate().map(is_carried).collect()
}
