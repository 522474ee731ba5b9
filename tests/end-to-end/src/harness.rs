//! The test binary of an imagined user, with every back end. It registers the routines and the tch models that the
//! tests' profiles name.
//!
//! Two variables make it act as other programs do: `SEED_IN_MAIN` uses libtorch before the harness starts, and
//! `MEASURE_FROM_A_PROGRAM` measures the profile that it names through `Harness::measure`.

mod routines;
#[cfg(feature = "libtorch")]
mod tch_models;

use std::process::ExitCode;

use latency_budget::{Harness, layer};

fn harness() -> Harness {
    let harness = routines::register(Harness::new());
    #[cfg(feature = "libtorch")]
    let harness = tch_models::register(harness);
    harness
}

fn main() -> ExitCode {
    #[cfg(feature = "libtorch")]
    if std::env::var_os("SEED_IN_MAIN").is_some() {
        latency_budget::tch::manual_seed(0);
    }
    let Ok(profile) = std::env::var("MEASURE_FROM_A_PROGRAM") else { return harness().run() };
    let report = harness().measure("profiles.toml", &profile).unwrap();
    let layers = report.profiles[0].sum_layers_by(|layer| layer.name.clone());
    let macs: Vec<_> = layers.iter().map(|(name, sum)| (name, sum.macs)).collect();
    println!("{macs:?}");
    ExitCode::SUCCESS
}
