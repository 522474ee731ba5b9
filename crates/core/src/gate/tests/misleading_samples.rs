//! Tests that the gate is not misled by a model that looks fine for a while, or in the runs that are easiest to keep.

use super::*;

fn slowed(factor: f64) -> [f64; 3] {
    STEADY.map(|millis| millis * factor)
}

fn warnings(checked: &Checked) -> String {
    checked.profile.as_ref().unwrap().warnings.join("\n")
}

#[test]
fn leaving_out_disturbed_runs_never_causes_a_pass() {
    // Both threads wait for all of a slow run, so that nothing of it is left once that is taken off.
    let slow = ScriptedRun { layers: slowed(40.0), disturbance: 400.0, megabytes: 0 };
    let every_tenth = || ScriptedMachine::new(move |when| if when.run % 10 == 3 { slow } else { STEADY.into() });
    let checked = every_tenth().check("total.latency = { mean = '12ms', p95 = '12ms', p50 = '12ms' }");
    assert_eq!(verdicts(&checked), [Inconclusive, Inconclusive, Pass]);
    assert!(checked.cases[0].message.contains("use fewer `threads`"), "{}", checked.cases[0].message);

    let mostly = move |when: When| if when.run.is_multiple_of(3) || when.baseline { STEADY.into() } else { slow };
    assert_eq!(
        verdicts(&ScriptedMachine::new(mostly).check(&format!("{BASELINE}\ntotal.slowdown = '3%'"))),
        [Inconclusive]
    );
    let slow_stem = ScriptedRun { layers: [196.0, 3.99, 0.01], ..slow };
    let mostly = move |when: When| if when.run.is_multiple_of(3) { STEADY.into() } else { slow_stem };
    assert_eq!(
        verdicts(&ScriptedMachine::new(mostly).check("layers.stem.share = '50%'\nsamples = 300")),
        [Inconclusive]
    );
}

#[test]
fn a_comparison_with_every_run_disturbed_reads_as_it_was_timed() {
    let checked = ScriptedMachine::new(|_| ScriptedRun { disturbance: 10.0, ..STEADY.into() })
        .check(&format!("{BASELINE}\ntotal.slowdown = '3%'"));
    let case = &checked.cases[0];
    assert_eq!((case.verdict, case.estimate, case.lower, case.upper), (Inconclusive, Some(0.0), None, None));
    assert!(case.message.contains("reads 0.0%, not provably below") && case.message.contains("unbounded"));
}

#[test]
fn a_model_that_starts_in_a_fast_burst_is_sampled_until_a_slow_one_shows() {
    let slow_after =
        |fast: usize, period: usize| noisy(move |when| slowed(if when.run % period < fast { 0.1 } else { 1.0 }));
    assert_eq!(verdicts(&slow_after(400, 500).check("total.latency.p95 = '2ms'")), [Fail]);
    assert_ne!(verdicts(&slow_after(300, 1500).check("total.latency.p50 = '2ms'")), [Pass]);
    assert_ne!(verdicts(&slow_after(400, 500).check("total.latency.mean = '1ms'")), [Pass]);
}

#[test]
fn short_processes_do_not_outvote_a_long_one_that_met_a_slowdown() {
    let mut script = noisy(|when| slowed(if when.baseline || when.call < 25 { 1.0 } else { 1.5 }));
    (script.cost_of_slices, script.start) = (Some(1.0), Duration::from_millis(50));
    assert_ne!(verdicts(&script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'"))), [Pass]);
}

#[test]
fn a_model_that_is_fast_only_in_its_first_calls_is_followed_past_them() {
    for fast_calls in [5, 8, 11, 13, 15, 20, 25] {
        let mut script = noisy(move |when| slowed(if when.baseline || when.call < fast_calls { 1.0 } else { 8.0 }));
        (script.cost_of_slices, script.start) = (Some(1.0), Duration::from_millis(20));
        let checked = script.check(&format!("{BASELINE}\ntotal.slowdown = '10%'\nwarmup = 2"));
        let told = format!("after {fast_calls} calls: {}", checked.cases[0].message);
        // A long youth is a fast burst, and the time allowed cannot rule out more of those.
        assert!(if fast_calls <= 15 { verdicts(&checked) == [Fail] } else { checked.cases[0].failed }, "{told}");
        assert!(checked.profile.unwrap().baseline.unwrap().total.slowdown > 6.0, "{told}");
    }
}

#[test]
fn one_lucky_layout_does_not_pass_a_slower_model() {
    let factor = |process| if process == 0 { 0.94 } else { 1.04 };
    let mut script = noisy(move |when| slowed(if when.baseline { 1.0 } else { factor(when.process) }));
    (script.cost_of_slices, script.start) = (Some(1.0), Duration::from_millis(50));
    assert_eq!(verdicts(&script.check(&format!("{BASELINE}\ntotal.slowdown = '1%'"))), [Fail]);
}

#[test]
fn a_comparison_that_is_slow_to_start_has_processes_enough_to_pass() {
    let factor = |when: When| if when.baseline { 1.0 } else { [0.99, 1.01][when.process % 2] };
    let mut script = noisy(move |when| slowed(factor(when)));
    (script.cost_of_slices, script.start) = (Some(1.0), Duration::from_secs(2));
    let checked = script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'"));
    assert_eq!(verdicts(&checked), [Pass], "{}", checked.cases[0].message);
}

#[test]
fn a_baseline_that_fell_back_to_the_cpu_passes_nothing() {
    let check = |candidate, baseline| {
        let mut script = noisy(|when| slowed(if when.baseline { 10.0 } else { 1.0 }));
        script.devices = crate::model::Sides { candidate, baseline };
        script.check(&format!("{BASELINE}\ndevice = 'auto'\ntotal.slowdown = '3%'"))
    };
    assert_eq!(verdicts(&check("cuda:0", "cuda:0")), [Pass]);
    let case = &check("cuda:0", "cpu").cases[0];
    assert!(case.failed && case.message.contains("`auto` chose cpu for it and cuda:0 for"), "{}", case.message);
}

#[test]
fn a_verdict_that_was_cut_short_says_so() {
    let checked = noisy(|_| STEADY).check("total.latency.p95 = '50ms'\nmax_time = '3s'");
    assert_eq!(verdicts(&checked), [Pass]);
    assert!(warnings(&checked).starts_with("1 verdict had as little as 2"), "{}", warnings(&checked));
    assert_eq!(warnings(&noisy(|_| STEADY).check("total.latency.p95 = '50ms'")), "");
}

#[test]
fn one_stall_does_not_hold_up_a_verdict_that_was_cut_short() {
    let run = |when: When| match when.call {
        _ if when.baseline => slowed(3.0),
        100 | 101 => slowed(20.0),
        _ => slowed(0.1),
    };
    for limit in ["max_time = '10s'", "samples = 300"] {
        let checked = noisy(run).check(&format!("{BASELINE}\ntotal.slowdown = '200%'\n{limit}"));
        assert_eq!(verdicts(&checked), [Pass], "{}", checked.cases[0].message);
    }
    let checked = noisy(|_| STEADY).check(&format!("{BASELINE}\ntotal.slowdown = '200%'\nsamples = 40"));
    assert!(verdicts(&checked) == [Pass] && warnings(&checked).contains("rule out stalls"), "{}", warnings(&checked));
}

#[test]
fn a_model_that_slows_with_every_call_is_followed_until_it_crosses_its_limit() {
    let growing = || noisy(|when| slowed(1.0 + when.call as f64 / 500.0));
    let checked = growing().check("total = '20ms'");
    assert_eq!((verdicts(&checked), checked.cases[0].failed), (vec![Inconclusive], true));
    assert!(warnings(&checked).contains("it kept getting slower: from "), "{}", warnings(&checked));

    let script = growing();
    let checked = script.check("total = '1s'");
    assert_eq!((verdicts(&checked), script.started.borrow().len()), (vec![Pass], 1));
    assert!(script.now() > Duration::from_secs(29) && warnings(&checked).contains("kept getting slower"));
}

#[test]
fn a_model_that_keeps_memory_is_reported_and_is_not_run_out_of_it() {
    let calls_and_warnings = |megabytes: fn(usize) -> usize| {
        let script =
            ScriptedMachine::new(move |when| ScriptedRun { megabytes: megabytes(when.call) as u64, ..STEADY.into() });
        let checked = script.check("total = '1s'");
        assert_eq!(verdicts(&checked), [Pass]);
        (script.runs.borrow().len(), warnings(&checked))
    };
    let (calls, warning) = calls_and_warnings(|call| call / 16);
    assert!(
        calls > 5000 && warning.starts_with("it keeps memory") && warning.ends_with("or 64 KiB a call"),
        "{warning}"
    );
    let (calls, warning) = calls_and_warnings(|call| call * 20);
    assert!(calls < 300 && warning.contains("or 20 MiB a call"), "{calls} {warning}");
    assert_eq!(calls_and_warnings(|call| call.min(30)).1, "");
}

#[test]
fn a_part_that_is_over_in_every_process_follows_inconclusive() {
    // It doubles, which adds about `min_effect` to the total: more in some processes, and less so in others.
    let doubled = || noisy(|when| [1.0, 3.9, if when.baseline { 0.03 } else { [0.057, 0.3][when.process % 2] }]);
    let budget = format!("{BASELINE}\nlayers.'block.tiny'.slowdown = '25%'\nmax_time = '4s'");
    let checked = doubled().check(&budget);
    assert_eq!((verdicts(&checked), checked.cases[0].failed), (vec![Inconclusive], true));
    assert!(!doubled().check(&format!("inconclusive = 'skip'\n{budget}")).cases[0].failed);
}

#[test]
fn another_budget_that_keeps_the_sampling_going_turns_no_failure_green() {
    // The stem is slow in the first two processes alone, and the block is always at its limit.
    let script = || noisy(|when| [if when.process < 2 { 5.0 } else { 0.1 }, [3.6, 4.4][when.process % 2], 0.01]);
    assert_eq!(verdicts(&script().check("layers.stem = '1ms'")), [Fail]);
    let both = script().check("layers = { stem = '1ms', block = '4ms' }\nmax_time = '2m'");
    assert_eq!(verdicts(&both), [Fail, Inconclusive]);
}

#[test]
fn a_pass_gives_way_when_later_runs_are_beyond_the_limit() {
    let script = noisy(|when| [if when.process == 0 { 0.1 } else { 5.0 }, [3.6, 4.4][when.process % 2], 0.01]);
    assert_eq!(verdicts(&script.check("layers = { stem = '1ms', block = '4ms' }\nmax_time = '2m'"))[0], Fail);
}

#[test]
fn calibration_takes_no_disturbed_workload_and_no_other_number_of_threads() {
    let check = |workload: fn(usize) -> Option<f64>, threads: &str| {
        let mut script = noisy(|_| slowed(2.0));
        script.workload = workload;
        script
            .check(&format!("calibration = {{ time = '1ms', workload = 1, torch = '2.15.0'{threads} }}\ntotal = '7ms'"))
    };
    assert_eq!(verdicts(&check(|_| Some(2.0), ", threads = 1")), [Pass]);
    for (checked, why) in
        [(check(|_| None, ""), "disturbed every run"), (check(|_| Some(2.0), ", threads = 4"), "on 4 threads")]
    {
        assert_eq!(verdicts(&checked), [Fail]);
        assert!(warnings(&checked).contains(why), "{}", warnings(&checked));
    }
}

#[test]
fn an_undecided_case_blames_nothing_that_is_within_its_limit() {
    let script = noisy(|when| slowed(if when.baseline { 1.0 } else { [1.02, 1.0][when.process % 2] }));
    let message = &script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'\nmax_time = '2.2s'")).cases[0].message;
    assert!(
        message.starts_with("undecided: the slowdown of m reads ") && message.contains("not provably below"),
        "{message}"
    );
    assert!(!message.contains("slower") && !message.contains("\n  +"), "{message}");
}

#[test]
fn growth_on_both_sides_is_reported_and_fails_no_comparison() {
    let checked =
        noisy(|when| slowed(1.0 + when.call as f64 / 300.0)).check(&format!("{BASELINE}\ntotal.slowdown = '10%'"));
    assert_eq!(verdicts(&checked), [Pass]);
    assert!(warnings(&checked).contains("kept getting slower"), "{}", warnings(&checked));
}

#[test]
fn pairs_do_not_count_as_evidence_against_bursts_in_whole_runs() {
    let whole_runs = |budget: &str| {
        let mut script = noisy(|_| STEADY);
        script.cost_of_slices = Some(1.1);
        script.check(&format!("{BASELINE}\ntotal = {{ latency.p95 = '50ms'{budget} }}")).profile.unwrap().samples
    };
    assert!(whole_runs("") > 2000 && whole_runs(", slowdown = '50%'") > 2000);
}
