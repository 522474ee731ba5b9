//! A model that goes wrong or a process that dies gives a red case with the cause. It leaves no orphan, stale lock or
//! half-written file behind.

use std::fs;
use std::process::{Child, Command, Stdio};

use crate::support::*;

#[test]
#[cfg(feature = "libtorch")]
fn a_model_that_goes_wrong_fails_its_own_cases_with_the_cause() {
    let misbehaves = |how: &str| {
        profile(how, "misbehaves.scripted.pt", &format!("inputs = [{{ shape = [1] }}, {{ value = '{how}' }}]"))
    };
    let rust = ["panics", "allocates"].map(|name| profile(name, name, ""));
    let tables = [
        misbehaves("throw"),
        misbehaves("spin") + "timeout = '3s'\n",
        misbehaves("print"),
        rust.concat(),
        profile("aborts", "aborts", "total = { latency = '1s', macs = 8 }"),
    ];
    let run = Project::new(&tables.concat()).run(&["--format", "json"]);
    run.assert_error("throw::runs", "throw: the model failed: ValueError: the model gave up");
    run.assert_error("spin::runs", "spin: the worker was ended by the `timeout` of 3 s");
    run.assert_error("panics::runs", "it panicked: the model gave up");
    run.assert_error("allocates::runs", "can't allocate memory");
    run.assert_error("aborts::total::p50", "crashed with signal: 6 (SIGABRT)");
    assert!(!run.case("aborts::total::macs").failed && !run.case("print::runs").failed);
    assert!(run.stdout.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{}", run.stdout);
    assert_contains(&run.stderr, "printed: chatter from the model");
}

/// The profile `stuck` hangs, and `good` passes at once.
fn stuck_and_good() -> String {
    routine("stuck", "hangs", "") + &routine("good", "brief", "")
}

/// Starts a harness whose model hangs, and returns it with its worker's process id.
fn start_hanging(project: &Project, flags: &[&str]) -> (Child, String) {
    let _ = fs::remove_file(project.path("worker.pid"));
    let harness = project.start(flags);
    wait_until(|| fs::read_to_string(project.path("worker.pid")).is_ok_and(|id| !id.is_empty()));
    (harness, project.read("worker.pid"))
}

fn signal(name: &str, process: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

#[test]
fn a_worker_killed_from_outside_is_a_red_case() {
    let project = Project::without_libtorch(&routine("m", "hangs", ""));
    let (harness, worker) = start_hanging(&project, &[]);
    signal("KILL", &worker);
    project.wait_for(harness).assert_error("m::runs", "m: the worker was killed");
}

#[test]
fn a_worker_that_crashes_takes_its_children_with_it() {
    let project = Project::without_libtorch(&routine("m", "abandons_a_child", "timeout = '60s'"));
    project.run(&[]).assert_error("m::runs", "SIGABRT");
    wait_until_gone(&project.read("child.pid"));
}

#[test]
fn an_interrupted_or_killed_harness_leaves_no_orphan_lock_or_damage() {
    let profiles = stuck_and_good();
    let project = Project::without_libtorch(&profiles);
    for (name, flags) in [("INT", &[][..]), ("KILL", &["--record"])] {
        project.run(&["good"]).assert_green();
        let (harness, worker) = start_hanging(&project, flags);
        signal(name, &harness.id().to_string());
        let run = project.wait_for(harness);
        wait_until_gone(&worker);
        assert_eq!(project.read("profiles.toml"), profiles);
        if name == "INT" {
            run.assert_refused("interrupted while measuring stuck");
            assert!(!project.path("out/report.json").exists(), "the earlier green report must be gone");
        }
    }
    assert_eq!(project.run(&["good"]).assert_green().stderr, "");
}

#[test]
fn a_second_run_waits_for_the_machine() {
    let project = Project::without_libtorch(&stuck_and_good());
    let (mut first, _) = start_hanging(&project, &["stuck"]);
    let log = fs::File::create(project.path("log")).unwrap();
    let mut second = project.command(&["good"]).stdout(Stdio::null()).stderr(log).spawn().unwrap();
    wait_until(|| project.read("log").contains("good: waiting for another measurement"));
    assert!(second.try_wait().unwrap().is_none());
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.wait().unwrap().success());
}

#[test]
fn an_unwritable_or_full_output_folder_fails_the_run_without_half_a_file() {
    let project = Project::without_libtorch(&routine("m", "brief", ""));
    project.run(&["--out", "profiles.toml/out"]).assert_refused("cannot write reports to profiles.toml/out");

    // A limit on file size refuses writes as a full disk does, also for root.
    let run = project.run_command(&mut project.command_after("trap '' XFSZ && ulimit -f 1"));
    run.assert_refused("cannot write out/report.json");
    assert_contains(&run.stdout, "1 passed");
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 0);
}
