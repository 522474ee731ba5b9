//! The search on real commits. The core's own tests have its choice of commits, on long and noisy histories.

use serde_json::{Value, json};

use super::*;
use crate::support::stand_in_models::{edited_model, heavy_model};
use crate::support::{FinishedRun, assert_contains, wait_until};

const FLAGS: [&str; 5] = ["--bisect", "main", "HEAD", "--min-slowdown", "500%"];

fn commit(project: &Project, file: &str, contents: impl AsRef<[u8]>) -> String {
    project.write(file, contents);
    project.commit();
    head(project)
}

fn result(project: &Project, run: FinishedRun) -> Value {
    run.assert_green();
    serde_json::from_str(&project.read("out/bisect.json")).unwrap()
}

#[test]
fn every_slower_commit_is_named_and_the_repository_is_left_alone() {
    let project = repository("");
    commit(&project, "README.md", "Not timed");
    let first = commit(&project, "m.onnx", heavy_model());
    commit(&project, "server.py", "Not timed");
    commit(&project, "m.onnx", edited_model());
    let broken = commit(&project, "m.onnx", "This is no model");
    let second = commit(&project, "m.onnx", heavy_model());
    project.write("README.md", "Not committed");
    let state = || ["status --porcelain", "for-each-ref", "reflog", "worktree list"].map(|it| project.git(it));
    let before = (state(), std::fs::read(project.path(".git/index")).unwrap());

    let run = project.run(&FLAGS);
    assert_contains(&run.stdout, "m: 2 commits made it more than 500% slower");
    let found = result(&project, run);
    let [one, other] = &found["culprits"].as_array().unwrap()[..] else { panic!("{found}") };
    assert_eq!(
        (&one["commit"], &other["range"], &found["skipped"]),
        (&json!(first), &json!([broken, second]), &json!([broken]))
    );
    assert!(one["slowdown"].as_f64().unwrap() > 5.0 && one["profile"] == "m" && one["range"].is_null());
    assert_contains(one["cause"].as_str().unwrap(), "sources: m.onnx");
    assert_eq!(found["profiles"][0]["timed_comparisons"], 3);
    assert_eq!(project.read("out/report.html").matches("circle class=\"guilty\"").count(), 2);
    assert_eq!(std::fs::read(project.path(".git/index")).unwrap(), before.1);
    assert_eq!(state(), before.0);
}

#[test]
fn a_merge_stands_for_its_branch_and_a_commit_from_before_the_profile_is_searched() {
    let project = Project::without_libtorch("").on_a_branch(|project| {
        std::fs::remove_file(project.path("profiles.toml")).unwrap();
        project.write("m.onnx", light_model());
    });
    project.git("checkout -qb feature");
    commit(&project, "m.onnx", heavy_model());
    project.git("checkout -q work");
    project.git("merge -q --no-ff --no-edit feature");
    let merge = head(&project);
    // Adding the gate gives Cargo a configuration, but the commits before it have no test to build with theirs.
    project.write(".cargo/config.toml", "[env]\nLIBTORCH = 'none'");
    commit(&project, "profiles.toml", PROFILE);
    assert_eq!(result(&project, project.run(&FLAGS))["culprits"][0]["commit"], merge);
}

#[test]
fn an_interrupted_search_goes_on_and_a_finished_one_starts_afresh() {
    let project = repository("");
    commit(&project, "m.onnx", heavy_model());
    commit(&project, "m.onnx", edited_model());
    let mut command = project.command(&FLAGS);
    let mut search = command.stderr(std::fs::File::create(project.path("made")).unwrap()).spawn().unwrap();
    wait_until(|| project.read("made").contains("commit 1 against 0 is"));
    search.kill().and_then(|()| search.wait()).unwrap();

    let resumed = project.run(&FLAGS).assert_green();
    assert_contains(&resumed.stderr, ", from the interrupted search");
    assert!(!project.run(&FLAGS).assert_green().stderr.contains("interrupted"));
}

#[test]
fn a_search_that_cannot_be_made_is_an_error() {
    let project = repository("");
    commit(&project, "m.onnx", "This is no model");
    project.run(&["--bisect", "HEAD", "main"]).assert_refused("`HEAD` is not in the history of `main`");
    project.run(&["--bisect", "v7", "HEAD"]).assert_refused("this clone has no commit `v7`");
    project.run(&["--bisect", "main", "HEAD", "--bisect-profile", "n"]).assert_refused("did you mean `m`");
    let run = project.run(&FLAGS);
    assert!(!run.green && run.stdout.contains("there are no two commits to compare"), "{}", run.stdout);
}

#[test]
fn a_document_that_the_model_once_read_is_a_change_and_a_broken_end_is_owned_up_to() {
    let profile = PROFILE.replace("model = 'm.onnx'", "model.python = 'm.py:m'");
    let project = Project::new(&profile).with_empty_python().on_a_branch(|project| {
        project.write("m.py", "def m(): return lambda n=int(open('steps.md').read()): sum(range(n))");
        project.write("steps.md", "5000");
    });
    let slower = commit(&project, "steps.md", "500000");
    let code = "def m(): return lambda: sum(range(500000))";
    commit(&project, "m.py", code);
    commit(&project, "m.py", "This does not parse");
    project.write("m.py", code);
    let run = project.run(&FLAGS);
    assert_contains(&run.stdout, "The bad commit cannot be built");
    let found = result(&project, run);
    assert_eq!(
        found["culprits"].as_array().unwrap().iter().map(|it| &it["commit"]).collect::<Vec<_>>(),
        [&json!(slower)]
    );
}
