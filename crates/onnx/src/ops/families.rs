//! The table of the operators that have multiply-accumulates (MACs): convolutions, matrix products, recurrent layers
//! and attention. Many are quantised or fused forms of one another, and differ only in where their inputs are. For
//! each, the table gives the formula that counts it and the positions of its weight and its bias.

use crate::graph::Node;

/// The way in which an operator's MACs follow from its shapes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Convolution,
    TransposedConvolution,
    /// A matrix product.
    Product,
    Einsum,
    /// An RNN, a GRU or an LSTM.
    Recurrent,
    /// Attention's scores and weighted sums. `past` is the position of the input that holds the earlier keys.
    Attention {
        past: usize,
    },
    /// Attention that also makes the projections of its queries, keys and values.
    ProjectedAttention {
        past: usize,
    },
}

/// What is needed to count an operator that has MACs.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub formula: Formula,
    /// The position of the second operand among the inputs, which is usually a weight.
    pub weight: usize,
    /// The position of the bias, if the operator takes one.
    pub bias: Option<usize>,
    /// Whether the remaining inputs are scales and zero points.
    pub is_quantised: bool,
}

/// Returns the family of a node's operator, or `None` if it has no MACs or is unknown.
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
