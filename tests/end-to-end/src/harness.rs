//! The test binary of an imagined user.

mod routines;
#[cfg(feature = "libtorch")]
mod tch_models;

use std::process::ExitCode;

use latency_budget::Harness;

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
