//! Measures what a whole run of the harness costs in time and memory, and how that grows with layers and profiles.
//!
//! Run `scripts/zoo`, and then `cargo bench --bench costs -- [verdicts] [tenfold] [memory] [scale] [no-doubt]`.

mod support;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use latency_budget::internals::{self, Exports};
use latency_budget::report::Verdict;
use support::{Project, median, root, zoo};

const ALL_EXPORTS: &str = "csv,junit,markdown,trace,tensorboard,bencher,github-benchmark";

fn profile(name: &str, model: &Path, rest: &str) -> String {
    format!("[profile.{name}]\nmodel = '{}'\n{rest}\n", model.display())
}

fn skip_mlp(name: &str, budgets: &str) -> String {
    profile(name, &root().join("models/skip_mlp.scripted.pt"), &format!("input_shape = [1, 5]\n{budgets}"))
}

/// `header`, with a budget of three times what the total and each layer take now.
fn with_threefold_headroom(header: &str) -> String {
    let measured = Project::new(header).run(&[]).report.profiles.remove(0);
    let limit =
        |latency: &Option<latency_budget::report::Latency>| format!("'{}ns'", 3.0 * latency.as_ref().unwrap().p50);
    let layers: String = measured
        .layers
        .iter()
        .map(|layer| format!("layers.'{}' = {}\n", layer.name, limit(&layer.latency_ns)))
        .collect();
    format!("{header}total = {}\n{layers}", limit(&measured.total.latency_ns))
}

fn verdicts() {
    let header = profile("net", &zoo("resnet18.traced.pt"), "input_shape = [1, 3, 224, 224]");
    for _ in 0..3 {
        // Measured afresh, or a machine that changes speed would change the headroom.
        let outcome = Project::new(&with_threefold_headroom(&header)).run(&[]);
        outcome.report.cases.iter().filter(|case| case.failed).for_each(|case| println!("{}", case.message));
        let pass = outcome.report.profiles[0].total.latency_ns.as_ref().unwrap().p50;
        let (cases, passes) = (outcome.report.cases.len(), outcome.took.as_nanos() as f64 / pass);
        println!(
            "ResNet-18, {cases} cases, green {}: {:.1?}, or {passes:.0} plain passes",
            outcome.green, outcome.took
        );
    }
}

fn tenfold() {
    let budgets = with_threefold_headroom(&profile(
        "net",
        &root().join("benches/models/ladder.scripted.pt"),
        "input_shape = [1, 32, 10, 10]",
    ));
    let outcome = Project::new(&budgets.replace("ladder.", "ladder_one_layer_tenfold.")).run(&[]);
    let others =
        outcome.report.cases.iter().filter(|case| case.verdict != Verdict::Pass).map(|case| (&case.name, case.verdict));
    println!("one layer ten times heavier: green {}, not passing {:?}", outcome.green, others.collect::<Vec<_>>());
}

/// Pairs run in forks of the workers.
fn descendants(process: &str) -> Vec<String> {
    let children = std::fs::read_to_string(format!("/proc/{process}/task/{process}/children")).unwrap_or_default();
    children.split_whitespace().flat_map(|child| descendants(child).into_iter().chain([child.to_owned()])).collect()
}

/// The time, and the peak megabytes of the harness and of its largest worker.
fn watch(mut command: Command) -> (Duration, f64, f64) {
    let peak = |process: &str| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(
            status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:"))?
                .trim()
                .trim_end_matches(" kB")
                .parse::<f64>()
                .ok()?
                * 1024.0
                / 1e6,
        )
    };
    let (start, mut child) = (Instant::now(), command.spawn().unwrap());
    let (id, mut harness, mut worker) = (child.id().to_string(), 0.0_f64, 0.0_f64);
    while child.try_wait().unwrap().is_none() {
        harness = harness.max(peak(&id).unwrap_or(0.0));
        worker = descendants(&id).iter().filter_map(|it| peak(it)).fold(worker, f64::max);
        std::thread::sleep(Duration::from_millis(5));
    }
    (start.elapsed(), harness, worker)
}

fn memory() {
    let (_, idle, _) = watch(Project::new("").command(&["--help"]));
    println!("an idle libtorch process: {idle:.0} MB");

    let project = Project::new(&profile("gpt", &zoo("distilgpt2.pt2"), ""));
    let (_, _, worker) = watch(project.command(&[]));
    let total = project.report().profiles.remove(0).total;
    let tensors = (4 * total.params.unwrap() + total.memory_bytes.unwrap()) as f64 / 1e6;
    println!(
        "DistilGPT2: {worker:.0} MB, which is idle + {:.2} × its {tensors:.0} MB of weights and activations",
        (worker - idle) / tensors
    );

    // A model is never clearly faster or slower than itself by so little, so this uses all of its time.
    let undecidable = skip_mlp("mlp", "baseline = { profile = 'base' }\ntotal.slowdown = '0.001%'");
    let project = Project::new(&(undecidable + &skip_mlp("base", "seed = 1")));
    let (took, harness, worker) = watch(project.command(&["mlp::"]));
    let runs = project.report().profiles.remove(0).baseline.and_then(|it| it.pairs).unwrap_or(0);
    println!(
        "a microsecond model, {runs} pairs in {took:.0?}: harness idle + {:.0} MB, worker idle + {:.0} MB",
        harness - idle,
        worker - idle
    );
}

fn growth(what: &str, small: &Project, large: &Project) -> Duration {
    // One short run would see one moment of a machine whose speed changes.
    let small_runs = || [(); 3].map(|()| watch(small.command(&[])));
    let (before, (large_time, large_harness, large_worker), after) =
        (small_runs(), watch(large.command(&[])), small_runs());
    let time = before.iter().chain(&after).map(|(time, ..)| *time).sum::<Duration>() / 6;
    let (_, harness, worker) = before[0];
    assert!(!small.report().failed() && !large.report().failed());
    let (memory, large_memory) = (harness + worker, large_harness + large_worker);
    let (slower, larger) = (large_time.div_duration_f64(time), large_memory / memory);
    println!(
        "{what}: {time:.1?} to {large_time:.1?} ({slower:.1}×), {memory:.0} to {large_memory:.0} MB ({larger:.1}×)"
    );
    large_time
}

fn scale() {
    for format in ["scripted.pt", "pt2"] {
        let deep = |layers| {
            Project::new(&profile(
                "deep",
                &zoo(&format!("deep_{layers}.{format}")),
                "input_shape = [1, 16]\nlayers.'**' = '1s'",
            ))
        };
        let large = deep(5000);
        let measuring = growth(&format!("500 to 5,000 layers, {format}"), &deep(500), &large);
        let command = <Exports as clap::Args>::augment_args(clap::Command::new("costs"));
        let exports: Exports =
            clap::FromArgMatches::from_arg_matches(&command.get_matches_from(["costs", "--export", ALL_EXPORTS]))
                .unwrap();
        let report = large.report();
        let writing = median((0..3).map(|_| {
            let start = Instant::now();
            internals::save(&report, large.0.path(), &exports).unwrap();
            start.elapsed().as_secs_f64()
        }));
        let html = large.0.path().join("report.html").metadata().unwrap().len() as f64 / 1e6;
        println!(
            "  writing every format takes {writing:.2} s against {measuring:.1?} for the run; the HTML is {html:.1} MB"
        );
    }
    let many = |count| {
        Project::new(&(0..count).map(|index| skip_mlp(&format!("mlp{index}"), "total = '1s'")).collect::<String>())
    };
    growth("20 to 200 profiles", &many(20), &many(200));
}

/// Where the verdict is plain from the start, all of the time is the harness's own.
fn no_doubt() {
    let limits = "total.latency = { p50 = '1s', p95 = '5s' }";
    let outcome = Project::new(&profile("chain", &zoo("gate/chain_2000.onnx"), limits)).run(&[]);
    println!("2,000 nodes under distant limits: green {}, {:.1?}", outcome.green, outcome.took);
    let points = format!("input_shape = ['batch', 5]\nsweep.batch = {:?}\ntotal.macs = '1G'", Vec::from_iter(1..=200));
    let outcome = Project::new(&profile("mlp", &root().join("models/skip_mlp.scripted.pt"), &points)).run(&[]);
    println!("a sweep point with only counts: green {}, {:.0?} each", outcome.green, outcome.took / 200);
}

fn main() {
    support::act_as_harness_if_asked();
    let wanted = support::parameters();
    for (name, part) in [
        ("verdicts", verdicts as fn()),
        ("tenfold", tenfold),
        ("memory", memory),
        ("scale", scale),
        ("no-doubt", no_doubt),
    ] {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            part();
        }
    }
}
