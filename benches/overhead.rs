//! Measures how much slower a run is when its layers are timed, and how the harness's total compares with a plain loop.
//! Each figure is a ratio of interleaved runs.
//!
//! Run `scripts/zoo`, and then `cargo bench --features criterion --bench overhead`.

mod support;

use std::path::{Path, PathBuf};

use criterion::{Criterion, criterion_group, criterion_main};
use latency_budget::internals::{InProcess, Instrumentation};
use latency_budget::tch::{self, CModule, Kind, Tensor};
use support::ratio::{python_runner, ratio};
use support::{root, zoo};

const IMAGE: [i64; 4] = [1, 3, 224, 224];

fn load(model: &Path, settings: &str) -> InProcess {
    InProcess::load(root(), &format!("model = '{}'\n{settings}", model.display())).unwrap()
}

fn shaped(shape: &[i64]) -> String {
    format!("input_shape = {shape:?}")
}

fn script_models() -> [(&'static str, PathBuf, &'static [i64]); 2] {
    [
        ("mobilenet", zoo("mobilenet_v3_small.traced.pt"), &IMAGE),
        ("skip_mlp", root().join("models/skip_mlp.scripted.pt"), &[1, 5]),
    ]
}

fn instrumented_over_plain(criterion: &mut Criterion, name: &str, model: &Path, settings: &str) {
    ratio(criterion, &format!("instrumented over plain, {name}"), || {
        let mut model = load(model, settings);
        move |instrumented| {
            model.time(if instrumented { Instrumentation::Layers } else { Instrumentation::Plain }).unwrap()
        }
    });
}

fn torchscript(criterion: &mut Criterion) {
    for (name, path, shape) in script_models() {
        instrumented_over_plain(criterion, name, &path, &shaped(shape));
        ratio(criterion, &format!("reported over bare tch, {name}"), || {
            let mut ours = load(&path, &shaped(shape));
            let (bare, input) = (CModule::load(&path).unwrap(), Tensor::randn(shape, (Kind::Float, tch::Device::Cpu)));
            move |reported| match reported {
                true => ours.time(Instrumentation::Plain).unwrap(),
                false => InProcess::time_work(|| bare.forward_ts(&[&input]).unwrap()).unwrap(),
            }
        });
    }
}

fn exported(criterion: &mut Criterion) {
    let tokens = "inputs = [{ shape = [2, 32], dtype = 'int64', range = [0, 30000] }, { shape = [2, 32], dtype = 'int64', fill = 1 }]";
    for (name, settings) in [("mobilenet_v3_small", shaped(&IMAGE)), ("minilm_positional", tokens.to_owned())] {
        let archive = zoo(&format!("{name}.pt2"));
        instrumented_over_plain(criterion, &format!("{name}.pt2"), &archive, &settings);
        ratio(criterion, &format!("pt2 over traced, {name}"), || {
            let mut models = [load(&zoo(&format!("{name}.traced.pt")), &settings), load(&archive, &settings)];
            move |exported| models[usize::from(exported)].time(Instrumentation::Plain).unwrap()
        });
        ratio(criterion, &format!("pt2 over Python, {name}"), || {
            let (mut ours, mut python) = (load(&archive, ""), python_runner("run_exported.py", &[archive.as_ref()]));
            move |is_ours| if is_ours { ours.time(Instrumentation::Plain).unwrap() } else { python() }
        });
    }
}

criterion_group!(benches, torchscript, exported);
criterion_main!(benches);
