//! Measures the layer times of AOTInductor packages: how much of a package's time reaches a layer, whether a planted
//! slowdown is found, and what timing the kernels costs.
//!
//! Run `scripts/zoo packages int8`, and then `cargo bench --bench compiled`.

mod support;

use latency_budget::report::{Layer, Profile};
use support::{Project, median, zoo};

const REPEATS: usize = 5;

fn table(name: &str, model: &str, source: Option<&str>) -> String {
    let path = |file: &str| format!("'{}'", zoo(&format!("packages/{file}.pt2")).display());
    let source = source.map(|source| format!("compiled_from = {}\n", path(source))).unwrap_or_default();
    format!("[profile.{name}]\nmodel = {}\n{source}", path(model))
}

fn profiled(name: &str, model: &str) -> String {
    table(name, &format!("{model}.profiled"), Some(model))
}

fn run(profiles: &str, filter: &str) -> Profile {
    let mut report = Project::new(profiles).run(&[filter]).report;
    report.profiles.pop().unwrap_or_else(|| panic!("{}", report.cases[0].message))
}

fn against(new: String, old: String) -> Profile {
    run(&format!("{new}baseline.profile = 'old'\ntotal.slowdown = '1000%'\nsamples = 300\n{old}"), "new::")
}

fn attribution(model: &str) {
    let profile = run(&(profiled("m", model) + "samples = 300"), "m::");
    let own = |layer: &Layer| layer.self_ns.expect("it has layer times");
    let kernels: f64 = profile.ops.iter().flat_map(|op| &op.shapes).flat_map(|calls| calls.time_ns).sum();
    let (named, total) = (profile.layers.iter().map(own).sum::<f64>(), profile.total.latency_ns.unwrap().p50);
    println!(
        "| {model} | {:.2} ms | {} | {:.1}% | {:.3} | {:+.1}% |",
        total / 1e6,
        profile.ops.iter().map(|op| op.calls).sum::<u64>(),
        100.0 * named / kernels,
        kernels / total,
        100.0 * profile.probe_cost.unwrap()
    );
}

fn main() {
    support::act_as_harness_if_asked();
    let slowdown = |profile: Profile| profile.baseline.unwrap().total.slowdown;
    println!(
        "| Package | Total | Kernels | Their time in named layers | Their sum ÷ total | Instrumentation cost |\n|---|--:|--:|--:|--:|--:|"
    );
    ["mobilenet_v3_small", "minilm", "vgg11_bn", "vgg11_bn_int8"].into_iter().for_each(attribution);
    for model in ["mobilenet_v3_small", "minilm"] {
        let plain = || table("old", &format!("{model}.compiled"), Some(model));
        let costs: Vec<f64> =
            (0..REPEATS).map(|_| 100.0 * slowdown(against(profiled("new", model), plain()))).collect();
        println!("\n{model}: kernel profiling adds {:.2}%, the median of {costs:.2?}", median(costs.iter().copied()));
        for _ in 0..REPEATS {
            let comparison =
                against(profiled("new", &format!("{model}_heavy")), profiled("old", model)).baseline.unwrap();
            let first = &comparison.changes[0];
            println!(
                "  planted: {:+.1}%, first `{}`: {}",
                100.0 * comparison.total.slowdown,
                first.name,
                first.cause.as_ref().unwrap()
            );
        }
    }
    println!();
    for (form, new, old) in [
        ("reference form", table("new", "vgg11_bn_int8", None), table("old", "vgg11_bn", None)),
        ("package", profiled("new", "vgg11_bn_int8"), profiled("old", "vgg11_bn")),
    ] {
        println!("vgg11_bn, int8 ÷ float32, as a {form}: {:.2}", 1.0 + slowdown(against(new, old)));
    }
}
