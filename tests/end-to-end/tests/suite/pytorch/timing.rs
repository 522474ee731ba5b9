//! Real runs of PyTorch models are timed as a whole and layer by layer, under the settings that the profile gives.

use crate::support::*;

const SQUARE: &str = "input_shape = [128, 128]";

#[test]
fn a_heavier_layer_fails_its_own_case_and_no_siblings() {
    let light = run(&profile("m", "stack.scripted.pt", SQUARE)).assert_green();
    let limit = 10.0 * light.profile("m").layer("middle").unwrap().self_ns.unwrap();
    let heavy = run(&profile("m", "stack_heavy.scripted.pt", &format!("{SQUARE}\nlayers.'*' = '{limit}ns'")));
    assert_eq!((heavy.green, heavy.failures(), heavy.case_names().len()), (false, vec!["m::layer::middle::p50"], 3));
    assert_contains(&heavy.stdout, "---- m::layer::middle::p50 ----\nmiddle (Repeated) takes ");
    assert_contains(&heavy.stdout, "  budget        profiles.toml:4\n  report        out/report.html\n");
}

#[test]
fn work_between_children_is_the_parents_own() {
    let run = run(&profile("m", "busy_parent.scripted.pt", SQUARE)).assert_green();
    let (profile, own) = (run.profile("m"), |name| run.profile("m").layer(name).unwrap().self_ns.unwrap());
    let (parent, children) = (own("0"), own("0.before") + own("0.after"));
    assert!(parent > 5.0 * children, "{parent} ns against the children's {children} ns");
    let sum_over_total = profile.layer_sum_ns.unwrap() / profile.total.latency_ns.as_ref().unwrap().p50;
    assert!((0.1..10.0).contains(&sum_over_total));
}

#[test]
fn an_input_that_the_model_changes_is_restored() {
    let run = run(&profile(
        "m",
        "changes_its_input.scripted.pt",
        "inputs = [{ shape = [4], range = [0, 1] }]\nsamples = 20\nwarmup = 3",
    ))
    .assert_green();
    assert_eq!(run.profile("m").samples, 20);
}

#[test]
fn a_models_own_stalls_are_not_taken_for_contention() {
    let run = run(&profile("m", "stalls", "total.latency = { p50 = '10ms', p99 = '10ms' }\nconfidence = 0.5"));
    assert_eq!(run.failures(), ["m::total::p99"]);
    assert!(run.case("m::total::p99").estimate > Some(90e6));
}

#[test]
fn settings_reach_the_worker_and_the_report() {
    let table = |name, settings| profile(name, "stack.pt2", &format!("total.macs = '1G'\n{settings}"));
    let run =
        run(&[table("plain", ""), table("set", "threads = 300\nallocator = 'steady'\ntf32 = true\ndevice = 'auto'")]
            .concat());
    let settings = |name| (run.profile(name).threads, run.profile(name).allocator.as_str());
    assert_eq!([settings("plain"), settings("set")], [(1, "system"), (300, "steady")]);
    run.assert_warning("set", "the CPU quota allows");
}

#[test]
fn several_threads_are_measured() {
    let run = run(&profile("m", "stack.pt2", "threads = 2\ntotal = '10s'")).assert_green();
    assert_eq!(run.profile("m").threads, 2);
}

#[test]
fn libtests_closing_line_has_the_time_that_measuring_took() {
    let project = Project::new(&profile("m", "stalls", "samples = 60"));
    for (flags, before) in [(&[][..], "finished in "), (&["--format", "json"], "\"exec_time\": ")] {
        let stdout = project.run(flags).assert_green().stdout;
        let seconds = stdout.rsplit_once(before).unwrap().1.split(['s', ' ']).next().unwrap();
        assert!(seconds.parse::<f64>().unwrap() > 0.3, "{stdout}");
    }
}

#[test]
fn operators_take_no_more_than_their_layers() {
    let run = run(&profile("m", "parity/encoder.pt2", "")).assert_green();
    let profile = run.profile("m");
    let in_layers = profile.layers.iter().filter_map(|it| it.self_ns).chain(profile.total.self_ns).sum::<f64>();
    let in_operators: f64 = profile.ops.iter().flat_map(|op| &op.shapes).map(|it| it.time_ns.unwrap()).sum();
    assert!((0.1..1.5).contains(&(in_operators / in_layers)), "{in_operators} against {in_layers}");
}
