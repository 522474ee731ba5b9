//! Checks the counting formulas on made-up calls. These cover operators that no test model on the CPU can reach, such
//! as those of cuDNN. Most calls take the names and the order of their inputs from libtorch's own schemas.

use latency_budget_core::count::aten::CallSignature;
use latency_budget_core::count::{Counts, Uncounted};
use latency_budget_core::model::{Arithmetic, Call, Inspection, Layout, Metric, Operand, Operator, Subject};
use latency_budget_core::profile::Settings;

use super::catalogue;
use crate::testing::tensor;

/// Makes a call with tensors of these `shapes`, of which the last is the output.
fn operator(name: &str, composite: bool, shapes: &[&[i64]]) -> CallSignature {
    let mut inputs: Vec<Operand> = shapes.iter().map(|shape| tensor(shape)).collect();
    let outputs = inputs.pop().into_iter().collect();
    CallSignature { name: name.into(), composite, elementwise: false, inputs, input_names: Vec::new(), outputs }
}

/// Returns the total MACs of a run with these calls, each of which comes with its depth.
fn total(calls: Vec<(usize, CallSignature)>, ignore_ops: &[String]) -> Result<u64, Uncounted> {
    let inspection = Inspection {
        layers: indexmap::IndexMap::from([(String::new(), 1)]),
        calls: calls
            .iter()
            .enumerate()
            .map(|(operator, (depth, _))| Call { operator, depth: *depth, ..Call::default() })
            .collect(),
        operators: calls.into_iter().map(|(_, signature)| signature.into()).collect(),
        ..Inspection::default()
    };
    let settings = Settings { ignore_ops: ignore_ops.to_vec(), ..Settings::default() };
    Counts::new(&inspection, &settings).value(&Subject::Total, Metric::Macs)
}

/// Makes a call that multiplies a 2×3 by a 3×4 matrix, which is 24 MACs.
fn product(name: &str) -> CallSignature {
    operator(name, true, &[&[2, 3], &[3, 4], &[2, 4]])
}

#[test]
fn an_operator_that_calls_another_counts_once() {
    let calls = vec![
        (0, operator("aten::einsum", true, &[])),
        (1, product("aten::matmul")),
        (2, product("aten::mm")),
        (1, product("aten::mm")),
    ];
    assert_eq!(total(calls, &[]), Ok(48));
}

#[test]
fn another_library_is_never_taken_on_trust() {
    let calls =
        || vec![(0, product("acme::linear")), (1, operator("aten::empty", false, &[])), (0, product("aten::mm"))];
    assert_eq!(total(calls(), &[]), Err(Uncounted::NoFormula(["acme::linear".to_owned()].into())));
    assert_eq!(total(calls(), &["acme::linear".to_owned()]), Ok(24));
}

#[test]
fn a_padded_batch_on_the_fused_path_counts_its_real_lengths() {
    let mut layer = operator("aten::_transformer_encoder_layer_fwd", false, &[&[4_i64][..]; 19]);
    layer.inputs[0] = Operand::Ragged(vec![vec![3, 4], vec![1, 4]]);
    for (index, shape) in [(3, [12, 4]), (5, [4, 4]), (14, [8, 4]), (16, [4, 8])] {
        layer.inputs[index] = tensor(&shape);
    }
    assert_eq!(total(vec![(0, layer)], &[]), Ok(4 * 128 + 2 * 4 * (9 + 1)));
}

/// Returns the MACs of a call with the `given` inputs, which are put in the order of libtorch's own schema.
fn macs_of(name: &str, given: &[(&str, Operand)], output: Operand) -> Option<u64> {
    static OPERATORS: std::sync::LazyLock<Vec<CallSignature>> = std::sync::LazyLock::new(catalogue::operators);
    let takes_all = |known: &CallSignature| given.iter().all(|(name, _)| known.input_names.iter().any(|it| it == name));
    let mut call = OPERATORS.iter().find(|known| known.name == name && takes_all(known)).expect(name).clone();
    let operand = |name: &String| given.iter().find(|(given, _)| given == name).map(|(_, operand)| operand.clone());
    call.inputs = call.input_names.iter().map(|name| operand(name).unwrap_or_default()).collect();
    call.outputs = vec![output];
    if let Arithmetic::Macs(macs) = Operator::from(call).arithmetic { Some(macs) } else { None }
}

#[test]
fn every_convolution_reads_its_own_weight() {
    let image = || tensor(&[1, 2, 7, 7]);
    let kernel = || tensor(&[4, 2, 3, 3]);
    let output = || tensor(&[1, 4, 5, 5]);
    let packed = Operand::List(vec![kernel(), tensor(&[4])]);
    for (name, given) in [
        ("aten::cudnn_convolution", vec![("self", image()), ("weight", kernel())]),
        ("aten::cudnn_convolution_add_relu", vec![("self", image()), ("weight", kernel()), ("z", output())]),
        ("aten::_nnpack_spatial_convolution", vec![("input", image()), ("weight", kernel())]),
        ("quantized::conv2d_add", vec![("qx", image()), ("qaccum", output()), ("packed_weight", packed)]),
    ] {
        assert_eq!(macs_of(name, &given, output()), Some(100 * 18), "{name}");
    }
    let transposed = [("self", output()), ("weight", kernel())];
    assert_eq!(macs_of("aten::cudnn_convolution_transpose", &transposed, image()), Some(100 * 18));
    assert_eq!(macs_of("aten::convolution_backward", &[("weight", kernel())], image()), None);

    // The offsets are not the weight.
    let shapes: [&[i64]; 4] = [&[1, 2, 7, 7], &[4, 2, 3, 3], &[1, 18, 5, 5], &[1, 4, 5, 5]];
    let mut deformable = operator("torchvision::deform_conv2d", false, &shapes);
    deformable.input_names = ["input", "weight", "offset"].map(String::from).into();
    assert_eq!(total(vec![(0, deformable)], &[]), Ok(100 * 18));
}

#[test]
fn attention_kernels_agree_whatever_their_layout() {
    let inputs =
        |shapes: [&[i64]; 3]| ["query", "key", "value"].into_iter().zip(shapes.map(tensor)).collect::<Vec<_>>();
    let heads_first = inputs([&[2, 4, 3, 8], &[2, 2, 5, 8], &[2, 2, 5, 16]]);
    let length_first = inputs([&[2, 3, 4, 8], &[2, 5, 2, 8], &[2, 5, 2, 16]]);
    let expected = Some(2 * 4 * 3 * 5 * (8 + 16));
    for kernel in ["flash", "efficient", "cudnn"] {
        let name = format!("aten::_scaled_dot_product_{kernel}_attention");
        assert_eq!(macs_of(&name, &heads_first, tensor(&[2, 4, 3, 16])), expected, "{name}");
    }
    for (name, lengths) in
        [("aten::_flash_attention_forward", "cum_seq_q"), ("aten::_efficient_attention_forward", "cu_seqlens_q")]
    {
        assert_eq!(macs_of(name, &length_first, tensor(&[2, 3, 4, 16])), expected, "{name}");
        let packed = [&length_first[..], &[(lengths, tensor(&[3]))]].concat();
        assert_eq!(macs_of(name, &packed, tensor(&[2, 3, 4, 16])), None, "{name}");
    }
}

#[test]
fn a_fused_recurrent_layer_counts_its_matrices() {
    let weights = Operand::List([&[24, 4][..], &[24, 6], &[24], &[24]].map(tensor).into());
    let given = [("input", tensor(&[5, 2, 4])), ("weight", weights), ("batch_sizes", Operand::List(Vec::new()))];
    for name in ["aten::_cudnn_rnn", "aten::miopen_rnn"] {
        assert_eq!(macs_of(name, &given, tensor(&[5, 2, 6])), Some(10 * 24 * (4 + 6)), "{name}");
    }
}

#[test]
fn packed_and_compressed_operands_count_the_numbers_that_they_stand_for() {
    let pairs = |shape: &[i64]| Operand::Tensor {
        shape: shape.to_vec(),
        dtype: "float4_e2m1fn_x2".into(),
        layout: Layout::Contiguous,
    };
    for (name, given) in [
        ("aten::_scaled_mm", [("self", pairs(&[3, 32])), ("mat2", pairs(&[32, 16]))]),
        ("aten::_scaled_grouped_mm", [("self", pairs(&[3, 32])), ("mat2", pairs(&[2, 32, 16]))]),
        ("aten::_scaled_grouped_mm_v2", [("self", tensor(&[3, 64])), ("mat2", tensor(&[2, 64, 16]))]),
        ("aten::_weight_int4pack_mm", [("self", tensor(&[3, 64])), ("mat2", tensor(&[2, 2, 32, 1]))]),
        ("aten::_cslt_sparse_mm", [("compressed_A", tensor(&[108])), ("dense_B", tensor(&[64, 16]))]),
        ("aten::_sparse_semi_structured_mm", [("mat1", tensor(&[3, 32])), ("mat2", tensor(&[64, 16]))]),
        ("aten::_sparse_semi_structured_addmm", [("mat1", tensor(&[3, 32])), ("mat2", tensor(&[64, 16]))]),
    ] {
        assert_eq!(macs_of(name, &given, tensor(&[3, 16])), Some(3 * 64 * 16), "{name}");
    }
}

#[test]
fn each_part_of_a_nested_tensor_has_its_own_length() {
    let nested = |shape: fn(i64) -> Vec<i64>| Operand::Ragged(vec![shape(3), shape(5)]);
    let scores = nested(|length| vec![2, length, length]);
    let values = nested(|length| vec![2, length, 8]);
    let weighted = [("self", scores), ("other", values.clone())];
    assert_eq!(macs_of("aten::matmul", &weighted, values.clone()), Some(2 * (9 + 25) * 8));
    let attended = ["query", "key", "value"].map(|name| (name, values.clone()));
    assert_eq!(macs_of("aten::scaled_dot_product_attention", &attended, values), Some(2 * (9 + 25) * 16));
}

#[test]
fn quantising_has_no_macs() {
    let decomposed = "quantize_per_tensor quantize_per_channel quantize_per_token quantize_per_channel_group \
        dequantize_per_tensor dequantize_per_channel dequantize_per_token dequantize_per_channel_group choose_qparams \
        choose_qparams_symmetric choose_qparams_per_token choose_qparams_per_token_asymmetric \
        _choose_qparams_per_token_asymmetric_impl fake_quant_per_channel convert_element_type";
    let affine = ["quantize_affine", "dequantize_affine", "choose_qparams_affine"].map(|it| format!("torchao::{it}"));
    for name in decomposed.split_whitespace().map(|it| format!("quantized_decomposed::{it}")).chain(affine) {
        assert_eq!(total(vec![(0, operator(&name, false, &[]))], &[]), Ok(0), "{name}");
    }
    for name in ["torchao::int_matmul", "acme::linear_prepack"] {
        assert_eq!(total(vec![(0, product(name))], &[]), Err(Uncounted::NoFormula([name.to_owned()].into())));
    }
}
