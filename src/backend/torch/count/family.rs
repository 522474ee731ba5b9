//! Sorts operators into the families that share a formula, and names their kind.

use super::CallSignature;
use crate::model::Operand;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Convolution {
        transposed: bool,
    },
    /// `left` is the input whose last dimension is summed over.
    Linear {
        left: usize,
    },
    Matmul {
        left: usize,
    },
    /// `addbmm`, which also sums over the batch.
    SummedBatch,
    Bilinear,
    Attention,
    MultiHeadAttention,
    EncoderLayer,
    Recurrent,
    RecurrentCell,
}

/// Operators that rearrange a weight share their name with those that use it.
pub fn only_prepares_weights(stem: &str) -> bool {
    ["prepack", "unpack", "reorder", "pack_", "quantize_weight", "cell_params"].iter().any(|word| stem.contains(word))
        && !["unpacked_weight", "prepacked", "pack_mm"].iter().any(|word| stem.contains(word))
}

pub fn family(operator: &CallSignature) -> Option<Family> {
    // Another library's `linear` may be anything.
    const KNOWN: [&str; 8] =
        ["aten", "quantized", "_quantized", "onednn", "mkldnn", "mkl", "prepacked", "mkldnn_prepacked"];
    let stem = operator.stem();
    if !KNOWN.contains(&operator.namespace()) || only_prepares_weights(stem) {
        return None;
    }
    let plain = stem.trim_start_matches("quantized_");
    let has_word = |words: &[&str]| stem.split('_').any(|word| words.contains(&word));
    Some(match plain {
        "convolution" | "convolution_overrideable" => {
            Family::Convolution { transposed: operator.inputs.get(6) == Some(&Operand::Bool(true)) }
        }
        "conv_tbc" => return None,
        _ if has_word(&[
            "conv",
            "conv1d",
            "conv2d",
            "conv3d",
            "convolution",
            "qconv",
            "qconv1d",
            "qconv2d",
            "qconv3d",
        ]) =>
        {
            Family::Convolution { transposed: stem.contains("transpose") }
        }
        "addmm" | "addmm_activation" => Family::Linear { left: 1 },
        _ if stem.contains("pack_mm") || stem == "int4mm_packed_weight_cpu" => Family::Linear { left: 0 },
        _ if has_word(&["linear", "qlinear"]) && !stem.contains("cross_entropy") && !stem.contains("combination") => {
            Family::Linear { left: 0 }
        }
        "matmul" | "linalg_matmul" | "mm" | "bmm" | "mv" | "dot" | "vdot" | "int_mm" | "scaled_mm" => {
            Family::Matmul { left: 0 }
        }
        "addmv" | "baddbmm" => Family::Matmul { left: 1 },
        "addbmm" => Family::SummedBatch,
        "bilinear" | "trilinear" => Family::Bilinear,
        _ if stem.starts_with("scaled_dot_product_") => Family::Attention,
        "native_multi_head_attention" => Family::MultiHeadAttention,
        "transformer_encoder_layer_fwd" => Family::EncoderLayer,
        "lstm" | "gru" | "rnn_tanh" | "rnn_relu" => Family::Recurrent,
        "mkldnn_rnn_layer" => Family::RecurrentCell,
        _ if matches!(
            plain.trim_end_matches("_dynamic"),
            "lstm_cell" | "gru_cell" | "rnn_tanh_cell" | "rnn_relu_cell"
        ) =>
        {
            Family::RecurrentCell
        }
        _ => return None,
    })
}

/// A convolution's weight: the last of its next two operands to have a kernel, since a fused
/// addition puts its other term first. oneDNN's quantized forms have their scales before it.
pub fn convolution_weight(operator: &CallSignature) -> Option<&[i64]> {
    let kernel = |index: usize| operator.inputs.get(index)?.shapes().into_iter().find(|shape| shape.len() >= 3);
    [2, 1, 3].into_iter().find_map(kernel)
}

/// What a person would call the operator, whichever of its forms a format uses.
pub fn kind(operator: &CallSignature) -> String {
    let stem = operator.stem();
    let kind = match family(operator) {
        Some(Family::Convolution { transposed }) => return convolution_kind(operator, transposed),
        Some(Family::Linear { .. }) => "linear",
        Some(Family::Matmul { .. } | Family::SummedBatch) => "matmul",
        Some(Family::Bilinear) => "bilinear",
        Some(Family::Attention | Family::MultiHeadAttention) => "attention",
        Some(Family::EncoderLayer) => "transformer_encoder_layer",
        Some(Family::Recurrent | Family::RecurrentCell) => {
            ["gru", "rnn"].into_iter().find(|cell| stem.contains(cell) && stem != "mkldnn_rnn_layer").unwrap_or("lstm")
        }
        None if stem.contains("batch_norm") => "batch_norm",
        None if stem == "safe_softmax" => "softmax",
        None if stem == "to_copy" => "to",
        None => stem.trim_start_matches("native_").trim_end_matches("_with_indices"),
    };
    kind.to_owned()
}

fn convolution_kind(operator: &CallSignature, transposed: bool) -> String {
    let Some(weight) = convolution_weight(operator) else {
        return operator.stem().to_owned();
    };
    // Quantized one-dimensional convolutions keep a two-dimensional weight.
    let rank = if operator.stem().contains("1d") { 1 } else { weight.len() - 2 };
    let input = operator.inputs[0].shape().unwrap_or_default();
    let channels = input.len().checked_sub(rank + 1).map_or(0, |at| input[at]);
    match transposed {
        true => format!("conv_transpose{rank}d"),
        false if weight[1] == 1 && channels > 1 => format!("depthwise_conv{rank}d"),
        false => format!("conv{rank}d"),
    }
}
