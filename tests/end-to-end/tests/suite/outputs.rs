//! `output_error`.

use latency_budget::report::Verdict;

use crate::support::*;

const CASE: &str = "m::total::output_error";

fn against(limit: &str) -> String {
    format!("baseline = {{ profile = 'base' }}\ntotal.output_error = '{limit}'\n")
}

/// Each is a model and its settings.
fn compare([model, settings]: [&str; 2], [baseline, its_settings]: [&str; 2], limit: &str) -> Finished {
    let profiles =
        profile("m", model, &format!("{}{settings}", against(limit))) + &profile("base", baseline, its_settings);
    Project::new(&profiles).run(&[CASE])
}

#[test]
fn the_error_is_relative_to_the_baseline_and_on_the_models_inputs() {
    // The baseline's own inputs have another seed, shape and type.
    let run = compare(
        ["a_tenth_more", "input_shape = [3, 4]"],
        ["as_it_is", "input_shape = [5]\nseed = 7\ndtype = 'float64'"],
        "9%",
    );
    assert_eq!(run.case(CASE).verdict, Verdict::Fail);
    assert!((run.case(CASE).estimate.unwrap() - 0.1).abs() < 1e-6);
    assert_contains(&run.case(CASE).message, "m's output[0] is 10% from the baseline's, over its 9% budget");
    assert_eq!(run.profile("m").samples, 0);
}

#[test]
fn two_formats_of_a_model_agree_exactly_and_another_precision_does_not() {
    // The archive takes no other shape, so the script takes the archive's inputs.
    compare(["stack.scripted.pt", "input_shape = [4, 128]"], ["stack.pt2", ""], "0%").assert_green();
    compare(["parity/stateful.pt2", ""], ["parity/stateful.decomposed.pt2", ""], "0.001%").assert_green();
    let halved = compare(["parity/encoder.pt2", "dtype = 'bfloat16'"], ["parity/encoder.pt2", ""], "0%");
    assert_eq!(halved.case(CASE).verdict, Verdict::Fail);
    assert!(halved.case(CASE).estimate < Some(0.1));
}

#[test]
fn another_shape_fails_and_inputs_that_cannot_be_shared_are_an_error() {
    let inputs = "input_shape = [64, 4]";
    let truncated = compare(["first_row", inputs], ["as_it_is", inputs], "1000%");
    assert_eq!(truncated.case(CASE).verdict, Verdict::Fail);
    assert_contains(&truncated.case(CASE).message, "is 1×4, and the baseline's is 64×4");
    compare(["stack.pt2", ""], ["parity/encoder.pt2", ""], "1%")
        .assert_error(CASE, "neither side takes the other's inputs");
}

#[test]
fn a_routine_is_compared_by_what_it_returns() {
    let between = |model, baseline| {
        run(&(routine("m", model, &against("50%")) + &routine("base", baseline, "total.first_run = '60s'")))
    };
    assert_eq!(between("returns_3_5", "returns_3_4").assert_green().case(CASE).estimate, Some(0.2));
    between("stages", "returns_3_4").assert_error(CASE, "the routine must return a number");
}
