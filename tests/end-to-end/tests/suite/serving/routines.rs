//! Routines under a `mix` and under `load`, and the budgets on their memory and load time.

use latency_budget::report::Verdict;

use crate::support::*;

#[test]
fn a_mix_sets_a_routine_up_for_each_value_unless_only_its_runs_ask() {
    let mix = "seed = 3\nmix.units = [1, 1, 100]\nsamples = 60";
    let run = run_without_libtorch(&(routine("each", "stages", mix) + &routine("once", "asks_in_each_run", mix)))
        .assert_green();
    for profile in ["each", "once"].map(|name| run.profile(name)) {
        let [short, long] = &profile.by_input[..] else { panic!("{:?}", profile.by_input) };
        assert_eq!((&*long.variable, &*long.value, short.runs), ("units", "100", 2 * long.runs));
        assert!(long.latency_ns.p50 > 5.0 * short.latency_ns.p50);
    }
    run_without_libtorch(&routine("m", "stages", "mix.unit = [1, 2]"))
        .assert_error("m::runs", "`unit` changes nothing");
}

#[test]
fn callers_share_one_set_up_and_so_its_lock() {
    let load = "load.concurrency = 32\nsamples = 96\ntotal.throughput = 1";
    let run = run_without_libtorch(&(routine("free", "naps", load) + &routine("locked", "naps_in_turn", load)));
    let [free, locked] = ["free", "locked"].map(|name| run.profile(name).load.as_ref().unwrap().achieved_rate);
    assert!(locked <= 50.0 && free > 100.0, "{free} and {locked}");
}

#[test]
fn callers_that_outnumber_the_cpus_are_held_to_what_they_complete() {
    let callers = (16 * std::thread::available_parallelism().unwrap().get()).min(256);
    let run = run_without_libtorch(&routine(
        "m",
        "keeps",
        &format!("load.concurrency = {callers}\nsamples = 20_000\ntotal = '1h'"),
    ));
    let profile = run.profile("m");
    let (judged, completed) = (profile.total.throughput.unwrap(), profile.load.as_ref().unwrap().achieved_rate);
    assert!(judged < 5.0 * completed, "{judged} against {completed}");
}

#[test]
fn arrivals_keep_their_schedule_and_a_rate_that_is_too_high_says_what_is_not() {
    let tables = routine("slow", "naps", "load.rate = 500\ntotal = '1h'")
        + &routine("easy", "stages", "load.rate = 100\nsamples = 200\ntotal = '1s'");
    let run = run_without_libtorch(&tables);
    assert_eq!(run.failures(), ["slow::total::p50"]);
    assert_contains(
        &run.case("slow::total::p50").message,
        "cannot sustain 500 requests a second: with 1 caller it serves at most",
    );
    let [slow, easy] = ["slow", "easy"].map(|name| run.profile(name).load.as_ref().unwrap());
    assert!(slow.capacity.unwrap() <= 50.0 && slow.queueing_ns.as_ref().unwrap().p50 > 5.0 * slow.service_ns.p50);
    assert!((10.0..150.0).contains(&easy.achieved_rate) && easy.lateness_ns.is_some(), "{easy:?}");
}

#[test]
fn a_caller_that_fails_or_hangs_ends_its_profile_with_the_cause() {
    let load = "load.concurrency = 3\nwarmup = 1\nsamples = 5000\ntimeout = '3s'";
    let run = run_without_libtorch(
        &(routine("m", "fails_later", &format!("sweep.hangs = [0, 1]\n{load}")) + &routine("alone", "stages", load)),
    );
    run.assert_error("m::hangs_0::runs", "it panicked: the 200th call");
    run.assert_error("m::hangs_1::runs", "was ended by the `timeout`");
    run.assert_error("alone::runs", "register it with `shared_routine`");
}

#[test]
#[cfg(target_os = "linux")]
fn growth_is_what_a_run_keeps_alone_or_under_load() {
    let budget = "sweep.kibibytes = [0, 32]\ntotal.growth = '8KiB'\nmax_time = '3s'";
    // The nap has every caller in a run as each round ends, and those runs keep memory too.
    let under_load = routine("n", "naps_and_keeps", &format!("load.concurrency = 8\n{budget}"));
    let run = run_without_libtorch(&(routine("m", "keeps", budget) + &under_load));
    assert_eq!(run.failures(), ["m::kibibytes_32::total::growth", "n::kibibytes_32::total::growth"]);
    for name in ["m", "n"] {
        let kept = |point| run.profile(&format!("{name}::kibibytes_{point}")).total.growth_bytes.unwrap();
        assert!(kept(0) < 100 && (32_000..34_000).contains(&kept(32)), "{} and {}", kept(0), kept(32));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn resident_memory_and_load_time_are_measured_and_recorded() {
    let budgets = "total = { resident = '1MiB', load_time = '1ns', latency = false }\nconfidence = 0.5";
    let project = Project::without_libtorch(&routine("m", "holds", &format!("sweep.mebibytes = [0, 128]\n{budgets}")));
    let mixed = run_without_libtorch(&routine("m", "holds", "mix.mebibytes = [0, 128]\ntotal.resident = '1GiB'"));
    let run = project.run(&[]);
    assert!(run.report.cases.iter().all(|case| case.verdict == Verdict::Fail));
    let [empty, full] = [0, 128].map(|size| run.profile(&format!("m::mebibytes_{size}")).total.resident_bytes.unwrap());
    // The libraries' share moves by up to 5 MiB with the page cache.
    let assert_near = |bytes: u64, expected| assert!(bytes.abs_diff(expected) < 50 << 20, "{bytes}, not {expected}");
    assert_near(full, empty + (128 << 20));
    assert_near(mixed.profile("m").total.resident_bytes.unwrap(), full);
    project.run(&["--record", "--headroom", "900%", "mebibytes_128"]).assert_green();
    assert_eq!(project.run(&["mebibytes_128"]).assert_green().case_names().len(), 2);
}
