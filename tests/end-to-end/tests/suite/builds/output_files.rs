//! A `build` replaces only the files that it made, so a user's own work is never lost. A damaged cache spoils nothing.

use std::fs;

use latency_budget::report::Verdict;

use crate::support::stand_in_models::*;
use crate::support::*;

/// The command is to read the file `version`, and choose one of the two models in `store` by it.
fn repository(command: &str) -> Project {
    Project::without_libtorch(&format!("{PROFILE}build.command = '{command}'")).with_empty_python().on_a_branch(
        |project| {
            project.write("store/v1.onnx", light_model());
            project.write("store/v2.onnx", heavy_model());
            project.write("version", "v1");
        },
    )
}

/// A repository whose command copies the model, and has run once.
fn built_once() -> Project {
    let project = repository("cp store/$(cat version).onnx made/m.onnx");
    project.run(&[]).assert_green();
    project
}

fn holds(project: &Project, name: &str, model: &[u8]) -> bool {
    fs::read(project.path(name)).unwrap() == model
}

#[test]
fn an_output_that_is_a_link_is_never_written_through() {
    for command in ["ln -s ../store/$(cat version).onnx made/m.onnx", "ln store/$(cat version).onnx made/m.onnx"] {
        let project = repository(command);
        let other_file_system = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let run = || project.run_command(project.command(&[]).env("LATENCY_CACHE", other_file_system.path()));
        project.write("version", "v2");
        run().assert_over_budget(OUTPUT_CASE);
        project.write("version", "v1");
        run().assert_green();
        assert!(
            holds(&project, "store/v2.onnx", &heavy_model()) && holds(&project, "made/m.onnx", &light_model()),
            "{command}"
        );
        project.write("store/v1.onnx", heavy_model());
        assert_eq!(run().case(OUTPUT_CASE).verdict, Verdict::Fail, "{command}");
    }
}

#[test]
fn a_model_that_was_edited_by_hand_is_measured_or_refused_and_never_replaced() {
    let project = built_once();
    project.write("made/m.onnx", edited_model());
    let edited = project.run(&[]);
    edited.assert_warning("m", "has changed since `build` made it");
    edited.assert_over_budget(OUTPUT_CASE);

    let assert_left_alone = |cause: &str| {
        project.run(&[]).assert_error(OUTPUT_CASE, cause);
        assert!(holds(&project, "made/m.onnx", &edited_model()));
        assert_eq!(project.path("made").read_dir().unwrap().count(), 1);
    };
    project.write("version", "missing");
    assert_left_alone("failed with exit status");
    project.write("version", "v2");
    assert_left_alone("may be your own work, so it is left as it is");
    fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("version", "v1");
    assert_left_alone("may be your own work, so it is left as it is");

    // A run that is killed during the build leaves the model under this name.
    fs::rename(project.path("made/m.onnx"), project.path("made/m.onnx.before-build")).unwrap();
    assert_left_alone("may be your own work");
    fs::remove_file(project.path("made/m.onnx")).unwrap();
    project.run(&[]).assert_green();
}

#[test]
fn a_model_that_the_command_would_make_is_taken_over_after_the_cache_is_deleted() {
    let project = built_once();
    fs::remove_dir_all(project.path("cache")).unwrap();
    fs::remove_file(project.path("made/m.onnx")).unwrap();
    project.write("made/m.onnx", light_model());
    project.run(&[]).assert_green();
    project.write("version", "v2");
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_committed_model_is_neither_replaced_nor_passed() {
    let project = built_once();
    project.write("made/m.onnx", heavy_model());
    project.git("add -f made/m.onnx");
    project.run(&[]).assert_error(OUTPUT_CASE, "made/m.onnx is in git, and its `build` would replace it");
    assert!(holds(&project, "made/m.onnx", &heavy_model()));
}

#[test]
fn a_damaged_entry_of_the_cache_is_made_again() {
    let project = built_once();
    let truncate = |kind: &str| {
        let entries = project.path("cache").read_dir().unwrap().flatten();
        let entries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(kind));
        let files: Vec<_> = entries.flat_map(|entry| entry.path().read_dir().unwrap().flatten()).collect();
        assert!(!files.is_empty());
        for file in &files {
            fs::File::options().write(true).open(file.path()).unwrap().set_len(40).unwrap();
        }
    };
    for kind in ["built-", "build-"] {
        project.write("version", "v2");
        project.run(&[]).assert_over_budget(OUTPUT_CASE);
        truncate(kind);
        project.write("version", "v1");
        assert_eq!(build_count(&project.run(&[]).assert_green()), 1, "{kind}");
        assert!(holds(&project, "made/m.onnx", &light_model()));
        assert_eq!(build_count(&project.run(&[]).assert_green()), 0, "{kind}");
    }
}
