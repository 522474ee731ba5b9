//! `build`, in the work tree and at the merge base. Copying a file stands in for an export.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use latency_budget::report::Verdict;

use crate::support::*;

/// The outputs show exactly which model each side got, and far sooner than a timing does.
pub const CASE: &str = "m::total::output_error";
pub const TABLE: &str = "[profile.m]\nmodel = 'made/m.pt'\ninput_shape = [128, 128]\nbaseline = { git = 'main' }\ntotal.output_error = '0%'\n";
/// A model with other outputs than `stack.scripted.pt`, which takes over ten times as long.
pub const HEAVY: &str = "busy_parent.scripted.pt";
/// For the tests that time the comparison too.
pub const TIMED: &str = "total.slowdown = '200%'\n";
pub const SLOWDOWN: &str = "m::total::slowdown";
const BUILD: &str = "build = { command = 'sh export.sh', sources = ['export.sh', 'net/**'] }\n";
/// It goes by git's idea of the root, which at the base must be the checkout's.
const EXPORT: &str = "cd \"$(git rev-parse --show-toplevel)\" && cp net/deep/weights made/m.pt";

fn repository(profiles: &str, prepare: impl FnOnce(&Project)) -> Project {
    Project::on_a_branch(profiles, |project| {
        project.write("export.sh", EXPORT);
        project.copy("stack.scripted.pt", "net/deep/weights");
        prepare(project);
    })
}

fn built() -> Project {
    repository(&format!("{TABLE}{BUILD}"), |_| ())
}

fn slow_down(project: &Project) {
    project.copy(HEAVY, "net/deep/weights");
}

pub fn builds(run: &Finished) -> usize {
    run.stderr.matches("making made/m.pt").count()
}

/// Every file of git's own, with its time.
fn state_of_git(project: &Project) -> String {
    let listed = std::process::Command::new("sh")
        .args(["-c", "find .git -type f -exec cksum {} + | sort"])
        .current_dir(project.path(""))
        .output();
    String::from_utf8(listed.unwrap().stdout).unwrap() + &project.git("--no-optional-locks status --porcelain")
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120));
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn each_side_is_built_once_for_its_content_and_git_is_left_alone() {
    let project = repository(&format!("{TABLE}{TIMED}{BUILD}"), |_| ());
    slow_down(&project);
    let before = state_of_git(&project);
    // As in a hook.
    let run = project.finish(
        project.command(&[]).env("GIT_DIR", project.path(".git")).env("GIT_INDEX_FILE", project.path(".git/index")),
    );
    assert_eq!((run.case(SLOWDOWN).verdict, builds(&run), state_of_git(&project)), (Verdict::Fail, 2, before));
    assert_contains(&run.case(SLOWDOWN).message, "differs       sources: net/deep/weights");

    slow_down(&project);
    project.write("net/__pycache__/left.pyc", "");
    assert_eq!(builds(&project.run(&["--list"])), 0);
    project.git("checkout -q .");
    let reverted = project.run(&[]).assert_green();
    assert_eq!((builds(&reverted), reverted.profile("m").same_as.is_some()), (0, true));
    fs::remove_file(project.path("made/m.pt")).unwrap();
    assert_eq!(builds(&project.run(&[]).assert_green()), 1);
    project.replace("profiles.toml", "sh export.sh", "sh ./export.sh");
    assert_eq!(builds(&project.run(&[]).assert_green()), 1);
}

#[test]
fn a_source_that_is_edited_during_its_build_is_an_error() {
    let project = built();
    project.write("export.sh", format!("{EXPORT}; touch made/waiting; until [ -e made/go ]; do sleep 0.1; done"));
    let run = project.command(&[]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| project.path("made/waiting").exists());
    std::thread::sleep(Duration::from_millis(50));
    slow_down(&project);
    project.write("made/go", "");
    project
        .collect(run.wait_with_output().unwrap())
        .assert_error(CASE, "net/deep/weights changed while `sh export.sh` ran");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn links_that_circle_or_dangle_among_the_sources_are_passed_by() {
    let build = "build = { command = 'sh export.sh', sources = ['**/*.sh', '**'] }";
    let project = repository(&format!("{TABLE}{build}"), |project| {
        [("..", "net/up"), ("..", "net/again"), ("nowhere", "gone")]
            .iter()
            .for_each(|(to, name)| project.link(to, name));
    });
    slow_down(&project);
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_build_that_fails_or_hangs_fails_its_profile_once_with_the_end_of_its_output() {
    let table = |name: &str, command: &str, sources: &str| {
        format!(
            "[profile.{name}]\nmodel = '{name}.pt'\ntimeout = '2s'\nsweep.n = [1, 2]\ninput_shape = ['n']\n\
             total = {{ latency = '1s', macs = 1 }}\nbuild = {{ command = '{command}', sources = ['{sources}'] }}\n"
        )
    };
    let run = run(&(table("fails", "seq 5000; echo no weights >&2; exit 3", "*.toml")
        + &table("hangs", "echo downloading; sleep 600", "*.toml")
        + &table("forgets", "true", "*.toml")
        + &table("misspelt", "true", "exprot.py")
        + &profile("other", "stack.pt2", "total.macs = '1G'")));
    run.assert_error("fails::n_2::total::macs", "exit status: 3. Its output ends:\n    4982\n");
    run.assert_error("hangs::n_1::total::p50", "the `timeout` of 2 s. Its output ends:\n    downloading\n");
    run.assert_error("forgets::n_1::total::p50", "did not make the file forgets.pt");
    run.assert_error("misspelt::n_1::total::p50", "`exprot.py`, in the `sources` of its `build`, matches no file");
    assert_eq!(run.case("other::total::macs").verdict, Verdict::Pass);
    assert_eq!((run.stdout.matches("\n    no weights").count(), run.stderr.matches("making fails.pt").count()), (1, 1));
}

#[test]
fn a_build_that_fails_at_the_base_fails_only_the_comparison() {
    let project = repository(&format!("{TABLE}{BUILD}total.macs = '1G'"), |project| {
        project.write("export.sh", "echo broken; false")
    });
    project.write("export.sh", EXPORT);
    let run = project.run(&[]);
    run.assert_error(CASE, "cannot compare with main (merge base ");
    run.assert_error(CASE, "\n    broken");
    assert_eq!(run.failures(), [CASE]);
}

#[test]
fn the_advice_for_an_ignored_model_works_in_the_change_that_follows_it() {
    let project = repository(TABLE, |_| ());
    project
        .run(&[])
        .assert_error(CASE, "made/m.pt does not exist, and git ignores it. If a script makes it, say so: build = ");
    project.copy("stack.scripted.pt", "made/m.pt");
    project
        .run(&[])
        .assert_error(CASE, "git does not have made/m.pt. Commit it, or have it made for both sides: build = ");
    project
        .write("profiles.toml", format!("{TABLE}{BUILD}").replace("'export.sh',", "'export.sh', 'requirements.txt',"));
    project.write("requirements.txt", "");
    slow_down(&project);
    project.run(&[]).assert_error(CASE, "Delete it or move it away");
    fs::remove_file(project.path("made/m.pt")).unwrap();
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_build_that_is_added_with_its_script_cannot_be_compared_and_says_so() {
    let project = Project::on_a_branch(TABLE, |_| ());
    project.write("profiles.toml", format!("{TABLE}{BUILD}"));
    project.write("export.sh", EXPORT);
    slow_down(&project);
    project.run(&[]).assert_error(CASE, "it has no `build`, and this change's does not work there");
}

#[test]
fn the_base_imports_its_own_python_package_and_is_given_its_own_paths() {
    let export = "from weights import copy\ncopy.to('made/m.pt')";
    let copy =
        |from: &str| format!("import os, shutil\ndef to(path): shutil.copy(os.environ['MODELS'] + '/{from}', path)");
    let build = "build = { command = 'python3 export.py', sources = ['export.py', 'src/weights/copy.py'] }";
    let project = Project::on_a_branch(&format!("{TABLE}{build}"), |project| {
        [("export.py", export), ("src/weights/__init__.py", ""), ("src/weights/copy.py", &copy("one"))]
            .iter()
            .for_each(|(name, text)| project.write(name, text));
        project.copy("stack.scripted.pt", "models/one");
    });
    project.write("src/weights/copy.py", copy("two"));
    ["models/one", "models/two"].iter().for_each(|name| project.copy(HEAVY, name));
    // As `pip install -e` leaves it.
    let installed = Project::new("");
    installed.write("sitecustomize.py", format!("import sys; sys.path.append({:?})", project.path("src")));
    let run = project
        .finish(project.command(&[]).env("PYTHONPATH", installed.path("")).env("MODELS", project.path("models")));
    assert_eq!(run.case(CASE).verdict, Verdict::Fail);
}

#[test]
fn one_command_makes_several_files_and_a_routine_gets_them_all() {
    let project = Project::new(
        &("[defaults]\nbuild = { command = 'echo >>runs; cp source a.pt2; cp source b.pt2', sources = ['source'] }\n\
           [profile.a]\nmodel = 'a.pt2'\n[profile.b]\nmodel = 'b.pt2'\n"
            .to_owned()
            + &routine("service", "stages", "build = false")),
    );
    project.copy("stack.pt2", "source");
    project.run(&["service"]).assert_green();
    assert!(project.path("b.pt2").exists());
    project.run(&[]).assert_green();
    assert_eq!(project.read("runs"), "\n");
}

#[test]
fn a_build_that_reads_anothers_model_comes_after_it_on_both_sides() {
    let derived = |sources: &str| {
        TABLE.replace("profile.m", "profile.derived").replace("m.pt", "derived.pt")
            + &format!("build = {{ command = 'cp made/m.pt made/derived.pt', sources = ['{sources}'] }}\n")
    };
    let project = repository(&(derived("./made/m.pt") + TABLE + BUILD), |_| ());
    slow_down(&project);
    assert_eq!(project.run(&["derived"]).case("derived::total::output_error").verdict, Verdict::Fail);
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
    project.git("checkout -q .");
    assert!(project.run(&["derived"]).assert_green().profile("derived").same_as.is_some());
    project.write("profiles.toml", derived("made") + TABLE + &BUILD.replace("net/**", "made/**"));
    project.run(&[]).assert_error(CASE, "each have the other's files among their `sources`");
}

#[test]
fn a_build_that_reads_anothers_model_without_saying_so_comes_after_it_too() {
    let derived = TABLE.replace("profile.m", "profile.derived").replace("m.pt", "derived.pt");
    let project = repository(&(derived + "build.command = 'cp made/m.pt made/derived.pt'\n" + TABLE + BUILD), |_| ());
    assert!(project.run(&["derived"]).assert_green().profile("derived").same_as.is_some());
    slow_down(&project);
    assert_eq!(project.run(&["derived"]).case("derived::total::output_error").verdict, Verdict::Fail);
}

#[test]
fn a_profile_that_is_skipped_for_its_device_builds_nothing() {
    let needs_a_gpu = "[profile.gpu]\nmodel = 'm.pt2'\ndevice = 'cuda:200'\nif_unavailable = 'skip'\n\
        build = { command = 'false', sources = ['profiles.toml'] }\n";
    let run = run(&(needs_a_gpu.to_owned() + &routine("service", "stages", ""))).assert_green();
    assert_eq!(run.case("gpu::runs").verdict, Verdict::Skipped);
}

#[test]
fn two_runs_at_once_share_the_builds() {
    let project = built();
    slow_down(&project);
    let start = |_| project.command(&[]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let runs = [0, 1].map(start).map(|run| project.collect(run.wait_with_output().unwrap()));
    runs.iter().for_each(|run| assert_contains(&run.stdout, "differs       sources: net/deep/weights"));
    assert_eq!(runs.iter().map(builds).sum::<usize>(), 2);
}

#[test]
fn a_run_that_is_killed_takes_its_build_with_it_and_leaves_nothing_in_the_way() {
    let waits = "if [ -n \"$SIGN\" ]; then echo half >made/m.pt; sleep 600 & echo $! >\"$SIGN\"; wait; fi\n";
    let project =
        repository(&format!("{TABLE}{BUILD}"), |project| project.write("export.sh", format!("{waits}{EXPORT}")));
    project.write("export.sh", EXPORT);
    slow_down(&project);
    let (before, elsewhere) = (state_of_git(&project), Project::new(""));
    let mut run = project.command(&[]).env("SIGN", elsewhere.path("pid")).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| fs::read_to_string(elsewhere.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    run.kill().and_then(|()| run.wait()).unwrap();
    let stat = format!("/proc/{}/stat", elsewhere.read("pid").trim());
    wait_until(|| !fs::read_to_string(&stat).is_ok_and(|stat| stat.contains("(sleep) S")));
    assert_eq!(state_of_git(&project), before);
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_submodule_is_at_the_bases_commit_and_is_fetched_if_it_has_gone() {
    let library = Project::on_a_branch("", |library| library.copy("stack.scripted.pt", "deep/weights"));
    let with_submodule = |profiles: &str| {
        let project = Project::on_a_branch(profiles, |project| {
            project.write("export.sh", EXPORT);
            std::os::unix::fs::symlink(library.path(""), project.path("clone")).unwrap();
            project.git("submodule add -q ./clone net");
        });
        slow_down(&project);
        project.git("-C net commit -qam heavier");
        project.commit();
        project
    };
    assert_eq!(
        with_submodule(&TABLE.replace("made/m.pt", "net/deep/weights")).run(&[]).case(CASE).verdict,
        Verdict::Fail
    );
    let project = with_submodule(&format!("{TABLE}{BUILD}"));
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);

    project.git("rm -qf net");
    slow_down(&project);
    fs::remove_dir_all(project.path("cache")).unwrap();
    project.run(&[]).assert_error(CASE, "the submodule net: its commit ");
    assert_eq!(
        project.finish(project.command(&[]).env("GIT_ALLOW_PROTOCOL", "file")).case(CASE).verdict,
        Verdict::Fail
    );
}

#[test]
#[ignore = "needs git-lfs"]
fn a_source_comes_through_lfs() {
    let project = repository(&format!("{TABLE}{BUILD}"), |project| {
        project.git("lfs install --local --skip-smudge");
        project.git("lfs track weights");
    });
    slow_down(&project);
    project.commit();
    assert_eq!(project.finish(project.command(&[]).env("GIT_LFS_SKIP_SMUDGE", "1")).case(CASE).verdict, Verdict::Fail);
}
