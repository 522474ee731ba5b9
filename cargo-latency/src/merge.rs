//! `cargo latency merge`, which joins the reports of a run that was split with `--shard`.
//!
//! A CI pipeline calls it after the shards' jobs, to get one report and one verdict.

use std::path::PathBuf;

use anyhow::Result;
use latency_budget_core::report::Report;
use latency_budget_core::tooling::{self, Exports};

/// The arguments of `cargo latency merge`.
#[derive(clap::Args)]
pub struct Merge {
    /// Each shard's output folder, or its report.json
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// Where the merged reports go
    #[arg(long, env = "LATENCY_OUT", value_name = "DIR", default_value = "target/latency")]
    out: PathBuf,
    #[command(flatten)]
    exports: Exports,
}

impl Merge {
    /// Returns whether the merged run passed.
    pub fn run(self) -> Result<bool> {
        let load = |path: &PathBuf| Report::load(if path.is_file() { path.clone() } else { path.join("report.json") });
        let shards = self.shards.iter().map(load).collect::<Result<_, _>>()?;
        let (report, summary) = tooling::merge(shards, &self.out, &self.exports)?;
        println!("{summary}; reports are in {}", self.out.display());
        Ok(!report.failed())
    }
}
