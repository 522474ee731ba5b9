//! `drift` holds a model to the last release, less what has been accepted since.

use latency_budget::report::Verdict;

use super::*;
use crate::support::assert_contains;
use crate::support::stand_in_models::{edited_model, heavy_model};

const CASE: &str = "m::total::drift";
const BUDGETS: &str = "total = { slowdown = '900%', drift = '500%' }";

/// The release `v1` has the light model, and `main` has had the heavy one since.
fn drifted() -> Project {
    let project = repository(BUDGETS);
    project.git("tag v1");
    project.write("m.onnx", heavy_model());
    merge(&project);
    project
}

#[test]
fn only_the_default_branch_and_a_change_to_the_model_are_held_to_the_release() {
    let project = drifted();
    project.write("README.md", "A change");
    project.commit();
    let run = project.run(&[]).assert_green();
    assert_contains(&run.case(CASE).message, "so this change adds no drift");
    assert!(run.profile("m").samples == 0 && run.profile("m").known_drift.is_none());

    // CI gives a push the commit before it, and may leave HEAD detached.
    project.git("branch -f main");
    for checkout in ["checkout -q main", "checkout -q --detach"] {
        project.git(checkout);
        let run = project.run(&["--baseline-rev", "HEAD~"]);
        assert_eq!(run.failures(), [CASE]);
        assert_contains(&run.case(CASE).message, "slower than v1 (");
        assert!(run.case(CASE).cause.is_some() && run.profile("m").drift.is_some() && run.is_unchanged("m"));
    }

    project.git("checkout -q work");
    project.write("README.md", "Another change");
    assert_contains(&project.run(&[]).assert_green().stdout, "which failed its budget");
    project.replace("profiles.toml", "samples", "seed = 1\nsamples");
    assert_eq!(project.run(&[]).failures(), [CASE]);
}

#[test]
fn a_drift_that_has_been_mended_is_not_mentioned() {
    let project = repository(BUDGETS);
    project.write("m.onnx", heavy_model());
    project.commit();
    project.run(&["drift"]).assert_over_budget(CASE);
    project.write("m.onnx", light_model());
    project.commit();
    assert_eq!(project.run(&[]).assert_green().profile("m").known_drift, None);

    project.git("checkout -qB main");
    project.run(&[]).assert_green();
    project.git("checkout -qb next");
    assert_eq!(project.run(&[]).assert_green().profile("m").known_drift, None);
}

#[test]
fn an_entry_goes_on_allowing_drift_until_a_release_has_it() {
    let project = repository(BUDGETS);
    project.git("tag v1");
    project.write("m.onnx", heavy_model());
    append(&project, "[[profile.m.accepted]]\nreason = 'Sorts'\nslowdown = '50000%'");
    merge(&project);
    project.git("checkout -q main");
    assert_eq!(project.run(&[]).assert_green().case(CASE).accepted, Some(500.0));

    project.write("m.onnx", light_model());
    project.commit();
    project.git("tag v2");
    project.write("m.onnx", heavy_model());
    project.commit();
    assert_eq!(project.run(&[]).failures(), [CASE]);
}

#[test]
fn the_release_is_what_since_names_or_the_newest_tag_or_the_commit_that_added_the_profile() {
    // The model is the same throughout, so each message names its release and nothing is timed.
    let project = Project::without_libtorch("[profile.older]\nmodel = 'other.onnx'\nmachines = ['none']\n")
        .on_a_branch(|project| {
            project.write("m.onnx", edited_model());
        });
    project.git("checkout -q main");
    project.git("tag v0");
    append(&project, &format!("{PROFILE}total.drift = '10%'"));
    let release = || project.run(&[]).case(CASE).message.clone();
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Skipped);
    project.commit();
    let added = head(&project);
    let later_commit = |tag: &str| {
        append(&project, &format!("# {tag}"));
        project.commit();
        assert!(release().contains(" as "));
        project.git(&format!("tag -am release {tag}"));
    };
    // Neither a mistake that was mended nor a move of the file starts the drift afresh.
    append(&project, "drfit = '1%'");
    project.commit();
    project.replace("profiles.toml", "drfit = '1%'", "");
    project.commit();
    let expected = format!("as the commit that added the profile ({})", &added[..9]);
    assert_contains(&release(), &expected);
    project.git("mv profiles.toml moved.toml");
    project.commit();
    assert_contains(&project.run(&["--profiles", "moved.toml"]).case(CASE).message, &expected);
    project.git("mv moved.toml profiles.toml");
    project.commit();
    project.git("clone -q --depth 1 --no-local . clone");
    let shallow = project.run(&["--profiles", "clone/profiles.toml"]);
    shallow.assert_error(CASE, "run `git fetch --unshallow --tags`");

    ["v9", "v10", "nightly"].into_iter().for_each(later_commit);
    // A fix to an old release is the latest commit to be tagged, but it is not the newest release.
    project.git("checkout -qb fix v9~");
    project.git("commit -q --allow-empty -m fix");
    project.git("tag v8.1");
    project.git("checkout -q main");
    project.git("merge -q --no-edit fix");
    project.replace("profiles.toml", "[profile.m]", "[profile.m]\nsince = false");
    assert_contains(&release(), "as nightly (");
    for (old, new, expected) in [
        ("since = false", "since = 'v*'", "as v10 ("),
        ("'v*'", "'v9'", "as v9 ("),
        ("'v9'", "'v7'", "this clone has no commit `v7`"),
        ("'v7'", "'w*'", "no such tag is in the history"),
    ] {
        project.replace("profiles.toml", old, new);
        assert_contains(&release(), expected);
    }
}
