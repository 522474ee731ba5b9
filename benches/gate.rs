//! Measures how often the gate fails an unchanged model, how often it catches a real slowdown, and how long it takes.
//!
//! Run `scripts/zoo gate`, and then `cargo bench --bench gate -- RUNS [FILTER...]`. A filter is any part of a row's
//! name. Each row is brought up to that many runs. The runs are kept in a file, so a later command adds to them.

mod support;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command};

use itertools::Itertools;
use latency_budget::report::Verdict;
use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;
use support::{Project, median, zoo};

const BUSY_LOOPS: usize = 3;
const AS_INIT_WRITES: &str = "total.slowdown = '3%'\nlayers.'**'.slowdown = '25%'";
const THREE_PERCENT: &str = "total.slowdown = '3%'";
const ONE_PERCENT: &str = "total.slowdown = '1%'";
const ON_TWO_THREADS: &str = "total.slowdown = '3%'\nthreads = 2";
const WITH_AN_INPUT: &str = "total.slowdown = '3%'\ninput_shape = [64, 128]";
/// No run decides this, so every interval is of the same time, and its width can be held against the estimates' spread.
const FOR_TEN_SECONDS: &str = "total.slowdown = '0.001%'\nmax_time = '10s'";

/// A model against its twin with other weights. The files are `STEM_base.SUFFIX` and `STEM_CHANGE.SUFFIX`.
#[derive(Clone, Copy)]
struct Trial {
    name: &'static str,
    stem: &'static str,
    change: &'static str,
    suffix: &'static str,
    settings: &'static str,
}

const fn exported(name: &'static str, stem: &'static str, change: &'static str, settings: &'static str) -> Trial {
    Trial { name, stem, change, suffix: "pt2", settings }
}

const fn stalling(name: &'static str, stem: &'static str) -> Trial {
    Trial { name, stem, change: "slow", suffix: "scripted.pt", settings: WITH_AN_INPUT }
}

const TRIALS: [Trial; 17] = [
    exported("unchanged, 3% and 25%: ResNet-50", "resnet50", "same", AS_INIT_WRITES),
    exported("unchanged, 3% and 25%: MiniLM", "minilm", "same", AS_INIT_WRITES),
    exported("unchanged, 3% and 25%: MobileNetV3-small", "mobilenet_v3_small", "same", AS_INIT_WRITES),
    Trial { suffix: "onnx", ..exported("unchanged, 3% and 25%: ONNX MiniLM", "minilm", "same", AS_INIT_WRITES) },
    exported("2% added, 3%: MiniLM", "minilm", "plus_2", THREE_PERCENT),
    exported("6% added, 3%: MiniLM", "minilm", "plus_6", THREE_PERCENT),
    exported("unchanged, 1%: ResNet-50", "resnet50", "same", ONE_PERCENT),
    exported("unchanged, 1%: 50 layers", "fifty_layers", "same", ONE_PERCENT),
    exported("2% added, 1%: ResNet-50", "resnet50", "slow", ONE_PERCENT),
    exported("2% added, 1%: 50 layers", "fifty_layers", "slow", ONE_PERCENT),
    exported("unchanged, 3%, two threads: MiniLM", "minilm", "same", ON_TWO_THREADS),
    stalling("every 10th call stalls, 3%: 1 ms", "stalls_1ms_10"),
    stalling("every 10th call stalls, 3%: 10 ms", "stalls_10ms_10"),
    stalling("every 10th call stalls, 3%: 100 ms", "stalls_100ms_10"),
    stalling("every 50th call stalls, 3%: 1 ms", "stalls_1ms_50"),
    stalling("every 50th call stalls, 3%: 10 ms", "stalls_10ms_50"),
    exported("unchanged, at its limit for 10 s: 50 layers", "fifty_layers", "same", FOR_TEN_SECONDS),
];

/// One run of one row.
#[derive(Serialize, Deserialize)]
struct Entry {
    row: String,
    green: bool,
    has_a_fail: bool,
    slowdown: f64,
    /// `None` if the interval was open.
    half_width: Option<f64>,
    seconds: f64,
}

struct BusyLoop(Child);

impl Drop for BusyLoop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Clone, Copy)]
struct Row {
    trial: Trial,
    is_busy: bool,
}

impl Row {
    fn all() -> impl Iterator<Item = Self> {
        [false, true].into_iter().flat_map(|is_busy| TRIALS.map(|trial| Self { trial, is_busy }))
    }

    fn name(self) -> String {
        format!("{}, {}", if self.is_busy { "Busy" } else { "Idle" }, self.trial.name)
    }

    fn run(self) -> Entry {
        let Trial { stem, change, suffix, settings, .. } = self.trial;
        let [model, baseline] = [change, "base"].map(|side| zoo(&format!("gate/{stem}_{side}.{suffix}")));
        let (model, baseline) = (model.display(), baseline.display());
        let project = Project::new(&format!("[profile.net]\nmodel = '{model}'\nbaseline = '{baseline}'\n{settings}"));
        let spin = |_| Command::new("sh").args(["-c", "while :; do :; done"]).spawn().map(BusyLoop).unwrap();
        let _neighbours: Vec<BusyLoop> = (0..if self.is_busy { BUSY_LOOPS } else { 0 }).map(spin).collect();
        let outcome = project.run(&[]);
        let cases = &outcome.report.cases;
        if let Some(red) = cases.iter().find(|case| case.failed) {
            eprintln!("{}: {}", self.name(), red.message);
        }
        let total = cases.iter().find(|case| case.name == "net::total::slowdown").expect("the total has a budget");
        Entry {
            row: self.name(),
            green: outcome.green,
            has_a_fail: cases.iter().any(|case| case.verdict == Verdict::Fail),
            slowdown: total.estimate.expect("the total was timed"),
            half_width: total.upper.zip(total.lower).map(|(upper, lower)| (upper - lower) / 2.0),
            seconds: outcome.took.as_secs_f64(),
        }
    }
}

fn entries_in(log: &Path) -> Vec<Entry> {
    let lines = std::fs::read_to_string(log).unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Runs the wanted rows until each has `runs`. The row with the fewest goes next, so that each meets both calm and
/// noisy minutes of the machine.
fn run_rows(runs: usize, filters: &[String], log: &Path) {
    let is_wanted = |row: &Row| filters.is_empty() || filters.iter().any(|filter| row.name().contains(filter));
    loop {
        let done = entries_in(log).into_iter().map(|entry| entry.row).counts();
        let rows = Row::all().filter(is_wanted).map(|row| (done.get(&row.name()).copied().unwrap_or(0), row));
        let Some((_, row)) = rows.filter(|(done, _)| *done < runs).min_by_key(|(done, _)| *done) else { return };
        let entry = serde_json::to_string(&row.run()).unwrap();
        writeln!(OpenOptions::new().create(true).append(true).open(log).unwrap(), "{entry}").unwrap();
    }
}

fn print_table(entries: &[Entry]) {
    println!("| Trial | Runs | Green | `fail` | Median slowdown | Half-width | Deviation | Median time |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for row in Row::all().map(Row::name) {
        let entries = entries.iter().filter(|entry| entry.row == row).collect_vec();
        if entries.is_empty() {
            continue;
        }
        let count = |holds: fn(&Entry) -> bool| entries.iter().filter(|entry| holds(entry)).count();
        let typical = |figure: fn(&Entry) -> f64| median(entries.iter().map(|entry| figure(entry)));
        let in_points = |part: f64| if part.is_finite() { format!("{:.2}", 100.0 * part) } else { String::new() };
        println!(
            "| {row} | {} | {} | {} | {:+.1}% | {} | {} | {:.1} s |",
            entries.len(),
            count(|it| it.green),
            count(|it| it.has_a_fail),
            100.0 * typical(|it| it.slowdown),
            in_points(typical(|it| it.half_width.unwrap_or(f64::INFINITY))),
            in_points(entries.iter().map(|it| it.slowdown).std_dev()),
            typical(|it| it.seconds),
        );
    }
}

fn main() {
    support::act_as_harness_if_asked();
    let parameters = support::parameters();
    let runs = parameters.first().map_or(20, |runs| runs.parse().expect("a number of runs"));
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gate-runs.jsonl");
    run_rows(runs, parameters.get(1..).unwrap_or_default(), &log);
    print_table(&entries_in(&log));
    println!("\nThese are all the runs in {}. Remove it to start afresh.", log.display());
}
