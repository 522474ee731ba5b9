//! A `build` runs again when anything that it reads has changed, and only then. No profile here lists `sources`, so the
//! harness must find the reads by tracing the command.

use latency_budget::report::Verdict;

use crate::support::stand_in_models::*;
use crate::support::*;

/// `choice` is Python that sets `heavy`, by which `export.py` then chooses the model to export.
fn repository(choice: &str, prepare: impl FnOnce(&Project)) -> Project {
    Project::without_libtorch(&format!("{PROFILE}build.command = 'python3 export.py'")).with_empty_python().on_a_branch(
        |project| {
            let copy = "shutil.copy('models/heavy' if heavy else 'models/light', 'made/m.onnx')";
            project.write("export.py", format!("import glob, json, os, shutil\n{choice}\n{copy}\n"));
            project.write(".git/info/exclude", "__pycache__");
            project.write("models/light", light_model());
            project.write("models/heavy", heavy_model());
            prepare(project);
        },
    )
}

/// Runs once to fill the cache, so that a stale result could be taken, and again after the change.
fn after_a_change(project: &Project, change: impl FnOnce(&Project)) -> FinishedRun {
    assert!(project.run(&[]).assert_green().is_unchanged("m"));
    change(project);
    project.commit();
    project.run(&[])
}

#[test]
fn a_file_that_the_command_reads_is_a_source() {
    let project = repository("heavy = json.load(open('size.json')) > 1", |project| project.write("size.json", "1"));
    project.replace("profiles.toml", "total.", &format!("{SLOWDOWN_BUDGET}total."));
    let run = after_a_change(&project, |project| project.write("size.json", "9"));
    assert_eq!((run.case(SLOWDOWN_CASE).verdict, build_count(&run)), (Verdict::Fail, 1));
    assert_contains(&run.case(SLOWDOWN_CASE).message, "differs       sources: size.json\n");
}

#[test]
fn a_file_that_it_only_looks_for_lists_or_tries_to_import_is_a_source() {
    for (choice, added) in [
        ("heavy = os.path.exists('large.flag')", "large.flag"),
        ("heavy = len(glob.glob(os.path.abspath('*.py'))) > 1", "plugin.py"),
        ("try:\n import override; heavy = True\nexcept ImportError: heavy = False", "override.py"),
        ("heavy = os.system('test -e large.flag') == 0", "large.flag"),
    ] {
        let run = after_a_change(&repository(choice, |_| ()), |project| project.write(added, ""));
        assert_eq!(run.case(OUTPUT_CASE).verdict, Verdict::Fail, "{choice}");
    }
}

#[test]
fn a_change_to_nothing_that_it_reads_needs_no_export_even_in_a_fresh_checkout() {
    let choice = "import importlib.metadata; list(importlib.metadata.distributions()); from net.size import heavy";
    let project = repository(choice, |project| {
        project.write("net/size.py", "heavy = False");
        for name in ["README.md", "train.py", "old.py"] {
            project.write(name, "");
        }
    });
    let run = after_a_change(&project, |project| {
        for name in ["README.md", "train.py", "added.py", "net/added.py"] {
            project.write(name, "# New.");
        }
        project.git("rm -q old.py");
    });
    assert_eq!((build_count(&run), run.is_unchanged("m"), run.green), (0, true, true));
    std::fs::remove_dir_all(project.path("made")).unwrap();
    let in_ci = project.run_command(project.command(&[]).env("CI", "true"));
    assert_eq!((build_count(&in_ci), in_ci.is_unchanged("m"), in_ci.green), (0, true, true));
}

#[test]
fn a_folder_on_pythons_path_is_not_taken_for_listed_unless_the_export_lists_it() {
    for (choice, exports) in [("heavy = False", 0), ("heavy = 'none' in os.listdir('.')", 1)] {
        let project = repository(choice, |_| ());
        for name in ["out/report.json", "lock"] {
            project.write(name, "");
        }
        let run = || project.run_command(project.command(&[]).env("PYTHONPATH", project.path(""))).assert_green();
        run();
        project.write("added.py", "");
        assert_eq!(build_count(&run()), exports, "{choice}");
    }
}

#[test]
fn a_command_that_has_a_server_or_git_read_for_it_depends_on_every_file() {
    let elsewhere = Project::without_libtorch("");
    let _server = std::os::unix::net::UnixListener::bind(elsewhere.path("socket")).unwrap();
    let connects = format!("import socket; socket.socket(socket.AF_UNIX).connect({:?})", elsewhere.path("socket"));
    for hidden_read in [connects.as_str(), "os.system('git show HEAD:notes.txt')"] {
        let project = repository(&format!("{hidden_read}; heavy = False"), |project| project.write("notes.txt", ""));
        assert_eq!(
            build_count(&after_a_change(&project, |project| project.write("notes.txt", "new"))),
            1,
            "{hidden_read}"
        );
    }
}

#[test]
fn the_base_is_never_built_from_a_changed_file_of_the_work_tree() {
    let project = repository("heavy = open('PLACE').read() == 'large'", |project| {
        project.replace("export.py", "PLACE", &project.path("size").display().to_string());
        project.write("size", "small");
    });
    project.write("size", "large");
    project.run(&[]).assert_error(OUTPUT_CASE, "its `build` used the work tree's size, which has changed");
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let project = repository("import sitecustomize; heavy = sitecustomize.HEAVY", |project| {
        project.write("hooks/sitecustomize.py", "HEAVY = False");
    });
    project.write("hooks/sitecustomize.py", "HEAVY = True");
    let run = project.run_command(project.command(&[]).env("PYTHONPATH", project.path("hooks")));
    run.assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_cache_among_the_users_own_files_never_gives_the_bases_result_to_the_work_tree() {
    let project = repository("heavy = json.load(open('size.json')) > 1", |project| project.write("size.json", "1"));
    project.write("cache/notes.txt", "");
    project.write("size.json", "9");
    assert_eq!([0, 1].map(|_| project.run(&[]).case(OUTPUT_CASE).verdict), [Verdict::Fail; 2]);
}

#[test]
fn a_variable_of_cargos_configuration_is_a_source_even_in_an_included_file() {
    let project = repository("heavy = os.environ['SIZE'] == 'large'", |project| {
        project.write(".cargo/config.toml", "include = ['sizes.toml']");
        project.write(".cargo/sizes.toml", "env.SIZE = 'small'");
    });
    project.replace(".cargo/sizes.toml", "small", "large");
    let run = project.run_command(project.command(&[]).env("SIZE", "large"));
    // Only Cargo could go on to build the base's worker.
    run.assert_error(OUTPUT_CASE, "for SIZE, in the [env] of Cargo's configuration");
    assert_eq!(build_count(&run), 2);
}

#[test]
fn a_tool_may_look_for_its_settings_in_every_folder_above_the_checkout() {
    let choice = "import pathlib; here = pathlib.Path.cwd()\n\
        heavy = [it.read_text() for it in (up / 'size' for up in [here, *here.parents]) if it.exists()][0] == 'large'";
    let project = repository(choice, |project| project.write("size", "small"));
    project.write("size", "large");
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}
