//! The MACs of mixtures of experts, low-bit products, distances and Fourier transforms equal figures that are worked
//! out by formula.

use latency_budget::internals::{InProcess, Instrumentation};
use latency_budget::tch::Tensor;

use crate::support::pytorch_records::RecordedModel;
use crate::support::*;

/// The MACs of each child of `rarer_kinds` in scripts/export/count_models.py.
const KINDS: &[(&str, u64)] = &[
    ("experts", 12_288),
    ("grouped_columns", 8 * 16 * 24),
    ("grouped_sums", 8 * 32 * 24),
    ("grouped_stacks", 4 * 8 * 16 * 24),
    ("scaled", 16 * 32 * 48),
    ("eight_bit_weights", 3 * 64 * 16),
    ("four_bit_weights", 3 * 64 * 16),
    ("four_bit_dynamic", 3 * 64 * 16),
    ("cdist", 2 * 3 * 5 * 4),
    ("cdist_manhattan", 30 * 5 * 4),
    ("cdist_by_product", 30 * 5 * 4),
    ("pdist", 10 * 4),
    ("conv_tbc", 5 * 2 * 6 * (3 * 4)),
    ("vecdot", 2 * 5 * 3),
    ("spectrum", 1_984),
    ("there_and_back", 0),
    ("affine_grid", 0),
];
/// `run_decompositions()` writes the first as a product with two more columns, and the second elementwise.
const ONCE_DECOMPOSED: &[(&str, u64)] = &[("cdist_by_product", 30 * 5 * (4 + 2)), ("vecdot", 0)];

/// Runs the profiles `m0` and `m1`, which have the same budgets.
fn count_both(models: [&str; 2], budgets: &str) -> FinishedRun {
    run(&numbered_profiles(models.map(|model| (model, budgets)))).assert_green()
}

#[test]
fn every_special_operator_counts_exactly() {
    let run = count_both(["rarer_kinds.pt2", "rarer_kinds.decomposed.pt2"], "total.macs = '1G'");
    for (profile, exceptions) in [("m0", &[][..]), ("m1", ONCE_DECOMPOSED)] {
        for kind in KINDS {
            let (name, macs) = exceptions.iter().find(|(name, _)| *name == kind.0).unwrap_or(kind);
            assert_eq!(run.profile(profile).layer(name).unwrap().macs, Some(*macs), "{name} in {profile}");
        }
    }
}

#[test]
fn newest_libtorch_counts_a_product_that_is_scaled_by_a_recipe() {
    let run = count_both(["scaled_by_recipe.pt2", "scaled_by_recipe.decomposed.pt2"], "total.macs = '1G'");
    assert_eq!(["m0", "m1"].map(|name| run.profile(name).total.macs), [Some(16 * 32 * 48); 2]);
}

#[test]
fn a_mixture_counts_only_the_experts_that_each_token_meets() {
    let (router, experts) = (5 * 16 * 4, 5 * 2 * (3 * 16 * 24));
    let budgets = "total.macs = '1G'\nops.grouped_mm.macs = '1G'";
    let run = count_both(["mixture_bfloat16.pt2", "experts/mixture.pt2"], budgets);
    for name in ["m0", "m1"] {
        assert_eq!(run.profile(name).total.macs, Some(router + experts), "{name}");
        assert_eq!(run.case(&format!("{name}::op::grouped_mm::macs")).estimate, Some(experts as f64), "{name}");
    }
}

#[test]
fn the_operator_that_stands_in_for_that_of_transformers_gives_its_outputs() {
    let _lock = in_process_lock();
    let model = RecordedModel::formats_of(&fixture("experts"), "mixture").remove(0);
    let outputs = InProcess::load(&model.folder, &model.settings).unwrap().outputs(Instrumentation::Plain).unwrap();
    let recorded = Tensor::read_safetensors(model.tensors_file()).unwrap();
    let (_, expected) = recorded.iter().find(|(name, _)| name == "output0").unwrap();
    assert!(expected.abs().max().double_value(&[]) > 0.1 && outputs[0].allclose(expected, 1e-4, 1e-4, false));
}
