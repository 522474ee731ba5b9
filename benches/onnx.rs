//! Checks the harness's times for ONNX models against a bare loop on ONNX Runtime, and measures what timing the layers
//! costs.
//!
//! Run `scripts/zoo onnx`, and then `cargo bench --features criterion --bench onnx`.

#[path = "support/bare_onnx.rs"]
mod bare_onnx;
mod support;

use criterion::Criterion;
use latency_budget::internals::Instrumentation;
use latency_budget::internals::onnx::{InProcess, Library};
use support::ratio::{python_runner, ratio};
use support::{Project, root, zoo};

const IMAGE: &[i64] = &[1, 3, 224, 224];
const TOKENS: &[i64] = &[1, 64];
const AGAINST_OTHERS: [(&str, &[i64]); 3] = [("mobilenet_v3_small", IMAGE), ("resnet18", IMAGE), ("minilm", TOKENS)];
const FOR_THE_LAYERS: [(&str, &[i64]); 8] = [
    ("chain.legacy", &[1, 16]),
    ("mobilenet_v3_small.legacy", IMAGE),
    ("mobilenet_v3_small.dynamic", IMAGE),
    ("resnet18.legacy", IMAGE),
    ("resnet18.qdq", IMAGE),
    ("minilm.dynamic", TOKENS),
    ("vit_b_16", IMAGE),
    ("vit_b_16.legacy", IMAGE),
];

fn settings(name: &str, shape: &[i64]) -> String {
    let inputs = format!("{{ shape = {shape:?}, fill = 1 }},").repeat(if shape == TOKENS { 3 } else { 1 });
    format!("model = {:?}\ninputs = [{inputs}]\n", zoo(&format!("onnx/{name}.onnx")))
}

fn against_others(criterion: &mut Criterion, name: &str, shape: &[i64]) {
    let (path, load) = (zoo(&format!("onnx/{name}.onnx")), || InProcess::load(root(), &settings(name, shape)).unwrap());
    ratio(criterion, &format!("reported over the C API, {name}"), || {
        let (mut ours, mut bare) = (load(), bare_onnx::runner(&Library::chosen().unwrap().path, &path, shape));
        move |is_ours| if is_ours { ours.time(Instrumentation::Plain).unwrap() } else { bare() }
    });
    ratio(criterion, &format!("reported over Python, {name}"), || {
        let sizes = shape.iter().map(i64::to_string).collect::<Vec<_>>().join("x");
        let (mut ours, mut python) = (load(), python_runner("run_onnx.py", &[path.as_ref(), sizes.as_ref()]));
        move |is_ours| if is_ours { ours.time(Instrumentation::Plain).unwrap() } else { python() }
    });
}

/// From the report of a whole run.
fn layers(name: &str, shape: &[i64], threads: usize) {
    let budgets = format!("threads = {threads}\ntotal.latency = '1m'\nlayers.'*' = '1m'");
    let report = Project::new(&format!("[profile.m]\n{}{budgets}", settings(name, shape))).run(&[]).report;
    let (profile, sum) = (&report.profiles[0], report.profiles[0].layer_sum_ns.unwrap());
    println!(
        "{name}, threads = {threads}: layers over total = {:.3}, the model's own code = {:.2}% {}",
        sum / profile.total.latency_ns.as_ref().unwrap().p50,
        100.0 * profile.total.self_ns.unwrap() / sum,
        profile.warnings.join("; ")
    );
}

fn main() {
    support::act_as_harness_if_asked();
    let mut criterion = Criterion::default().configure_from_args();
    AGAINST_OTHERS.into_iter().for_each(|(name, shape)| against_others(&mut criterion, name, shape));
    if support::parameters().iter().all(|filter| filter == "layers") {
        AGAINST_OTHERS.into_iter().chain(FOR_THE_LAYERS).for_each(|(name, shape)| layers(name, shape, 1));
        AGAINST_OTHERS.into_iter().for_each(|(name, shape)| layers(name, shape, 2));
    }
}
