//! The gate that the service adopts: a routine with a layer for each stage of a request.

use latency_budget::{Harness, layer};

fn stage<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let _layer = layer(name);
    work()
}

fn main() -> std::process::ExitCode {
    Harness::new()
        .routine("embed", |_| {
            let service = service::Service::load();
            move || {
                let ids = stage("tokenize", || service.tokenize("a gate that cries wolf gets deleted"));
                let hidden = stage("model", || service.encode(&ids));
                stage("pool", || service.pool(&hidden))
            }
        })
        .run()
}
