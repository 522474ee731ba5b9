//! The MACs and parameters of ONNX operators equal figures that are worked out by formula, and an operator without a
//! formula is never counted as nothing.

use super::*;

#[test]
fn attention_and_products_of_every_form_are_counted() {
    let run = run_without_libtorch(&table("m", "operators", "total.macs = '1G'")).assert_green();
    let (tokens, width) = (2 * 5, 32);
    let attention = |keys| tokens * keys * 2 * width;
    let projected = tokens * width * 3 * width + attention(5);
    let mut expected = [
        ("attention", projected, 32 * 96 + 96),
        ("quantised", projected, 32 * 96 + 96),
        ("cross", attention(7), 0),
        ("standard", attention(7), 0),
        ("grouped", attention(5), 0),
        ("nbits", tokens * width * 8, 32 * 8),
        ("dynamic", tokens * width * 6, 32 * 6),
        ("transposed", 2 * 32 * 32 * 5, 0),
        ("gemm", 4 * 4 * 3, 0),
        ("einsum", tokens * 7 * width, 0),
        ("lstm", tokens * 12 * (32 + 3), 12 * (32 + 3)),
        ("deconv", tokens * width * 4 * 3, 5 * 4 * 3),
    ];
    let layers = run.profile("m").layers.iter();
    let mut counted: Vec<_> = layers.map(|it| (it.name.as_str(), it.macs.unwrap(), it.params.unwrap())).collect();
    counted.sort();
    expected.sort();
    assert_eq!(counted, expected);
}

#[test]
fn quantising_changes_neither_the_kinds_that_have_macs_nor_the_parameters() {
    let forms = ["net", "net.legacy", "net.dynamic", "net.qdq", "net.legacy.qoperator"];
    let tables = forms.iter().enumerate().map(|(index, form)| table(&format!("m{index}"), form, "total.macs = '1G'"));
    for profile in run_without_libtorch(&tables.collect::<String>()).assert_green().report.profiles {
        let kinds: Vec<_> = profile.ops.iter().filter(|op| op.macs > Some(0)).map(|op| op.kind.as_str()).collect();
        assert_eq!(kinds, ["conv2d", "depthwise_conv2d", "linear"], "{}", profile.name);
        // Each folded batch norm leaves a bias in place of its two vectors.
        assert_eq!(profile.total.params, Some(448 + 2 * (144 + 16 + 272) + 272 + 256 + 68), "{}", profile.name);
    }
}

#[test]
fn an_operator_with_no_formula_fails_the_count_by_name() {
    let budgets = "total.macs = 8\nlayers.square.macs = 8\n";
    let run = run_without_libtorch(
        &(table("m", "inverts", budgets) + &table("ignored", "inverts", &format!("{budgets}ignore_ops = ['Inverse']"))),
    );
    assert_eq!(run.failures(), ["m::total::macs"]);
    run.assert_error("m::total::macs", "no FLOP formula for Inverse");
}

#[test]
fn a_function_is_never_counted_as_nothing_and_the_advice_works() {
    let budgets = "total = { macs = 24, params = 24 }\nignore_ops = ['Dense']";
    let run = run_without_libtorch(&(table("m", "function", budgets) + &table("inlined", "function_inlined", budgets)));
    assert_eq!(run.failures(), ["m::total::macs", "m::total::params"]);
    run.assert_error("m::total::macs", "onnx.inliner.inline_local_functions");
    assert_eq!((run.profile("inlined").total.macs, run.profile("inlined").total.params), (Some(24), Some(24)));
}
