//! Tests of which layers a failure names, and of the runs that are taken to find them.

use super::*;

fn stem_doubled() -> ScriptedMachine {
    ScriptedMachine::new(|when| [if when.baseline { 1.0 } else { 3.0 }, 3.99, 0.01])
}

#[test]
fn an_absolute_limit_ranks_layers_by_what_they_added_if_there_is_a_baseline() {
    for (budget, by_size, added) in [
        ("total.latency = '5.5ms'", "slowest       block.big", "+2 ms         stem: "),
        ("total.params = 5000", "largest       block.big", "+2 k          stem: "),
    ] {
        let message = |rest: &str| stem_doubled().check(&format!("{budget}\n{rest}")).cases.remove(0).message;
        assert!(message("").contains(by_size), "{}", message(""));
        for rest in ["", "total.slowdown = '90%'", "total.output_error = '900%'"] {
            let message = message(&format!("{BASELINE}\n{rest}"));
            assert!(message.contains(added) && !message.contains("block.big"), "{message}");
        }
    }
}

#[test]
fn a_baseline_that_is_over_the_limit_too_says_so_and_puts_no_line_to_blame() {
    let case = stem_doubled().check(&format!("{BASELINE}\ntotal.latency = '1ms'")).cases.remove(0);
    assert!(
        case.message.contains("5 ms, which is over the budget too") && case.message.contains("slowest       block.big"),
        "{}",
        case.message
    );
    assert_eq!(case.cause, None);
}

#[test]
fn a_baseline_that_no_case_needs_is_not_run_for_a_pass() {
    let script = stem_doubled();
    assert_eq!(verdicts(&script.check(&format!("{BASELINE}\ntotal = '1s'"))), [Pass]);
    assert_eq!(script.started.take(), [false]);
}

#[test]
fn a_tail_names_the_layer_that_stalls_and_not_the_one_that_is_usually_slowest() {
    for (statistic, every) in [("p99", 40), ("mean", 7)] {
        let script = noisy(move |when| [1.0, 3.99, if when.call % every == 5 { 300.0 } else { 0.01 }]);
        let case = script.check(&format!("total.latency.{statistic} = '10ms'")).cases.remove(0);
        let after_the_runs = case.message.split_once("beyond their medians:\n").expect(&case.message).1;
        assert!(after_the_runs.lines().next().unwrap().ends_with("ms       block.tiny"), "{}", case.message);
        assert!(!case.message.contains("block.big"), "{}", case.message);
    }
}

#[test]
fn a_tail_that_is_high_only_because_every_run_is_names_the_slowest_layer() {
    let message = noisy(|_| STEADY).check("total.latency.p90 = '1ms'").cases.remove(0).message;
    assert!(message.contains("slowest       block.big"), "{message}");
}

#[test]
fn a_layer_that_explains_next_to_nothing_is_not_blamed() {
    let script = ScriptedMachine::new(|when| if when.baseline { STEADY } else { [1.08, 4.3, 0.02] });
    let case = script.check(&format!("{BASELINE}\ntotal.slowdown = '1%'")).cases.remove(0);
    assert!(case.message.contains("no layer stands out") && case.cause.is_none(), "{}", case.message);
}

#[test]
fn the_cases_that_one_layer_fails_are_one_failure_and_another_layer_has_its_own() {
    let script = ScriptedMachine::new(|when| if when.baseline { STEADY } else { [2.0, 7.99, 0.01] });
    let budgets = "total = { latency = '6ms', slowdown = '3%' }\nlayers.'**'.slowdown = '25%'";
    let mut report = report::Report::default();
    script.check(&format!("{BASELINE}\n{budgets}")).add_to(&mut report);
    let failures = report.failures();
    let speakers: Vec<&str> = failures.iter().map(|failure| &*failure.first.name).collect();
    assert_eq!(speakers, ["m::total::slowdown", "m::layer::stem::slowdown"]);
    let others = "  also fails    3 cases with the same cause:
    m::total::p50: 10 ms against a budget of 6 ms
    m::layer::block::slowdown: +100.0% against a budget of 25%
    m::layer::block.big::slowdown: +100.3% against a budget of 25%";
    assert_eq!(failures[0].message(), format!("{}\n{others}", failures[0].first.message));
    assert_eq!(report::github::annotations(&report).len(), 2);
}

#[test]
fn the_changes_and_the_rest_sum_to_the_totals() {
    let script = noisy(|when| if when.baseline { [1.0, 3.99, 1.0] } else { [3.0, 3.99, 0.5] });
    let comparison = script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'")).profile.unwrap().baseline.unwrap();
    assert_eq!(comparison.changes.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["stem", "block.tiny"]);
    let (named, rest) =
        (comparison.changes.iter().map(|it| it.added_ns).sum::<f64>(), comparison.unassigned_ns.unwrap());
    assert!(named + rest == comparison.total.added_ns && rest.abs() < 0.1 * named, "{named} and {rest}");
}
