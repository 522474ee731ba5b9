//! How often the gate cries wolf, how often it catches a real slowdown, and how long it takes.
//!
//! `scripts/zoo gate`, and then `cargo bench --bench gate -- RUNS [FILTER...]`. A filter is any part
//! of a row's name. Each sitting adds its runs to a file, and the table is of all the runs in it.

mod support;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command};

use itertools::Itertools;
use latency_budget::report::Verdict;
use serde::{Deserialize, Serialize};
use support::{Outcome, Project, median, zoo};

const BUSY_LOOPS: usize = 3;
const AS_INIT_WRITES: &str = "total.slowdown = '3%'\nlayers.'**'.slowdown = '25%'";
const ONE_PERCENT: &str = "total.slowdown = '1%'";
const ONE_PERCENT_IN_10_S: &str = "total.slowdown = '1%'\nmax_time = '10s'";
const ON_ALL_THREADS: &str = "total.slowdown = '3%'\nlayers.'**'.slowdown = '25%'\nthreads = 'all'";

#[derive(Clone, Copy)]
enum Trial {
    /// A model against its twin with other weights, and the layer that does its work twice, if any.
    Paired { model: &'static str, settings: &'static str, guilty: Option<&'static str> },
    /// An absolute budget on a model of some seconds.
    TenfoldMargin,
    /// The ladder's recorded budgets, on this model.
    Recorded(&'static str),
}

const fn unchanged(model: &'static str, settings: &'static str) -> Trial {
    Trial::Paired { model, settings, guilty: None }
}

const fn slower(model: &'static str, settings: &'static str, layer: &'static str) -> Trial {
    Trial::Paired { model, settings, guilty: Some(layer) }
}

const TRIALS: [(&str, Trial); 11] = [
    ("unchanged, 3% and 25%: ResNet-50", unchanged("resnet50", AS_INIT_WRITES)),
    ("unchanged, 3% and 25%: MiniLM", unchanged("minilm", AS_INIT_WRITES)),
    ("unchanged, 3% and 25%: MobileNetV3-small", unchanged("mobilenet_v3_small", AS_INIT_WRITES)),
    ("unchanged, 3% and 25%, all threads: MiniLM", unchanged("minilm", ON_ALL_THREADS)),
    ("unchanged, 1%: ResNet-50", unchanged("resnet50", ONE_PERCENT)),
    ("unchanged, 1% in 10 s: 50 layers", unchanged("fifty_layers", ONE_PERCENT_IN_10_S)),
    ("one layer adds 2%, 1%: ResNet-50", slower("resnet50", ONE_PERCENT, "layer3.0.conv1")),
    ("one layer adds 2%, 1% in 10 s: 50 layers", slower("fifty_layers", ONE_PERCENT_IN_10_S, "7")),
    ("tenfold margin: a model of seconds", Trial::TenfoldMargin),
    ("recorded: unchanged", Trial::Recorded("ladder")),
    ("recorded: twice as slow", Trial::Recorded("ladder_doubled")),
];

/// One run of one row.
#[derive(Serialize, Deserialize)]
struct Entry {
    row: String,
    green: bool,
    has_a_fail: bool,
    names_the_layer: bool,
    slowdown: Option<f64>,
    seconds: f64,
    pass_seconds: f64,
}

struct BusyLoop(Child);

impl Drop for BusyLoop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn gate_model(name: &str) -> String {
    format!("'{}'", zoo(&format!("gate/{name}.pt2")).display())
}

fn ladder(name: &str) -> String {
    format!("'{}/benches/models/{name}.scripted.pt'", support::root().display())
}

fn run(model: &str, rest: &str, flags: &[&str]) -> (Project, Outcome) {
    let project = Project::new(&format!("[profile.net]\nmodel = {model}\n{rest}\n"));
    let outcome = project.run(flags);
    (project, outcome)
}

impl Trial {
    /// The profile file, after any measuring that its limits come from.
    fn profiles(self) -> String {
        match self {
            Self::Paired { model, settings, guilty } => {
                let changed = gate_model(&format!("{model}_{}", if guilty.is_some() { "slow" } else { "same" }));
                format!(
                    "[profile.net]\nmodel = {changed}\nbaseline = {}\n{settings}",
                    gate_model(&format!("{model}_base"))
                )
            }
            Self::TenfoldMargin => {
                let model = gate_model("seconds_long");
                let (_, outcome) = run(&model, "samples = 1\nwarmup = 0", &[]);
                format!("[profile.net]\nmodel = {model}\ntotal = '{}s'", 10.0 * pass_seconds(&outcome))
            }
            Self::Recorded(model) => {
                let (project, outcome) = run(&ladder("ladder"), "input_shape = [1, 32, 10, 10]", &["--record"]);
                assert!(outcome.green, "recording failed");
                std::fs::read_to_string(project.file()).unwrap().replace(&ladder("ladder"), &ladder(model))
            }
        }
    }

    fn run(self, row: &str, project: &Project) -> Entry {
        // The doubled ladder also breaks its count ceilings, and only time is on trial.
        let outcome = project.run(&["--skip", "::macs"]);
        let has_a_fail = outcome.report.cases.iter().any(|case| case.verdict == Verdict::Fail);
        let comparison = outcome.report.profiles[0].baseline.as_ref();
        let first = comparison.and_then(|it| it.ranking.first()).map(|it| it.name.as_str());
        if let Some(undecided) = outcome.report.cases.iter().find(|case| case.failed && !has_a_fail) {
            eprintln!("{row}: {}", undecided.message);
        }
        Entry {
            row: row.to_owned(),
            green: outcome.green,
            has_a_fail,
            names_the_layer: has_a_fail
                && matches!(self, Self::Paired { guilty, .. } if guilty.is_some() && guilty == first),
            slowdown: comparison.map(|it| it.total.slowdown),
            seconds: outcome.took.as_secs_f64(),
            pass_seconds: pass_seconds(&outcome),
        }
    }
}

fn pass_seconds(outcome: &Outcome) -> f64 {
    outcome.report.profiles[0].total.latency_ns.as_ref().expect("the model was timed").p50 / 1e9
}

fn rows() -> impl Iterator<Item = (bool, String, Trial)> {
    let on = |busy: bool| {
        TRIALS.map(|(name, trial)| (busy, format!("{}, {name}", if busy { "Busy" } else { "Idle" }), trial))
    };
    on(false).into_iter().chain(on(true).into_iter().filter(|(_, _, trial)| !matches!(trial, Trial::TenfoldMargin)))
}

/// The rows take turns, so that each meets the machine's calm minutes and its rough ones.
fn sit(runs: usize, filters: &[String], log: &Path) {
    let wanted =
        rows().filter(|(_, row, _)| runs > 0 && (filters.is_empty() || filters.iter().any(|it| row.contains(it))));
    let wanted: Vec<_> = wanted.map(|(busy, row, trial)| (busy, row, trial, Project::new(&trial.profiles()))).collect();
    for (busy, row, trial, project) in (0..runs).flat_map(|_| &wanted) {
        let spin = |_| Command::new("sh").args(["-c", "while :; do :; done"]).spawn().map(BusyLoop).unwrap();
        let _neighbours: Vec<BusyLoop> = (0..if *busy { BUSY_LOOPS } else { 0 }).map(spin).collect();
        let entry = serde_json::to_string(&trial.run(row, project)).unwrap();
        writeln!(OpenOptions::new().create(true).append(true).open(log).unwrap(), "{entry}").unwrap();
    }
}

fn print_table(entries: &[Entry]) {
    println!("| Trial | Runs | Green | `fail` | With the layer first | Median slowdown | Model | Time | In passes |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (_, row, _) in rows() {
        let entries = entries.iter().filter(|entry| entry.row == row).collect_vec();
        if entries.is_empty() {
            continue;
        }
        let count = |holds: fn(&Entry) -> bool| entries.iter().filter(|entry| holds(entry)).count();
        let typical = |figure: fn(&Entry) -> f64| median(entries.iter().map(|entry| figure(entry)));
        let slowdown = entries[0].slowdown.map(|_| format!("{:+.1}%", 100.0 * typical(|it| it.slowdown.unwrap())));
        println!(
            "| {row} | {} | {} | {} | {} | {} | {:.1} ms | {:.1} s | {:.0} |",
            entries.len(),
            count(|it| it.green),
            count(|it| it.has_a_fail),
            count(|it| it.names_the_layer),
            slowdown.unwrap_or_default(),
            1e3 * typical(|it| it.pass_seconds),
            typical(|it| it.seconds),
            typical(|it| it.seconds / it.pass_seconds),
        );
    }
}

fn main() {
    support::act_as_harness_if_asked();
    let parameters = support::parameters();
    let runs = parameters.first().map_or(10, |runs| runs.parse().expect("a number of runs"));
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gate-runs.jsonl");
    sit(runs, parameters.get(1..).unwrap_or_default(), &log);
    let lines = std::fs::read_to_string(&log).unwrap_or_default();
    print_table(&lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect_vec());
    println!("\nThese are all the runs in {}. Remove it to start afresh.", log.display());
}
