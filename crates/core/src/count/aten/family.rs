//! Lists the PyTorch operators that do multiply-accumulates, in families that share a formula. PyTorch has many
//! operators for the same arithmetic, such as one convolution for each library and type. The family also decides an
//! operator's *kind*, the name such as `conv2d` under which budgets and reports group it. To count a new operator, add
//! its name to `MEMBERS`.

use std::sync::LazyLock;

use super::call::CallSignature;
use super::names::{Names, listed_name};
use crate::model::Operand;

/// A group of operators whose multiply-accumulates follow from their operands in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Convolution,
    DeformableConvolution,
    /// A convolution whose weight has the shape `[kernel, inputs, outputs]`.
    TimeFirstConvolution,
    /// A product with a weight. `left` is the index of the input whose last dimension is summed over.
    Linear {
        left: usize,
    },
    /// A product of any two tensors, with `left` as for `Linear`.
    Matmul {
        left: usize,
    },
    /// An operator that counts as a `Matmul`, but keeps its own name as its kind.
    LikeMatmul {
        left: usize,
    },
    /// A product with a compressed 2:4 matrix on the left. Only the input at `right` shows the summed dimension.
    HalfSparse {
        right: usize,
    },
    /// One product for each expert of a mixture.
    Grouped,
    /// Dot products along one dimension of two tensors that broadcast.
    VectorProducts,
    /// `addbmm`, which also sums over the batch.
    SummedBatch,
    Bilinear,
    /// Attention on tensors of the shape `[.., heads, length, width]`.
    Attention,
    /// Attention on tensors of the shape `[batch, length, heads, width]`.
    LengthFirstAttention,
    /// Attention together with its input and output projections.
    MultiHeadAttention,
    /// A whole `TransformerEncoderLayer` on its fused path.
    EncoderLayer,
    /// All the layers and steps of an RNN, a GRU or an LSTM.
    Recurrent,
    /// One layer of such a network, with its two weight matrices as separate inputs.
    RecurrentCell,
}

/// The operators of each family. They are spelled out, because gradients, packing and accessors have similar names.
const MEMBERS: &[(Family, &str)] = &[
    (
        Family::Convolution,
        "conv1d conv1d_dynamic conv1d_relu conv2d conv2d_add conv2d_add_relu conv2d_clamp_run conv2d_dynamic \
         conv2d_relu conv2d_run conv3d conv3d_dynamic conv3d_relu conv_depthwise2d conv_depthwise3d convolution \
         convolution_mode convolution_overrideable convolution_pointwise cudnn_convolution cudnn_convolution_add_relu \
         cudnn_convolution_relu miopen_convolution miopen_convolution_add_relu miopen_convolution_relu \
         miopen_depthwise_convolution mkldnn_convolution mps_convolution nnpack_spatial_convolution qconv*_pointwise \
         slow_conv2d_forward slow_conv3d slow_conv3d_forward slow_conv_dilated2d slow_conv_dilated3d thnn_conv2d \
         conv2d_transpose_clamp_run conv_transpose1d conv_transpose2d conv_transpose3d conv_transpose*_dynamic \
         convolution_transpose_pointwise cudnn_convolution_transpose miopen_convolution_transpose \
         mps_convolution_transpose slow_conv_transpose2d slow_conv_transpose3d",
    ),
    (Family::DeformableConvolution, "torchvision::deform_conv2d"),
    (Family::TimeFirstConvolution, "conv_tbc"),
    (
        Family::Linear { left: 0 },
        "fbgemm_linear_fp16_weight* fbgemm_linear_int8_weight* int4mm_packed_weight_cpu linear linear_clamp_run \
         linear_dynamic* linear_leaky_relu linear_pointwise linear_relu* linear_tanh linear_with_input_q_dq_* \
         mixed_dtypes_linear mkl_linear mkldnn_linear qlinear_pointwise sparse_semi_structured_linear \
         weight_int4pack_mm* weight_int8pack_mm wrapped_fbgemm_linear_fp16_weight wrapped_quantized_linear \
         wrapped_quantized_linear_prepacked",
    ),
    (Family::Linear { left: 1 }, "addmm addmm_activation"),
    (Family::Matmul { left: 0 }, "bmm dot int_mm linalg_matmul matmul mm mv scaled_mm vdot"),
    (Family::Matmul { left: 1 }, "addmv baddbmm"),
    (
        Family::LikeMatmul { left: 0 },
        "cdist cdist_forward dyn_quant_matmul_4bit euclidean_dist foreach_mm pdist pdist_forward scaled_mm_v2",
    ),
    (Family::LikeMatmul { left: 1 }, "compute_linear_combination scaled_addmm"),
    (Family::HalfSparse { right: 1 }, "cslt_sparse_mm"),
    (Family::HalfSparse { right: 2 }, "sparse_semi_structured_mm"),
    (Family::HalfSparse { right: 3 }, "sparse_semi_structured_addmm"),
    (Family::Grouped, "grouped_mm scaled_grouped_mm scaled_grouped_mm_v2 transformers::grouped_mm_fallback"),
    (Family::VectorProducts, "linalg_vecdot"),
    (Family::SummedBatch, "addbmm"),
    (Family::Bilinear, "bilinear trilinear"),
    (
        Family::Attention,
        "cudnn_attention_forward scaled_dot_product_attention scaled_dot_product_attention_math \
         scaled_dot_product_attention_math_for_mps scaled_dot_product_*_attention \
         scaled_dot_product_flash_attention_for_cpu scaled_dot_product_fused_attention_overrideable \
         triton_scaled_dot_attention",
    ),
    (
        Family::LengthFirstAttention,
        "efficient_attention_forward flash_attention_forward flash_attention_forward_no_dropout_inplace",
    ),
    (Family::MultiHeadAttention, "native_multi_head_attention triton_multi_head_attention"),
    (Family::EncoderLayer, "transformer_encoder_layer_fwd"),
    (Family::Recurrent, "cudnn_rnn gru lstm lstm_mps miopen_rnn quantized_gru quantized_lstm rnn_relu rnn_tanh"),
    (
        Family::RecurrentCell,
        "gru_cell lstm_cell mkldnn_rnn_layer quantized_*_cell quantized_*_cell_dynamic rnn_relu_cell rnn_tanh_cell",
    ),
];

/// Returns the operator's family, if it has a formula.
pub fn family(operator: &CallSignature) -> Option<Family> {
    static FAMILIES: LazyLock<Vec<(Family, Names)>> =
        LazyLock::new(|| MEMBERS.iter().map(|(family, names)| (*family, Names::new([*names]))).collect());
    let name = listed_name(operator);
    FAMILIES.iter().find(|(_, names)| names.contains(&name)).map(|(family, _)| *family)
}

impl Family {
    /// Whether an operand of these operators is always a weight, and never an activation.
    pub fn takes_weights(self) -> bool {
        use Family::*;
        let of_any_tensors = matches!(
            self,
            Matmul { .. }
                | LikeMatmul { .. }
                | Grouped
                | VectorProducts
                | SummedBatch
                | Attention
                | LengthFirstAttention
        );
        !of_any_tensors
    }
}

/// The names that convolutions give their weight. It is found by name since its position varies, and since the other
/// term of a fused addition can look the same.
pub const WEIGHT_NAMES: [&str; 5] = ["weight", "packed_weight", "qw", "W", "W_prepack"];

/// Returns the shape of a convolution's weight, which may be packed together with its bias.
pub fn convolution_weight(operator: &CallSignature) -> Option<&[i64]> {
    let weight = WEIGHT_NAMES.into_iter().find_map(|name| operator.input_named(name))?;
    weight.shapes().into_iter().find(|shape| shape.len() >= 3)
}

pub fn is_transposed(convolution: &CallSignature) -> bool {
    convolution.stem().contains("transpose") || convolution.input_named("transposed") == Some(&Operand::Bool(true))
}

/// Returns the operator's kind, which is the same whichever of its many forms a format or a device uses.
pub fn kind(operator: &CallSignature, family: Option<Family>) -> String {
    let stem = operator.stem();
    let kind = match family {
        Some(Family::Convolution) => return convolution_kind(operator),
        Some(Family::Linear { .. }) => "linear",
        Some(Family::Matmul { .. } | Family::SummedBatch) => "matmul",
        Some(Family::Bilinear) => "bilinear",
        Some(Family::Attention | Family::LengthFirstAttention | Family::MultiHeadAttention) => "attention",
        Some(Family::EncoderLayer) => "transformer_encoder_layer",
        Some(Family::Recurrent | Family::RecurrentCell) => {
            ["gru", "rnn"].into_iter().find(|cell| stem.contains(cell) && stem != "mkldnn_rnn_layer").unwrap_or("lstm")
        }
        Some(Family::Grouped) => stem.trim_end_matches("_fallback"),
        _ if stem.contains("batch_norm") => "batch_norm",
        _ if stem == "safe_softmax" => "softmax",
        _ if stem == "to_copy" => "to",
        _ => stem.trim_start_matches("native_").trim_end_matches("_with_indices"),
    };
    kind.to_owned()
}

/// Returns a kind such as `conv2d`, `depthwise_conv2d` or `conv_transpose1d`.
fn convolution_kind(operator: &CallSignature) -> String {
    let Some(weight) = convolution_weight(operator) else {
        return operator.stem().to_owned();
    };
    // Quantized one-dimensional convolutions keep a two-dimensional weight.
    let rank = if operator.stem().contains("1d") { 1 } else { weight.len() - 2 };
    let input = operator.inputs[0].shape().unwrap_or_default();
    let channels = input.len().checked_sub(rank + 1).map_or(0, |at| input[at]);
    match is_transposed(operator) {
        true => format!("conv_transpose{rank}d"),
        false if weight[1] == 1 && channels > 1 => format!("depthwise_conv{rank}d"),
        false => format!("conv{rank}d"),
    }
}
