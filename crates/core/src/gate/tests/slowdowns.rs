//! Tests of what a `slowdown` covers, how long it is sampled for, and what it says when it cannot be decided.

use super::*;

fn compare(script: &ScriptedMachine, settings: &str) -> report::Case {
    script.check(&format!("{BASELINE}\n{settings}")).cases.remove(0)
}

/// A model that takes `millis`, and `factor` times as long as its baseline.
fn slower(millis: f64, is_sliced: bool, factor: impl Fn(When) -> f64 + 'static) -> ScriptedMachine {
    let mut script = noisy(move |when| [millis * if when.baseline { 1.0 } else { factor(when) }, 0.0, 0.0]);
    (script.cost_of_slices, script.start) = (is_sliced.then_some(1.1), Duration::from_millis(100));
    script
}

/// Each process is off by up to this part, as its layout of memory makes it.
fn bias(when: When, most: f64) -> f64 {
    1.0 + most * (2.0 * crate::util::hash::hash(when.process) as f64 / u64::MAX as f64 - 1.0)
}

#[test]
fn a_regular_stall_fails_wherever_it_falls() {
    for (millis, period) in [(1.0, 10), (10.0, 10), (100.0, 10), (100.0, 20), (1.0, 50), (10.0, 50)] {
        for (is_sliced, layers) in [(true, ""), (true, "layers.block.slowdown = '25%'"), (false, "")] {
            let stalls =
                move |when: When| if (when.call + 1).is_multiple_of(period) { period as f64 / 5.0 } else { 0.0 };
            let script = slower(millis, is_sliced, move |when| 1.0 + stalls(when));
            let case = compare(&script, &format!("total.slowdown = '3%'\n{layers}"));
            assert_eq!(case.verdict, Fail, "{millis} ms, every {period}: {}", case.message);
        }
    }
}

#[test]
fn a_failure_by_stalls_gives_the_typical_call_and_names_the_layer() {
    let script = noisy(|when| [1.0, 3.99, if !when.baseline && when.call % 20 == 19 { 80.0 } else { 0.01 }]);
    let checked = script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'"));
    let (case, comparison) = (&checked.cases[0], checked.profile.as_ref().unwrap().baseline.as_ref().unwrap());
    assert!(case.message.contains("slower than the baseline over a stream of calls"), "{}", case.message);
    assert!(case.message.contains("typical call  ") && case.message.contains("block.tiny: "), "{}", case.message);
    assert!(comparison.is_mean && Some(comparison.total.slowdown) == case.estimate);
    assert!((0.6..1.0).contains(&comparison.total.slowdown), "{}", case.message);
}

#[test]
fn a_stall_that_both_sides_have_is_no_slowdown_and_a_pass_says_which_it_rules_out() {
    let script = noisy(|when| [if when.call % 20 == 19 { 25.0 } else { 5.0 }, 0.0, 0.0]);
    let case = compare(&script, "total.slowdown = '10%'");
    assert_eq!(case.verdict, Pass, "{}", case.message);
    assert!(case.message.contains("rules out     a stall that comes every "), "{}", case.message);
}

#[test]
fn a_rare_input_counts_by_its_weight() {
    let mix = format!("mix.seq = [{}256]\ninput_shape = ['seq']\ntotal.slowdown = '3%'", "16, ".repeat(99));
    let check = |common: f64, rare: f64| {
        let factor = move |when: When| if when.baseline { 1.0 } else { [common, rare][when.input.variant] };
        compare(&noisy(move |when| [[1.0, 21.0][when.input.variant] * factor(when), 0.0, 0.0]), &mix)
    };
    // The mean goes from 1.2 ms to 2.04 ms.
    let case = check(1.0, 5.0);
    assert!(case.verdict == Fail && (case.estimate.unwrap() - 0.7).abs() < 0.03, "{}", case.message);
    // A tenth more on the rare input adds 1.75%. A saving on it does not excuse the common one.
    assert_eq!([check(1.0, 1.1).verdict, check(1.1, 0.1).verdict], [Pass, Fail]);
}

#[test]
fn a_negative_limit_requires_a_speed_up() {
    let check = |factor: f64, budget: &str| compare(&slower(5.0, true, move |_| factor), budget);
    let [fast, slow] = [0.7, 0.9].map(|factor| check(factor, "total.slowdown = '-20%'"));
    assert_eq!([fast.verdict, slow.verdict], [Pass, Fail]);
    assert!(slow.message.contains("faster than the baseline, but its budget requires it to be 20% faster"));
    // It adds less than `min_effect`, which would pass a positive limit.
    assert_eq!(check(1.0, "layers.stem.slowdown = '-20%'").verdict, Fail);
}

#[test]
fn a_close_case_is_sampled_past_the_usual_time_and_one_at_its_limit_says_so() {
    let check = |factor: f64| {
        let script = slower(5.0, false, move |when| factor * bias(when, 0.04));
        (compare(&script, "total.slowdown = '3%'"), script.now().as_secs())
    };
    let (close, took) = check(1.0255);
    assert!(close.verdict == Pass && took > 30, "{took} s: {}", close.message);
    let (at_the_limit, took) = check(1.03);
    assert!(at_the_limit.failed && took < 280, "{took} s: {}", at_the_limit.message);
    assert!(at_the_limit.message.contains("is at its limit"), "{}", at_the_limit.message);
}

#[test]
fn whole_runs_decide_what_slices_read_too_low_to_tell() {
    for (factor, verdict) in [(1.223, Pass), (1.255, Fail)] {
        // TimeSlices read both as 22% to 23%: the first rightly, and the second a tenth low.
        let mut script = noisy(move |when| {
            let is_diluted = when.is_sliced && factor > 1.24;
            [
                if when.baseline { 5.0 } else { 5.0 + 5.0 * (factor - 1.0) * if is_diluted { 0.9 } else { 1.0 } },
                0.0,
                0.0,
            ]
        });
        script.cost_of_slices = Some(1.0);
        let case = compare(&script, "total.slowdown = '24%'");
        assert_eq!(case.verdict, verdict, "{}", case.message);
    }
}

#[test]
fn a_crowded_machine_is_given_up_early() {
    let script = ScriptedMachine::new(|_| ScriptedRun { disturbance: 3.0, ..STEADY.into() });
    let case = compare(&script, "total.slowdown = '3%'");
    assert!(case.verdict == Inconclusive && case.message.contains("quieter machine"), "{}", case.message);
    assert!(script.now() < Duration::from_secs(15), "{:?}", script.now());
}

/// On the system's heap, a side that `pays` takes 40% longer for its page faults.
fn with_page_faults(pays: impl Fn(usize, bool) -> bool + Copy + 'static) -> ScriptedMachine {
    let time = move |when: When| if !when.keeps_heap && pays(when.process, when.baseline) { 7.0 } else { 5.0 };
    let mut script = noisy(move |when| [time(when), 0.0, 0.0]);
    script.page_faults = Box::new(move |process, baseline| if pays(process, baseline) { 1000 } else { 0 });
    script
}

#[test]
fn page_faults_that_only_the_model_pays_are_a_slowdown() {
    let case = compare(&with_page_faults(|_, baseline| !baseline), "total.slowdown = '3%'");
    assert!(case.verdict == Fail && (case.estimate.unwrap() - 0.4).abs() < 0.03, "{}", case.message);
    assert!(case.message.contains("page faults in a call: 0 → 1,000"), "{}", case.message);
}

#[test]
fn so_are_those_that_it_pays_in_half_of_its_processes_and_not_those_that_cannot_matter() {
    let case = compare(&with_page_faults(|process, baseline| !baseline && process % 2 == 0), "total.slowdown = '3%'");
    assert_eq!(case.verdict, Fail, "{}", case.message);
    let script = with_page_faults(|_, baseline| !baseline);
    assert_eq!((compare(&script, "total.slowdown = '90%'").verdict, script.started.borrow().len()), (Pass, 2));
}

#[test]
fn page_faults_that_fall_by_chance_are_no_slowdown() {
    for seed in 0..20 {
        let pays =
            move |process: usize, baseline: bool| crate::util::hash::hash((seed, process, baseline)).is_multiple_of(2);
        let case = compare(&with_page_faults(pays), "total.slowdown = '3%'");
        assert_eq!(case.verdict, Pass, "{}", case.message);
    }
}

#[test]
fn a_latency_has_its_page_faults_whether_or_not_there_is_a_baseline() {
    for comparison in [String::new(), format!("{BASELINE}\ntotal.slowdown = '3%'")] {
        let checked = with_page_faults(|_, _| true).check(&format!("total.latency = '1s'\n{comparison}"));
        assert!((checked.cases[0].estimate.unwrap() / 7e6 - 1.0).abs() < 0.03);
    }
}

#[test]
fn a_layer_has_one_time_in_all_of_the_report() {
    let mut script = noisy(|when| [if when.baseline { 1.0 } else { 3.0 }, 3.99, 0.01]);
    script.cost_of_slices = Some(1.3);
    let profile = script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'")).profile.unwrap();
    let culprit = &profile.baseline.as_ref().unwrap().changes[0];
    assert_eq!(culprit.after.as_ref().unwrap().time_ns, profile.layer("stem").unwrap().self_ns);
}

#[test]
fn a_distant_limit_waits_for_no_long_burst() {
    let script = slower(1.5, false, |_| 1.0);
    assert_eq!(verdicts(&script.check("total.latency = { p50 = '1s', p95 = '5s' }")), [Pass; 2]);
    assert!(script.now() < Duration::from_secs(1), "{:?}", script.now());
}

#[test]
fn pairing_sees_a_few_percent_through_a_drifting_machine() {
    let compare = |stem: f64| {
        let drift =
            |when: When| [1.0, 1.7, 1.2][when.process % 3] * (1.0 + 0.3 * (when.elapsed.as_secs_f64() / 0.3).sin());
        let script =
            noisy(move |when| [if when.baseline { 1.0 } else { stem }, 3.99, 0.01].map(|millis| millis * drift(when)));
        script.check(&format!("{BASELINE}\ntotal.slowdown = '3%'\nlayers.'*'.slowdown = '25%'"))
    };
    assert_eq!(verdicts(&compare(1.0)), [Pass; 3]);
    let slower = compare(1.4);
    assert_eq!(verdicts(&slower), [Fail, Fail, Pass]);
    assert!(slower.cases[0].message.lines().nth(2).unwrap().contains(" stem: "), "{}", slower.cases[0].message);
}

#[test]
fn a_layer_that_adds_too_little_cannot_fail() {
    let tripled = |min_effect: &str| {
        let script = noisy(|when| [1.0, 3.99, if when.baseline { 0.005 } else { 0.015 }]);
        verdicts(&script.check(&format!("{BASELINE}\n{min_effect}\nlayers.'block.tiny'.slowdown = '25%'")))
    };
    assert_eq!((tripled(""), tripled("min_effect = '0.05%'")), (vec![Pass], vec![Fail]));
}

#[test]
fn an_undecided_slowdown_fails_the_total_and_not_a_layer() {
    let script = noisy(|when| STEADY.map(|millis| millis * if when.baseline { 1.0 } else { 1.1 }));
    let checked = script.check(&format!("{BASELINE}\ntotal.slowdown = '10%'\nlayers.stem.slowdown = '10%'"));
    assert_eq!(verdicts(&checked), [Inconclusive; 2]);
    assert_eq!([checked.cases[0].failed, checked.cases[1].failed], [true, false]);
}

#[test]
fn outputs_are_held_to_their_limit_with_nothing_timed() {
    for (limit, verdict) in [("25%", Pass), ("24.9%", Fail)] {
        let script = ScriptedMachine::new(|when| [if when.baseline { 4.0 } else { 5.0 }, 1.0, 1.0]);
        assert_eq!(verdicts(&script.check(&format!("{BASELINE}\ntotal.output_error = '{limit}'"))), [verdict]);
        assert!(script.runs.borrow().is_empty());
    }
}

#[test]
fn a_missing_baseline_fails_only_the_slowdown() {
    let empty = tempfile::NamedTempFile::new().unwrap();
    for baseline in ["", "baseline = 'gone.pt'", &format!("baseline = '{}'", empty.path().display())] {
        let checked = noisy(|_| STEADY).check(&format!("{baseline}\ntotal = {{ latency = '1s', slowdown = '3%' }}"));
        assert_eq!(verdicts(&checked), [Pass, Error]);
    }
}
