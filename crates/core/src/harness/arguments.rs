//! The command line of the test executable. It takes libtest's flags, so that `cargo test` and nextest can drive it,
//! and the harness's own, each of which can also be set by a variable. The doc comments on the fields are the `--help`
//! text.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{CommandFactory, FromArgMatches, Parser};
use libtest_mimic::{ColorSetting, FormatSetting};

use super::locations;
use crate::backend::python::WHEEL;
use crate::profile::{Baseline, units};
use crate::quantity::Fraction;
use crate::report::Shard;
use crate::report::export::Exports;
use crate::report::table::Extent;
use crate::util::ci::is_in_ci;
use crate::util::display::shell_quoted;

/// Holds models and code to the budgets in profiles.toml.
#[derive(Debug, Parser)]
#[command(args_override_self = true)]
pub struct Arguments {
    /// The profile file [default: the project's profiles.toml]
    #[arg(long, env = "LATENCY_PROFILES", value_name = "FILE")]
    profiles: Option<PathBuf>,
    /// Where reports go [default: target/latency]
    #[arg(long, env = "LATENCY_OUT", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Say which machine this is, as the profile file's `machines` lists and `machine.LABEL` tables name it
    #[arg(long, env = "LATENCY_MACHINE", value_name = "LABEL")]
    pub machine: Option<String>,
    /// Print every layer and operator, budgeted or not
    #[arg(long, env = "LATENCY_TABLE", value_parser = FalseyValueParser::new())]
    pub table: bool,
    /// Print one screen for each profile: the time of each kind of operator, and the heaviest layers
    #[arg(long, env = "LATENCY_OVERVIEW", value_parser = FalseyValueParser::new())]
    pub overview: bool,
    /// For `cargo latency compare`: the file's two profiles are the old model and the new
    #[arg(long, hide = true)]
    pub compare: bool,
    /// For `cargo latency bisect`: the good commit and the bad one
    #[arg(long, hide = true, num_args = 2)]
    pub bisect: Vec<String>,
    /// For `cargo latency bisect`: the one profile to search
    #[arg(long, hide = true)]
    pub bisect_profile: Option<String>,
    /// For `cargo latency bisect`: the least slowdown that makes a commit a culprit
    #[arg(long, hide = true, default_value = "3%", value_parser = parse_min_slowdown)]
    pub min_slowdown: Fraction,
    #[command(flatten)]
    pub exports: Exports,
    /// Run the Kth of N parts of the profiles
    #[arg(long, env = "LATENCY_SHARD", value_name = "K/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
    /// Compare each model with its version at the merge base with REV
    #[arg(long, env = "LATENCY_BASELINE_REV", value_name = "REV", conflicts_with = "baseline_dir")]
    baseline_rev: Option<String>,
    /// Compare each model with the file that has the same relative path under DIR
    #[arg(long, env = "LATENCY_BASELINE_DIR", value_name = "DIR")]
    baseline_dir: Option<PathBuf>,
    /// Write measured budgets into the profile file
    #[arg(long, env = "LATENCY_RECORD", value_parser = FalseyValueParser::new())]
    pub record: bool,
    /// With --record: the headroom over what was measured, like 50% [default: larger where the times vary more]
    #[arg(long, env = "LATENCY_HEADROOM", value_name = "PERCENT", value_parser = parse_headroom)]
    pub headroom: Option<Fraction>,
    /// With --record: record although CI is set
    #[arg(long, env = "LATENCY_FORCE", value_parser = FalseyValueParser::new())]
    pub force: bool,

    #[command(flatten, next_help_heading = "libtest's options")]
    pub libtest: Libtest,
}

/// libtest's flags. They are declared here because libtest-mimic's own parser refuses a second filter and some of them.
#[derive(Debug, clap::Args)]
pub struct Libtest {
    /// Run the cases whose names contain any of these
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Leave out the cases whose names contain FILTER
    #[arg(long, value_name = "FILTER")]
    pub skip: Vec<String>,
    /// Match whole names
    #[arg(long)]
    pub exact: bool,
    /// List the cases
    #[arg(long)]
    pub list: bool,
    #[arg(long, value_enum)]
    pub format: Option<FormatSetting>,
    #[arg(long, value_enum)]
    pub color: Option<ColorSetting>,
    /// One character for each case
    #[arg(short, long)]
    pub quiet: bool,
    /// Write the results to this file, and not to the terminal
    #[arg(long, hide = true)]
    pub logfile: Option<String>,
    /// List only the cases that will be skipped. nextest asks for this
    #[arg(long, hide = true)]
    pub ignored: bool,
    /// `cargo bench` passes this, and no case then runs
    #[arg(long, hide = true)]
    pub bench: bool,
    #[command(flatten)]
    _without_effect: WithoutEffect,
}

/// These flags of libtest are accepted and ignored. Cases always run one at a time, in order and uncaptured.
#[derive(Debug, clap::Args)]
struct WithoutEffect {
    #[arg(
        long,
        hide = true,
        action = clap::ArgAction::Count,
        aliases = ["no-capture", "show-output", "include-ignored", "report-time", "test", "shuffle", "exclude-should-panic", "force-run-in-process"]
    )]
    nocapture: u8,
    #[arg(long, short = 'Z', hide = true, alias = "shuffle-seed")]
    test_threads: Vec<String>,
}

/// Returns the command that runs the cases, up to where its flags begin.
pub fn test_command() -> &'static str {
    if WHEEL.get().is_some() { "latency-budget test" } else { "cargo test --test latency --" }
}

/// Returns the command that has the subcommands, such as `init` and `accept`.
pub fn helper_command() -> &'static str {
    if WHEEL.get().is_some() { "latency-budget" } else { "cargo latency" }
}

fn parse_shard(text: &str) -> Result<Shard, String> {
    let parsed = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    parsed
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or_else(|| "expected K/N, with K from 1 to N".to_owned())
}

fn parse_headroom(text: &str) -> Result<Fraction, String> {
    let part = units::percentage(text)?;
    if part >= 0.0 { Ok(Fraction(part)) } else { Err("headroom cannot be negative".to_owned()) }
}

pub fn parse_min_slowdown(text: &str) -> Result<Fraction, String> {
    let part = units::percentage(text)?;
    if part > 0.0 { Ok(Fraction(part)) } else { Err("this must be greater than zero".to_owned()) }
}

impl Libtest {
    pub fn is_from_nextest(&self) -> bool {
        std::env::var_os("NEXTEST").is_some()
    }

    pub fn is_json(&self) -> bool {
        self.format == Some(FormatSetting::Json)
    }
}

impl Arguments {
    /// Reads the command line and the variables. If they are wrong, this prints why and ends the process.
    pub fn from_command_line(words: impl IntoIterator<Item = OsString>) -> Self {
        // A CI matrix often sets a variable to nothing where it means to leave it out.
        let is_empty = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
        let command =
            Self::command().mut_args(|flag| if flag.get_env().is_some_and(is_empty) { flag.env(None) } else { flag });
        let command = command.name(test_command()).bin_name(test_command());
        Self::from_arg_matches(&command.get_matches_from(words)).unwrap_or_else(|error| error.exit())
    }

    pub fn profile_file(&self) -> PathBuf {
        self.profiles.clone().unwrap_or_else(locations::default_profile_file)
    }

    pub fn report_folder(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| locations::default_report_folder(&self.profile_file()))
    }

    /// Returns the command that accepts this run's failures. A CI job's files and folders are not the user's, so there
    /// the user is told to make the run again first.
    pub fn how_to_accept(&self) -> String {
        let command = format!("{} accept --reason 'WHY'", helper_command());
        if is_in_ci() {
            return format!("run the gate on your own machine, and then: {command}");
        }
        let flag = |name: &str, path: &Option<PathBuf>| {
            Some(format!(" --{name}={}", shell_quoted(&std::path::absolute(path.as_ref()?).ok()?.to_string_lossy())))
        };
        [Some(command), flag("profiles", &self.profiles), flag("out", &self.out)].into_iter().flatten().collect()
    }

    /// Returns which tables to print, if any. `--table` wins over `--overview`.
    pub fn tables(&self) -> Option<Extent> {
        self.table.then_some(Extent::Everything).or(self.overview.then_some(Extent::Overview))
    }

    /// Returns the baseline that the command line gives every profile, in place of its own.
    pub fn baseline(&self) -> Option<Baseline> {
        if let Some(revision) = &self.baseline_rev {
            return Some(Baseline::Git(revision.clone()));
        }
        let folder = self.baseline_dir.as_ref()?;
        Some(Baseline::Dir(std::path::absolute(folder).unwrap_or(folder.clone())))
    }
}
