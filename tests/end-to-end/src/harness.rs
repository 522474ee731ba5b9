//! The test binary of an imagined user, whose Rust models misbehave in chosen ways.

use std::process::ExitCode;
use std::time::Duration;

use latency_budget::tch::{Device, Kind, Tensor, nn};
use latency_budget::{Harness, layer};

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

fn harness() -> Harness {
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
    Harness::new()
        .function("two_layers", two_layers)
        .function("panics", on_call(|_| panic!("the model gave up")))
        .function(
            "aborts",
            on_call(|call| {
                if call > 3 {
                    std::process::abort()
                }
            }),
        )
        .function(
            "abandons_a_child",
            on_call(|_| {
                let child = std::process::Command::new("sleep").arg("600").spawn().map(|child| child.id());
                std::fs::write("child.pid", child.unwrap().to_string()).unwrap();
                std::process::abort()
            }),
        )
        .function("allocates", on_call(|_| drop(Tensor::zeros([1 << 50], (Kind::Float, Device::Cpu)))))
        .function(
            "stalls",
            on_call(|call| std::thread::sleep(Duration::from_millis(if call % 20 == 0 { 100 } else { 0 }))),
        )
        .function(
            "hangs",
            on_call(|_| {
                std::fs::write("worker.pid", std::process::id().to_string()).unwrap();
                std::thread::sleep(Duration::from_secs(600));
            }),
        )
        .function("awkward", |_| {
            |inputs: &[Tensor]| {
                let _layer = layer(AWKWARD_NAME);
                vec![inputs[0].relu()]
            }
        })
}

fn main() -> ExitCode {
    let Ok(profile) = std::env::var("MEASURE_FROM_A_PROGRAM") else { return harness().run() };
    let report = harness().measure("profiles.toml", &profile).unwrap();
    println!(
        "{:?}",
        report.profiles[0]
            .sum_layers_by(|layer| layer.name.clone())
            .iter()
            .map(|(name, sum)| (name, sum.macs))
            .collect::<Vec<_>>()
    );
    ExitCode::SUCCESS
}
