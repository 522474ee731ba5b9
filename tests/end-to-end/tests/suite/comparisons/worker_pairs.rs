//! A comparison runs the candidate and the baseline in a pair of forked workers. Where a run is long enough, the two
//! share one CPU in time slices. These tests check that no kind of cost escapes that: added work, sleeps, stalls and
//! page faults.

use latency_budget::report::Verdict;

use crate::support::*;

/// The profile `m`, which compares a routine with the routine `long`.
fn against_long(candidate: &str, settings: &str) -> String {
    let budget = format!("baseline = {{ profile = 'base' }}\ntotal.slowdown = '10%'\nwarmup = 2\n{settings}");
    routine("base", "long", "warmup = 2") + &routine("m", candidate, &budget)
}

#[test]
fn time_slices_show_added_work_and_the_layer_that_has_it() {
    let run = Project::new(&against_long("long_and_longer", "samples = 16")).run(&["m::"]);
    let comparison = run.comparison("m");
    assert_eq!((run.case("m::total::slowdown").verdict, comparison.ranking[0].name.as_str()), (Verdict::Fail, "extra"));
    assert!((1.0..100.0).contains(&comparison.total.slowdown), "{}", comparison.total.slowdown);
    assert_eq!(comparison.sliced, cfg!(target_os = "linux"));
    assert_contains(&run.stdout, " pairs in 2 processes");
}

/// Asserts that a routine which also sleeps for 150 ms is slower than `long`, and returns whether it ran in time slices.
fn assert_its_sleep_counts(candidate: &str) -> bool {
    // A sleep can look like a wait for a CPU, so on a busy machine no fixed number of `samples` is sure to be enough.
    let run = Project::without_libtorch(&against_long(candidate, "")).run(&["m::"]);
    run.assert_over_budget("m::total::slowdown");
    assert!(run.comparison("m").total.added_ns > 15e6, "{}", run.stdout);
    run.comparison("m").sliced
}

#[test]
fn sleep_counts_in_a_comparison_whenever_it_begins() {
    // The two run side by side, since both mostly sleep.
    let from_the_start = std::thread::spawn(|| assert_its_sleep_counts("long_and_sleeps"));
    // Only a sleep that the warm-up has not seen reaches a sliced run.
    assert_eq!(assert_its_sleep_counts("long_and_sleeps_once_warm"), cfg!(target_os = "linux"));
    assert!(!from_the_start.join().unwrap());
}

#[test]
fn stalls_count_in_a_model_that_is_warmed_again_for_each_run() {
    let budget = "baseline = { profile = 'base' }\ntotal.slowdown = '10%'";
    let run = Project::without_libtorch(&(routine("base", "brief", "") + &routine("m", "brief_and_stalls", budget)))
        .run(&["m::"]);
    run.assert_over_budget("m::total::slowdown");
    assert!(run.comparison("m").is_mean, "{}", run.stdout);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_temporary_that_malloc_maps_afresh_pays_its_page_faults_unless_the_allocator_is_steady() {
    let slowdown = |allocator: &str| {
        let budget = format!("baseline = {{ profile = 'base' }}\ntotal.slowdown = '1000%'\nsamples = 20\n{allocator}");
        let tables = routine("base", "touches_20_mib", allocator) + &routine("m", "touches_40_mib", &budget);
        Project::without_libtorch(&tables).run(&["m::"]).case("m::total::slowdown").estimate.unwrap() + 1.0
    };
    // A fault costs some hundred times the write that causes it.
    assert!(slowdown("") > 4.0 * slowdown("allocator = 'steady'"));
}

#[test]
#[cfg(feature = "libtorch")]
fn a_model_that_keeps_its_last_result_gets_new_inputs_in_place_of_its_saved_ones() {
    let names = ["signal", "tokens", "zeros"];
    let table = |name| profile(name, &format!("remembers_{name}.pt2"), "total = { macs = 1, latency = '1s' }");
    let run = run(&names.map(table).concat());
    assert_eq!(names.map(|name| run.profile(name).total.macs), [Some(4096); 3]);
}

#[test]
#[cfg(feature = "libtorch")]
fn an_unchanged_model_fails_a_budget_that_requires_a_speed_up() {
    let project = Project::new("[profile.m]\nmodel = 'new.pt2'\nbaseline = 'old.pt2'\ntotal.slowdown = '-20%'");
    for name in ["new.pt2", "old.pt2"] {
        project.copy_fixture("remembers_signal.pt2", name);
    }
    let run = project.run(&[]);
    run.assert_over_budget("m::total::slowdown");
    assert_contains(&run.case("m::total::slowdown").message, "this budget requires a speed-up");
}

#[test]
fn a_crash_within_a_time_slice_names_its_side_and_leaves_nothing_waiting() {
    let budget = "baseline = { profile = 'base' }\ntotal.slowdown = '0.01%'";
    for (base, model, cause) in
        [("long", "long_and_aborts", "m: the worker"), ("long_and_aborts", "long", "the baseline: the worker")]
    {
        let run = Project::without_libtorch(&(routine("base", base, "") + &routine("m", model, budget))).run(&["m::"]);
        run.assert_error("m::total::slowdown", &format!("{cause} crashed with signal: 6"));
    }
}

#[test]
#[cfg(feature = "libtorch")]
fn every_run_has_other_inputs_and_both_runs_of_a_pair_the_same() {
    let settings = "inputs = [{ shape = [3], range = [0, 1] }]\nsamples = 10\nwarmup = 1";
    let budget =
        format!("{settings}\nbaseline = {{ profile = 'base' }}\ntotal.slowdown = '1000%'\ninconclusive = 'skip'");
    let project = Project::new(&(profile("base", "notes_in_b", settings) + &profile("m", "notes_in_a", &budget)));
    project.run(&["m::"]);
    let (model, baseline) = (project.read("a.txt"), project.read("b.txt"));
    let calls: Vec<&str> = model.lines().collect();
    assert!(calls.windows(2).all(|pair| pair[0] != pair[1]), "{model}");
    assert_eq!(calls.last().copied(), baseline.lines().last());
}
