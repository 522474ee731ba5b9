//! What the tests share: a sandbox to work in, a shell within it, and assertions on what a command printed.

mod printed;
mod sandbox;
mod shell;

use std::path::Path;

pub use printed::Printed;
pub use sandbox::Sandbox;
pub use shell::Shell;

/// The root of this repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this package is at tests/adoption")
}

/// Records the budgets of the project in `project`, and checks that the gate is then green. Then it checks that
/// `case` fails once `stack.pt` is a heavier model, and puts the lighter one back.
pub fn assert_heavier_model_fails(project: &Shell, case: &str) {
    // The usual headroom is too little for a test that must pass on any machine.
    project.succeeds("cargo test --test latency -- --record --headroom 900%").has("recorded");
    project.succeeds("cargo test --test latency").has("test result: ok");
    project.succeeds(r#"cp "$FIXTURES/stack_heavy.scripted.pt" stack.pt"#);
    project.fails("cargo test --test latency").has(&format!("---- {case} ----"));
    project.succeeds(r#"cp "$FIXTURES/stack.scripted.pt" stack.pt"#);
}

/// Checks that the project's lock file has none of these packages.
#[track_caller]
pub fn assert_does_not_depend_on(project: &Shell, packages: &[&str]) {
    let lock_file = project.read("Cargo.lock");
    for package in packages {
        assert!(!lock_file.contains(&format!("name = \"{package}\"")), "the project depends on {package}");
    }
}

/// Gives every `slowdown` and `drift` in the project's profiles.toml this limit.
pub fn set_every_slowdown(project: &Shell, limit: &str) {
    let with_limit = |text: &str, key: &str| {
        let mut pieces = text.split(key);
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |edited, piece| {
            let (_old_limit, rest) = piece.split_once('"').expect("the limit has a closing quote");
            format!("{edited}{key}{limit}\"{rest}")
        })
    };
    project.edit("profiles.toml", |text| with_limit(&with_limit(text, "slowdown = \""), "drift = \""));
}

/// The sorted names of the cases in the report that a run wrote into the folder `out`.
pub fn case_names(project: &Shell, out: &str) -> Vec<String> {
    let report = project.report(out);
    let cases = report["cases"].as_array().expect("a report has cases");
    let mut names: Vec<String> = cases.iter().map(|case| case["name"].as_str().unwrap().to_owned()).collect();
    assert!(!names.is_empty(), "the report in {out} has no cases");
    names.sort();
    names
}
