//! How often a planted regression gets the right culprit and cause, and what pairing layers costs.
//!
//! `scripts/zoo regressions`, and then `cargo bench --bench culprits -- [FILTER...]`. A filter is any part of a
//! regression's name, or `pairing`.

mod support;

use latency_budget::internals::InProcess;
use regex_lite::Regex;
use serde::Deserialize;
use support::{Project, median, zoo};

/// An entry of the index that `scripts/export/regressions.py` writes.
#[derive(Deserialize)]
struct Regression {
    name: String,
    baseline: String,
    is_disguised: bool,
    culprit: String,
    cause: String,
}

fn model(name: &str) -> String {
    format!("'{}'", zoo(&format!("regressions/{name}.pt2")).display())
}

fn project(name: &str, baseline: &str, budgets: &str) -> Project {
    Project::new(&format!("[profile.net]\nmodel = {}\nbaseline = {}\n{budgets}", model(name), model(baseline)))
}

/// Whether the first culprit is right, and whether its cause is too.
fn try_out(regression: &Regression) -> [bool; 2] {
    let outcome = project(&regression.name, &regression.baseline, "total.slowdown = '3%'").run(&[]);
    let case = &outcome.report.cases[0];
    let comparison = outcome.report.profiles.first().and_then(|it| it.baseline.as_ref()).expect(&case.message);
    let first = comparison.changes.first().cloned().unwrap_or_default();
    let guilty = Regex::new(&format!("^(?:{})$", regression.culprit)).unwrap();
    let layers = if first.layers.is_empty() { std::slice::from_ref(&first.name) } else { &first.layers };
    let is_right = first.added_ns > 0.0 && layers.iter().all(|layer| guilty.is_match(layer));
    let marks = [is_right, is_right && first.cause.as_ref().unwrap().contains(&regression.cause)];
    let [disguised, culprit, cause] =
        [regression.is_disguised, marks[0], marks[1]].map(|it| if it { "yes" } else { "no" });
    println!(
        "| {} | {disguised} | {:+.1}% | {:?} | {:.0}% | {culprit} | {cause} | `{}`: {} |",
        regression.name,
        100.0 * comparison.total.slowdown,
        case.verdict,
        100.0 * comparison.unassigned_ns.unwrap() / comparison.total.added_ns,
        first.name,
        first.cause.as_ref().unwrap()
    );
    marks
}

fn pairing() {
    let outcome = project("deep_shifted", "deep", "total.slowdown = '100%'").run(&[]);
    let comparison = outcome.report.profiles[0].baseline.as_ref().unwrap();
    let [mut new, mut old] = ["deep_shifted", "deep"]
        .map(|name| InProcess::load(support::root(), &format!("model = {}", model(name))).unwrap());
    let pairing = median((0..5).map(|_| new.time_pairing(&mut old).unwrap().as_secs_f64()));
    println!(
        "Pairing {} layers, {} of them new and {} gone, takes {pairing:.2} s, or {:.1}% of a run of {:.1?}.",
        outcome.report.profiles[0].layers.len(),
        comparison.added_layers.len(),
        comparison.removed_layers.len(),
        100.0 * pairing / outcome.took.as_secs_f64(),
        outcome.took
    );
}

fn main() {
    support::act_as_harness_if_asked();
    let filters = support::parameters();
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let index: Vec<Regression> =
        serde_json::from_slice(&std::fs::read(zoo("regressions/index.json")).unwrap()).unwrap();
    println!("| Regression | Disguised | Slowdown | Verdict | Unassigned | Culprit | Cause | First culprit |");
    println!("|---|---|--:|---|--:|---|---|---|");
    let marks: Vec<[bool; 2]> = index.iter().filter(|it| is_wanted(&it.name)).map(try_out).collect();
    let [culprits, causes] = [0, 1].map(|column| marks.iter().filter(|it| it[column]).count());
    println!("\nOf {} regressions, {culprits} have the right culprit first, and {causes} its cause too.", marks.len());
    if is_wanted("pairing") {
        pairing();
    }
}
