//! Finds what generating tokens needs to know about a decoder's key-value cache, from its graph.
//!
//! The first step needs an empty cache of the right shape, so the size of an attention head must be known even where
//! the file leaves it symbolic. On a GPU, the outputs that only the next step reads should stay on the device.

use latency_budget_core::backend::PRESENT_PREFIX;
use latency_budget_core::profile::Scenario;

use crate::graph::{Flow, Graph, Node};

// These are the positions of the inputs of ONNX Runtime's `GroupQueryAttention`.
const QUERIES: usize = 0;
const KEYS: usize = 1;
const PAST_KEYS: usize = 3;
const PAST_VALUES: usize = 4;

/// Returns the size of an attention head, if `input` is the past keys or values of a `GroupQueryAttention`. Models
/// from onnxruntime-genai leave that size symbolic.
pub fn head_size(graph: &Graph, input: &str) -> Option<i64> {
    let past = graph.find(input, "")?;
    let reads_it_as_its_cache = |node: &&Node| {
        node.op() == "GroupQueryAttention" && [node.input(PAST_KEYS), node.input(PAST_VALUES)].contains(&Some(past))
    };
    let attention = readers_of(graph, past).find(reads_it_as_its_cache)?;
    let query_heads = attention.proto.int("num_heads")?;
    let key_value_heads = attention.proto.int("kv_num_heads")?;

    // The attention's result has a part for each head, and the next matrix product reads it whole.
    let mut products = readers_of(graph, attention.writes().next()?).filter(|node| node.op().contains("MatMul"));
    let result_width = products.find_map(|product| {
        product.proto.int("K").or_else(|| graph.tensors[product.input(1)?].stored.as_ref()?.shape.first().copied())
    });
    let from_the_queries = || {
        // If the attention has no input for the keys, its first input has the queries, keys and values side by side.
        let heads = if attention.input(KEYS).is_some() { query_heads } else { query_heads + 2 * key_value_heads };
        let producer = graph.tensors[attention.input(QUERIES)?].producer?;
        output_width(graph, &graph.nodes[producer])?.checked_div(heads)
    };
    result_width.and_then(|width| width.checked_div(query_heads)).or_else(from_the_queries)
}

fn readers_of(graph: &Graph, tensor: usize) -> impl Iterator<Item = &Node> {
    graph.tensors[tensor].consumers.iter().map(|node| &graph.nodes[*node])
}

/// Returns the last size of what `node` computes, which is that of the nearest matrix product before it. The operators
/// in between, such as a bias, a norm or a rotary embedding, keep that size. A split or a slice does not, so the search
/// ends there without a result.
fn output_width(graph: &Graph, node: &Node) -> Option<i64> {
    let before = |node: &&Node| {
        let data = node.reads().find(|tensor| graph.tensors[*tensor].flow == Flow::Data)?;
        Some(&graph.nodes[graph.tensors[data].producer?])
    };
    let mut earlier = std::iter::successors(Some(node), before).take(graph.nodes.len());
    let product = earlier.find(|node| node.op().contains("MatMul") || matches!(node.op(), "Split" | "Slice"))?;
    let of_weight = || graph.weight(product, 1).filter(|_| product.op() == "MatMul")?.shape.last().copied();
    product.proto.int("N").or_else(of_weight)
}

/// Returns, for each output, whether only the next run reads it. The scores of a decoder are never such an output,
/// because the harness reads them to choose the next token.
pub fn carried_outputs(graph: &Graph, scenario: &Scenario) -> Vec<bool> {
    let generates = scenario.generate.is_some();
    let scores = graph.outputs.iter().position(|name| name == "logits").unwrap_or(0);
    let is_carried = |(position, name): (usize, &String)| {
        let is_in_carry = scenario.carry.iter().any(|(_, output)| output.is(position, name));
        if generates { position != scores && (is_in_carry || name.starts_with(PRESENT_PREFIX)) } else { is_in_carry }
    };
    graph.outputs.iter().enumerate().map(is_carried).collect()
}
