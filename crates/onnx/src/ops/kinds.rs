//! Names an ONNX operator for reports and budgets. Its *kind* is the name that PyTorch has for the same operation, such
//! as `conv2d` or `layer_norm`. A budget on a kind therefore means the same for an ONNX model as for the PyTorch model
//! that it was exported from.

use latency_budget_core::formats::onnx::proto;
use latency_budget_core::util::display::printable;

use super::families::{Formula, family};
use crate::graph::{Flow, Graph, Node};

/// Returns the operator's own name. It has its domain in front, unless that is one of the usual ones.
pub fn name(node: &proto::Node) -> String {
    printable(&match (&*node.domain, &node.op_type) {
        ("" | "ai.onnx" | "com.microsoft", op) => op.clone(),
        (domain, op) => format!("{}.{op}", domain.trim_start_matches("com.microsoft.")),
    })
}

/// Returns the kind of a node of `graph`. `torch_op` is the PyTorch operator that the node came from, or is empty if
/// that is not known.
pub fn kind(graph: &Graph, node: &Node, torch_op: &str) -> String {
    let is_constant =
        |position| node.input(position).is_some_and(|tensor| graph.tensors[tensor].flow == Flow::Constant);
    let kernel_rank = node.proto.attribute("kernel_shape").map(|shape| shape.ints.len());
    match (torch_op, family(node)) {
        ("scaled_dot_product_attention", _) => "attention".to_owned(),
        ("linear" | "addmm", _) => "linear".to_owned(),
        (_, None) if node.op() == "Gather" && is_constant(0) => "embedding".to_owned(),
        (_, None) => kind_without_a_formula(node, kernel_rank.unwrap_or(2)),
        (_, Some(family)) => {
            let filter = graph.weight(node, family.weight).map_or(&[][..], |weight| &weight.shape);
            let rank = kernel_rank.or(filter.len().checked_sub(2)).unwrap_or(2);
            let is_depthwise = filter.get(1) == Some(&1) && node.proto.int("group") > Some(1);
            match family.formula {
                Formula::Convolution if node.op() == "DeformConv" => format!("deform_conv{rank}d"),
                Formula::Convolution if is_depthwise => format!("depthwise_conv{rank}d"),
                Formula::Convolution => format!("conv{rank}d"),
                Formula::TransposedConvolution => format!("conv_transpose{rank}d"),
                Formula::Product if is_constant(family.weight) && !torch_op.ends_with("mm") && torch_op != "matmul" => {
                    "linear".to_owned()
                }
                Formula::Product => "matmul".to_owned(),
                Formula::Einsum | Formula::Recurrent => node.op().trim_start_matches("DynamicQuantize").to_lowercase(),
                Formula::Attention { .. } | Formula::ProjectedAttention { .. } => "attention".to_owned(),
            }
        }
    }
}

/// Returns the kind of an operator that is in no family. Prefixes that only mark a quantised or fused form are dropped.
/// `rank` is the number of dimensions of a pooling's window.
fn kind_without_a_formula(node: &Node, rank: usize) -> String {
    let op =
        ["QLinear", "Nhwc", "Skip", "Bias"].iter().fold(node.op(), |op, prefix| op.strip_prefix(prefix).unwrap_or(op));
    let kind = match op {
        "" => return snake_case(&node.proto.op_type),
        "MaxPool" => return format!("max_pool{rank}d"),
        "AveragePool" => return format!("avg_pool{rank}d"),
        "GlobalAveragePool" => "adaptive_avg_pool2d",
        "GlobalMaxPool" => "adaptive_max_pool2d",
        "LayerNormalization" | "EmbedLayerNormalization" | "QEmbedLayerNormalization" => "layer_norm",
        "SimplifiedLayerNormalization" | "RMSNormalization" => "rms_norm",
        "BatchNormalization" => "batch_norm",
        "InstanceNormalization" => "instance_norm",
        "GroupNormalization" => "group_norm",
        "FastGelu" => "gelu",
        "QuickGelu" | "Swish" => "silu",
        "HardSigmoid" | "HardSwish" | "PRelu" | "ArgMax" | "ArgMin" | "CumSum" | "TopK" | "NonZero" | "IsNaN" => {
            return op.to_lowercase();
        }
        "Clip" => "clamp",
        "Concat" => "cat",
        "Cast" | "MemcpyFromHost" | "MemcpyToHost" => "to",
        "Equal" => "eq",
        "Greater" => "gt",
        "Less" => "lt",
        "GatherBlockQuantized" => "embedding",
        "NonMaxSuppression" => "nms",
        "QuantizeLinear" | "DynamicQuantizeLinear" => "quantize",
        "DequantizeLinear" => "dequantize",
        "ReorderInput" | "ReorderOutput" => "reorder",
        "Resize" => "upsample",
        op => return snake_case(op.strip_prefix("Reduce").unwrap_or(op)),
    };
    kind.to_owned()
}

/// Turns `LeakyRelu` into `leaky_relu`.
fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for (previous, letter) in ['_'].into_iter().chain(name.chars()).zip(name.chars()) {
        snake.extend((letter.is_uppercase() && previous.is_lowercase()).then_some('_'));
        snake.extend(if letter.is_alphanumeric() { letter } else { '_' }.to_lowercase());
    }
    snake
}
