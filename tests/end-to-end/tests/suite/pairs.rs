//! Real pairs of workers: forked, and sharing a CPU in slices.

use latency_budget::report::Verdict;

use crate::support::*;

fn against_long(name: &str) -> Finished {
    let budget = "baseline = { profile = 'base' }\ntotal.slowdown = '10%'\nwarmup = 2";
    Project::new(&(routine("base", "long", "warmup = 2") + &routine("m", name, budget))).run(&["m::"])
}

#[test]
fn slices_show_added_work_and_the_layer_that_has_it() {
    let run = against_long("long_and_longer");
    let comparison = run.profile("m").baseline.as_ref().unwrap();
    assert_eq!((run.case("m::total::slowdown").verdict, comparison.ranking[0].name.as_str()), (Verdict::Fail, "extra"));
    assert!((1.0..100.0).contains(&comparison.total.slowdown), "{}", comparison.total.slowdown);
    assert_eq!(comparison.sliced, cfg!(target_os = "linux"));
    assert_contains(&run.stdout, " pairs in 2 processes");
}

#[test]
fn sleep_counts_in_a_comparison_whenever_it_begins() {
    for name in ["long_and_sleeps", "long_and_sleeps_once_warm"] {
        let run = against_long(name);
        assert_eq!(run.case("m::total::slowdown").verdict, Verdict::Fail, "{}", run.stdout);
        let comparison = run.profile("m").baseline.as_ref().unwrap();
        assert!(comparison.total.added_ns > 15e6, "{}", run.stdout);
        // Only a sleep that the warm-up has not seen reaches a sliced run.
        assert_eq!(comparison.sliced, cfg!(target_os = "linux") && name.ends_with("once_warm"), "{}", run.stdout);
    }
}

#[test]
fn a_crash_within_a_slice_names_its_side_and_leaves_nothing_waiting() {
    let budget = "baseline = { profile = 'base' }\ntotal.slowdown = '0.01%'";
    for (base, model, cause) in
        [("long", "long_and_aborts", "m: the worker"), ("long_and_aborts", "long", "the baseline: the worker")]
    {
        let run = Project::new(&(routine("base", base, "") + &routine("m", model, budget))).run(&["m::"]);
        run.assert_error("m::total::slowdown", &format!("{cause} crashed with signal: 6"));
    }
}

#[test]
#[cfg(feature = "libtorch")]
fn every_run_has_other_inputs_and_both_runs_of_a_pair_the_same() {
    let settings = "input_shape = [3]\nsamples = 10\nwarmup = 1";
    let budget =
        format!("{settings}\nbaseline = {{ profile = 'base' }}\ntotal.slowdown = '1000%'\ninconclusive = 'skip'");
    let project = Project::new(&(profile("base", "notes_in_b", settings) + &profile("m", "notes_in_a", &budget)));
    project.run(&["m::"]);
    let (model, baseline) = (project.read("a.txt"), project.read("b.txt"));
    let calls: Vec<&str> = model.lines().collect();
    // The first run and the inspection both have the values that the seed gives.
    assert_eq!(calls[0], calls[1]);
    assert!(calls[1..].windows(2).all(|pair| pair[0] != pair[1]), "{model}");
    assert_eq!(calls.last().copied(), baseline.lines().last());
}
