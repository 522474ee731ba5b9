//! A routine is any Rust code, and gets the same time budgets as a model. Most of these tests use the main test binary,
//! so that they run both with and without the feature `libtorch`. tests/adoption has Cargo build a routine's worker.

use latency_budget::report::Verdict;

use crate::support::*;

fn median(run: &FinishedRun, profile: &str) -> f64 {
    run.profile(profile).total.latency_ns.as_ref().unwrap().p50
}

#[test]
fn a_routine_gets_every_time_budget_at_each_point_of_its_sweep() {
    let budgets = "sweep.units = [1, 100]\nconfidence = 0.5\n\
        total = { latency = { p50 = '10s', mean = '10s', p90 = '10s' }, throughput = 0.1, first_run = '60s' }\n\
        layers = { '**' = '10s', tokenize = { share = '100%' } }";
    let run = run(&routine("m", "stages", budgets)).assert_green();
    assert_eq!(run.case_names().len(), 2 * 9);
    assert!(median(&run, "m::units_100") > 5.0 * median(&run, "m::units_1"));
    let large = run.profile("m::units_100");
    let layers: Vec<_> = large.layers.iter().map(|layer| (layer.name.as_str(), layer.calls)).collect();
    assert_eq!(layers, [("tokenize", 1), ("model", 1), ("model.block", 2)]);
    let (file, line) = large.layer("tokenize").unwrap().source.as_ref().unwrap().rsplit_once(':').unwrap();
    let code = std::fs::read_to_string(root().join(file)).unwrap();
    assert_contains(code.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap(), "layer(\"tokenize\")");
    assert!(large.layer("model.block").unwrap().share > Some(0.9));
    assert_eq!((large.format.as_deref(), large.total.macs, large.total.memory_bytes), (Some("routine"), None, None));
}

#[test]
fn set_up_and_dropping_the_result_are_not_timed() {
    let run = run(&routine("m", "slow_around", "total = '2ms'\nwarmup = 1\nsamples = 10")).assert_green();
    assert!(run.profile("m").load_ns > Some(100e6));
}

#[test]
fn recorded_budgets_have_their_own_workload_and_catch_a_slower_stage() {
    let project = Project::new(&routine("m", "stages", "sweep.units = [2]"));
    project.run(&["--record", "--headroom", "900%"]).assert_green();
    let recorded = project.read("profiles.toml");
    assert_contains(&recorded, "workload = 2, opt_level = \"0\" }");
    assert!(project.run(&[]).assert_green().profile("m::units_2").calibration_ns.is_some());

    project.write("profiles.toml", recorded.replace("[2]", "[200]\nsamples = 40").replace("units_2", "units_200"));
    assert_eq!(project.run(&[]).failures(), ["m::units_200::total::p50", "m::units_200::layer::model.block::p50"]);
    project.write("profiles.toml", recorded.replace("opt_level = \"0\"", "opt_level = \"3\""));
    project.run(&["total"]).assert_warning("m::units_2", "calibrated with opt-level 3, and this is 0");
}

#[test]
fn what_cannot_be_seen_in_a_routine_is_an_error() {
    let budgets =
        "total = { macs = 1, flops = 1, params = 1, memory = '1KiB' }\nlayers.model.macs = 1\nops.linear = '1s'";
    let run = run(&routine("m", "stages", budgets));
    assert_eq!(run.report.cases.iter().map(|case| case.verdict).collect::<Vec<_>>(), [Verdict::Error; 6]);
    let cause = if cfg!(feature = "libtorch") { "outside the operators" } else { "with the feature `libtorch`" };
    run.assert_error("m::total::macs", cause);
    run.assert_error("m::total::params", "keeps its weights to itself");
}

#[test]
fn a_routine_that_could_return_an_error_is_refused_with_the_way_to_write_it() {
    run_without_libtorch(&routine("m", "returns_an_error", "total = '1s'"))
        .assert_error("m::total::p50", "returns a `Result`, so a run that fails");
}

#[test]
fn helper_threads_are_the_routines_own_time() {
    let run = run(&routine("m", "fans_out", "samples = 20\nlayers.helper = '1s'\nlayers.fan_out = '60s'"));
    let total = &run.profile("m").total;
    assert!(median(&run, "m") >= total.wall_ns.as_ref().unwrap().min.unwrap(), "nothing may be taken off");
    assert_eq!(run.failures(), ["m::layer::helper::p50"]);
    run.assert_warning("m", "layers on other threads are not timed (helper)");
}

#[test]
fn threads_sizes_the_usual_pools() {
    run_without_libtorch(&routine("m", "says_pool_size", "threads = 3")).assert_warning("m", "printed: a pool of 3");
}

#[test]
fn a_routine_that_goes_wrong_fails_its_own_cases_with_the_cause() {
    let tables = [
        routine("run", "gives_up", ""),
        routine("set_up", "cannot_start", ""),
        routine("typo", "stagse", "sweep.units = [1]"),
        routine("unread", "stages", "sweep.unit = [1]\nat.unit_1.total = '1s'"),
        routine("good", "stages", ""),
    ];
    let run = run(&tables.concat());
    run.assert_error("run::runs", "the routine failed: it panicked: the routine gave up");
    run.assert_error("set_up::runs", "cannot set up the routine `cannot_start`: it panicked: there are no weights");
    run.assert_error("typo::units_1::runs", "did you mean `stages`?");
    run.assert_error(
        "unread::unit_1::total::p50",
        "`unit` changes nothing: the routine never asks `point.get` for it, only for `units`",
    );
    assert!(!run.case("good::runs").failed);
}

#[test]
fn a_worker_that_cannot_be_built_is_never_replaced_by_the_test() {
    let project = Project::new(&profile("m", "stages", ""));
    let run = project.run_command(project.command(&[]).env("CARGO", project.path("no-cargo")));
    run.assert_error("m::runs", "cannot build the worker with Cargo's `release` profile: cannot run cargo");
}

#[test]
#[cfg(not(feature = "libtorch"))]
fn a_model_file_names_the_feature_that_it_needs() {
    run(&profile("m", "stack.pt2", "")).assert_error("m::runs", "needs latency-budget's feature `libtorch`");
}
