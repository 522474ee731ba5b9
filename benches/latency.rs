//! The shipped profiles as criterion benchmarks: `cargo bench --features criterion --bench latency`.

#[path = "../tests/support/alexnet.rs"]
mod alexnet;

// Without models written in Rust, the body is just `latency_budget::bench()`.
fn main() -> std::process::ExitCode {
    latency_budget::Harness::new().module("alexnet", alexnet::build).bench()
}
