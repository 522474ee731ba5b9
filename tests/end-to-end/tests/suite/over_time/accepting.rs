//! The command `accept` in a repository. The core's own tests have the amounts and the layout of what it writes.

use latency_budget_core::tooling::accept;

use super::*;
use crate::support::stand_in_models::{edited_model, heavy_model};
use crate::support::{FinishedRun, assert_contains};

fn accept_run(project: &Project, run: &FinishedRun, reason: &str) -> Result<(), String> {
    accept(&project.path("profiles.toml"), &run.report, reason).map(drop).map_err(|error| format!("{error:#}"))
}

#[test]
fn an_entry_allows_its_own_pull_request_and_lapses_when_that_merges() {
    let project = repository("total.output_error = '1%'");
    project.write("m.onnx", edited_model());
    let run = project.run(&[]);
    assert_contains(&run.stdout, "if intended   cargo latency accept --reason 'WHY'");
    accept_run(&project, &run, "Retrained").unwrap();
    let run = project.run(&[]).assert_green();
    assert_contains(&run.stdout, "m: accepts an output error of 2");

    merge(&project);
    project.replace("profiles.toml", "Retrained", "Trained again");
    project.write("m.onnx", light_model());
    let run = project.run(&[]);
    run.assert_over_budget("m::total::output_error");
    assert_eq!(run.report.gate_changes, None);
}

#[test]
fn new_counts_are_recorded_and_listed() {
    let project = repository("total.params = 32");
    project.copy_fixture("onnx/light/convs.onnx.data", "convs.onnx.data");
    project.copy_fixture("onnx/light/convs.onnx", "m.onnx");
    let run = project.run(&[]);
    accept_run(&project, &run, "A new architecture").unwrap();
    let run = project.run(&[]).assert_green();
    assert_contains(&run.stdout, "total::params is raised from 32 to ");
}

#[test]
fn outputs_that_no_number_can_compare_are_accepted_as_any() {
    let project = Project::new(&format!(
        "{}total.output_error = '1%'",
        PROFILE.replace("model = 'm.onnx'", "model.python = 'm.py:m'")
    ))
    .with_empty_python()
    .on_a_branch(|project| project.write("m.py", "def m(): return lambda: [1.0]"));
    project.replace("m.py", "[1.0]", "[1.0, 2.0]");
    accept_run(&project, &project.run(&[]), "A second head").unwrap();
    assert_contains(&project.run(&[]).assert_green().stdout, "m: accepts any outputs: A second head");
}

#[test]
fn a_run_may_be_committed_before_it_is_accepted_but_not_edited() {
    let project = repository("total.output_error = '1%'");
    project.write("m.onnx", edited_model());
    project.write("log.txt", "");
    let run = project.run(&[]);
    for (file, before) in [("m.onnx", edited_model()), ("README.md", Vec::new())] {
        project.write(file, heavy_model());
        assert_contains(
            &accept_run(&project, &run, "Retrained").unwrap_err(),
            &format!("{file} changed after it began"),
        );
        project.write(file, before);
    }
    project.git("update-index --chmod=+x README.md");
    project.write("log.txt", "The run's own output");
    project.commit();
    accept_run(&project, &run, "Retrained").unwrap();
}

#[test]
fn a_model_that_git_ignores_is_checked_too_but_its_hash_stays_out_of_a_report_from_ci() {
    let project = Project::without_libtorch("[profile.m]\nmodel = 'made/m.onnx'\ntotal.params = 1").on_a_branch(|_| ());
    project.write("made/m.onnx", light_model());
    let in_ci = project.run_command(project.command(&[]).env("CI", "true"));
    assert_contains(&in_ci.stdout, "run the gate on your own machine");
    assert!(in_ci.profile("m").files_read.is_empty());

    let run = project.run(&[]);
    project.write("made/m.onnx", edited_model());
    assert_contains(&accept_run(&project, &run, "Larger").unwrap_err(), "m.onnx changed after it began");
}

#[test]
fn two_pull_requests_merge_cleanly_and_both_entries_count() {
    for reasons in [["First", "Second"], ["One", "Another"], ["Same", "Same too"]] {
        let project = repository("total.output_error = '1%'");
        for (branch, reason) in ["a", "b"].into_iter().zip(reasons) {
            project.git(&format!("checkout -qb {branch} main"));
            project.write("m.onnx", edited_model());
            accept_run(&project, &project.run(&[]), reason).unwrap();
            project.commit();
        }
        project.git("merge -q --no-edit a");
        let run = project.run(&[]).assert_green();
        // Each entry allows somewhat more than the 200% that was measured.
        assert!((4.0..6.0).contains(&run.case("m::total::output_error").accepted.unwrap()));
        // In a merge queue, the first is the base of the second.
        assert_eq!(project.run(&["--baseline-rev", "a"]).assert_green().report.gate_changes.unwrap().changes.len(), 1);
    }
}

#[test]
fn a_mistake_in_an_entry_is_an_error_at_its_line() {
    for (entry, cause) in [
        ("[[profile.m.accepted]]\nslowdown = '5%'", "this needs a `reason`"),
        ("[[profile.m.accepted]]\nreason = 'x'", "this accepts nothing"),
        ("[[profile.m.accepted]]\nreason = 'x'\nslowdwn = '5%'", "did you mean `slowdown`"),
        ("[[profile.m.accepted]]\nreason = 'x'\nlayers.head.slowdown = '5%'", "expected a percentage alone"),
        ("[profile.m.accepted]\nreason = 'x'\nslowdown = '5%'", "in double brackets"),
        ("[[defaults.accepted]]\nreason = 'x'\nslowdown = '5%'", "belongs directly under [profile.NAME]"),
    ] {
        Project::without_libtorch(&format!("{PROFILE}{entry}")).run(&[]).assert_refused(cause);
    }
}
