//! The candle example is gated as a new crate, on a machine with no libtorch, C++ compiler or Python. The harness has
//! Cargo build an optimised worker, which must have the same features as the test.
//!
//! Each stage works on the project that the one before it left, so they are one test.

use crate::support::{Sandbox, Shell, assert_does_not_depend_on, checkout};

/// This only shortens the build. It optimises just the dependencies whose code is timed, and the large ones lightly.
const RELEASE_PROFILE: &str = r#"
[profile.release.package]
"*".opt-level = 0
latency-budget-core.opt-level = 1
candle-core.opt-level = 1
candle-nn.opt-level = 1
gemm-common.opt-level = 3
gemm-f32.opt-level = 3
"#;

#[test]
fn the_candle_example_is_gated_with_an_optimised_worker() {
    let mut sandbox = Sandbox::new();
    sandbox.disable_programs(&["c++", "g++", "clang++", "python", "python3"]);
    let project = sandbox.with_empty_cache().enter("embedder");
    let project = sandbox.lend_target_folder(&project);
    project.succeeds(r#"cp -r "$CHECKOUT"/examples/candle/{Cargo.toml,profiles.toml,src,tests} ."#);
    project.replace("Cargo.toml", r#"path = "../..""#, &format!("path = \"{}\"", checkout().display()));
    project.append("Cargo.toml", RELEASE_PROFILE);

    the_worker_is_built_once(&project);
    the_example_passes_clippy(&project);
    the_worker_has_the_tests_features(&project);
    the_worker_has_the_features_of_a_renamed_dependency(&project);
    recorded_times_are_calibrated(&project);
    only_an_optimised_program_runs_without_cargo(&project);
    a_worker_that_does_not_build_is_an_error(&project);
}

fn the_worker_is_built_once(project: &Shell) {
    project
        .succeeds("cargo test --test latency")
        .has("building the worker with Cargo's `release` profile")
        .has("test embed::words_64::layer::model.feed_forward::p50")
        .has("release build");
    assert_does_not_depend_on(project, &["tch", "torch-sys"]);
    project
        .succeeds("cargo test --test latency")
        .has("test result: ok")
        .lacks("building the worker")
        .lacks("Compiling");
    project.succeeds("cargo nextest run --test latency").has("PASS");
}

fn the_example_passes_clippy(project: &Shell) {
    // This does what `cargo clippy` does, but on the dependencies that are already built.
    project
        .succeeds("RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings cargo build --all-targets")
        .has("Finished");
}

/// The feature slows the tokeniser, and only that stage fails.
fn the_worker_has_the_tests_features(project: &Shell) {
    // On a busy machine the slow stage stays undecided, which is red too, and would be sampled for minutes.
    const TIME_LIMIT: &str = "\n[defaults]\nmax_time = \"20s\"\n";
    project.append("profiles.toml", TIME_LIMIT);
    project
        .fails("cargo test --features spell-check --test latency -- layer::")
        .has("2 failed")
        .has("---- embed::words_16::layer::tokenize::p50 ----")
        .has("---- embed::words_64::layer::tokenize::p50 ----");
    project.replace("profiles.toml", TIME_LIMIT, "");
}

/// The dependency's feature changes a stage's name, which only the worker can report.
fn the_worker_has_the_features_of_a_renamed_dependency(project: &Shell) {
    project.append("Cargo.toml", "[dependencies.renamed]\npackage = \"stage-names\"\npath = \"stage-names\"\n");
    project.succeeds("cargo new --quiet --lib --vcs none stage-names");
    project.append("stage-names/Cargo.toml", "[features]\nlong = []\n");
    project.write(
        "stage-names/src/lib.rs",
        r#"pub const FIRST: &str = if cfg!(feature = "long") { "tokenization" } else { "tokenize" };"#,
    );
    project.replace("tests/latency.rs", r#"layer("tokenize")"#, "layer(renamed::FIRST)");
    project.fails("cargo test --features renamed/long --test latency -- tokenize").has("did you mean `tokenization`?");
}

fn recorded_times_are_calibrated(project: &Shell) {
    project.succeeds("cargo test --test latency -- --record --headroom 900% words_16").has("recorded");
    project.succeeds("cat profiles.toml").has(r#"workload = 2, opt_level = "1""#);
    // On a busy machine the p95 of so short a run is beyond even this headroom.
    project.succeeds("cargo test --test latency -- words_16::total::p50").has("by calibration");
}

/// A copy that was built without optimisation must not stand in for the optimised worker.
fn only_an_optimised_program_runs_without_cargo(project: &Shell) {
    std::fs::copy(project.built_harness("--release"), project.path("../release-copy")).unwrap();
    std::fs::copy(project.built_harness(""), project.path("../debug-copy")).unwrap();
    project.succeeds("../release-copy total::p50").has("release build");
    project.fails("../debug-copy total::p50").has("is not where Cargo built it");
}

fn a_worker_that_does_not_build_is_an_error(project: &Shell) {
    project.append("tests/latency.rs", "#[cfg(not(debug_assertions))]\ncompile_error!(\"only when optimised\");\n");
    project
        .fails("cargo test --test latency")
        .has("error: only when optimised")
        .has("cannot build the worker with Cargo's `release` profile");
}
