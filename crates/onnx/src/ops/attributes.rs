//! Lists the attributes that an operator call runs with, such as a convolution's strides. The explanation of a slowdown
//! compares them between the candidate and the baseline.
//!
//! One exporter writes a default value out and another leaves it off. That must not show as a difference, so the
//! defaults are filled in.

use std::collections::BTreeMap;

use latency_budget_core::formats::onnx::proto::Attribute;
use latency_budget_core::model::Operand;
use latency_budget_core::util::display::printable;

use super::families::{Formula, family};
use crate::graph::Node;

/// Converts a float with the digits that its author wrote, so that 1e-5 does not become the nearest `f32` written in
/// full.
fn float(number: f32) -> Operand {
    let written = number.to_string();
    written.parse().ok().filter(|_| number.is_finite()).map_or(Operand::Text(written), Operand::Float)
}

fn text(bytes: &[u8]) -> Operand {
    Operand::Text(String::from_utf8_lossy(bytes).into_owned())
}

/// Returns an attribute's value. The result is `None` for a tensor, a subgraph, and an empty text or list.
fn value(attribute: &Attribute) -> Option<Operand> {
    let Attribute { int, ints, floats, texts, .. } = attribute;
    let items = ints.iter().copied().map(Operand::Int).chain(floats.iter().copied().map(float));
    let items: Vec<Operand> = items.chain(texts.iter().map(|bytes| text(bytes))).collect();
    let list = (!items.is_empty()).then_some(Operand::List(items));
    let written = (!attribute.text.is_empty()).then(|| text(&attribute.text));
    list.or(written).or(int.map(Operand::Int)).or(attribute.float.map(float))
}

/// Returns the defaults of a convolution or a pooling. They depend on the rank of its input, so the runtime does not
/// fill them in.
fn window_defaults(input: Option<&Operand>) -> [(String, Operand); 3] {
    let axes = input.and_then(Operand::shape).map_or(0, |shape| shape.len().saturating_sub(2));
    let repeated = |number, times| Operand::List(vec![Operand::Int(number); times]);
    [("dilations", repeated(1, axes)), ("pads", repeated(0, 2 * axes)), ("strides", repeated(1, axes))]
        .map(|(name, value)| (name.to_owned(), value))
}

/// Returns the attributes of one call, by name. `node` is the node of the file. `kernel` is what runs for it, to which
/// ONNX Runtime has added the defaults of the operator's schema and the attributes of any nodes that it fused. `input`
/// is the first operand.
pub fn attributes(node: Option<&Node>, kernel: Option<&Node>, input: Option<&Operand>) -> BTreeMap<String, Operand> {
    let formula = node.and_then(family).map(|family| family.formula);
    let is_convolution = matches!(formula, Some(Formula::Convolution | Formula::TransposedConvolution));
    let is_pooling = node.is_some_and(|node| matches!(node.op(), "MaxPool" | "AveragePool" | "LpPool"));
    let mut values = BTreeMap::new();
    if is_convolution || is_pooling {
        values.extend(window_defaults(input));
    }
    let written = kernel.into_iter().chain(node).flat_map(|node| &node.proto.attributes);
    values.extend(written.filter_map(|attribute| Some((printable(&attribute.name), value(attribute)?))));
    if is_convolution {
        // This attribute is optional, and only repeats the shape of the weight.
        values.remove("kernel_shape");
    }
    values
}
