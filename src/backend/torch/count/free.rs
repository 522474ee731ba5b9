//! The operators that have no multiply-accumulates by definition.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::CallSignature;
use super::family::only_prepares_weights;

/// Each group's heading and names. docs/operators-without-macs.md is generated from these.
const GROUPS: [(&str, &str); 7] = [
    (
        "Elementwise",
        "abs add add_relu* add_scalar* addr celu clamp complex copysign dropout elu eq fake_quantize* \
         floor_divide fused_dropout gcd ge gelu glu gt hardswish heaviside ilshift irshift isin lcm le leaky_relu \
         log_sigmoid_forward lt masked_fill masked_scale mish mul mul_relu* mul_scalar* native_dropout ne polar \
         prelu prelu_kernel qadd qadd_relu qmul relu6 rrelu_with_noise* rsub sigmoid special_* \
         thnn_fused_gru_cell thnn_fused_lstm_cell threshold transform_bias_rescale_qkv xlogy dequantize* \
         quantize_per_* choose_qparams* int_repr convert_element_type",
    ),
    (
        "Normalisation",
        "batch_norm* cudnn_batch_norm miopen_batch_norm native_batch_norm* qbatch_norm2d quantized_batch_norm \
         group_norm native_group_norm instance_norm layer_norm native_layer_norm fused_rms_norm rms_norm renorm \
         embedding_renorm weight_norm_interface softmax log_softmax masked_softmax safe_softmax",
    ),
    (
        "Pooling and resampling",
        "adaptive_avg_pool* adaptive_max_pool* avg_pool* fractional_max_pool* max_pool* max_unpool* \
         mkldnn_max_pool* mkldnn_adaptive_avg_pool2d quantized_max_pool* upsample_* grid_sampler* \
         cudnn_grid_sampler torchvision::roi_align torchvision::roi_pool torchvision::ps_roi_align \
         torchvision::ps_roi_pool",
    ),
    (
        "Reduction",
        "all allclose amax amin aminmax any argmax argmin bincount count_nonzero cummax* cummin* cumprod cumsum \
         dist equal histc histogram* is_all_true is_any_true linalg__powsum linalg_vector_norm logcumsumexp \
         logsumexp max mean median min mode nanmedian nansum norm prod segment_reduce std std_mean sum trace var \
         var_mean binary_cross_entropy* huber_loss mse_loss nll_loss* smooth_l1_loss soft_margin_loss",
    ),
    (
        "Sorting and selection",
        "bucketize kthvalue masked_select multinomial nonzero nonzero_static searchsorted sort topk unique* \
         torchvision::nms",
    ),
    (
        "Data movement",
        "alias as_strided* block_diag cat cat_relu channel_shuffle chunk_cat clone col2im conj constant_pad_nd \
         copy copy_from* detach diag_embed diagonal* embedding embedding_4bit embedding_bag* embedding_byte \
         expand flip gather im2col index index_* lazy_clone lift lift_fresh masked_scatter mkldnn_reshape \
         mkldnn_transpose narrow neg_view nested_* pack_padded_sequence permute pin_memory pixel_shuffle \
         pixel_unshuffle put reflection_pad* repeat repeat_interleave replication_pad* reshape reshape_alias \
         resize* roll rot90 scatter* select select_scatter set slice slice_scatter split split_with_sizes squeeze \
         stack t take to to_dense to_mkldnn to_padded_tensor transpose tril triu unbind unfold unsafe_index* \
         unsafe_masked_index* unsafe_split* unsafe_view unsqueeze values view view_as_* \
         make_per_channel_quantized_tensor make_per_tensor_quantized_tensor",
    ),
    (
        "Creation and bookkeeping",
        "arange bartlett_window bernoulli blackman_window efficientzerotensor empty* exponential eye fill full \
         full_like hamming_window hann_window kaiser_window linspace logspace new_* normal* ones ones_like \
         poisson rand* range scalar_tensor tril_indices triu_indices uniform zero zeros zeros_like assert_* \
         functional_assert_* fused_sdp_choice is_pinned is_same_size is_set_to linalg_check_errors \
         local_scalar_dense print q_* qscheme record_stream sym_* profiler::*",
    ),
];

/// Whole names, and the beginnings of those that end with `*`.
static LISTED: LazyLock<(HashSet<&str>, Vec<&str>)> = LazyLock::new(|| {
    let names = GROUPS.iter().flat_map(|(_, names)| names.split_whitespace());
    let (prefixes, whole): (Vec<&str>, Vec<&str>) = names.partition(|name| name.ends_with('*'));
    (whole.into_iter().collect(), prefixes.into_iter().map(|prefix| prefix.trim_end_matches('*')).collect())
});

pub fn is_free(operator: &CallSignature) -> bool {
    let stem = operator.stem();
    let listed = |name: &str| LISTED.0.contains(name) || LISTED.1.iter().any(|prefix| name.starts_with(prefix));
    match operator.namespace() {
        _ if operator.elementwise => true,
        "aten" | "prims" | "quantized" | "_quantized" | "quantized_decomposed" | "mkldnn" | "onednn" => {
            listed(stem) || stem.strip_suffix("_copy").is_some_and(listed) || only_prepares_weights(stem)
        }
        namespace => listed(&format!("{namespace}::{stem}")),
    }
}

#[test]
fn the_manuals_page_lists_these() {
    const INTRODUCTION: &str = "\
<!-- Generated from src/backend/torch/count/free.rs. -->
# Operators without MACs

These count as zero by definition, as do every operator that PyTorch tags as pointwise and those that pack, unpack or
reorder a weight. Names leave out `aten::` and leading and trailing underscores, and `*` stands for any ending. Their
quantized and `_copy` forms count as zero too. [Counts](counts.md) has the formulas for the rest.
";
    crate::testing::assert_lists_operators("docs/operators-without-macs.md", INTRODUCTION, &GROUPS);
}
