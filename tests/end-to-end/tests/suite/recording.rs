//! `--record`.

use crate::support::*;

fn project() -> Project {
    let project = Project::new(
        "# mine\r\n[profile.m]\r\nmodel = 'm.pt' # here\r\ninput_shape = [128, 128]\r\n\r\n[profile.other]\r\nmodel = 'gone.pt'\r\n",
    );
    project.copy("stack.scripted.pt", "m.pt");
    project
}

#[test]
fn recorded_budgets_pass_and_then_catch_a_heavier_layer() {
    let project = project();
    let recording = project.run(&["--record", "--headroom", "900%", "m::"]).assert_green();
    assert_contains(&recording.stdout, "m::total::macs: 6_291_456, new\n");
    let text = project.read("profiles.toml");
    assert!(
        text.starts_with(
            "# mine\r\n[profile.m]\r\nmodel = 'm.pt' # here\r\ninput_shape = [128, 128]\r\ncalibration = { time = "
        ),
        "{text}"
    );
    assert!(
        text.ends_with("\r\n[profile.other]\r\nmodel = 'gone.pt'\r\n") && !text.replace("\r\n", "").contains('\n'),
        "{text}"
    );
    assert!(project.run(&["m::"]).assert_green().profile("m").calibration_ns.is_some());
    project.copy("stack_heavy.scripted.pt", "m.pt");
    assert_eq!(project.run(&["m::layer"]).failures(), ["m::layer::middle::p50", "m::layer::middle::macs"]);
}

#[test]
fn recording_honours_the_machine_and_the_filter() {
    let project = project();
    project.run(&["--record", "--machine", "ci", "m::total::macs"]).assert_green();
    assert_contains(
        &project.read("profiles.toml"),
        "128]\r\n\r\n[profile.m.machine.ci.total]\r\nmacs = 6_291_456\r\n\r\n[profile.other]",
    );
}

#[test]
fn recording_leaves_a_patterns_layers_to_the_pattern() {
    let project = Project::new(&profile("m", "stack.pt2", "layers.'f*'.macs = 1"));
    project.run(&["--record", "macs"]).assert_green();
    let run = project.run(&[]);
    assert_eq!((run.failures(), run.names().len()), (vec!["m::layer::first::macs"], 4));
}

#[test]
fn recording_refuses_ci_and_a_broken_profile_without_touching_the_file() {
    let project = project();
    let before = project.read("profiles.toml");
    project.finish(project.command(&["--record", "m::"]).env("CI", "true")).assert_refused("add --force");
    project
        .finish(project.command(&["--record", "--force", "other"]).env("CI", "true"))
        .assert_refused("nothing was recorded, because of other");
    assert_eq!(project.read("profiles.toml"), before);
}

#[test]
fn recording_adds_only_counts_beside_a_comparison_and_needs_none() {
    let compared = "input_shape = [128, 128]\nbaseline = { git = 'main' }\ntotal.slowdown = '3%'";
    let uncounted = format!("{compared}\ntotal.macs = false\ntotal.params = false");
    let profiles = profile("m", "stack.pt2", compared) + &profile("uncounted", "stack.pt2", &uncounted);
    let project = Project::new(&profiles);
    let recording = project.run(&["--record", "uncounted::"]).assert_green();
    // `cargo latency init` reads from this report whether the model has layers.
    assert!(!recording.profile("uncounted").layers.is_empty());
    project.run(&["--record", "m::total::p50"]).assert_refused("no budget of any profile");
    assert_eq!(project.read("profiles.toml"), profiles);
    let recording = project.run(&["--record"]).assert_green();
    assert_contains(&recording.stdout, "m::total::macs: 6_291_456, new\n");
    assert_contains(&recording.stdout, "recorded 2 budgets");
    assert_eq!(recording.profile("m").samples, 0);
}
