//! Checks the lists of operators in `count::aten` against all those that libtorch really has. Each operator must have a
//! formula, count as zero, or be listed here as having no formula on purpose. So a new version of libtorch cannot bring
//! an operator that nobody has classified.

use std::collections::BTreeSet;
use std::ffi::c_char;

use latency_budget_core::count::aten::CallSignature;
use latency_budget_core::count::aten::family::{Family, WEIGHT_NAMES, family};
use latency_budget_core::count::aten::free::is_free;
use latency_budget_core::count::aten::names::{Names, listed_name};
use latency_budget_core::model::{Arithmetic, Operator};

use crate::torch::ffi::copy_lent_text;

/// The operators that are left without a formula on purpose, in groups with a heading.
/// docs/reference/operators-without-formulas.md is generated from these.
const WITHOUT_FORMULA: &[(&str, &str)] = &[
    (
        "Factorisations, solvers and matrix functions",
        "cholesky cholesky_inverse cholesky_solve cholesky_solve_helper geqrf linalg_cholesky_ex linalg_det \
         linalg_eig linalg_eigh linalg_eigvals linalg_householder_product linalg_inv_ex linalg_ldl_factor_ex \
         linalg_ldl_solve linalg_lstsq linalg_lu linalg_lu_factor_ex linalg_lu_solve linalg_matrix_exp \
         linalg_matrix_sqrth linalg_pinv linalg_polar linalg_qr linalg_slogdet linalg_solve_ex \
         linalg_solve_triangular linalg_svd ormqr spsolve svd triangular_solve",
    ),
    (
        "Products whose work depends on what their operands hold",
        "cslt_sparse_mm_search cudnn_attention_forward_no_dropout_inplace hspmm sparse_addmm sparse_mm_reduce_impl \
         sparse_sampled_addmm sparse_sparse_matmul sspaddmm sparse::qlinear sparse::qlinear_dynamic \
         sparse::qlinear_relu sparse::qlinear_relu_dynamic",
    ),
    ("Symmetric memory, where products are shared among devices", "symm_mem::*"),
    (
        "Gradients and optimisers",
        "*_backward *_backward_data *_backward_impl *_backward_input *_backward_overrideable *_backward_weights \
         *_grad *_jvp amp_* fill_mem_eff_dropout_mask fused_adagrad fused_adam fused_adamw fused_sgd fw_primal \
         fw_primal_copy make_dual make_dual_copy get_gradients fsdp::* inductor::accumulate_grad torchvision::*_backward",
    ),
    (
        "Parts of PyTorch's compilers, other runtimes and tests",
        "foobar test_* _inductor_test::* _test::* inductor::mm_plus_mm inductor_prims::* static_runtime::*",
    ),
];

unsafe extern "C" {
    safe fn lb_operator_list() -> *const c_char;
}

/// Returns every overload that libtorch's dispatcher has, with the names of its inputs but no operands.
pub fn operators() -> Vec<CallSignature> {
    // SAFETY: the string is read at once.
    let operators: Vec<_> = serde_json::from_str(&unsafe { copy_lent_text(lb_operator_list()) }.unwrap()).unwrap();
    assert!(operators.len() > 1000);
    operators
}

/// Fails with the names of the operators that have the `fault`.
#[track_caller]
fn assert_none(fault: &str, has_fault: impl Fn(&CallSignature) -> bool) {
    let names: BTreeSet<String> = operators().into_iter().filter(has_fault).map(|operator| operator.name).collect();
    assert!(names.is_empty(), "these {fault}: {names:?}");
}

#[test]
fn every_operator_is_classified() {
    let without_formula = Names::new(WITHOUT_FORMULA.iter().map(|(_, names)| *names));
    assert_none("belong in count/aten/family.rs, count/aten/free.rs or `WITHOUT_FORMULA`", |operator| {
        family(operator).is_none()
            && Operator::from(operator.clone()).arithmetic == Arithmetic::Unknown
            && !without_formula.contains(&listed_name(operator))
    });
}

#[test]
fn no_operator_with_a_formula_is_in_another_list() {
    let without_formula = Names::new(WITHOUT_FORMULA.iter().map(|(_, names)| *names));
    assert_none("are listed twice", |operator| {
        family(operator).is_some() && (is_free(operator) || without_formula.contains(&listed_name(operator)))
    });
}

#[test]
fn no_pattern_makes_a_product_free() {
    const PRODUCTS: [&str; 10] =
        ["mm", "addmm", "bmm", "matmul", "dot", "convolution", "attention", "linear", "rnn", "svd"];
    const NOT_THE_PRODUCT_ITSELF: [&str; 6] = ["prepack", "prepacked", "unpack", "reorder", "quantize", "flatten"];
    assert_none("count as zero", |operator| {
        let has_any = |words: &[&str]| operator.stem().split('_').any(|word| words.contains(&word));
        is_free(operator) && has_any(&PRODUCTS) && !has_any(&NOT_THE_PRODUCT_ITSELF)
    });
}

#[test]
fn every_convolution_has_a_weight_by_a_known_name() {
    assert_none("call their weight something else", |operator| {
        family(operator) == Some(Family::Convolution)
            && !operator.input_names.iter().any(|name| WEIGHT_NAMES.contains(&&**name))
    });
}

#[test]
fn the_manuals_page_lists_those_without_a_formula() {
    const INTRODUCTION: &str = "\
<!-- Generated from src/torch/count_tests/catalogue.rs. -->
# Operators without a formula

The harness cannot count the MACs of these PyTorch operators, because their work is not a fixed number of products or is
no part of inference. If a model calls one, a `macs` or `flops` case that includes the call fails. So does a case with an
operator that is built on one, such as `linalg_inv` or `linalg_svdvals`. To count such an operator as zero, list it in
`ignore_ops`, as [the page on counts](counts.md) describes.

Names are written as on the page of [operators without MACs](operators-without-macs.md). An operator that matches a name
on both pages counts as zero.
";
    crate::testing::assert_lists_operators(
        "docs/reference/operators-without-formulas.md",
        INTRODUCTION,
        WITHOUT_FORMULA,
    );
}
