//! Tests of the verdicts on a model whose runs differ, as they do under `mix` and `generate`.

use super::*;

const MIX: &str = "mix.seq = [16, 16, 64, 256]\ninput_shape = ['seq']";
const GENERATE: &str = "generate = { prompt = 32, tokens = 16 }";

fn by_length(when: When) -> [f64; 3] {
    [[1.0, 4.0, 16.0][when.input.variant], 0.0, 0.0]
}

fn decode(script: &ScriptedMachine, rest: &str) -> Checked {
    script.check(&format!("{GENERATE}\n{rest}"))
}

#[test]
fn a_percentile_is_over_the_whole_mix_and_its_failure_names_the_input() {
    let checked = noisy(by_length).check(&format!("{MIX}\ntotal = {{ latency = {{ p50 = '8ms', p99 = '8ms' }} }}"));
    assert_eq!(verdicts(&checked), [Pass, Fail]);
    let inputs: Vec<&str> = checked.cases[1].message.lines().filter(|line| line.starts_with("  input")).collect();
    assert!(inputs.len() == 1 && inputs[0].contains("seq 256: p99 16.5 ms"), "{inputs:?}");
    let profile = checked.profile.unwrap();
    let runs: Vec<_> = profile.by_input.iter().map(|it| (&*it.value, 4 * it.runs)).collect();
    assert_eq!(runs, [("16", 2 * profile.samples), ("64", profile.samples), ("256", profile.samples)]);
    assert_eq!(profile.warnings, [""; 0]);
}

#[test]
fn the_throughput_of_a_mix_counts_its_slow_inputs() {
    // Four runs of four items take 22 ms.
    let checked = ScriptedMachine::new(by_length).check(&format!("{MIX}\ntotal.throughput = 1500"));
    assert_eq!((checked.cases[0].verdict, checked.cases[0].estimate.map(f64::round)), (Fail, Some(727.0)));
}

#[test]
fn a_slowdown_of_a_minority_of_the_inputs_is_seen() {
    let check = |factor: f64| {
        let slower = move |when: When| if when.input.variant == 2 && !when.baseline { factor } else { 1.0 };
        noisy(move |when| by_length(when).map(|it| it * slower(when)))
            .check(&format!("{MIX}\n{BASELINE}\ntotal.slowdown = '10%'"))
    };
    assert_eq!(verdicts(&check(1.0)), [Pass]);
    let checked = check(1.5);
    assert_eq!(verdicts(&checked), [Fail]);
    let message = &checked.cases[0].message;
    assert!(message.lines().nth(3).unwrap().contains("seq 256: +") && message.contains("stem"), "{message}");
}

#[test]
fn outputs_are_compared_for_every_input() {
    let script =
        ScriptedMachine::new(|when| [if when.input.variant == 1 && when.baseline { 2.0 } else { 1.0 }, 0.0, 0.0]);
    assert_eq!(script.check(&format!("{MIX}\n{BASELINE}\ntotal.output_error = '1%'")).cases[0].estimate, Some(0.5));
}

#[test]
fn a_limit_that_is_recorded_for_a_mix_is_clear_of_the_next_input() {
    let script = noisy(by_length);
    let limit = script.with_gate(MIX, |gate, plan| {
        let mut measurement = gate
            .open(&plan.spec, PerSide::alone(gate.resolver.candidate(&plan.spec).unwrap().0), FirstRun::Timed, &|_| ())
            .unwrap();
        record::survey(&mut measurement, plan).unwrap();
        record::propose(&plan.spec, &measurement.measured, &Everything, None).unwrap().budgets[0].limit
    });
    assert_eq!(verdicts(&noisy(by_length).check(&format!("{MIX}\ntotal = '{limit}'"))), [Pass], "{limit}");
}

#[test]
fn the_steps_of_one_generation_count_as_one_sample() {
    let steady = || noisy(|_| [20.0, 0.0, 0.0]);
    assert_eq!(verdicts(&steady().check("samples = 64\ntotal = '1s'")), [Pass]);
    let checked = decode(&steady(), "samples = 64\ntotal = '1s'");
    assert_eq!(verdicts(&checked), [Inconclusive]);
    assert!(checked.cases[0].message.contains("64 runs of 4 generations"), "{}", checked.cases[0].message);
    assert_eq!(verdicts(&decode(&steady(), "total = '1s'")), [Pass]);
}

#[test]
fn steps_that_lengthen_with_the_cache_are_drawn_and_are_no_trend() {
    let checked = decode(&ScriptedMachine::new(|when| [1.0 + when.input.step as f64, 0.0, 0.0]), "total = '2ms'");
    assert!(
        checked.cases[0].message.contains("2.5 ms each for the first 4 of a generation, and 14.5 ms for the last 4")
    );
    let profile = checked.profile.unwrap();
    let steps = profile.by_position.iter().map(|it| (it.position, it.latency_ns.p50 / 1e6));
    assert!(steps.eq((0..16).map(|step| (32 + step, 1.0 + step as f64))));
    assert_eq!(profile.warnings, [""; 0]);
}

#[test]
fn a_slowdown_of_the_last_steps_alone_is_seen() {
    let script = noisy(|when| [if when.input.step >= 12 && !when.baseline { 10.0 } else { 5.0 }, 0.0, 0.0]);
    assert_eq!(verdicts(&decode(&script, &format!("{BASELINE}\ntotal.slowdown = '10%'"))), [Fail]);
}

#[test]
fn a_load_time_takes_processes_enough_for_a_median() {
    let check = |limit: &str| noisy(|_| STEADY).check(&format!("total.load_time = '{limit}'"));
    let (passed, failed) = (check("20ms"), check("1ms"));
    assert_eq!([verdicts(&passed), verdicts(&failed)], [[Pass], [Fail]]);
    assert!(
        failed.cases[0].message.contains("to load") && failed.cases[0].message.contains("from 9 loads"),
        "{}",
        failed.cases[0].message
    );
    assert!((4.8e6..5.2e6).contains(&passed.profile.unwrap().total.load_time_ns.unwrap()));
}
