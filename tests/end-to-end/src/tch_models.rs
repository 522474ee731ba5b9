//! The models and routines that call libtorch from Rust. Most of them misbehave in one way that a test looks for.

use std::time::Duration;

use latency_budget::tch::{Device, Kind, Tensor, nn};
use latency_budget::{Harness, layer};

use crate::routines::work;

/// This name needs escaping in every format of report.
const AWKWARD_NAME: &str = "=1+1 <img src=x onerror=alert(1)>&\"|`@all`,%0A";

fn two_layers(path: &nn::Path) -> impl FnMut(&[Tensor]) -> Vec<Tensor> + use<> {
    let fc = nn::linear(path / "head" / "fc", 4, 3, Default::default());
    let _statistics = (path / "head").zeros_no_train("running_mean", &[100]);
    move |inputs| {
        let _head = layer("head");
        let output = {
            let _fc = layer("fc");
            inputs[0].apply(&fc)
        };
        vec![output.relu()]
    }
}

/// Works as another runtime would, where libtorch cannot see it, and returns a tensor.
fn foreign_work() -> Tensor {
    work(20);
    Tensor::from_slice(&[1.0_f32]).relu()
}

fn petabytes() -> Tensor {
    Tensor::zeros([1 << 50], (Kind::Float, Device::Cpu))
}

fn on_another_thread() -> Tensor {
    let product = || Tensor::ones([64, 64], (Kind::Float, Device::Cpu)).matrix_power(2);
    std::thread::spawn(product).join().unwrap().relu()
}

/// Adds the first value of each input that it gets to a file.
fn notes_inputs(file: &'static str) -> impl FnMut(&[Tensor]) -> Vec<Tensor> {
    move |inputs| {
        let mut file = std::fs::OpenOptions::new().create(true).append(true).open(file).unwrap();
        std::io::Write::write_all(&mut file, format!("{}\n", inputs[0].double_value(&[0])).as_bytes()).unwrap();
        Vec::new()
    }
}

pub fn register(harness: Harness) -> Harness {
    let on_call = |act: fn(usize)| {
        move |_: &nn::Path| {
            let mut calls = 0;
            move |_: &[Tensor]| {
                calls += 1;
                act(calls);
                Vec::new()
            }
        }
    };
    harness
        .module("as_it_is", |_| nn::func(Tensor::copy))
        .module("a_tenth_more", |_| nn::func(|x| x * 1.1))
        .module("first_row", |_| nn::func(|x| x.narrow(0, 0, 1)))
        .function("foreign", |_| |_: &[Tensor]| vec![foreign_work()])
        .function("threaded", |_| |_: &[Tensor]| vec![on_another_thread()])
        .routine("threaded_routine", |_| on_another_thread)
        .module("pooled", |path| nn::conv2d(path, 8, 8, 3, Default::default()))
        .module("misnamed", |path| {
            let (fc, store) = (nn::linear(path / "linear", 4, 4, Default::default()), nn::VarStore::new(Device::Cpu));
            let private = nn::linear(store.root() / "private", 4, 4, Default::default());
            let within = |name, act: &dyn Fn() -> Tensor| {
                let _layer = layer(name);
                act()
            };
            nn::func(move |x| {
                let x = within("fc", &|| x.apply(&fc));
                let x = within("private", &|| x.apply(&private));
                within("flatten", &|| x.view([-1]))
            })
        })
        .module("prepared", |path| {
            let transposed = (path / "fc").randn_standard("weight", &[3, 4]).tr().contiguous();
            nn::func(move |x| {
                let x = {
                    let _layer = layer("identity");
                    x.shallow_clone()
                };
                let _layer = layer("fc");
                x.matmul(&transposed.narrow(1, 0, 2))
            })
        })
        .routine("service", |_| {
            let [weight, input] = [[3, 4], [2, 4]].map(|shape| Tensor::ones(shape, (Kind::Float, Device::Cpu)));
            move || {
                tracing::info_span!("tokenize").in_scope(|| work(20));
                let _layer = layer("model");
                input.linear(&weight, None::<Tensor>).relu()
            }
        })
        .function("notes_in_a", |_| notes_inputs("a.txt"))
        .function("notes_in_b", |_| notes_inputs("b.txt"))
        .function("two_layers", two_layers)
        .function("panics", on_call(|_| panic!("the model gave up")))
        .function(
            "aborts",
            on_call(|call| {
                drop(Tensor::ones([2, 2], (Kind::Float, Device::Cpu)).matrix_power(2));
                if call > 8 {
                    std::process::abort()
                }
            }),
        )
        .function("allocates", on_call(|_| drop(petabytes())))
        .module("allocates_weights", |path| nn::linear(path, 1 << 25, 1 << 25, Default::default()))
        .routine("allocating_routine", |_| petabytes)
        .routine("allocates_and_aborts", |_| {
            || std::thread::spawn(petabytes).join().unwrap_or_else(|_| std::process::abort())
        })
        .function(
            "stalls",
            on_call(|call| std::thread::sleep(Duration::from_millis(if call % 20 == 0 { 100 } else { 0 }))),
        )
        .function("awkward", |_| {
            |inputs: &[Tensor]| {
                let _layer = layer(AWKWARD_NAME);
                vec![inputs[0].relu()]
            }
        })
}
