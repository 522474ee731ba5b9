//! `output_error` limits how far a candidate's outputs lie from its baseline's, on the same inputs.

use crate::support::*;

/// Two tables: the profile `name`, and the one that is its baseline. Each side is a model and its settings.
fn comparison(name: &str, candidate: (&str, &str), baseline: (&str, &str), limit: &str) -> String {
    let ((candidate, candidate_settings), (baseline, baseline_settings)) = (candidate, baseline);
    let budget = format!("baseline.profile = 'base_of_{name}'\ntotal.output_error = '{limit}'");
    profile(name, candidate, &format!("{budget}\n{candidate_settings}"))
        + &profile(&format!("base_of_{name}"), baseline, baseline_settings)
}

fn run_comparisons(tables: &[String]) -> FinishedRun {
    Project::new(&tables.concat()).run(&["output_error"])
}

#[test]
fn the_error_is_relative_to_the_baseline_and_on_the_candidates_inputs() {
    const CASE: &str = "m::total::output_error";
    // The baseline's own inputs have another seed, shape and type.
    let baseline = ("as_it_is", "input_shape = [5]\nseed = 7\ndtype = 'float64'");
    let run = run_comparisons(&[comparison("m", ("a_tenth_more", "input_shape = [3, 4]"), baseline, "9%")]);
    run.assert_over_budget(CASE);
    assert!((run.case(CASE).estimate.unwrap() - 0.1).abs() < 1e-6);
    assert_contains(&run.case(CASE).message, "m's output[0] is 10% from the baseline's, over its 9% budget");
    assert_eq!(run.profile("m").samples, 0);
}

#[test]
fn two_formats_of_a_model_agree_exactly_and_another_precision_does_not() {
    let run = run_comparisons(&[
        // The archive takes no other shape, so the script takes the archive's inputs.
        comparison("scripted", ("stack.scripted.pt", "input_shape = [4, 128]"), ("stack.pt2", ""), "0%"),
        comparison("decomposed", ("parity/stateful.pt2", ""), ("parity/stateful.decomposed.pt2", ""), "0.001%"),
        comparison("halved", ("parity/encoder.pt2", "dtype = 'bfloat16'"), ("parity/encoder.pt2", ""), "0%"),
    ]);
    assert_eq!((run.failures(), run.case_names().len()), (vec!["halved::total::output_error"], 3));
    run.assert_over_budget("halved::total::output_error");
    assert!(run.case("halved::total::output_error").estimate < Some(0.1));
}

#[test]
fn another_shape_fails_and_inputs_that_cannot_be_shared_are_an_error() {
    let inputs = "input_shape = [64, 4]";
    let run = run_comparisons(&[
        comparison("truncated", ("first_row", inputs), ("as_it_is", inputs), "1000%"),
        comparison("unrelated", ("stack.pt2", ""), ("parity/encoder.pt2", ""), "1%"),
    ]);
    run.assert_over_budget("truncated::total::output_error");
    assert_contains(&run.case("truncated::total::output_error").message, "is 1×4, and the baseline's is 64×4");
    run.assert_error("unrelated::total::output_error", "neither side takes the other's inputs");
}

#[test]
fn a_routine_is_compared_by_what_it_returns() {
    let budget = "baseline.profile = 'base'\ntotal.output_error = '50%'";
    let run = run_comparisons(&[
        routine("base", "returns_3_4", ""),
        routine("numbers", "returns_3_5", budget),
        routine("nothing", "stages", budget),
    ]);
    assert_eq!(run.failures(), ["nothing::total::output_error"]);
    assert_eq!(run.case("numbers::total::output_error").estimate, Some(0.2));
    run.assert_error("nothing::total::output_error", "the routine must return a number");
}
