//! What measuring costs, as ratios of interleaved runs. Needs `scripts/zoo`.
//!
//! criterion times each pair of runs, and each benchmark then prints the median of their ratios.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use latency_budget::tch::{self, CModule, Kind, Tensor};
use latency_budget::unstable::{InProcess, Probe};
use support::{median, root, zoo};

const IMAGE: [i64; 4] = [1, 3, 224, 224];
const WARM_UP_RUNS: usize = 20;

fn load(model: &Path, settings: &str) -> InProcess {
    InProcess::load(root(), &format!("model = '{}'\n{settings}", model.display())).unwrap()
}

fn shaped(shape: &[i64]) -> String {
    format!("input_shape = {shape:?}")
}

/// `time(true)` is the numerator. The two take turns to go first.
fn ratio<Time: FnMut(bool) -> f64>(criterion: &mut Criterion, name: &str, set_up: impl Fn() -> Time) {
    let (mut time, mut ratios) = (None, Vec::new());
    let mut group = criterion.benchmark_group("ratio");
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(60)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(5));
    group.bench_function(name, |bencher| {
        let time = time.get_or_insert_with(|| {
            let mut time = set_up();
            (0..WARM_UP_RUNS).for_each(|run| _ = time(run % 2 == 0));
            time
        });
        bencher.iter_custom(|pairs| {
            let mut pair = || {
                let numerator_first = ratios.len() / 4 % 2 == 0;
                let (first, second) = (time(numerator_first), time(!numerator_first));
                ratios.push(if numerator_first { first / second } else { second / first });
                first + second
            };
            Duration::from_nanos((0..pairs).map(|_| pair()).sum::<f64>() as u64)
        });
    });
    if !ratios.is_empty() {
        println!("{name} = {:.4}, the median of {} pairs\n", median(ratios.iter().copied()), ratios.len());
    }
}

fn script_models() -> [(&'static str, PathBuf, &'static [i64]); 2] {
    [
        ("mobilenet", zoo("mobilenet_v3_small.traced.pt"), &IMAGE),
        ("skip_mlp", root().join("models/skip_mlp.scripted.pt"), &[1, 5]),
    ]
}

fn probed_over_plain(criterion: &mut Criterion, name: &str, model: &Path, settings: &str) {
    ratio(criterion, &format!("probed over plain, {name}"), || {
        let mut model = load(model, settings);
        move |probed| model.time(if probed { Probe::Layers } else { Probe::Plain }).unwrap()
    });
}

fn torchscript(criterion: &mut Criterion) {
    for (name, path, shape) in script_models() {
        probed_over_plain(criterion, name, &path, &shaped(shape));
        ratio(criterion, &format!("reported over bare tch, {name}"), || {
            let mut ours = load(&path, &shaped(shape));
            let (bare, input) = (CModule::load(&path).unwrap(), Tensor::randn(shape, (Kind::Float, tch::Device::Cpu)));
            move |reported| match reported {
                true => ours.time(Probe::Plain).unwrap(),
                false => InProcess::time_work(|| bare.forward_ts(&[&input]).unwrap()).unwrap(),
            }
        });
    }
}

fn exported(criterion: &mut Criterion) {
    let tokens = "inputs = [{ shape = [2, 32], dtype = 'int64', range = [0, 30000] }, { shape = [2, 32], dtype = 'int64', fill = 1 }]";
    for (name, settings) in [("mobilenet_v3_small", shaped(&IMAGE)), ("minilm_positional", tokens.to_owned())] {
        let archive = zoo(&format!("{name}.pt2"));
        probed_over_plain(criterion, &format!("{name}.pt2"), &archive, &settings);
        ratio(criterion, &format!("pt2 over traced, {name}"), || {
            let mut models = [load(&zoo(&format!("{name}.traced.pt")), &settings), load(&archive, &settings)];
            move |exported| models[usize::from(exported)].time(Probe::Plain).unwrap()
        });
        ratio(criterion, &format!("pt2 over Python, {name}"), || {
            let (mut ours, mut python) = (load(&archive, ""), python_runner(&archive));
            move |is_ours| if is_ours { ours.time(Probe::Plain).unwrap() } else { python() }
        });
    }
}

/// Each call times one run of `ExportedProgram.module()`, under the same allocator setting.
fn python_runner(archive: &Path) -> impl FnMut() -> f64 + use<> {
    let mut command = Command::new(root().join("scripts/python"));
    command.arg(root().join("benches/run_exported.py")).arg(archive).env_remove("LD_LIBRARY_PATH");
    command.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", i64::MAX.to_string());
    #[expect(clippy::zombie_processes, reason = "it ends when its input closes")]
    let python = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut requests, mut answers) = (python.stdin.unwrap(), BufReader::new(python.stdout.unwrap()).lines());
    move || {
        writeln!(requests).unwrap();
        answers.next().unwrap().unwrap().parse().unwrap()
    }
}

criterion_group!(benches, torchscript, exported);
criterion_main!(benches);
