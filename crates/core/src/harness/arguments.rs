//! The command line: libtest's flags, and the harness's own with their variables.

use std::path::{Path, PathBuf};

use clap::builder::FalseyValueParser;
use clap::{CommandFactory, FromArgMatches, Parser};
use libtest_mimic::{ColorSetting, FormatSetting};

use crate::cache::Cache;
use crate::profile::{Baseline, units};
use crate::quantity::Fraction;
use crate::report::Shard;
use crate::report::export::Exports;
use crate::report::table::Extent;

/// Holds models and routines to the budgets in profiles.toml.
#[derive(Debug, Parser)]
#[command(name = "cargo test --test latency --", bin_name = "cargo test --test latency --", args_override_self = true)]
pub struct Arguments {
    /// The profile file [default: profiles.toml in the package's root]
    #[arg(long, env = "LATENCY_PROFILES", value_name = "FILE")]
    profiles: Option<PathBuf>,
    /// Where reports go [default: latency/ in Cargo's target directory]
    #[arg(long, env = "LATENCY_OUT", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Apply the profiles and overrides for this machine
    #[arg(long, env = "LATENCY_MACHINE", value_name = "LABEL")]
    pub machine: Option<String>,
    /// Print every layer and operator, budgeted or not
    #[arg(long, env = "LATENCY_TABLE", value_parser = FalseyValueParser::new())]
    pub table: bool,
    /// Print one screen for each profile: the time by kind, and the heaviest layers
    #[arg(long, env = "LATENCY_OVERVIEW", value_parser = FalseyValueParser::new())]
    pub overview: bool,
    /// For `cargo latency compare`: the file's two profiles are the old model and the new
    #[arg(long, hide = true)]
    pub compare: bool,
    #[command(flatten)]
    pub exports: Exports,
    /// Run the Kth of N parts of the profiles
    #[arg(long, env = "LATENCY_SHARD", value_name = "K/N", value_parser = shard)]
    pub shard: Option<Shard>,
    /// Compare every profile with itself at the merge base with REV
    #[arg(long, env = "LATENCY_BASELINE_REV", value_name = "REV", conflicts_with = "baseline_dir")]
    baseline_rev: Option<String>,
    /// Compare every profile with its model's relative path under DIR
    #[arg(long, env = "LATENCY_BASELINE_DIR", value_name = "DIR")]
    baseline_dir: Option<PathBuf>,
    /// Write measured budgets into the profile file
    #[arg(long, env = "LATENCY_RECORD", value_parser = FalseyValueParser::new())]
    pub record: bool,
    /// With --record: the headroom over what was measured, like 50% [default: follows the noise]
    #[arg(long, env = "LATENCY_HEADROOM", value_name = "PERCENT", value_parser = headroom)]
    pub headroom: Option<Fraction>,
    /// With --record: record although CI is set
    #[arg(long, env = "LATENCY_FORCE", value_parser = FalseyValueParser::new())]
    pub force: bool,

    #[command(flatten, next_help_heading = "libtest's options")]
    pub libtest: Libtest,
}

/// libtest-mimic's own parser refuses a second filter and some of libtest's flags.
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
    #[arg(long, hide = true)]
    pub logfile: Option<String>,
    #[arg(long, hide = true)]
    pub ignored: bool,
    #[arg(long, hide = true)]
    pub bench: bool,
    #[command(flatten)]
    _without_effect: WithoutEffect,
}

/// Cases run one at a time, in order and uncaptured, whatever these say.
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

fn shard(text: &str) -> Result<Shard, String> {
    let parsed = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    parsed
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or_else(|| "expected K/N, with K from 1 to N".to_owned())
}

fn headroom(text: &str) -> Result<Fraction, String> {
    units::percentage(text)
        .and_then(|part| if part >= 0.0 { Ok(Fraction(part)) } else { Err("headroom cannot be negative".to_owned()) })
}

impl Libtest {
    pub fn is_from_nextest(&self) -> bool {
        std::env::var_os("NEXTEST").is_some()
    }
}

impl Arguments {
    /// Ends the process if the command line is wrong.
    pub fn from_environment() -> Self {
        // A CI matrix often sets a variable to nothing where it means to leave it out.
        let is_empty = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
        let command =
            Self::command().mut_args(|flag| if flag.get_env().is_some_and(is_empty) { flag.env(None) } else { flag });
        Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }

    pub fn profiles(&self) -> PathBuf {
        self.profiles.clone().unwrap_or_else(default_profiles)
    }

    pub fn tables(&self) -> Option<Extent> {
        self.table.then_some(Extent::Everything).or(self.overview.then_some(Extent::Overview))
    }

    pub fn out(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(default_out)
    }

    pub fn baseline(&self) -> Option<Baseline> {
        let folder = self
            .baseline_dir
            .as_ref()
            .map(|folder| Baseline::Dir(std::path::absolute(folder).unwrap_or(folder.clone())));
        self.baseline_rev.clone().map(Baseline::Git).or(folder)
    }
}

pub fn default_profiles() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).unwrap_or_default().join("profiles.toml")
}

/// Cargo does not tell a running test where its target directory is, but it marks it.
fn target_folder() -> Option<PathBuf> {
    let executable = std::env::current_exe().unwrap_or_default();
    let marked = |marker: &str| executable.ancestors().find(|folder| folder.join(marker).exists());
    marked(".rustc_info.json").or_else(|| marked("CACHEDIR.TAG")).map(Path::to_owned)
}

pub fn default_out() -> PathBuf {
    target_folder().unwrap_or("target".into()).join("latency")
}

/// Beside the reports and not among them, since CI keeps the one and uploads the other.
pub fn cache(out: &Path) -> anyhow::Result<Cache> {
    Cache::from_environment(&target_folder().map_or_else(|| out.join("cache"), |target| target.join("latency-cache")))
}
