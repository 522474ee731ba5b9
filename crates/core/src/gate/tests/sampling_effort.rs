//! Tests of which runs the gate makes, and for how long it samples.

use super::*;

fn runs_of(script: &ScriptedMachine, baseline: bool, instrumentation: Instrumentation) -> usize {
    script.runs.borrow().iter().filter(|run| **run == (baseline, instrumentation)).count()
}

fn long(millis: f64) -> ScriptedMachine {
    noisy(move |_| STEADY.map(|part| part * millis / 5.0))
}

#[test]
fn a_run_slot_that_no_open_case_reads_gets_an_eighth_of_the_runs() {
    for (budget, plain, instrumented) in [("total = '50s'", 9, 2), ("layers.stem = '50s'", 2, 9)] {
        let script = long(4500.0);
        assert_eq!(verdicts(&script.check(budget)), [Pass]);
        assert_eq!(
            [Instrumentation::Plain, Instrumentation::Layers].map(|instrumentation| runs_of(
                &script,
                false,
                instrumentation
            )),
            [plain, instrumented]
        );
    }
}

#[test]
fn the_baseline_is_started_only_for_the_comparisons() {
    let script = noisy(|when| STEADY.map(|millis| 40.0 * millis * [0.9, 1.1][when.process % 2]));
    let checked = script.check(&format!("{BASELINE}\ntotal = {{ latency = '200ms', slowdown = '50%' }}"));
    assert_eq!(verdicts(&checked), [Inconclusive, Pass]);
    let started = script.started.take();
    assert!(started.len() > 4 && started.iter().filter(|is_baseline| **is_baseline).count() == 2, "{started:?}");
}

#[test]
fn max_time_counts_from_the_load_and_is_overrun_by_the_runs_in_hand() {
    let took = |millis, limit: &str, max_time: &str| {
        let script = long(millis);
        let checked = script.check(&format!("total = '{limit}'\nmax_time = '{max_time}'"));
        assert_eq!(verdicts(&checked), [Inconclusive]);
        script.now().as_secs_f64()
    };
    assert!((18.0..20.5).contains(&took(200.0, "200ms", "20s")));
    // Starting takes 9.5 s, which leaves half of `max_time` again, and then one iteration of two runs ends it.
    assert!((18.0..19.0).contains(&took(4500.0, "60s", "10s")));
}

#[test]
fn sliced_runs_compare_and_never_stand_for_a_latency() {
    let check = |budgets: &str| {
        let mut script = noisy(|when| [if when.baseline { 1.0 } else { 2.0 }, 3.99, 0.01]);
        script.cost_of_slices = Some(1.9);
        script.check(&format!("{BASELINE}\ntotal = {{ slowdown = '10%'{budgets} }}"))
    };
    assert_eq!(verdicts(&check(", latency = '10.5ms'")), [Fail, Pass]);
    let profile = check("").profile.unwrap();
    let comparison = profile.baseline.as_ref().unwrap();
    assert!(comparison.sliced && comparison.pairs > Some(profile.samples));
    let times = [
        (profile.total.latency_ns.as_ref().unwrap().max.unwrap(), 6.0),
        (profile.layer("stem").unwrap().self_ns.unwrap(), 2.0),
        (comparison.total.baseline_ns, 5.0),
        (comparison.ranking[0].added_ns, 1.0),
    ];
    for (nanos, millis) in times {
        assert!((nanos / 1e6 / millis - 1.0).abs() < 0.1, "{nanos} ns for {millis} ms");
    }
}

#[test]
fn slicing_ends_when_the_model_turns_out_to_block() {
    let blocks = ScriptedRun { layers: STEADY, disturbance: 0.001, megabytes: 0 };
    let mut script = ScriptedMachine::new(move |when| if when.call % 2 == 0 { blocks } else { STEADY.into() });
    script.cost_of_slices = Some(1.2);
    let checked = script.check(&format!("{BASELINE}\ntotal.slowdown = '1%'"));
    assert_eq!(verdicts(&checked), [Pass]);
    let (sliced, pairs) = (script.sliced_runs.get() / 2, checked.profile.unwrap().baseline.unwrap().pairs.unwrap());
    assert!(sliced > 0 && pairs > sliced + 20, "later processes take whole runs: {sliced} of {pairs} were sliced");
}

#[test]
fn harmless_undecided_parts_do_not_use_up_max_time() {
    let script = noisy(|when| [if when.baseline { 1.0 } else { [1.24, 1.1, 1.3][when.process % 3] }, 3.99, 0.01]);
    let checked = script.check(&format!("{BASELINE}\nlayers.stem.slowdown = '25%'\nmax_time = '10s'"));
    assert_eq!((verdicts(&checked), checked.cases[0].failed), (vec![Inconclusive], false));
    assert!(script.now() < Duration::from_millis(8500), "{:?}", script.now());
}
