//! A profile whose device the machine lacks fails or is skipped, as it asks. It never runs on the CPU instead.

use crate::support::*;

const SKIPPED: &str = "device = 'cuda:99'\nif_unavailable = 'skip'";

#[test]
fn a_missing_device_fails_or_is_skipped_and_never_falls_back() {
    let strict = profile("strict", "stack.pt2", "device = 'cuda:99'\ntotal = '1s'");
    let run = run(&(strict + &profile("m", "stack.pt2", &format!("{SKIPPED}\ntotal = '1s'"))));
    run.assert_error("strict::total::p50", "cuda:99 is not available");
    assert_contains(&run.stdout, "... ignored (cuda:99 is not available");
}

#[test]
fn a_rust_model_that_is_registered_only_with_its_device_is_skipped_without_it() {
    assert_contains(&run(&profile("m", "only_with_a_gpu", SKIPPED)).stdout, "... ignored (cuda:99 is not available");
}
