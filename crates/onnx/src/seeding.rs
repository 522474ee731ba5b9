//! Seeds the nodes that draw random numbers, as the duration predictor of a speech model does. Without that, the
//! candidate and the baseline would do different work and give different outputs.
//!
//! ONNX Runtime's C API cannot seed its generator, but each such node takes a `seed` attribute. So the file is
//! rewritten in memory. That is done field by field on the protobuf encoding, so that the fields which `proto` does not
//! know are kept.

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::proto;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field};

use crate::graph::Graph;

const RANDOM_OPERATORS: [&str; 6] =
    ["RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli"];
/// The number of different seeds. The attribute is a 32-bit float, which holds whole numbers exactly up to this.
const SEEDS: u64 = 1 << 24;
/// The number of the field in which a node has its attributes.
const ATTRIBUTES_OF_A_NODE: u32 = 5;

/// The attribute that is added to a node.
#[derive(Message)]
struct FloatAttribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, required, tag = "2")]
    value: f32,
    /// ONNX's code for the attribute's type, where 1 is a float.
    #[prost(int32, tag = "20")]
    kind: i32,
}

/// The kinds of protobuf message that can lie between the whole model and a node.
#[derive(Clone, Copy, PartialEq)]
enum MessageKind {
    Model,
    Graph,
    Function,
    Node,
    Attribute,
}

impl MessageKind {
    /// Returns the kind of message in the field `tag` of this one, if that field can lead to a node.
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
    RANDOM_OPERATORS.contains(&node.known_op()) && node.attribute("seed").is_none()
}

/// Returns whether the graph may draw random numbers without a seed. The nodes of its functions are not analysed, so
/// any function may.
pub fn is_needed(graph: &Graph) -> bool {
    graph.calls_functions || graph.nodes.iter().any(|node| lacks_a_seed(&node.proto))
}

/// Appends the encoding of a field that holds a `message`.
fn append_field(tag: u32, message: &[u8], to: &mut Vec<u8>) {
    encode_key(tag, WireType::LengthDelimited, to);
    encode_varint(message.len() as u64, to);
    to.extend_from_slice(message);
}

/// Returns a copy of an encoded message, in which every random node that lacked a seed has one.
fn rewrite(kind: MessageKind, message: &[u8], random: &mut fastrand::Rng) -> Result<Vec<u8>> {
    let mut rest = message;
    let mut rewritten = Vec::with_capacity(message.len());
    while !rest.is_empty() {
        let field = rest;
        let (tag, wire_type) = decode_key(&mut rest)?;
        if let Some(inner) = kind.in_field(tag) {
            let length = decode_varint(&mut rest)? as usize;
            let inner_message = rest.split_off(..length).context("it is truncated")?;
            append_field(tag, &rewrite(inner, inner_message, random)?, &mut rewritten);
        } else {
            skip_field(wire_type, tag, &mut rest, DecodeContext::default())?;
            rewritten.extend_from_slice(&field[..field.len() - rest.len()]);
        }
    }
    if kind == MessageKind::Node && lacks_a_seed(&proto::Node::decode(message)?) {
        let seed = FloatAttribute { name: "seed".to_owned(), value: random.u64(..SEEDS) as f32, kind: 1 };
        append_field(ATTRIBUTES_OF_A_NODE, &seed.encode_to_vec(), &mut rewritten);
    }
    Ok(rewritten)
}

/// Returns the bytes of the model with its random nodes seeded. Each node gets a seed of its own, which follows from
/// `seed` and from how many such nodes come before it.
pub fn seeded(model: &[u8], seed: u64) -> Result<Vec<u8>> {
    rewrite(MessageKind::Model, model, &mut fastrand::Rng::with_seed(seed))
}
