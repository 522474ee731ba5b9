//! How often the gate cries wolf, and how often it catches a real slowdown.
//!
//! `cargo bench --bench gate -- IDLE_RUNS BUSY_RUNS [paired|recorded]`

mod support;

use std::process::{Child, Command};

use latency_budget::report::Verdict;
use support::{Outcome, Project, median};

const GUILTY_LAYER: &str = "7";
const RUNS_FOR_A_RECORDING: usize = 20;
const BUSY_LOOPS: usize = 3;

struct BusyLoop(Child);

impl Drop for BusyLoop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn model(name: &str) -> String {
    format!("'{}/benches/models/{name}.scripted.pt'", support::root().display())
}

fn profile(name: &str) -> String {
    format!("[profile.net]\nmodel = {}\ninput_shape = [1, 32, 10, 10]\nmax_time = '10s'\n", model(name))
}

fn paired(name: &str, runs: usize) -> Vec<Outcome> {
    let budgets = "total.slowdown = '3%'\nlayers.'**'.slowdown = '25%'";
    // With the same seed, the same model would pass untimed.
    let baseline = profile("ladder").replace("[profile.net]", "[profile.base]") + "seed = 1\n";
    let project = Project::new(&format!("{baseline}{}baseline = {{ profile = 'base' }}\n{budgets}", profile(name)));
    (0..runs).map(|_| project.run(&["net::"])).collect()
}

/// The outcomes for the unchanged model, and for the one that is twice as slow.
fn recorded(runs: usize) -> (Vec<Outcome>, Vec<Outcome>) {
    let mut outcomes = (Vec::new(), Vec::new());
    while outcomes.0.len() < runs {
        let project = Project::new(&profile("ladder"));
        assert!(project.run(&["--record"]).green, "recording failed");
        let budgets = std::fs::read_to_string(project.file()).unwrap();
        let slower = Project::new(&budgets.replace(&model("ladder"), &model("ladder_doubled")));
        for _ in 0..RUNS_FOR_A_RECORDING.min(runs - outcomes.0.len()) {
            // The doubled model also breaks its count ceilings, and only time is on trial.
            outcomes.0.push(project.run(&["--skip", "::macs"]));
            outcomes.1.push(slower.run(&["--skip", "::macs"]));
        }
    }
    outcomes
}

fn row(trial: &str, outcomes: &[Outcome]) {
    let count = |holds: &dyn Fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| holds(outcome)).count();
    let caught = |outcome: &Outcome| outcome.report.cases.iter().any(|case| case.verdict == Verdict::Fail);
    let named = |outcome: &Outcome| {
        let comparison = outcome.report.profiles[0].baseline.as_ref();
        caught(outcome) && comparison.and_then(|it| it.ranking.first()).is_some_and(|first| first.name == GUILTY_LAYER)
    };
    for undecided in outcomes.iter().filter(|outcome| !outcome.green && !caught(outcome)) {
        let first = undecided.report.cases.iter().find(|case| case.failed);
        eprintln!("{}", first.map_or("the run failed without a failed case", |case| &case.message));
    }
    let seconds = median(outcomes.iter().map(|outcome| outcome.took.as_secs_f64()));
    let millis = median(
        outcomes.iter().filter_map(|outcome| Some(outcome.report.profiles[0].total.latency_ns.as_ref()?.p50 / 1e6)),
    );
    let (green, caught, named) = (count(&|outcome| outcome.green), count(&caught), count(&named));
    println!("| {trial} | {} | {green} | {caught} | {named} | {millis:.1} ms | {seconds:.1} s |", outcomes.len());
}

fn trials(machine: &str, runs: usize, only: Option<&String>) {
    let wanted = |kind: &str| runs > 0 && only.is_none_or(|only| only == kind);
    if wanted("paired") {
        row(&format!("{machine}: same model as baseline"), &paired("ladder", runs));
        row(&format!("{machine}: one layer adds 6%"), &paired("ladder_plus_6_percent", runs));
    }
    if wanted("recorded") {
        let (unchanged, doubled) = recorded(runs);
        row(&format!("{machine}: recorded budgets, unchanged"), &unchanged);
        row(&format!("{machine}: recorded budgets, twice as slow"), &doubled);
    }
}

fn main() {
    support::act_as_harness_if_asked();
    let parameters = support::parameters();
    let runs =
        |index: usize, default| parameters.get(index).map_or(default, |runs| runs.parse().expect("a number of runs"));
    let only = parameters.get(2);
    assert!(only.is_none_or(|only| only == "paired" || only == "recorded"), "the trials are `paired` and `recorded`");
    println!(
        "| Trial | Runs | Green | With a `fail` | And the layer ranked first | Model | Run |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    trials("Idle", runs(0, 100), only);
    let spin = || Command::new("sh").args(["-c", "while :; do :; done"]).spawn().map(BusyLoop).unwrap();
    let _neighbours: Vec<BusyLoop> = (0..BUSY_LOOPS).map(|_| spin()).collect();
    trials("Busy", runs(1, 40), only);
}
