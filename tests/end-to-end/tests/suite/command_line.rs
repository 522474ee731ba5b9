//! Flags, variables and what a run prints.

use crate::support::*;

fn project() -> Project {
    let counts = "total = { macs = '1G', params = '1G' }\nlayers.'*'.macs = '1G'";
    Project::new(
        &[
            profile("a", "stack.pt2", counts),
            profile("b", "stack.pt2", "total.macs = 1"),
            profile("broken", "gone.pt", ""),
        ]
        .concat(),
    )
}

fn listed(run: &Finished) -> Vec<&str> {
    run.stdout.lines().map(|line| line.strip_suffix(": test").unwrap()).collect()
}

#[test]
fn filters_choose_cases_as_in_libtest() {
    let project = project();
    let all = [
        "a::total::macs",
        "a::total::params",
        "a::layer::first::macs",
        "a::layer::middle::macs",
        "a::layer::last::macs",
        "b::total::macs",
        "broken::runs",
    ];
    assert_eq!(listed(&project.run(&["--list"]).assert_green()), all);
    assert_eq!(project.run(&["--list", "--ignored", "--format", "terse"]).assert_green().stdout, "");
    assert_eq!(
        project.run(&["middle", "params", "--no-capture", "--test-threads=4"]).assert_green().names(),
        [all[1], all[3]]
    );
    assert_eq!(
        project.run(&["--skip", "layer", "--skip", "b", "-Zunstable-options", "--report-time"]).assert_green().names(),
        all[..2]
    );
    let exact = project.run(&["--exact", all[2]]).assert_green();
    assert_contains(&exact.stdout, "1 passed; 0 failed; 0 ignored; 0 measured; 6 filtered out");
    assert_eq!(exact.stderr, "", "a log gets no progress bar");
}

#[test]
fn shards_split_the_profiles_between_them() {
    let project = project();
    let [first, second] =
        ["1/2", "2/2"].map(|shard| project.finish(project.command(&["--list"]).env("LATENCY_SHARD", shard)));
    assert_eq!((listed(&first).len(), listed(&second)), (6, vec!["b::total::macs"]));
    project.run(&["--shard", "3/2"]).assert_refused("K from 1 to N");
}

#[test]
fn listing_reloads_a_model_only_when_it_has_changed_or_the_cache_is_damaged() {
    let project = Project::new("[profile.m]\nmodel = 'm.pt'\ninput_shape = [128, 128]\nlayers.'last.*' = '1s'");
    // Loading a model takes the lock, which makes its file.
    let list = || {
        let cases = listed(&project.run(&["--list"])).len();
        (cases, std::fs::remove_file(project.path("lock")).is_ok())
    };
    project.copy("stack.scripted.pt", "m.pt");
    assert_eq!([list(), list()], [(1, true), (1, false)]);
    project.copy("stack_grown.scripted.pt", "m.pt");
    assert_eq!(list(), (2, true));
    std::fs::read_dir(project.path("out/cache"))
        .unwrap()
        .for_each(|entry| std::fs::write(entry.unwrap().path(), "[1, [").unwrap());
    assert_eq!(list(), (2, true));
}

#[test]
fn paths_are_relative_to_the_profile_file() {
    let project = Project::new("");
    project.copy("stack.pt2", "gate/mes modèles/m.pt2");
    project.write("gate/other.toml", "[profile.m]\nmodel = 'mes modèles\\m.pt2'\ntotal.macs = '1G'");
    let mut command = project.command(&["--out", "elsewhere"]);
    project.finish(command.env("LATENCY_PROFILES", "gate/other.toml").env("LATENCY_MACHINE", "")).assert_green();
    assert!(project.path("elsewhere/report.json").exists() && project.path("elsewhere/report.html").exists());
}

#[test]
fn an_unusable_file_fails_the_run_and_replaces_a_green_report() {
    let project = Project::new(&profile("m", "stack.pt2", "total.macs = '1G'"));
    project.run(&[]).assert_green();
    project.write("profiles.toml", profile("m", "stack.pt2", "thread = 1"));
    let run = project.run(&[]);
    run.assert_refused("unknown key `thread`; did you mean `threads`?\n --> profiles.toml:3:1");
    assert!(run.report.failed());
}

#[test]
fn tables_follow_the_terminals_settings() {
    let project = Project::new(&profile("m", "stack.pt2", ""));
    let narrow =
        project.finish(project.command(&[]).env("LATENCY_TABLE", "1").env("COLUMNS", "60")).assert_green().stdout;
    let tables = &narrow[narrow.find("Layer ").unwrap()..narrow.find("m on cpu").unwrap()];
    assert!(
        tables.contains("aten::matmul")
            && tables.lines().all(|line| line.chars().count() <= 60)
            && !narrow.contains('\x1b'),
        "{narrow}"
    );
    assert_contains(&project.run(&["--table", "--color", "always"]).stdout, "\x1b[1mLayer ");
}

#[test]
fn github_gets_a_summary_and_an_annotation_unasked() {
    let project = project();
    project.write("summary.md", "earlier\n");
    let run = project
        .finish(project.command(&["b::"]).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md"));
    assert!(run.stdout.starts_with("::stop-commands::"));
    assert_contains(
        &run.stdout,
        "::\n::error file=profiles.toml,line=7,title=b%3A%3Atotal%3A%3Amacs::b does 6,291,456 MACs",
    );
    assert!(project.read("summary.md").starts_with("earlier\n### ❌ Latency budgets: 1 failed\n"));
}

#[test]
fn the_example_that_fails_on_purpose_does() {
    let project = Project::new("");
    let run = project.run(&["--profiles", root().join("examples/over-budget.toml").to_str().unwrap()]);
    assert_eq!(run.failures(), ["residual_block::total::flops", "residual_block::layer::conv2::p50"]);
}

#[test]
fn files_of_the_first_release_open_whole() {
    let stored = root().join("tests/end-to-end/released/1");
    let report = latency_budget::Report::load(stored.join("report.json")).unwrap();
    fn holds(now: &serde_json::Value, then: &serde_json::Value) -> bool {
        match (now, then) {
            (_, serde_json::Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&now[key], value)),
            (_, serde_json::Value::Array(items)) => {
                items.iter().enumerate().all(|(index, item)| holds(&now[index], item))
            }
            _ => now == then,
        }
    }
    let then = serde_json::from_slice(&std::fs::read(stored.join("report.json")).unwrap()).unwrap();
    assert!(holds(&serde_json::to_value(&report).unwrap(), &then));
    let listing = Project::new("")
        .run(&["--list", "--machine", "ci", "--profiles", stored.join("profiles.toml").to_str().unwrap()])
        .assert_green();
    assert_eq!(listed(&listing), report.cases.iter().map(|case| &case.name).collect::<Vec<_>>());
}
