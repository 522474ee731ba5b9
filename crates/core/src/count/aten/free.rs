//! Lists the PyTorch operators that have no multiply-accumulates by definition, such as activations, norms and copies.
//! They are "free" only in the counts of MACs and FLOPs, and their time is measured like any other. An operator has to
//! be listed here to count as zero, so that an unknown one cannot make a count too low. A test generates the manual's
//! page of these operators from the list.

use std::sync::LazyLock;

use super::call::CallSignature;
use super::names::{Names, listed_name};

/// The heading and the names of each group. docs/reference/operators-without-macs.md is generated from these.
const GROUPS: &[(&str, &str)] = &[
    (
        "Elementwise",
        "abs acos acosh add add_out add_relu* add_scalar* addr asin asinh atan atan2 atanh bessel_* bitwise_* cbrt \
         ceil celu clamp complex conj_physical convert_element_type copysign cos cosh digamma div dropout elu eq erf* \
         exp exp2 expm1 floor floor_divide fmax fmin fmod foreach_abs foreach_acos foreach_add* foreach_asin \
         foreach_atan foreach_ceil foreach_clamp_* foreach_cos* foreach_div foreach_erf* foreach_exp* foreach_floor \
         foreach_frac foreach_lerp foreach_lgamma foreach_log* foreach_maximum foreach_minimum foreach_mul \
         foreach_neg foreach_pow foreach_reciprocal foreach_round foreach_rsqrt foreach_sig* foreach_sin* \
         foreach_sqrt foreach_sub foreach_tan* foreach_trunc frexp fused_dropout gcd ge gelu glu gt hardshrink \
         hardsigmoid hardswish hardtanh heaviside hypot igamma igammac ilshift irshift isfinite isin isinf isnan lcm \
         le leaky_relu lgamma linalg_cross log log10 log1p log2 log_sigmoid_forward lshift lt masked_fill \
         masked_scale maximum minimum mish mul mul_out mul_relu* mul_scalar* native_dropout ndtri ne neg nextafter \
         polar pow prelu prelu_kernel qadd qadd_relu qmul reciprocal relu relu6 remainder round rrelu_with_noise* \
         rshift rsqrt rsub shift_left shift_right_arithmetic sigmoid sign signbit sin sinh softplus softshrink \
         special_* spherical_bessel_j0 sqrt sub tan tanh thnn_fused_gru_cell thnn_fused_lstm_cell threshold \
         transform_bias_rescale_qkv trunc where xlogy zeta torchvision::box_iou_rotated",
    ),
    (
        "Normalisation",
        "batch_norm* cudnn_batch_norm embedding_renorm fused_rms_norm group_norm instance_norm layer_norm log_softmax \
         masked_softmax miopen_batch_norm native_batch_norm* native_group_norm native_layer_norm qbatch_norm2d \
         quantized_batch_norm renorm rms_norm safe_softmax softmax sparse_log_softmax sparse_softmax \
         weight_norm_interface",
    ),
    (
        "Pooling and resampling",
        "adaptive_avg_pool* adaptive_max_pool* affine_grid_generator avg_pool* cudnn_affine_grid_generator \
         cudnn_grid_sampler fractional_max_pool* grid_sampler* max_pool* max_unpool* mkldnn_adaptive_avg_pool2d \
         mkldnn_max_pool* quantized_max_pool* upsample_* torchvision::ps_roi_align torchvision::ps_roi_pool \
         torchvision::qroi_align torchvision::roi_align torchvision::roi_pool",
    ),
    (
        "Reduction",
        "all allclose amax amin aminmax any argmax argmin binary_cross_entropy* bincount count_nonzero ctc_loss \
         cudnn_ctc_loss cummax* cummin* cumprod cumsum dist equal foreach_max foreach_norm foreach_powsum hash_tensor \
         histc histogram* huber_loss is_all_true is_any_true linalg__powsum linalg_vector_norm logcumsumexp logsumexp \
         max mean median min miopen_ctc_loss mode mse_loss multi_margin_loss multilabel_margin_loss_forward nanmedian \
         nansum native_norm nll_loss* norm prod segment_reduce smooth_l1_loss soft_margin_loss sparse_csr_prod \
         sparse_csr_sum sparse_sum std std_mean sum trace unfold_backward var var_mean xor_sum",
    ),
    (
        "Sorting and selection",
        "bucketize kthvalue masked_select multinomial nonzero nonzero_static searchsorted sort topk unique* \
         torchvision::nms torchvision::qnms",
    ),
    (
        "Data movement",
        "alias as_strided* block_diag broadcast_in_dim cat cat_out cat_relu cat_relu_out channel_shuffle chunk_cat \
         clone col2im collapse collapse_view conj constant_pad_nd copy copy_from* copy_strided copy_to detach \
         device_put diag_embed diagonal* embedding embedding_4bit embedding_bag* embedding_byte expand flip \
         foreach_clone foreach_copy gather im2col imag index index_* jagged_to_padded_dense_forward lazy_clone lift \
         lift_fresh lu_unpack masked_scatter mkldnn_reshape mkldnn_transpose narrow neg_view nested_* \
         pack_padded_sequence padded_dense_to_jagged_forward permute pin_memory pixel_shuffle pixel_unshuffle put \
         real reflection_pad* repeat repeat_interleave replication_pad* reshape reshape_alias resize* rev roll rot90 \
         scatter* select select_scatter set shallow_copy_data slice slice_inverse slice_scatter split split_dim \
         split_with_sizes squeeze stack t take to to_dense to_mkldnn to_padded_tensor transpose tril triu unbind \
         unfold unsafe_index* unsafe_masked_index* unsafe_split* unsafe_view unsqueeze values view view_as_* view_of \
         view_of_dtype inductor::reinterpret_tensor",
    ),
    (
        "Creation and bookkeeping",
        "arange assert_* bartlett_window bernoulli binomial blackman_window cauchy cudnn_init_dropout_state data_ptr \
         efficientzerotensor empty* exponential eye fill foreach_zero from_file full full_like functional_assert_* \
         functional_sym_* fused_sdp_choice geometric get_mkldnn_serialized_md hamming_window hann_window \
         has_same_storage_numel iota is_mkldnn_* is_pinned is_same_size is_set_to item kaiser_window \
         linalg_check_errors linspace local_scalar_dense log_normal logspace make_dep_token make_token maximum_value \
         minimum_value nbytes new_* normal* ones ones_like philox_* poisson print q_* qscheme rand* range \
         record_stream sample_dirichlet scalar_tensor sink_tokens standard_gamma sym_* tril_indices triu_indices \
         uniform use_*_ctc_loss zero zeros zeros_like inductor::alloc_from_pool inductor::resize_storage_bytes \
         profiler::* torchvision::cuda_version",
    ),
    (
        "Quantising",
        "choose_qparams* dequantize* fake_quant* fused_moving_avg_obs_fq_helper* int_repr \
         make_per_channel_quantized_tensor make_per_tensor_quantized_tensor quantize_per_* \
         quantization::Bfloat16QuantizedToFloat quantization::FloatToBfloat16Quantized torchao::choose_qparams_affine \
         torchao::dequantize_affine torchao::quantize_affine",
    ),
    (
        "Packing weights, and reading their settings",
        "*_prepack *_prepack_fp16 *_prepack_fp16_legacy *_prepack_legacy conv*_dilation conv*_groups conv*_padding \
         conv*_stride conv*_unpack conv*d_transpose conv2d_unpack_sizes convert_weight_to_int4pack* cslt_compress \
         cudnn_rnn_flatten_weight dyn_quant_pack_4bit_weight fbgemm_linear_quantize_weight fbgemm_pack_* \
         linear_unpack* make_quantized_cell_params* mkl_reorder_linear_weight mkldnn_reorder_* reorder_*_weight \
         unpack_prepacked_sizes_* wrapped_fbgemm_pack_gemm_matrix_fp16 sparse::qlinear_prepack sparse::qlinear_unpack",
    ),
    (
        "Making and reading sparse tensors",
        "ccol_indices coalesce coalesced col_indices convert_indices_from_* copy_sparse_to_sparse crow_indices \
         dense_dim dimI dimV indices is_coalesced nnz row_indices sparse_broadcast_to sparse_compressed_tensor* \
         sparse_coo_tensor* sparse_dim sparse_mask sparse_mask_projection sparse_resize* \
         sparse_semi_structured_apply* sparse_semi_structured_tile spdiags to_sparse* \
         validate_compressed_sparse_indices",
    ),
    ("Fourier transforms", "fft_*"),
    ("Communication", "_c10d_functional::* _c10d_functional_autograd::* _dtensor::* c10d::* c10d_functional::*"),
    ("Image files", "image::*"),
];

/// Whether the operator counts as zero: it is pointwise, or is listed, or is the `_copy` form of one that is listed.
pub fn is_free(operator: &CallSignature) -> bool {
    static LISTED: LazyLock<Names> = LazyLock::new(|| Names::new(GROUPS.iter().map(|(_, names)| *names)));
    let name = listed_name(operator);
    operator.elementwise
        || LISTED.contains(&name)
        || name.strip_suffix("_copy").is_some_and(|view| LISTED.contains(view))
}

#[cfg(test)]
mod tests {
    const INTRODUCTION: &str = "\
<!-- Generated from crates/core/src/count/aten/free.rs. -->
# Operators without MACs

These PyTorch operators add nothing to a model's `macs` or `flops`, because they have no multiply-accumulates by
definition. The same holds for their `_copy` forms, and for every operator that PyTorch tags as pointwise.
[The page on counts](counts.md) has the formulas for the other operators.

Names are written without leading and trailing underscores, and without PyTorch's own namespaces, such as `aten::`,
`prims::` and `quantized::`. A `*` stands for any text.
";

    #[test]
    fn the_manuals_page_lists_the_operators_without_macs() {
        crate::testing::assert_lists_operators("docs/reference/operators-without-macs.md", INTRODUCTION, super::GROUPS);
    }
}
