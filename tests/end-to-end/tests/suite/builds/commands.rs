//! When a `build` runs, in which order, and what becomes of one that fails, hangs or is killed. The repository's own
//! files and git's state are left as they were.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use latency_budget::report::Verdict;

use crate::support::stand_in_models::*;
use crate::support::*;

const BUILD: &str = "build = { command = 'sh export.sh', sources = ['export.sh', 'net/**'] }\n";
/// This script asks git for the root, which at the base must be that of the base's checkout.
const EXPORT: &str = "cd \"$(git rev-parse --show-toplevel)\" && cp net/deep/weights made/m.onnx";

fn repository(profiles: &str, prepare: impl FnOnce(&Project)) -> Project {
    Project::without_libtorch(profiles).with_empty_python().on_a_branch(|project| {
        project.write("export.sh", EXPORT);
        project.write("net/deep/weights", light_model());
        prepare(project);
    })
}

fn repository_with_a_build() -> Project {
    repository(&format!("{PROFILE}{BUILD}"), |_| ())
}

fn make_it_heavy(project: &Project) {
    project.write("net/deep/weights", heavy_model());
}

/// The checksum of each of git's own files, and the status of the work tree.
fn state_of_git(project: &Project) -> String {
    let listed = std::process::Command::new("sh")
        .args(["-c", "find .git -type f -exec cksum {} + | sort"])
        .current_dir(project.path(""))
        .output();
    String::from_utf8(listed.unwrap().stdout).unwrap() + &project.git("--no-optional-locks status --porcelain")
}

#[test]
fn each_side_is_built_once_for_its_content_and_git_is_left_alone() {
    let project = repository(&format!("{PROFILE}{SLOWDOWN_BUDGET}{BUILD}"), |_| ());
    make_it_heavy(&project);
    let before = state_of_git(&project);
    // Git sets these variables for a hook.
    let run = project.run_command(
        project.command(&[]).env("GIT_DIR", project.path(".git")).env("GIT_INDEX_FILE", project.path(".git/index")),
    );
    assert_eq!(
        (run.case(SLOWDOWN_CASE).verdict, build_count(&run), state_of_git(&project)),
        (Verdict::Fail, 2, before)
    );
    assert_contains(&run.case(SLOWDOWN_CASE).message, "differs       sources: net/deep/weights");

    make_it_heavy(&project);
    project.write("net/__pycache__/left.pyc", "");
    assert_eq!(build_count(&project.run(&["--list"])), 0);
    project.git("checkout -q .");
    let reverted = project.run(&[]).assert_green();
    assert_eq!((build_count(&reverted), reverted.is_unchanged("m")), (0, true));
    fs::remove_file(project.path("made/m.onnx")).unwrap();
    assert_eq!(build_count(&project.run(&[]).assert_green()), 1);
    project.replace("profiles.toml", "sh export.sh", "sh ./export.sh");
    assert_eq!(build_count(&project.run(&[]).assert_green()), 1);
}

#[test]
fn a_source_that_is_edited_during_its_build_is_an_error() {
    let project = repository_with_a_build();
    project.write("export.sh", format!("{EXPORT}; touch made/waiting; until [ -e made/go ]; do sleep 0.1; done"));
    let run = project.start(&[]);
    wait_until(|| project.path("made/waiting").exists());
    std::thread::sleep(Duration::from_millis(50));
    make_it_heavy(&project);
    project.write("made/go", "");
    project.wait_for(run).assert_error(OUTPUT_CASE, "net/deep/weights changed while `sh export.sh` ran");
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn links_that_circle_or_dangle_among_the_sources_are_passed_by() {
    let build = "build = { command = 'sh export.sh', sources = ['**/*.sh', '**'] }";
    let project = repository(&format!("{PROFILE}{build}"), |project| {
        for (to, name) in [("..", "net/up"), ("..", "net/again"), ("nowhere", "gone")] {
            project.symlink(to, name);
        }
    });
    make_it_heavy(&project);
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_build_that_fails_or_hangs_fails_its_profile_once_with_the_end_of_its_output() {
    let table = |name: &str, command: &str, sources: &str| {
        format!(
            "[profile.{name}]\nmodel = '{name}.onnx'\ntimeout = '2s'\nsweep.n = [1, 2]\ninput_shape = ['n']\n\
             total = {{ latency = '1s', macs = 1 }}\nbuild = {{ command = '{command}', sources = ['{sources}'] }}\n"
        )
    };
    let run = run_without_libtorch(
        &(table("fails", "seq 5000; echo no weights >&2; exit 3", "*.toml")
            + &table("hangs", "echo downloading; sleep 600", "*.toml")
            + &table("forgets", "true", "*.toml")
            + &table("misspelt", "true", "exprot.py")
            + &profile("other", "causes/plain.onnx", "total.macs = '1G'")),
    );
    run.assert_error("fails::n_2::total::macs", "exit status: 3. Its output ends:\n    4982\n");
    run.assert_error("hangs::n_1::total::p50", "the `timeout` of 2 s. Its output ends:\n    downloading\n");
    run.assert_error("forgets::n_1::total::p50", "did not make the file forgets.onnx");
    run.assert_error("misspelt::n_1::total::p50", "`exprot.py`, in the `sources` of its `build`, matches no file");
    assert_eq!(run.case("other::total::macs").verdict, Verdict::Pass);
    assert_eq!(
        (run.stdout.matches("\n    no weights").count(), run.stderr.matches("making fails.onnx").count()),
        (1, 1)
    );
}

#[test]
fn a_build_that_fails_at_the_base_fails_only_the_comparison() {
    let project = repository(&format!("{PROFILE}{BUILD}total.macs = '1G'"), |project| {
        project.write("export.sh", "echo broken; false")
    });
    project.write("export.sh", EXPORT);
    let run = project.run(&[]);
    run.assert_error(OUTPUT_CASE, "cannot compare with main (merge base ");
    run.assert_error(OUTPUT_CASE, "\n    broken");
    assert_eq!(run.failures(), [OUTPUT_CASE]);
}

#[test]
fn the_advice_for_an_ignored_model_works_in_the_change_that_follows_it() {
    let project = repository(PROFILE, |_| ());
    project.run(&[]).assert_error(
        OUTPUT_CASE,
        "made/m.onnx does not exist, and git ignores it. If a script makes it, say so: build = ",
    );
    project.write("made/m.onnx", light_model());
    project.run(&[]).assert_error(
        OUTPUT_CASE,
        "git does not have made/m.onnx. Commit it, or have it made for both sides: build = ",
    );
    project.write(
        "profiles.toml",
        format!("{PROFILE}{BUILD}").replace("'export.sh',", "'export.sh', 'requirements.txt',"),
    );
    project.write("requirements.txt", "");
    make_it_heavy(&project);
    project.run(&[]).assert_error(OUTPUT_CASE, "Delete it or move it away");
    fs::remove_file(project.path("made/m.onnx")).unwrap();
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_build_that_is_added_with_its_script_cannot_be_compared_and_says_so() {
    let project = Project::without_libtorch(PROFILE).with_empty_python().on_a_branch(|_| ());
    project.write("profiles.toml", format!("{PROFILE}{BUILD}"));
    project.write("export.sh", EXPORT);
    make_it_heavy(&project);
    project.run(&[]).assert_error(OUTPUT_CASE, "it has no `build`, and this change's does not work there");
}

#[test]
fn the_base_imports_its_own_python_package_and_is_given_its_own_paths() {
    let export = "from weights import copy\ncopy.to('made/m.onnx')";
    let copy =
        |from: &str| format!("import os, shutil\ndef to(path): shutil.copy(os.environ['MODELS'] + '/{from}', path)");
    let build = "build = { command = 'python3 export.py', sources = ['export.py', 'src/weights/copy.py'] }";
    let project = Project::without_libtorch(&format!("{PROFILE}{build}")).with_empty_python().on_a_branch(|project| {
        for (name, text) in
            [("export.py", export), ("src/weights/__init__.py", ""), ("src/weights/copy.py", &copy("one"))]
        {
            project.write(name, text);
        }
        project.write("models/one", light_model());
    });
    project.write("src/weights/copy.py", copy("two"));
    for name in ["models/one", "models/two"] {
        project.write(name, heavy_model());
    }
    // The package is on the path, as `pip install -e` leaves it.
    let installed = Project::without_libtorch("");
    installed.write("sitecustomize.py", format!("import sys; sys.path.append({:?})", project.path("src")));
    let run = project
        .run_command(project.command(&[]).env("PYTHONPATH", installed.path("")).env("MODELS", project.path("models")));
    run.assert_over_budget(OUTPUT_CASE);
}

#[test]
#[cfg(feature = "libtorch")]
fn one_command_makes_several_files_and_a_routine_gets_them_all() {
    let project = Project::new(
        &("[defaults]\nbuild = { command = 'echo >>runs; cp source a.pt2; cp source b.pt2', sources = ['source'] }\n\
           [profile.a]\nmodel = 'a.pt2'\n[profile.b]\nmodel = 'b.pt2'\n"
            .to_owned()
            + &routine("service", "stages", "build = false")),
    );
    project.copy_fixture("stack.pt2", "source");
    project.run(&["service"]).assert_green();
    assert!(project.path("b.pt2").exists());
    project.run(&[]).assert_green();
    assert_eq!(project.read("runs"), "\n");
}

#[test]
fn a_build_that_reads_anothers_model_comes_after_it_on_both_sides() {
    let derived = |sources: &str| {
        PROFILE.replace("profile.m", "profile.derived").replace("m.onnx", "derived.onnx")
            + &format!("build = {{ command = 'cp made/m.onnx made/derived.onnx', sources = ['{sources}'] }}\n")
    };
    let project = repository(&(derived("./made/m.onnx") + PROFILE + BUILD), |_| ());
    make_it_heavy(&project);
    project.run(&["derived"]).assert_over_budget("derived::total::output_error");
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
    project.git("checkout -q .");
    assert!(project.run(&["derived"]).assert_green().is_unchanged("derived"));
    project.write("profiles.toml", derived("made") + PROFILE + &BUILD.replace("net/**", "made/**"));
    project.run(&[]).assert_error(OUTPUT_CASE, "each have the other's files among their `sources`");
}

#[test]
fn a_build_that_reads_anothers_model_without_saying_so_comes_after_it_too() {
    let derived = PROFILE.replace("profile.m", "profile.derived").replace("m.onnx", "derived.onnx");
    let project =
        repository(&(derived + "build.command = 'cp made/m.onnx made/derived.onnx'\n" + PROFILE + BUILD), |_| ());
    assert!(project.run(&["derived"]).assert_green().is_unchanged("derived"));
    make_it_heavy(&project);
    project.run(&["derived"]).assert_over_budget("derived::total::output_error");
}

#[test]
#[cfg(feature = "libtorch")]
fn a_profile_that_is_skipped_for_its_device_builds_nothing() {
    let needs_a_gpu = "[profile.gpu]\nmodel = 'm.pt2'\ndevice = 'cuda:200'\nif_unavailable = 'skip'\n\
        build = { command = 'false', sources = ['profiles.toml'] }\n";
    let run = run(&(needs_a_gpu.to_owned() + &routine("service", "stages", ""))).assert_green();
    assert_eq!(run.case("gpu::runs").verdict, Verdict::Skipped);
}

#[test]
fn two_runs_at_once_share_the_builds() {
    let project = repository_with_a_build();
    make_it_heavy(&project);
    let runs = [project.start(&[]), project.start(&[])].map(|run| project.wait_for(run));
    for run in &runs {
        assert_contains(&run.stdout, "differs       sources: net/deep/weights");
    }
    assert_eq!(runs.iter().map(build_count).sum::<usize>(), 2);
}

#[test]
fn a_run_that_is_killed_takes_its_build_with_it_and_leaves_nothing_in_the_way() {
    let waits = "if [ -n \"$SIGN\" ]; then echo half >made/m.onnx; sleep 600 & echo $! >\"$SIGN\"; wait; fi\n";
    let project =
        repository(&format!("{PROFILE}{BUILD}"), |project| project.write("export.sh", format!("{waits}{EXPORT}")));
    project.write("export.sh", EXPORT);
    make_it_heavy(&project);
    let (before, elsewhere) = (state_of_git(&project), Project::without_libtorch(""));
    let mut run = project.command(&[]).env("SIGN", elsewhere.path("pid")).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| fs::read_to_string(elsewhere.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until_gone(&elsewhere.read("pid"));
    assert_eq!(state_of_git(&project), before);
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_submodule_is_at_the_bases_commit_and_is_fetched_if_it_has_gone() {
    let library = Project::without_libtorch("").on_a_branch(|library| library.write("deep/weights", light_model()));
    let with_submodule = |profiles: &str| {
        let project = Project::without_libtorch(profiles).with_empty_python().on_a_branch(|project| {
            project.write("export.sh", EXPORT);
            std::os::unix::fs::symlink(library.path(""), project.path("clone")).unwrap();
            project.git("submodule add -q ./clone net");
        });
        make_it_heavy(&project);
        project.git("-C net commit -qam heavier");
        project.commit();
        project
    };
    with_submodule(&PROFILE.replace("made/m.onnx", "net/deep/weights")).run(&[]).assert_over_budget(OUTPUT_CASE);
    let project = with_submodule(&format!("{PROFILE}{BUILD}"));
    project.run(&[]).assert_over_budget(OUTPUT_CASE);

    project.git("rm -qf net");
    make_it_heavy(&project);
    fs::remove_dir_all(project.path("cache")).unwrap();
    project.run(&[]).assert_error(OUTPUT_CASE, "the submodule net: its commit ");
    project.run_command(project.command(&[]).env("GIT_ALLOW_PROTOCOL", "file")).assert_over_budget(OUTPUT_CASE);
}

#[test]
#[ignore = "needs git-lfs"]
fn a_source_comes_through_lfs() {
    let project = repository(&format!("{PROFILE}{BUILD}"), |project| {
        project.git("lfs install --local --skip-smudge");
        project.git("lfs track weights");
    });
    make_it_heavy(&project);
    project.commit();
    project.run_command(project.command(&[]).env("GIT_LFS_SKIP_SMUDGE", "1")).assert_over_budget(OUTPUT_CASE);
}
