//! The shipped profiles, and the one model among them that is written in Rust.

#[path = "support/alexnet.rs"]
mod alexnet;

// Without models written in Rust, the body is just `latency_budget::main()`.
fn main() -> std::process::ExitCode {
    latency_budget::Harness::new().module("alexnet", alexnet::build).run()
}
