//! `--record` writes budgets into the profile file, and leaves the rest of the file as it was.

use crate::support::*;

/// A profile file with comments and Windows line endings, which recording must keep. The model of `other` is missing.
fn profiles(model: &str, input_shape: &str) -> String {
    format!(
        "# mine\r\n[profile.m]\r\nmodel = '{model}' # here\r\ninput_shape = {input_shape}\r\n\r\n[profile.other]\r\nmodel = 'gone.pt'\r\n"
    )
}

fn project() -> Project {
    let project = Project::without_libtorch(&profiles("m.onnx", "[2048, 16]"));
    project.copy_fixture("causes/plain.onnx", "m.onnx");
    project
}

#[test]
#[cfg(feature = "libtorch")]
fn recorded_budgets_pass_and_then_catch_a_heavier_layer() {
    let project = Project::new(&profiles("m.pt", "[128, 128]"));
    project.copy_fixture("stack.scripted.pt", "m.pt");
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
    project.copy_fixture("stack_heavy.scripted.pt", "m.pt");
    assert_eq!(project.run(&["m::layer"]).failures(), ["m::layer::middle::p50", "m::layer::middle::macs"]);
}

#[test]
fn recording_honours_the_machine_and_the_filter() {
    let project = project();
    project.run(&["--record", "--machine", "ci", "m::total::macs"]).assert_green();
    assert_contains(
        &project.read("profiles.toml"),
        "16]\r\n\r\n[profile.m.machine.ci.total]\r\nmacs = 65_536\r\n\r\n[profile.other]",
    );
}

#[test]
fn recording_leaves_a_patterns_layers_to_the_pattern() {
    let project = Project::without_libtorch(&profile("m", LIGHT_CONVOLUTIONS, "layers.'f*'.macs = 1"));
    project.run(&["--record", "macs"]).assert_green();
    let run = project.run(&[]);
    assert_eq!((run.failures(), run.case_names().len()), (vec!["m::layer::first::macs"], 4));
}

#[test]
fn recording_refuses_ci_and_a_broken_profile_without_touching_the_file() {
    let project = project();
    let before = project.read("profiles.toml");
    project.run_command(project.command(&["--record", "m::"]).env("CI", "true")).assert_refused("add --force");
    project
        .run_command(project.command(&["--record", "--force", "other"]).env("CI", "true"))
        .assert_refused("nothing was recorded, because of other");
    assert_eq!(project.read("profiles.toml"), before);
}

#[test]
fn recording_adds_only_counts_beside_a_comparison_and_needs_none() {
    let compared = "baseline = { git = 'main' }\ntotal.slowdown = '3%'";
    let uncounted = format!("{compared}\ntotal.macs = false\ntotal.params = false");
    let profiles = profile("m", LIGHT_CONVOLUTIONS, compared) + &profile("uncounted", LIGHT_CONVOLUTIONS, &uncounted);
    let project = Project::without_libtorch(&profiles);
    let recording = project.run(&["--record", "uncounted::"]).assert_green();
    // `cargo latency init` reads from this report whether the model has layers.
    assert!(!recording.profile("uncounted").layers.is_empty());
    project.run(&["--record", "m::total::p50"]).assert_refused("no budget of any profile");
    assert_eq!(project.read("profiles.toml"), profiles);
    let recording = project.run(&["--record"]).assert_green();
    assert_contains(&recording.stdout, "m::total::macs: 19_922_944, new\n");
    assert_contains(&recording.stdout, "recorded 2 budgets");
    assert_eq!(recording.profile("m").samples, 0);
}
