//! `cargo latency accept`, which allows for the last run's failures in the profile file.
//!
//! It reads that run's report, so it builds and measures nothing.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use latency_budget_core::report::Report;
use latency_budget_core::tooling;
use latency_budget_core::util::ci::is_in_ci;
use latency_budget_core::util::files::shortened;

use crate::gate_files::GateFiles;
use crate::wheel;

/// The arguments of `cargo latency accept`.
#[derive(clap::Args)]
pub struct Accept {
    /// Why the change is worth its cost, for the reviewer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    #[command(flatten)]
    files: GateFiles,
    /// Where the last run wrote its reports [default: target/latency]
    #[arg(long, env = "LATENCY_OUT", value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Accept {
    /// Returns whether every failure could be accepted.
    pub fn run(self) -> Result<bool> {
        ensure!(
            !is_in_ci(),
            "CI is set, and a gate that accepts its own failures cannot fail; run this on your own machine, and commit what it writes"
        );
        let reason = self.reason.trim();
        ensure!(
            !reason.is_empty() && reason != "WHY",
            "--reason must tell a reviewer why the change is worth its cost"
        );
        let file = shortened(&self.files.profile_file()?);
        let report = self.out.map_or_else(|| self.files.report_folder(), Ok)?.join("report.json");
        ensure!(
            report.exists(),
            "there is no run to accept in {}; run `{}` first",
            shortened(&report).display(),
            wheel::gate()
        );

        let accepted = tooling::accept(&file, &Report::load(report)?, reason)?;
        println!("{}\n\nwrote {}; commit it with the change", accepted.written.join("\n"), file.display());
        if !accepted.left.is_empty() {
            eprintln!(
                "\nerror: these failures cannot be accepted, so the gate is still red:\n  {}",
                accepted.left.join("\n  ")
            );
        }
        Ok(accepted.left.is_empty())
    }
}
