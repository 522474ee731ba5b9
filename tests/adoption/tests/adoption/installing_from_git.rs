//! A user installs the subcommand from git, and follows the README in a repository that has no Rust.
//!
//! Each stage works on the project that the one before it left, so they are one test.

use crate::support::{Sandbox, Shell, assert_heavier_model_fails, case_names, checkout};

#[test]
fn a_repository_without_rust_gets_a_working_gate() {
    let sandbox = Sandbox::new();
    sandbox.install_from_git();
    let project = sandbox.enter("no-rust");
    project.succeeds("git init -q");

    the_readmes_command_adds_the_gate(&project);
    init_adds_more_models(&project);
    assert_heavier_model_fails(&project, "stack::total::macs");
    no_time_is_recorded_where_there_is_a_baseline(&project);
    doctor_restores_a_missing_script(&project);
    shards_and_nextest_run_the_same_cases(&project);

    project.commit("Add the gate");
    sandbox.succeeds("git clone -q no-rust clone");
    let clone = sandbox.enter("clone");
    a_clone_gets_its_model_from_the_cache(&clone);
    profile_and_compare_use_the_projects_harness(&clone);
    without_a_usable_harness_profile_builds_its_own(&sandbox, &clone);
}

fn the_readmes_command_adds_the_gate(project: &Shell) {
    project.succeeds(r#"mkdir net && cp "$CHECKOUT/models/encoder.pt2" net/saved"#);
    project.write("export.py", "import shutil; shutil.copy('net/saved', 'model.pt2')\n");
    let readme = std::fs::read_to_string(checkout().join("README.md")).unwrap();
    let command = readme.lines().find(|line| line.starts_with("cargo latency init")).expect("the README has `init`");
    project.succeeds(command).has("Commit these files");
    project.succeeds("cat Cargo.toml").has(&format!("git = \"file://{}\"", checkout().display()));
}

fn init_adds_more_models(project: &Shell) {
    project.succeeds(r#"cp "$FIXTURES/stack.scripted.pt" stack.pt"#);
    project.fails("cargo latency init stack.pt").has("the inputs do not fit");
    project.fails("cargo latency init stack.pt --input-shape 3x5").has("Run this again with other flags");
    project
        .succeeds("cargo latency init stack.pt --input-shape 128x128")
        .has("stack::total::macs")
        .lacks("::layer::")
        .lacks("::p50");
    project.succeeds("cargo latency init stack.pt").has("left as it is");

    project.succeeds(r#"cp "$FIXTURES/linear.frozen.pt" frozen.pt"#);
    project.succeeds("cargo latency init frozen.pt --input 1x2").has("Commit these files and the model");
}

/// Both `init` and `--record` have run by now.
fn no_time_is_recorded_where_there_is_a_baseline(project: &Shell) {
    for line in project.read("profiles.toml").lines() {
        let without_comment = line.split('#').next().unwrap_or_default();
        assert!(!without_comment.contains("latency = ") && !without_comment.contains("calibration = "), "{line}");
    }
}

fn doctor_restores_a_missing_script(project: &Shell) {
    project.succeeds("cargo latency doctor").has("ok       libtorch").lacks("scripts");
    project.succeeds("rm .cargo/install_wheels.py");
    project.succeeds("cargo latency doctor").has("--update-scripts");
    project.succeeds("cargo latency doctor --update-scripts").has("wrote").lacks("note     scripts");
}

fn shards_and_nextest_run_the_same_cases(project: &Shell) {
    project.succeeds("cargo test --test latency -- --out whole").has("test result: ok");
    project.succeeds("cargo test --test latency -- --shard 1/2 --out shard1").has("test result: ok");
    project.succeeds("cargo test --test latency -- --shard 2/2 --out shard2").has("test result: ok");
    project.succeeds("cargo latency merge shard1 shard2 --out merged").has("passed");
    project.fails("cargo latency merge shard1 --out partial").has("shard 2/2 is missing");
    project.succeeds("LATENCY_OUT=nextest cargo nextest run --test latency").has("PASS");
    assert_eq!(case_names(project, "merged"), case_names(project, "whole"));
    assert_eq!(case_names(project, "nextest"), case_names(project, "whole"));

    project.append("profiles.toml", "# Another file.\n");
    project.succeeds("cargo test --test latency -- --shard 2/2 --out shard2").has("test result: ok");
    project.fails("cargo latency merge shard1 shard2 --out merged").has("different profile files");
    project.succeeds("rm -r whole shard1 shard2 merged partial nextest");
}

/// Git ignores the model that `build` makes. The clone shares the target folder, whose cache has it.
fn a_clone_gets_its_model_from_the_cache(clone: &Shell) {
    clone
        .succeeds("cargo test --test latency")
        .has("test result: ok")
        .has("baseline not run")
        .lacks("making model.pt2");
    clone.succeeds("test -s model.pt2");
}

fn profile_and_compare_use_the_projects_harness(project: &Shell) {
    project
        .succeeds("cargo latency profile stack.pt --input-shape 128x128")
        .has("Heaviest layers")
        .lacks("Compiling")
        .lacks("building the profiler");
    project
        .succeeds(r#"cargo latency compare "$FIXTURES/stack_heavy.scripted.pt" "$FIXTURES/stack.pt2""#)
        .has("is faster than")
        .lacks("Compiling")
        .lacks("building the profiler");
}

fn without_a_usable_harness_profile_builds_its_own(sandbox: &Sandbox, project: &Shell) {
    // The profiler's package goes into a cache that ends with the sandbox, and that links to the user's libtorch.
    sandbox.succeeds(
        r#"mkdir -p cache/latency-budget
           ln -s "${XDG_CACHE_HOME:-$HOME/.cache}"/latency-budget/libtorch-* cache/latency-budget"#,
    );
    let cache = sandbox.path("cache");

    // A `main` that ignores its flags would succeed with no report.
    project.write("tests/latency.rs", "fn main() {}\n");
    project
        .with_variable("XDG_CACHE_HOME", &cache)
        .succeeds(r#"cargo latency profile "$FIXTURES/stack.pt2""#)
        .has("not using this project's harness")
        .has("building the profiler")
        .has("Heaviest layers")
        .lacks("aten::matmul");

    let outside_any_project = sandbox.with_variable("XDG_CACHE_HOME", &cache);
    outside_any_project.succeeds(r#"cargo latency profile "$FIXTURES/stack.pt2" --table"#).has("aten::matmul");
    outside_any_project.succeeds("test -s latency-report/report.html");
}
