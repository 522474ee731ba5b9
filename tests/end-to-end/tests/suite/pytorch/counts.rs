//! The MACs, parameters and memory of PyTorch models equal figures that are worked out by formula. A count that cannot
//! be known is an error, and never a guess.

use latency_budget::report::Profile;

use crate::support::*;

/// The MACs of each child of `float_kinds` in scripts/export/count_models.py.
const KINDS: &[(&str, u64)] = &[
    ("conv1d", 2 * 6 * 5 * (4 * 3)),
    ("conv2d_same", 4 * 64 * 27),
    ("conv2d_reflect", 4 * 64 * 27),
    ("conv2d_grouped", 8 * 16 * 18),
    ("conv2d_unbatched", 4 * 16 * 27),
    ("conv3d", 3 * 27 * 16),
    ("transposed1d_unbatched", 4 * 5 * (2 * 3)),
    ("transposed2d", 48),
    ("transposed2d_grouped", 6_144),
    ("transposed3d", 2 * 27 * (3 * 8)),
    ("linear_long", 369_098_752),
    ("linear_vector", 24),
    ("thrice", 30_000),
    ("tied", 8_192),
    ("dot", 7),
    ("matrix_vector", 21),
    ("vector_batch", 42),
    ("broadcast", 10 * 3 * 4 * 6),
    ("addmm", 60),
    ("addmv", 12),
    ("baddbmm", 120),
    ("addbmm", 120),
    ("tensordot", 120),
    ("einsum", 1_024),
    ("einsum_chain", 128),
    ("bilinear", 2 * 5 * 3 * 4),
    ("attention", 6_291_456),
    ("attention_causal", 2 * 8 * 8 * (4 + 4)),
    ("attention_cross", 2 * 3 * 5 * (4 + 6)),
    ("attention_grouped", 8 * 4 * 6 * (16 + 16)),
    ("multi_head", (6 + 10 + 10 + 6) * 256 + 2 * 3 * 5 * (16 + 16)),
    ("encoder_layer", 104_857_600),
    ("lstm", 36_000),
    ("lstm_deep", 10 * 2 * ((24 * (4 + 3) + 18) + (24 * (6 + 3) + 18))),
    ("gru", 10 * (18 * (4 + 6) + 18 * (6 + 6))),
    ("rnn_unbatched", 5 * 2 * 6 * (4 + 6)),
    ("rnn_relu", 10 * 6 * (4 + 6)),
    ("lstm_cell", 2 * 24 * (4 + 6)),
    ("gru_cell", 2 * 18 * (4 + 6)),
];
const PARAMETERS: &[(&str, u64)] = &[
    ("transposed2d", 13),
    ("transposed2d_grouped", 54),
    ("attention", 0),
    ("encoder_layer", 1_577_984),
    ("lstm", 2_560),
    ("linear_long", 16_640),
    ("thrice", 10_100),
    ("tied", 1_024),
    ("tied.1", 1_024),
];
/// `run_decompositions()` rewrites these as elementwise products and sums.
const NO_LONGER_PRODUCTS: [&str; 4] = ["dot", "matrix_vector", "vector_batch", "addmv"];

/// Counts these models, each with its settings, in one run that times nothing. The profiles are in the same order.
fn count(models: &[(&str, &str)]) -> Vec<Profile> {
    let counted = models.iter().map(|(model, settings)| (model, format!("total.params = '1P'\n{settings}")));
    let profiles = run(&numbered_profiles(counted)).assert_green().report.profiles;
    assert_eq!(profiles.len(), models.len());
    for profile in &profiles {
        assert_eq!((profile.total.flops, profile.samples), (profile.total.macs.map(|macs| 2 * macs), 0));
    }
    profiles
}

#[test]
fn every_kind_counts_exactly_in_every_format() {
    let models = ["kinds.traced.pt", "kinds.pt2", "kinds.decomposed.pt2"];
    for (model, profile) in models.into_iter().zip(count(&models.map(|model| (model, "input_shape = [1]")))) {
        let layer = |name| profile.layer(name).unwrap();
        let expected =
            KINDS.iter().filter(|(name, _)| !(model.contains("decomposed") && NO_LONGER_PRODUCTS.contains(name)));
        let wrong: Vec<_> = expected
            .filter(|(name, macs)| layer(name).macs != Some(*macs))
            .map(|(name, macs)| (name, macs, layer(name).macs))
            .collect();
        assert!(wrong.is_empty(), "{model}: {wrong:?} {:?}", profile.warnings);
        for (name, params) in PARAMETERS {
            assert_eq!(layer(name).params, Some(*params), "{name} in {model}");
        }
    }
}

#[test]
fn quantized_and_packed_forms_count_like_their_float_ones() {
    let profile = count(&[("quantized.traced.pt", "input_shape = [1]")]).remove(0);
    let deep_lstm = 2 * 80 * ((10 + 20) + (40 + 20));
    for (name, macs, params) in [
        ("dynamic_linear", 2_048, 2_080),
        ("dynamic_lstm", 15 * deep_lstm, deep_lstm + 8 * 80),
        ("dynamic_gru", 10 * 180, 180 + 36),
        ("dynamic_cell", 2 * 240, 240 + 48),
        ("static_linear", 96, 36),
        ("static_conv1d", 6 * 5 * 12, 78),
        ("static_conv2d", 8 * 16 * 18, 152),
        ("static_transposed", 48, 13),
        ("packed_lstm", 9 * 240, 288),
    ] {
        let layer = profile.layer(name).unwrap();
        assert_eq!((layer.macs, layer.params), (Some(macs), Some(params)), "{name}: {:?}", profile.warnings);
    }
}

#[test]
fn the_example_models_have_their_known_figures() {
    let profiles = count(&[
        ("../../../models/skip_mlp.scripted.pt", "input_shape = [1, 5]"),
        ("../../../models/residual_block.traced.pt", "input_shape = [1, 64, 1280, 720]"),
    ]);
    let figures: Vec<_> = profiles.iter().map(|it| (it.total.macs.unwrap(), it.total.params.unwrap())).collect();
    assert_eq!(figures, [(48, 60), (52_848_230_400, 230_528)]);
}

#[test]
fn fused_paths_count_in_full_and_say_where_their_layers_went() {
    let tables = [
        profile("attention", "fused_attention.scripted.pt", "input_shape = [2, 3, 16]\ntotal.params = '1P'"),
        profile("m", "fused_encoder_layer.scripted.pt", "input_shape = [1, 64, 512]\nlayers.linear1.macs = 1"),
    ];
    let run = run(&tables.concat());
    assert_eq!(run.failures(), ["m::layer::linear1::macs"]);
    assert_eq!(run.profile("attention").total.macs, Some(4 * 6 * 256 + 2 * 3 * 3 * 32));
    assert_eq!((run.profile("m").total.macs, run.profile("m").total.params), (Some(104_857_600), Some(1_577_984)));
    run.assert_error("m::layer::linear1::macs", "was fused into the model");
}

#[test]
fn a_frozen_model_keeps_totals_and_operators_but_not_layers() {
    let budgets = "input_shape = [1, 2]\ntotal = { latency = '1s', macs = 6, params = 9 }\nops.linear = { macs = 6, latency = '1s' }\nlayers.0 = '1s'";
    let run = run(&profile("m", "linear.frozen.pt", budgets));
    assert_eq!(run.failures(), ["m::layer::0::p50"]);
    assert_eq!((run.profile("m").total.macs, run.profile("m").total.params), (Some(6), Some(9)));
    run.assert_error("m::layer::0::p50", "frozen");
}

#[test]
fn forked_work_is_timed_but_not_attributed() {
    let run = run(&profile(
        "m",
        "forks.scripted.pt",
        "input_shape = [1, 4]\ntotal = { latency = '1s', macs = 1 }\nlayers.fc = '1s'",
    ));
    assert_eq!(run.failures(), ["m::total::macs", "m::layer::fc::p50"]);
    run.assert_error("m::layer::fc::p50", "torch.jit.fork");
}

#[test]
fn an_operator_without_a_formula_fails_only_the_counts_that_hold_it() {
    let table = |name, extra| {
        profile(
            name,
            "inverts.scripted.pt",
            &format!("input_shape = [4, 4]\ntotal = {{ latency = '1s', macs = 64 }}\nlayers.fc.macs = 64\n{extra}"),
        )
    };
    let run =
        run(&[table("strict", ""), table("lenient", "ignore_ops = ['linalg_inv']"), table("off", "count = false")]
            .concat());
    assert_eq!(run.failures(), ["strict::total::macs", "off::total::macs", "off::layer::fc::macs"]);
    run.assert_error("strict::total::macs", "no FLOP formula for aten::linalg_inv");
    assert_eq!(["strict", "lenient", "off"].map(|name| run.profile(name).total.macs), [None, Some(64), None]);
}

#[test]
fn memory_is_the_peak_of_live_tensors() {
    // Each product is 64 KiB, and only its input must live beside it.
    for profile in count(&["stack.pt2", "stack_heavy.scripted.pt"].map(|model| (model, "input_shape = [128, 128]"))) {
        assert_eq!(profile.total.memory_bytes, Some(2 * 65_536), "{}", profile.name);
    }
}

#[test]
fn a_rust_model_gets_every_budget() {
    let budgets = "input_shape = [2, 4]\ndtype = 'float64'\nconfidence = 0.5\n\
        total = { latency = '1s', throughput = 2, first_run = '60s', memory = '96B', macs = 24, flops = 48, params = 15 }\n\
        layers.'head.fc' = { latency = '1s', share = '100%', macs = 24, params = 15 }\nops.relu = { latency = '1s', share = '100%' }";
    let project = Project::new(&profile("m", "two_layers", budgets));
    let run = project.run(&[]).assert_green();
    assert!(run.report.cases.iter().filter(|case| case.lower == case.upper).all(|case| case.estimate == case.limit));
    assert_eq!(run.report.cases.len(), 13);
    let program = project.run_command(project.command(&[]).env("MEASURE_FROM_A_PROGRAM", "m")).assert_green();
    assert_eq!(program.stdout, "[(\"head\", Some(0)), (\"head.fc\", Some(24))]\n");
}
