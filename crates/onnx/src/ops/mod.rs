//! What ONNX's operators are: their families, their kinds and their formulas.

mod attributes;
mod formulas;
mod free;
mod kinds;

pub use attributes::attributes;
pub use formulas::{Shapes, macs};
pub use free::is_free;
pub use kinds::{kind, name};

use super::graph::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Convolution,
    TransposedConvolution,
    Product,
    Einsum,
    Recurrent,
    /// Scores and weighted sums. It has the position of the input that holds earlier keys.
    Attention {
        past: usize,
    },
    /// The same after the projections, which it also makes.
    ProjectedAttention {
        past: usize,
    },
}

/// An operator that has MACs.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub formula: Formula,
    /// The positions of its second operand and of its bias.
    pub weight: usize,
    pub bias: Option<usize>,
    /// Whether its other inputs are scales and zero points.
    pub is_quantised: bool,
}

pub fn family(node: &Node) -> Option<Family> {
    use Formula::*;
    let plain = |formula| Family { formula, weight: 1, bias: Some(2), is_quantised: false };
    let quantised = |formula, weight, bias| Family { formula, weight, bias, is_quantised: true };
    Some(match node.op() {
        "Conv" | "FusedConv" | "NhwcConv" | "NhwcFusedConv" => plain(Convolution),
        "DeformConv" => Family { bias: Some(3), ..plain(Convolution) },
        "ConvInteger" => quantised(Convolution, 1, None),
        "QLinearConv" => quantised(Convolution, 3, Some(8)),
        "ConvTranspose" => plain(TransposedConvolution),
        "MatMul"
        | "Gemm"
        | "FusedMatMul"
        | "FusedMatMulActivation"
        | "TransposeMatMul"
        | "FusedGemm"
        | "GemmFastGelu" => plain(Product),
        "MatMulInteger" | "MatMulInteger16" | "MatMulBnb4" | "MatMulFpQ4" => quantised(Product, 1, None),
        "GemmFloat8" => quantised(Product, 1, Some(2)),
        "DynamicQuantizeMatMul" => quantised(Product, 1, Some(4)),
        "MatMulNBits" => quantised(Product, 1, Some(5)),
        "MatMulIntegerToFloat" => quantised(Product, 1, Some(6)),
        "QLinearMatMul" => quantised(Product, 3, None),
        "QGemm" => quantised(Product, 3, Some(6)),
        "Einsum" => plain(Einsum),
        "LSTM" | "GRU" | "RNN" => Family { bias: Some(3), ..plain(Recurrent) },
        "DynamicQuantizeLSTM" => quantised(Recurrent, 1, Some(3)),
        "Attention" if node.proto.domain == "com.microsoft" => plain(ProjectedAttention { past: 4 }),
        "QAttention" => quantised(ProjectedAttention { past: 8 }, 1, Some(2)),
        "Attention" => Family { bias: None, ..plain(Attention { past: 4 }) },
        "MultiHeadAttention" => Family { bias: Some(3), ..plain(Attention { past: 6 }) },
        "GroupQueryAttention" => Family { bias: None, ..plain(Attention { past: 3 }) },
        _ => return None,
    })
}

/// Whether it only changes a tensor's layout, type or device, as all that the runtime inserts does.
pub fn only_moves(node: &Node) -> bool {
    const MOVES: [&str; 13] = [
        "ReorderInput",
        "ReorderOutput",
        "Transpose",
        "Reshape",
        "Squeeze",
        "Unsqueeze",
        "Flatten",
        "Identity",
        "Cast",
        "QuantizeLinear",
        "DequantizeLinear",
        "MemcpyFromHost",
        "MemcpyToHost",
    ];
    MOVES.contains(&node.op())
}
