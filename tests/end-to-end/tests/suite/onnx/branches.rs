//! Only the branch of an `If` that ran is counted and timed, even where both branches give their nodes the same names,
//! as those of Optimum's merged decoders do.

use super::*;

/// Returns each layer with its calls and MACs, and the calls of all the products together.
fn counted(run: &FinishedRun, name: &str) -> (Vec<(String, u64, u64)>, u64) {
    let profile = run.profile(name);
    assert!(profile.layers.iter().all(|layer| layer.self_ns > Some(0.0)), "{name}: {:?}", profile.layers);
    let layers = profile.layers.iter().map(|it| (it.name.clone(), it.calls, it.macs.expect(name)));
    (layers.collect(), profile.ops.iter().filter(|op| op.macs > Some(0)).map(|op| op.calls).sum())
}

fn expected(tokens: u64) -> (Vec<(String, u64, u64)>, u64) {
    (vec![("fc".to_owned(), 1, tokens * 8 * 8), ("head".to_owned(), 1, tokens * 8 * 10)], 2)
}

fn run_both_branches(file: &str) -> FinishedRun {
    let table = |name: &str, flag: bool| {
        let inputs = format!("inputs = [{{ name = 'use_cache_branch', value = {flag} }}]");
        profile(name, &format!("causes/{file}.onnx"), &inputs)
    };
    run_without_libtorch(&(table("step", true) + &table("prompt", false))).assert_green()
}

#[test]
fn only_the_branch_that_ran_is_counted_and_timed() {
    for file in ["merged", "merged_alike_once_optimised", "merged_nested"] {
        let run = run_both_branches(file);
        assert_eq!([counted(&run, "step"), counted(&run, "prompt")], [expected(1), expected(4)], "{file}");
    }
}

#[test]
fn one_name_can_be_a_product_in_one_branch_and_no_product_in_the_other() {
    let run = run_both_branches("merged_with_other_types");
    assert_eq!(counted(&run, "prompt"), expected(4));
    assert_eq!(counted(&run, "step"), (vec![("fc".to_owned(), 1, 0), ("head".to_owned(), 1, 80)], 1));
}

#[test]
fn a_branch_that_the_optimiser_chose_in_advance_is_the_one_that_is_counted() {
    let table = |name: &str, flag: bool| profile(name, &format!("causes/merged_fixed_{flag}.onnx"), "");
    let run = run_without_libtorch(&(table("step", true) + &table("prompt", false))).assert_green();
    assert_eq!([counted(&run, "step"), counted(&run, "prompt")], [expected(1), expected(4)]);
}
