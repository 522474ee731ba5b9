//! The flags and variables of the test binary, and what a run prints.

use crate::support::*;

fn project() -> Project {
    let counts = "total = { macs = '1G', params = '1G' }\nlayers.'*'.macs = '1G'";
    Project::without_libtorch(
        &[
            profile("a", LIGHT_CONVOLUTIONS, counts),
            profile("b", LIGHT_CONVOLUTIONS, "total.macs = 1"),
            profile("broken", "gone.onnx", ""),
        ]
        .concat(),
    )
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
    assert_eq!(project.run(&["--list"]).assert_green().listed_cases(), all);
    assert_eq!(project.run(&["--list", "--ignored", "--format", "terse"]).assert_green().stdout, "");
    assert_eq!(
        project.run(&["middle", "params", "--no-capture", "--test-threads=4"]).assert_green().case_names(),
        [all[1], all[3]]
    );
    assert_eq!(
        project
            .run(&["--skip", "layer", "--skip", "b", "-Zunstable-options", "--report-time"])
            .assert_green()
            .case_names(),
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
        ["1/2", "2/2"].map(|shard| project.run_command(project.command(&["--list"]).env("LATENCY_SHARD", shard)));
    assert_eq!((first.listed_cases().len(), second.listed_cases()), (6, vec!["b::total::macs"]));
    project.run(&["--shard", "3/2"]).assert_refused("K from 1 to N");
}

#[test]
fn listing_reloads_a_model_only_when_it_has_changed_or_the_cache_is_damaged() {
    let project = Project::without_libtorch("[profile.m]\nmodel = 'm.onnx'\nlayers.'**' = '1s'");
    // This gives the number of cases, and whether the model was loaded. Loading takes the lock, which makes its file.
    let list = || {
        let cases = project.run(&["--list"]).listed_cases().len();
        (cases, std::fs::remove_file(project.path("lock")).is_ok())
    };
    project.copy_fixture("causes/plain.onnx", "m.onnx");
    assert_eq!([list(), list()], [(2, true), (2, false)]);
    project.copy_fixture("causes/wrapped.onnx", "m.onnx");
    assert_eq!(list(), (3, true));
    for entry in std::fs::read_dir(project.path("out/cache")).unwrap() {
        std::fs::write(entry.unwrap().path(), "[1, [").unwrap();
    }
    assert_eq!(list(), (3, true));
}

#[test]
fn paths_are_relative_to_the_profile_file() {
    let project = Project::without_libtorch("");
    project.copy_fixture("causes/plain.onnx", "gate/mes modèles/m.onnx");
    project.write("gate/other.toml", "[profile.m]\nmodel = 'mes modèles\\m.onnx'\ntotal.macs = '1G'");
    let mut command = project.command(&["--out", "elsewhere"]);
    project.run_command(command.env("LATENCY_PROFILES", "gate/other.toml").env("LATENCY_MACHINE", "")).assert_green();
    assert!(project.path("elsewhere/report.json").exists() && project.path("elsewhere/report.html").exists());
}

#[test]
fn an_unusable_file_fails_the_run_and_replaces_a_green_report() {
    let project = Project::without_libtorch(&profile("m", LIGHT_CONVOLUTIONS, "total.macs = '1G'"));
    project.run(&[]).assert_green();
    project.write("profiles.toml", profile("m", LIGHT_CONVOLUTIONS, "thread = 1"));
    let run = project.run(&[]);
    run.assert_refused("unknown key `thread`; did you mean `threads`?\n --> profiles.toml:3:1");
    assert!(run.report.failed());
}

#[test]
#[cfg(feature = "libtorch")]
fn tables_follow_the_terminals_settings() {
    let project = Project::new(&profile("m", "stack.pt2", ""));
    let narrow =
        project.run_command(project.command(&[]).env("LATENCY_TABLE", "1").env("COLUMNS", "60")).assert_green().stdout;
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
        .run_command(project.command(&["b::"]).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md"));
    assert!(run.stdout.starts_with("::stop-commands::"));
    assert_contains(
        &run.stdout,
        "::\n::error file=profiles.toml,line=7,title=b%3A%3Atotal%3A%3Amacs::b does 19,922,944 MACs",
    );
    assert!(project.read("summary.md").starts_with("earlier\n### ❌ Latency budgets: 1 failed\n"));
}

#[test]
#[cfg(feature = "libtorch")]
fn the_example_that_fails_on_purpose_does() {
    let project = Project::new("");
    let run = project.run(&["--profiles", root().join("examples/over-budget.toml").to_str().unwrap()]);
    assert_eq!(run.failures(), ["residual_block::total::flops", "residual_block::layer::conv2::p50"]);
}

#[test]
fn a_run_that_checks_nothing_fails_unless_a_filter_left_something_out() {
    let skipped = profile("m", LIGHT_CONVOLUTIONS, "device = 'cuda:99'\nif_unavailable = 'skip'\ntotal = '1s'");
    let project = Project::without_libtorch(&skipped);
    for leaves_nothing_out in [&[][..], &["total"], &["--shard", "1/1"], &["--skip", "nothing"]] {
        project.run(leaves_nothing_out).assert_refused("every case was skipped");
    }
    project.write("profiles.toml", skipped + &profile("other", LIGHT_CONVOLUTIONS, "total.macs = '1G'"));
    for (filter, why) in [("m::", "every selected case was skipped"), ("nothing", "no case was selected")] {
        assert_contains(&project.run(&[filter]).assert_green().stderr, &format!("{why}, so nothing was checked"));
    }
}
