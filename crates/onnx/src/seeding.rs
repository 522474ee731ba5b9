//! Seeds the nodes that draw random numbers, as the duration predictor of a voice does.
//!
//! ONNX Runtime's C API cannot seed its generator, but each such node takes a `seed` attribute. The file is rewritten in
//! memory, field by field, so that all that `proto` does not know stays as it is.

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::proto;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field};

use super::graph::Graph;

const DRAWING: [&str; 6] =
    ["RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli"];
/// The attribute is a float, which holds whole numbers up to this.
const SEEDS: u64 = 1 << 24;
const ATTRIBUTES_OF_A_NODE: u32 = 5;

#[derive(Message)]
struct FloatAttribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, required, tag = "2")]
    value: f32,
    /// 1 is a float.
    #[prost(int32, tag = "20")]
    kind: i32,
}

/// The messages on the way to a node.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Model,
    Graph,
    Function,
    Node,
    Attribute,
}

impl Part {
    fn in_field(self, tag: u32) -> Option<Self> {
        match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6) => Some(Self::Graph),
            (Self::Model, 25) => Some(Self::Function),
            (Self::Graph, 1) | (Self::Function, 7) => Some(Self::Node),
            (Self::Node, ATTRIBUTES_OF_A_NODE) => Some(Self::Attribute),
            _ => None,
        }
    }
}

fn lacks_a_seed(node: &proto::Node) -> bool {
    DRAWING.contains(&node.known_op()) && node.attribute("seed").is_none()
}

/// The nodes of a function are not listed, so any may draw.
pub fn is_needed(graph: &Graph) -> bool {
    graph.calls_functions || graph.nodes.iter().any(|node| lacks_a_seed(&node.proto))
}

fn append_field(tag: u32, message: &[u8], to: &mut Vec<u8>) {
    encode_key(tag, WireType::LengthDelimited, to);
    encode_varint(message.len() as u64, to);
    to.extend_from_slice(message);
}

fn rewrite(part: Part, message: &[u8], random: &mut fastrand::Rng) -> Result<Vec<u8>> {
    let (mut rest, mut rewritten) = (message, Vec::with_capacity(message.len()));
    while !rest.is_empty() {
        let field = rest;
        let (tag, wire_type) = decode_key(&mut rest)?;
        if let Some(inner) = part.in_field(tag) {
            let length = decode_varint(&mut rest)? as usize;
            let inner_message = rest.split_off(..length).context("it is truncated")?;
            append_field(tag, &rewrite(inner, inner_message, random)?, &mut rewritten);
        } else {
            skip_field(wire_type, tag, &mut rest, DecodeContext::default())?;
            rewritten.extend_from_slice(&field[..field.len() - rest.len()]);
        }
    }
    if part == Part::Node && lacks_a_seed(&proto::Node::decode(message)?) {
        let seed = FloatAttribute { name: "seed".to_owned(), value: random.u64(..SEEDS) as f32, kind: 1 };
        append_field(ATTRIBUTES_OF_A_NODE, &seed.encode_to_vec(), &mut rewritten);
    }
    Ok(rewritten)
}

/// Each node gets a seed of its own, which follows from `seed` and from how many such nodes come before it.
pub fn seeded(model: &[u8], seed: u64) -> Result<Vec<u8>> {
    rewrite(Part::Model, model, &mut fastrand::Rng::with_seed(seed))
}
