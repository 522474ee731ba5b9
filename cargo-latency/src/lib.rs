//! The commands that set the gate up and make one-off measurements, as `cargo latency` and as the wheel's
//! `latency-budget`.
//!
//! They measure nothing themselves. `init` edits a project so that the gate works, and `accept` edits its profile file.
//! `bisect` runs the harness on that file, and `profile` and `compare` on a temporary one. Cargo builds that harness, except in the wheel, which has its own. No runtime
//! is linked, so the subcommand installs on any machine.

mod accept;
mod bisect;
mod build_flags;
mod compare;
mod comparison;
mod dependency;
mod doctor;
mod edits;
mod gate_files;
mod init;
mod input;
mod merge;
mod model;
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
mod wheel;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches, Parser};
use latency_budget_core::backend::Backends;
use latency_budget_core::harness;

/// The flags that mean nothing in the wheel, which refuses them and leaves them out of its help.
const FOR_CARGO_ONLY: [&str; 5] = ["git", "rev", "path", "registry_version", "update_scripts"];

#[derive(Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Latency and FLOPs budgets for Python, PyTorch and ONNX models
    #[command(subcommand, version)]
    Latency(Command),
}

/// Latency and FLOPs budgets for Python and ONNX models
#[derive(Parser)]
#[command(name = "latency-budget", bin_name = "latency-budget", version)]
enum Wheel {
    /// Check the budgets in profiles.toml
    #[command(disable_help_flag = true)]
    Test {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        flags: Vec<OsString>,
    },
    #[command(flatten)]
    Other(Box<Command>),
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the gate to this repository, with budgets for a model and a comparison with the default branch
    Init(init::Init),
    /// Allow for the last run's failures in profiles.toml, because the change is intended
    Accept(accept::Accept),
    /// Find every commit in a range that made a profile slower
    Bisect(bisect::Bisect),
    /// Show where a model's time goes, without a profile file
    Profile(profile::Profile),
    /// Say whether one model is faster than another, why, and whether their outputs agree
    Compare(compare::Compare),
    /// Show which Python, libtorch, ONNX Runtime, devices and CPU quota a run would find
    Doctor(doctor::Doctor),
    /// Join the reports of a run's shards
    Merge(merge::Merge),
}

impl Command {
    /// Returns the exit status.
    fn run(self) -> u8 {
        let succeeded = match self {
            Self::Init(init) => init.run().map(|()| true),
            Self::Accept(accept) => accept.run(),
            Self::Bisect(bisect) => bisect.run(),
            Self::Profile(profile) => profile.run(),
            Self::Compare(compare) => compare.run(),
            Self::Doctor(doctor) => doctor.run(),
            Self::Merge(merge) => merge.run(),
        };
        u8::from(!succeeded.inspect_err(|error| eprintln!("error: {error:#}")).unwrap_or(false))
    }
}

/// Runs `cargo latency`, and returns the exit status. `arguments` begin with the program.
pub fn run_as_a_subcommand(mut arguments: Vec<OsString>) -> u8 {
    // Cargo passes the subcommand's name, and a direct call does not.
    if arguments.get(1).is_none_or(|first| first != "latency") {
        arguments.insert(1, "latency".into());
    }
    let Cargo::Latency(command) = Cargo::parse_from(arguments);
    command.run()
}

/// Runs `latency-budget`, and returns the exit status. `arguments` are those after the program.
pub fn run_in_the_wheel(arguments: Vec<OsString>, backends: &Backends) -> u8 {
    let hide_if_for_cargo = |flag: Arg| {
        let is_for_cargo = FOR_CARGO_ONLY.contains(&flag.get_id().as_str());
        flag.hide(is_for_cargo)
    };
    let mut command = Wheel::command().mut_subcommands(|subcommand| subcommand.mut_args(hide_if_for_cargo));
    let matches = command.clone().get_matches_from([OsString::new()].into_iter().chain(arguments));
    if let Some(flag) = given_flag_for_cargo(&matches) {
        let message = format!("--{flag} is for `cargo latency`; the wheel has its own harness, and builds nothing");
        command.error(ErrorKind::UnknownArgument, message).exit();
    }
    match Wheel::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Wheel::Test { flags } => harness::run_with(backends, [OsString::new()].into_iter().chain(flags)),
        Wheel::Other(command) => command.run(),
    }
}

/// Returns the name of the first flag on the command line that only `cargo latency` has a use for.
fn given_flag_for_cargo(matches: &ArgMatches) -> Option<String> {
    let (_, flags) = matches.subcommand()?;
    let is_given = |id: &&str| flags.value_source(id) == Some(ValueSource::CommandLine);
    let mut for_cargo = flags.ids().map(|id| id.as_str()).filter(|id| FOR_CARGO_ONLY.contains(id));
    for_cargo.find(is_given).map(|id| id.replace('_', "-"))
}
