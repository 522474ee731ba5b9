use super::*;

const COMPARISON: Comparison = Comparison {
    limit: 1.03,
    terms: Terms { risk_of_passing: 0.01, risk_of_failing: 0.01, is_last: false },
    assumed_spread: 0.04,
    is_sliced: false,
    long_process: 100,
    calls_for_a_verdict: 100,
};

fn process(calls: usize, ratio: impl Fn(usize) -> f64) -> Process {
    let ratios: Vec<f64> = (1..=calls).map(ratio).collect();
    Process { pairs: ratios.iter().map(|ratio| Pair { candidate: *ratio, baseline: 1.0 }).collect(), ratios, calls }
}

/// One long process and then short ones, each at a level of its own.
fn at_levels(levels: &[f64]) -> Vec<Process> {
    levels.iter().enumerate().map(|(index, level)| process(if index == 0 { 100 } else { 8 }, |_| *level)).collect()
}

fn decide(comparison: Comparison, processes: &[Process]) -> Decision {
    comparison.judge(processes).unwrap().0.decision
}

#[test]
fn each_radius_is_where_its_mixture_martingale_reaches_the_threshold() {
    for (n, risk) in [(5.0, 0.01), (20.0, 0.01), (300.0, 1e-4_f64)] {
        let (c2, threshold) = (PRIOR_PRECISION, 1.0 / (2.0 * risk));
        // With a standard deviation of 1, the samples sum to the radius times √n.
        let sum = normal_radius(n, risk) * f64::sqrt(n);
        let robbins = (c2 / (n + c2)).sqrt() * (sum * sum / (2.0 * (n + c2))).exp();
        let sum = student_radius(n, risk) * f64::sqrt(n);
        let squares = (n - 1.0 + sum * sum / n) * (n + c2);
        let wang_ramdas = (c2 / (n + c2)).sqrt() * (squares / (squares - sum * sum)).powf(n / 2.0);
        assert!((robbins / threshold - 1.0).abs() < 1e-9 && (wang_ramdas / threshold - 1.0).abs() < 1e-9);
    }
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
fn a_stall_that_was_seen_once_may_come_nearly_twice_as_often() {
    // It adds 3.9% to a long stream, and 2% to a hundred calls.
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
fn slices_pass_nothing_that_a_tenth_more_would_put_over_the_limit() {
    let decisions =
        |level| [false, true].map(|is_sliced| decide(Comparison { is_sliced, ..COMPARISON }, &at_levels(&[level; 8])));
    assert_eq!(decisions(1.028), [Decision::Pass, Decision::NeedsWholeRuns]);
    assert_eq!(decisions(1.026), [Decision::Pass; 2]);
}
