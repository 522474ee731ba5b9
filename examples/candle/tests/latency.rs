//! The test target of the example. It registers the candle model as a routine, which `profiles.toml` then names.

use latency_budget::{Harness, layer};

fn main() -> std::process::ExitCode {
    Harness::new()
        .routine("embed", |point| {
            let service = embedder::Service::load().unwrap();
            let text = "word ".repeat(point.get("words").unwrap_or(64) as usize);
            move || {
                let tokens = {
                    let _layer = layer("tokenize");
                    service.tokenize(&text)
                };
                let _layer = layer("model");
                service.embed(&tokens).unwrap()
            }
        })
        .run()
}
