//! Broken models, and processes that die.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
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

#[track_caller]
fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Starts a harness whose model hangs, and returns it with its worker's process id.
fn start_hanging(project: &Project, flags: &[&str]) -> (Child, String) {
    let _ = fs::remove_file(project.path("worker.pid"));
    let harness = project.command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    (harness, eventually(|| fs::read_to_string(project.path("worker.pid")).ok().filter(|id| !id.is_empty())))
}

fn signal(name: &str, process: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

fn wait_until_gone(process: &str) {
    eventually(|| {
        fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |stat| stat.contains(") Z ")).then_some(())
    });
}

#[test]
fn a_worker_killed_from_outside_is_a_red_case() {
    let project = Project::new(&profile("m", "hangs", ""));
    let (harness, worker) = start_hanging(&project, &[]);
    signal("KILL", &worker);
    project.collect(harness.wait_with_output().unwrap()).assert_error("m::runs", "m: the worker was killed");
}

#[test]
fn a_worker_that_crashes_takes_its_children_with_it() {
    let project = Project::new(&profile("m", "abandons_a_child", "timeout = '60s'"));
    project.run(&[]).assert_error("m::runs", "SIGABRT");
    wait_until_gone(&project.read("child.pid"));
}

#[test]
fn an_interrupted_or_killed_harness_leaves_no_orphan_lock_or_damage() {
    let profiles = profile("stuck", "hangs", "") + &profile("good", "stack.pt2", "total.macs = '1G'");
    let project = Project::new(&profiles);
    for (name, flags) in [("INT", &[][..]), ("KILL", &["--record"])] {
        project.run(&["good"]).assert_green();
        let (harness, worker) = start_hanging(&project, flags);
        signal(name, &harness.id().to_string());
        let run = project.collect(harness.wait_with_output().unwrap());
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
    let project = Project::new(&(profile("stuck", "hangs", "") + &profile("good", "stack.pt2", "total.macs = '1G'")));
    let (mut first, _) = start_hanging(&project, &["stuck"]);
    let log = fs::File::create(project.path("log")).unwrap();
    let mut second = project.command(&["good"]).stdout(Stdio::null()).stderr(log).spawn().unwrap();
    eventually(|| project.read("log").contains("good: waiting for another measurement").then_some(()));
    assert!(second.try_wait().unwrap().is_none());
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.wait().unwrap().success());
}

#[test]
fn an_unwritable_or_full_output_folder_fails_the_run_without_half_a_file() {
    let project = Project::new(&profile("m", "stack.pt2", "total.macs = '1G'"));
    project.run(&["--out", "profiles.toml/out"]).assert_refused("cannot write reports to profiles.toml/out");

    // A limit on file size refuses writes as a full disk does, also for root.
    let harness = project.command(&[]);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\""])
        .arg(harness.get_program())
        .current_dir(project.path(""));
    let run =
        project.finish(limited.env_clear().envs(harness.get_envs().filter_map(|(name, value)| Some((name, value?)))));
    run.assert_refused("cannot write out/report.json");
    assert_contains(&run.stdout, "1 passed");
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 0);
}

#[test]
fn a_missing_device_fails_or_is_skipped_and_never_falls_back() {
    let absent = |name, rest: &str| profile(name, "stack.pt2", &format!("device = 'cuda:99'\ntotal = '1s'\n{rest}"));
    let skipped = absent("m", "if_unavailable = 'skip'");
    let run = run(&(absent("strict", "") + &skipped));
    run.assert_error("strict::total::p50", "cuda:99 is not available");
    assert_contains(&run.stdout, "... ignored (cuda:99 is not available");
    let project = Project::new(&skipped);
    for leaves_nothing_out in [&[][..], &["total"], &["--shard", "1/1"], &["--skip", "nothing"]] {
        project.run(leaves_nothing_out).assert_refused("every case was skipped");
    }
    project.write("profiles.toml", skipped + &profile("other", "stack.pt2", "total.macs = '1G'"));
    for (filter, why) in [("m::", "every selected case was skipped"), ("nothing", "no case was selected")] {
        assert_contains(&project.run(&[filter]).assert_green().stderr, &format!("{why}, so nothing was checked"));
    }
    project.write("profiles.toml", profile("m", "only_with_a_gpu", "device = 'cuda:99'\nif_unavailable = 'skip'"));
    assert_contains(&project.run(&[]).stdout, "... ignored (cuda:99 is not available");
}
