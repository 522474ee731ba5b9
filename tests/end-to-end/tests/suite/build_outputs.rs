//! A `build` replaces only files that it made, and a damaged cache spoils nothing.

use std::fs;

use latency_budget::report::Verdict;

use crate::builds::{CASE, HEAVY, TABLE, builds};
use crate::support::*;

const EDITED: &str = "changes_its_input.scripted.pt";
const LIGHT: &str = "stack.scripted.pt";

/// `version` chooses between two committed files.
fn repository(command: &str) -> Project {
    // The edited model reads a number out of its input.
    let table = TABLE.replace("input_shape = [128, 128]", "inputs = [{ shape = [128, 128], range = [0, 1] }]");
    Project::on_a_branch(&format!("{table}build.command = '{command}'"), |project| {
        project.copy(LIGHT, "store/v1.pt");
        project.copy(HEAVY, "store/v2.pt");
        project.write("version", "v1");
    })
}

fn copying() -> Project {
    let project = repository("cp store/$(cat version).pt made/m.pt");
    project.run(&[]).assert_green();
    project
}

fn has(project: &Project, name: &str, model: &str) -> bool {
    fs::read(project.path(name)).unwrap() == fs::read(fixture(model)).unwrap()
}

#[test]
fn an_output_that_is_a_link_is_never_written_through() {
    for command in ["ln -s ../store/$(cat version).pt made/m.pt", "ln store/$(cat version).pt made/m.pt"] {
        let project = repository(command);
        let other_file_system = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let run = || project.finish(project.command(&[]).env("LATENCY_CACHE", other_file_system.path()));
        project.write("version", "v2");
        assert_eq!(run().case(CASE).verdict, Verdict::Fail);
        project.write("version", "v1");
        run().assert_green();
        assert!(has(&project, "store/v2.pt", HEAVY) && has(&project, "made/m.pt", LIGHT), "{command}");
        project.copy(HEAVY, "store/v1.pt");
        assert_eq!(run().case(CASE).verdict, Verdict::Fail, "{command}");
    }
}

#[test]
fn a_model_that_was_edited_by_hand_is_measured_or_refused_and_never_replaced() {
    let project = copying();
    project.copy(EDITED, "made/m.pt");
    let edited = project.run(&[]);
    edited.assert_warning("m", "has changed since `build` made it");
    assert_eq!(edited.case(CASE).verdict, Verdict::Fail);

    let assert_left_alone = |cause: &str| {
        project.run(&[]).assert_error(CASE, cause);
        assert!(has(&project, "made/m.pt", EDITED));
        assert_eq!(project.path("made").read_dir().unwrap().count(), 1);
    };
    project.write("version", "missing");
    assert_left_alone("failed with exit status");
    project.write("version", "v2");
    assert_left_alone("may be your own work, so it is left as it is");
    fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("version", "v1");
    assert_left_alone("may be your own work, so it is left as it is");

    // As a run leaves it that is killed during the build.
    fs::rename(project.path("made/m.pt"), project.path("made/m.pt.before-build")).unwrap();
    assert_left_alone("may be your own work");
    fs::remove_file(project.path("made/m.pt")).unwrap();
    project.run(&[]).assert_green();
}

#[test]
fn a_model_that_the_command_would_make_is_taken_over_after_the_cache_is_deleted() {
    let project = copying();
    fs::remove_dir_all(project.path("cache")).unwrap();
    fs::remove_file(project.path("made/m.pt")).unwrap();
    project.copy(LIGHT, "made/m.pt");
    project.run(&[]).assert_green();
    project.write("version", "v2");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_committed_model_is_neither_replaced_nor_passed() {
    let project = copying();
    project.copy(HEAVY, "made/m.pt");
    project.git("add -f made/m.pt");
    project.run(&[]).assert_error(CASE, "made/m.pt is in git, and its `build` would replace it");
    assert!(has(&project, "made/m.pt", HEAVY));
}

#[test]
fn a_damaged_entry_of_the_cache_is_made_again() {
    let project = copying();
    let truncate = |kind: &str| {
        let entries = project.path("cache").read_dir().unwrap().flatten();
        let entries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(kind));
        let files: Vec<_> = entries.flat_map(|entry| entry.path().read_dir().unwrap().flatten()).collect();
        assert!(!files.is_empty());
        files.iter().for_each(|file| fs::File::options().write(true).open(file.path()).unwrap().set_len(40).unwrap());
    };
    for kind in ["built-", "build-"] {
        project.write("version", "v2");
        assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
        truncate(kind);
        project.write("version", "v1");
        assert_eq!(builds(&project.run(&[]).assert_green()), 1, "{kind}");
        assert!(has(&project, "made/m.pt", LIGHT));
        assert_eq!(builds(&project.run(&[]).assert_green()), 0, "{kind}");
    }
}
