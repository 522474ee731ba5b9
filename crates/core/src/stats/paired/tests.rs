//! Checks the verdicts of a comparison on made-up processes without noise. The tests cover the manual's worked example
//! and the guards against stalls and time slices. `tests/simulation` measures the error rates with noise.

use super::super::{AnalysisTerms, Decision, Interval};
use super::*;

const COMPARISON: Comparison = Comparison {
    limit: 1.03,
    terms: AnalysisTerms { risk_of_wrong_pass: 0.01, risk_of_wrong_failure: 0.01, is_final_analysis: false },
    assumed_bias: 0.04,
    is_sliced: false,
    long_process_calls: 100,
    calls_for_a_verdict: 100,
};

/// Makes a process whose baseline always takes 1. `ratio` gives the candidate's time in each call, counted from 1.
fn process(calls: usize, ratio: impl Fn(usize) -> f64) -> Process {
    let ratios: Vec<f64> = (1..=calls).map(ratio).collect();
    Process { pairs: ratios.iter().map(|ratio| Pair { candidate: *ratio, baseline: 1.0 }).collect(), ratios, calls }
}

/// Makes one long process and then short ones, each of which has one of the `levels` as all of its ratios.
fn at_levels(levels: &[f64]) -> Vec<Process> {
    levels.iter().enumerate().map(|(index, level)| process(if index == 0 { 100 } else { 8 }, |_| *level)).collect()
}

fn decide(comparison: Comparison, processes: &[Process]) -> Decision {
    let (assessment, _) = comparison.judge(processes).unwrap();
    assessment.decision
}

#[test]
fn the_worked_example_of_the_manual_holds() {
    let bounds = |levels: &[f64]| {
        let (assessment, _) = COMPARISON.judge(&at_levels(levels)).unwrap();
        let Interval { lower, upper, .. } = assessment.interval;
        format!("{:+.1} to {:+.1}: {:?}", 100.0 * (lower - 1.0), 100.0 * (upper - 1.0), assessment.decision)
    };
    assert_eq!(bounds(&[1.0]), "-16.2 to +18.4: NeedsProcesses");
    assert_eq!(bounds(&[1.0, 1.004, 0.996, 1.002, 0.998, 1.0]), "-0.9 to +0.7: Pass");
}

#[test]
fn a_failure_needs_two_processes() {
    assert_eq!(decide(COMPARISON, &at_levels(&[2.0])), Decision::NeedsProcesses);
    assert_eq!(decide(COMPARISON, &at_levels(&[2.0, 2.0])), Decision::Fail);
}

#[test]
fn short_processes_that_miss_a_stall_do_not_outvote_a_long_one() {
    let stalling = |calls| process(calls, |call| if call % 50 == 0 { 11.0 } else { 1.0 });
    let mut processes = [vec![stalling(100)], vec![stalling(8); 200]].concat();
    assert_eq!(decide(COMPARISON, &processes), Decision::NeedsLongProcess);
    processes.extend(vec![stalling(100); 7]);
    let (assessment, basis) = COMPARISON.judge(&processes).unwrap();
    assert_eq!((assessment.decision, basis), (Decision::Fail, Basis { is_stream: true, least_calls: 100 }));
    assert!((assessment.interval.estimate - 1.2).abs() < 1e-9);
}

#[test]
fn stalls_that_fill_half_of_a_short_process_are_not_reported_as_the_typical_call() {
    // One call in ten takes twenty times as long. By chance, two of the short processes meet two stalls in four calls.
    let long = process(1200, |call| if call % 10 == 0 { 20.0 } else { 1.0 });
    let short = |stalls: usize| process(4, |call| if call <= stalls { 20.0 } else { 1.0 });
    let processes = [vec![long], [1, 2, 0, 1, 2, 0, 1, 0, 1, 0, 0, 0].map(short).to_vec()].concat();
    // At this risk, the stream's interval reaches below the estimate that those two processes give the typical call.
    let terms = AnalysisTerms { risk_of_wrong_failure: 0.001, ..COMPARISON.terms };
    let (assessment, basis) = Comparison { limit: 1.1, terms, ..COMPARISON }.judge(&processes).unwrap();
    assert_eq!((assessment.decision, basis), (Decision::Fail, Basis { is_stream: true, least_calls: 0 }));
    assert!(assessment.interval.estimate > 2.9, "{assessment:?}");
    assert_eq!(typical_call_without_stalls(&processes.iter().collect::<Vec<_>>()), 1.0);
}

#[test]
fn a_steady_slowdown_is_reported_as_the_typical_call() {
    let (assessment, basis) = COMPARISON.judge(&at_levels(&[1.1, 1.104, 1.096, 1.102, 1.098, 1.1])).unwrap();
    assert_eq!((assessment.decision, basis.is_stream), (Decision::Fail, false));
}

#[test]
fn a_stall_that_was_seen_once_may_come_nearly_twice_as_often() {
    // This stall adds 3.9% to a long stream of calls, but only 2% to the first hundred.
    let stalling = |calls| process(calls, |call| if call % 51 == 0 { 3.0 } else { 1.0 });
    assert_ne!(decide(COMPARISON, &[vec![stalling(100)], vec![stalling(8); 200]].concat()), Decision::Pass);
}

#[test]
fn a_faster_stream_does_not_excuse_a_slower_typical_call() {
    let mut slower = process(100, |_| 1.1);
    slower.pairs[0].baseline = 100.0;
    assert_eq!(decide(COMPARISON, &vec![slower; 8]), Decision::Fail);
}

#[test]
fn time_slices_pass_nothing_that_a_tenth_more_would_put_over_the_limit() {
    let in_whole_runs = |level| decide(COMPARISON, &at_levels(&[level; 8]));
    let in_time_slices = |level| decide(Comparison { is_sliced: true, ..COMPARISON }, &at_levels(&[level; 8]));
    assert_eq!(in_whole_runs(1.028), Decision::Pass);
    assert_eq!(in_time_slices(1.028), Decision::NeedsWholeRuns);
    assert_eq!(in_whole_runs(1.026), Decision::Pass);
    assert_eq!(in_time_slices(1.026), Decision::Pass);
}
