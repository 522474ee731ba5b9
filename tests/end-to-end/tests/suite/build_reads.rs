//! A `build` runs again when anything that it reads has changed, and only then. No profile here lists `sources`.

use latency_budget::report::Verdict;

use crate::builds::{CASE, HEAVY, SLOWDOWN, TABLE, TIMED, builds};
use crate::support::*;

/// `export.py` has `choice` work out whether to export the heavy model.
fn repository(choice: &str, prepare: impl FnOnce(&Project)) -> Project {
    Project::on_a_branch(&format!("{TABLE}build.command = 'python3 export.py'"), |project| {
        let copy = "shutil.copy('models/heavy' if heavy else 'models/light', 'made/m.pt')";
        project.write("export.py", format!("import glob, json, os, shutil\n{choice}\n{copy}\n"));
        project.write(".git/info/exclude", "__pycache__");
        project.copy("stack.scripted.pt", "models/light");
        project.copy(HEAVY, "models/heavy");
        prepare(project);
    })
}

/// The cache is warmed first, so that a stale result would be taken.
fn after_a_change(project: &Project, change: impl FnOnce(&Project)) -> Finished {
    assert!(project.run(&[]).assert_green().profile("m").same_as.is_some());
    change(project);
    project.commit();
    project.run(&[])
}

#[test]
fn a_file_that_the_command_reads_is_a_source() {
    let project = repository("heavy = json.load(open('size.json')) > 1", |project| project.write("size.json", "1"));
    project.replace("profiles.toml", "total.", &format!("{TIMED}total."));
    let run = after_a_change(&project, |project| project.write("size.json", "9"));
    assert_eq!((run.case(SLOWDOWN).verdict, builds(&run)), (Verdict::Fail, 1));
    assert_contains(&run.case(SLOWDOWN).message, "differs       sources: size.json\n");
}

#[test]
fn so_is_one_that_it_only_looks_for_lists_or_tries_to_import() {
    for (choice, added) in [
        ("heavy = os.path.exists('large.flag')", "large.flag"),
        ("heavy = len(glob.glob(os.path.abspath('*.py'))) > 1", "plugin.py"),
        ("try:\n import override; heavy = True\nexcept ImportError: heavy = False", "override.py"),
        ("heavy = os.system('test -e large.flag') == 0", "large.flag"),
    ] {
        let run = after_a_change(&repository(choice, |_| ()), |project| project.write(added, ""));
        assert_eq!(run.case(CASE).verdict, Verdict::Fail, "{choice}");
    }
}

#[test]
fn a_change_to_nothing_that_it_reads_needs_no_export_even_in_a_fresh_checkout() {
    let choice = "import importlib.metadata; list(importlib.metadata.distributions()); from net.size import heavy";
    let project = repository(choice, |project| {
        project.write("net/size.py", "heavy = False");
        ["README.md", "train.py", "old.py"].iter().for_each(|name| project.write(name, ""));
    });
    let run = after_a_change(&project, |project| {
        ["README.md", "train.py", "added.py", "net/added.py"].iter().for_each(|name| project.write(name, "# New."));
        project.git("rm -q old.py");
    });
    assert_eq!((builds(&run), run.profile("m").same_as.is_some(), run.green), (0, true, true));
    std::fs::remove_dir_all(project.path("made")).unwrap();
    let in_ci = project.finish(project.command(&[]).env("CI", "true"));
    assert_eq!((builds(&in_ci), in_ci.profile("m").same_as.is_some(), in_ci.green), (0, true, true));
}

#[test]
fn a_folder_on_pythons_path_is_not_taken_for_listed_unless_the_export_lists_it() {
    for (choice, exports) in [("heavy = False", 0), ("heavy = 'none' in os.listdir('.')", 1)] {
        let project = repository(choice, |_| ());
        ["out/report.json", "lock"].iter().for_each(|name| project.write(name, ""));
        let run = || project.finish(project.command(&[]).env("PYTHONPATH", project.path(""))).assert_green();
        run();
        project.write("added.py", "");
        assert_eq!(builds(&run()), exports, "{choice}");
    }
}

#[test]
fn a_command_that_has_a_server_or_git_read_for_it_depends_on_every_file() {
    let elsewhere = Project::new("");
    let _server = std::os::unix::net::UnixListener::bind(elsewhere.path("socket")).unwrap();
    let connects = format!("import socket; socket.socket(socket.AF_UNIX).connect({:?})", elsewhere.path("socket"));
    for hidden_read in [connects.as_str(), "os.system('git show HEAD:notes.txt')"] {
        let project = repository(&format!("{hidden_read}; heavy = False"), |project| project.write("notes.txt", ""));
        assert_eq!(builds(&after_a_change(&project, |project| project.write("notes.txt", "new"))), 1, "{hidden_read}");
    }
}

#[test]
fn the_base_is_never_built_from_a_changed_file_of_the_work_tree() {
    let project = repository("heavy = open('PLACE').read() == 'large'", |project| {
        project.replace("export.py", "PLACE", &project.path("size").display().to_string());
        project.write("size", "small");
    });
    project.write("size", "large");
    project.run(&[]).assert_error(CASE, "its `build` used the work tree's size, which has changed");
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let project = repository("import sitecustomize; heavy = sitecustomize.HEAVY", |project| {
        project.write("hooks/sitecustomize.py", "HEAVY = False");
    });
    project.write("hooks/sitecustomize.py", "HEAVY = True");
    let run = project.finish(project.command(&[]).env("PYTHONPATH", project.path("hooks")));
    assert_eq!(run.case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_cache_among_the_users_own_files_never_gives_the_bases_result_to_the_work_tree() {
    let project = repository("heavy = json.load(open('size.json')) > 1", |project| project.write("size.json", "1"));
    project.write("cache/notes.txt", "");
    project.write("size.json", "9");
    assert_eq!([0, 1].map(|_| project.run(&[]).case(CASE).verdict), [Verdict::Fail; 2]);
}

#[test]
fn a_variable_of_cargos_configuration_is_a_source_even_in_an_included_file() {
    let project = repository("heavy = os.environ['SIZE'] == 'large'", |project| {
        project.write(".cargo/config.toml", "include = ['sizes.toml']");
        project.write(".cargo/sizes.toml", "env.SIZE = 'small'");
    });
    project.replace(".cargo/sizes.toml", "small", "large");
    let run = project.finish(project.command(&[]).env("SIZE", "large"));
    // Only Cargo could go on to build the base's worker.
    run.assert_error(CASE, "for SIZE, in the [env] of Cargo's configuration");
    assert_eq!(builds(&run), 2);
}

#[test]
fn a_tool_may_look_for_its_settings_in_every_folder_above_the_checkout() {
    let choice = "import pathlib; here = pathlib.Path.cwd()\n\
        heavy = [it.read_text() for it in (up / 'size' for up in [here, *here.parents]) if it.exists()][0] == 'large'";
    let project = repository(choice, |project| project.write("size", "small"));
    project.write("size", "large");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}
