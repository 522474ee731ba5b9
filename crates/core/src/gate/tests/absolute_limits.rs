//! Tests of the verdicts on limits that need no baseline, such as `latency`, `share` and `throughput`.

use super::*;

#[test]
fn clear_cases_share_one_short_measurement() {
    let script = noisy(|_| STEADY);
    let checked = script.check("total = { latency = '15ms', throughput = 100 }\nlayers.'**' = '15ms'");
    assert_eq!(verdicts(&checked), [Pass; 6]);
    // A little over a second of runs rules out bursts.
    assert_eq!(script.started.borrow().len(), 1);
    assert!((238..300).contains(&script.runs.borrow().len()), "{}", script.runs.borrow().len());
}

#[test]
fn a_first_run_takes_processes_enough_for_a_median() {
    let script = noisy(|_| STEADY);
    assert_eq!(verdicts(&script.check("total.first_run = '1s'")), [Pass]);
    assert!((9..=12).contains(&script.first_runs.get()), "{}", script.first_runs.get());
}

#[test]
fn a_failure_names_the_layer_and_needs_two_processes() {
    let checked = ScriptedMachine::new(|_| STEADY).check("layers.stem = '2ms'\nlayers.'block.big' = '2ms'");
    assert_eq!(verdicts(&checked), [Pass, Fail]);
    let expected = "\
block.big (Conv2d) takes 3.99 ms, 100% over its 2 ms budget
  99% interval  2.64 to 6.02 ms, from 259 runs in 2 processes on cpu, 1 thread
  budget        profiles.toml:4
  report        target/latency/report.html";
    assert_eq!(checked.cases[1].message, expected);
}

#[test]
fn one_slow_process_fails_nothing() {
    let script = noisy(|when| STEADY.map(|millis| if when.process == 0 { 5.0 * millis } else { millis }));
    assert_eq!(verdicts(&script.check("total = '10ms'")), [Pass]);
}

#[test]
fn a_close_case_gets_more_processes_and_then_is_inconclusive() {
    let wandering = || noisy(|when| STEADY.map(|millis| millis * [0.9, 1.1][when.process % 2]));
    let script = wandering();
    let checked = script.check("total = '5ms'\nmax_time = '10s'");
    assert_eq!((verdicts(&checked), checked.cases[0].failed), (vec![Inconclusive], true));
    assert!(script.started.borrow().len() > 5);
    assert!((Duration::from_secs(9)..Duration::from_secs(11)).contains(&script.now()), "{:?}", script.now());
    assert!(!wandering().check("total = '5ms'\ninconclusive = 'skip'").cases[0].failed);
}

#[test]
fn a_stall_on_every_twentieth_call_fails_the_tail_and_not_the_median() {
    let script = noisy(|when| if when.run % 20 == 7 { [50.0, 4.0, 0.01] } else { STEADY });
    assert_eq!(verdicts(&script.check("total.latency = { p50 = '15ms', p99 = '15ms' }")), [Pass, Fail]);
}

#[test]
fn a_tail_that_needs_more_runs_than_fit_says_so_and_auto_makes_room() {
    let checked = noisy(|_| STEADY).check("total.latency.p99_9 = '15ms'\nmax_time = '2s'");
    assert_eq!(verdicts(&checked), [Inconclusive]);
    assert!(
        checked.cases[0].message.contains("p99_9 needs at least 5,989 runs, and a `max_time` of 2 s gave"),
        "{}",
        checked.cases[0].message
    );
    assert_eq!(verdicts(&noisy(|_| STEADY).check("total.latency.p99_9 = '15ms'")), [Pass]);
}

#[test]
fn a_fixed_number_of_samples_is_exact() {
    for (limit, verdict, processes) in [("50ms", Pass, 1), ("5.5ms", Pass, 6), ("1ms", Fail, 6)] {
        let checked = noisy(|_| STEADY).check(&format!("samples = 61\ntotal = '{limit}'"));
        let profile = checked.profile.as_ref().unwrap();
        assert_eq!((verdicts(&checked), profile.samples, profile.processes), (vec![verdict], 61, Some(processes)));
    }
    let too_few = noisy(|_| STEADY).check("samples = 3\ntotal = '50ms'");
    assert!(too_few.cases[0].message.contains("needs at least 9 runs, and a `samples` of 3 gave 3"));
}

#[test]
fn shares_and_throughput_fail_in_their_own_direction() {
    let checked = noisy(|_| STEADY)
        .check("total.throughput = 2000\nlayers = { stem = { share = '40%' }, block = { share = '40%' } }");
    assert_eq!(verdicts(&checked), [Fail, Pass, Fail]);
    assert!((checked.cases[0].estimate.unwrap() - 800.0).abs() < 20.0);
    assert!(checked.cases[0].lower < checked.cases[0].estimate && checked.cases[0].upper < Some(2000.0));
}

#[test]
fn disturbed_runs_neither_fail_a_good_model_nor_hide_a_bad_one() {
    let disturbed_but_every = |nth: usize| {
        ScriptedMachine::new(move |when| match when.run % nth {
            1 => STEADY.into(),
            _ => ScriptedRun { layers: [21.0, 4.0, 0.01], disturbance: 20.0, megabytes: 0 },
        })
    };
    let sometimes = |when: When| {
        if when.run.is_multiple_of(4) {
            ScriptedRun { layers: [21.0, 4.0, 0.01], disturbance: 20.0, megabytes: 0 }
        } else {
            STEADY.into()
        }
    };
    assert_eq!(verdicts(&ScriptedMachine::new(sometimes).check("total = '10ms'")), [Pass]);
    assert_eq!(verdicts(&disturbed_but_every(3).check("total = '10ms'")), [Inconclusive]);
    assert_eq!(verdicts(&disturbed_but_every(3).check("total = '2ms'")), [Fail]);
    // With no clean run at all, the waits still bound the time.
    for (limit, verdict) in [("100ms", Pass), ("10ms", Inconclusive), ("2ms", Fail)] {
        let checked = disturbed_but_every(1).check(&format!("total = '{limit}'"));
        assert_eq!(verdicts(&checked), [verdict]);
        assert!(checked.profile.unwrap().warnings[0].contains("the machine was busy"));
    }
}

#[test]
fn slow_runs_that_are_left_out_as_disturbed_still_fail_the_tail() {
    let mut script = ScriptedMachine::new(|when| match when.run % 7 {
        3 => ScriptedRun { layers: [56.0, 4.0, 0.01], disturbance: 30.0, megabytes: 0 },
        _ => STEADY.into(),
    });
    (script.threading, script.has_neighbours) = (Threading::Own, true);
    assert_eq!(verdicts(&script.check("total.latency = { p50 = '15ms', p95 = '15ms' }")), [Pass, Fail]);
}

#[test]
fn calibration_scales_limits_with_the_machine_and_not_with_the_model() {
    let on_a_machine_half_as_fast = |factor: f64, calibration: &str| {
        let mut script = noisy(move |_| STEADY.map(|millis| millis * 2.0 * factor));
        script.workload = |_| Some(2.0);
        script.check(&format!("{calibration}\ntotal = '7ms'"))
    };
    let unchanged = on_a_machine_half_as_fast(1.0, &calibration("1ms"));
    assert_eq!((verdicts(&unchanged), unchanged.cases[0].limit.unwrap().round()), (vec![Pass], 14e6));
    assert!((unchanged.profile.unwrap().scale - 2.0).abs() < 1e-9);
    assert_eq!(verdicts(&on_a_machine_half_as_fast(2.0, &calibration("1ms"))), [Fail]);

    let other_torch = "calibration = { time = '1ms', workload = 1, torch = '1.0.0' }";
    let other_workload = "calibration = { time = '1ms', workload = 2 }";
    for (calibration, reason) in [
        (calibration("100us").as_str(), "more than 3× apart"),
        (other_torch, "libtorch 1.0.0"),
        (other_workload, "with workload 2, and this model runs 1"),
    ] {
        let checked = on_a_machine_half_as_fast(1.0, calibration);
        assert_eq!((verdicts(&checked), checked.cases[0].limit), (vec![Fail], Some(7e6)));
        assert!(checked.profile.unwrap().warnings[0].contains(reason));
    }
}

#[test]
fn each_side_has_a_worker_and_neither_runs_twice_in_a_row() {
    let mut script = noisy(|when| STEADY.map(|millis| millis * if when.baseline { 1.0 } else { 3.0 }));
    script.threading = Threading::Pool;
    assert_eq!(verdicts(&script.check(&format!("{BASELINE}\ntotal.slowdown = '50%'"))), [Fail]);
    assert_eq!((script.started.take(), script.stopped_when_idle.get()), (vec![false, true, true, false], 4));
    let runs = script.runs.take();
    let first_pair = runs.iter().position(|(is_baseline, _)| *is_baseline).unwrap();
    assert!(runs[first_pair..][..26].windows(2).all(|pair| pair[0].0 != pair[1].0));
    assert!(runs.contains(&(true, Instrumentation::Layers)));
}

#[test]
fn own_threads_that_wait_for_each_other_count_in_full_unless_there_are_neighbours() {
    let fans_out = |threading, has_neighbours| {
        let mut script =
            ScriptedMachine::new(|_| ScriptedRun { layers: [21.0, 4.0, 0.01], disturbance: 20.0, megabytes: 0 });
        (script.threading, script.has_neighbours) = (threading, has_neighbours);
        let checked = script.check("total = '10ms'");
        (verdicts(&checked)[0], checked.profile.unwrap().warnings.len())
    };
    assert_eq!(fans_out(Threading::Own, false), (Fail, 0));
    assert_eq!(fans_out(Threading::Own, true), (Inconclusive, 1));
}

#[test]
fn recording_surveys_six_processes_and_leaves_room_for_the_slowest() {
    let script =
        ScriptedMachine::new(|when| STEADY.map(|millis| if when.process == 4 { 1.5 * millis } else { millis }));
    let lines = script.with_gate("total.latency.p95 = false\nlayers.stem = '1s'", |gate, plan| {
        let mut measurement = gate
            .open(&plan.spec, PerSide::alone(gate.resolver.candidate(&plan.spec).unwrap().0), FirstRun::Timed, &|_| ())
            .unwrap();
        record::survey(&mut measurement, plan).unwrap();
        record::propose(&plan.spec, &measurement.measured, &Everything, None).unwrap().describe()
    });
    assert_eq!(script.started.borrow().len(), 6);
    let expected = [
        "m::total::p50: 11.3ms, new (125% headroom)",
        "m::total::params: 5_000, new",
        "m::layer::stem::p50: 1s -> 2.25ms (125% headroom)",
        "m::layer::block.big::p50: 8.98ms, new (125% headroom)",
        "m calibration: 1 ms",
    ];
    assert_eq!(lines, expected);
}
