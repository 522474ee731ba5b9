//! `cargo latency`, the command that sets the gate up and makes one-off measurements.
//!
//! It measures nothing itself. `init` edits a project so that `cargo test --test latency` works, and `profile` and
//! `compare` have Cargo build and run the harness on a temporary profile file. It links no runtime, so it installs on
//! any machine.

mod build_flags;
mod compare;
mod comparison;
mod dependency;
mod doctor;
mod edits;
mod init;
mod input;
mod merge;
mod model_flags;
mod origin;
mod profile;
mod profile_file;
mod project;
mod run_flags;
mod runner;
mod scaffold;
mod signature;
mod templates;
mod test_target;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Latency and FLOPs budgets for PyTorch and ONNX models
    #[command(subcommand, version)]
    Latency(Command),
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the gate to this repository, with budgets for a model and a comparison with the default branch
    Init(init::Init),
    /// Show where a model's time goes, without a profile file
    Profile(profile::Profile),
    /// Say whether one model file is faster than another, why, and whether their outputs agree
    Compare(compare::Compare),
    /// Show which libtorch, ONNX Runtime, devices and CPU quota a run would find
    Doctor(doctor::Doctor),
    /// Join the reports of a run's shards
    Merge(merge::Merge),
}

fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    // Cargo passes the subcommand's name, and a direct call does not.
    if arguments.get(1).is_none_or(|first| first != "latency") {
        arguments.insert(1, "latency".into());
    }
    let Cargo::Latency(command) = Cargo::parse_from(arguments);
    let succeeded = match command {
        Command::Init(init) => init.run().map(|()| true),
        Command::Profile(profile) => profile.run(),
        Command::Compare(compare) => compare.run(),
        Command::Doctor(doctor) => doctor.run(),
        Command::Merge(merge) => merge.run(),
    };
    match succeeded.inspect_err(|error| eprintln!("error: {error:#}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
