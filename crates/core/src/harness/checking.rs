//! The usual run of `cargo test --test latency`. It checks each selected profile in turn, saves the report, and prints
//! the cases as libtest would.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::arguments::Arguments;
use super::invocation::Invocation;
use super::output;
use super::progress::Progress;
use crate::plan::Plan;
use crate::quantity::Nanos;
use crate::report::{self, Report, Verdict};

/// Checks the selected cases, and returns whether the run passed.
pub fn check(invocation: &Invocation) -> Result<bool> {
    let Invocation { arguments, gate, plans, .. } = invocation;
    let start = Instant::now();
    let libtest = &arguments.libtest;
    let report_folder = arguments.report_folder();
    let (wanted, unwanted): (Vec<&Plan>, Vec<&Plan>) = plans.iter().partition(|plan| plan.is_wanted_by(libtest));
    // Clearing finds an unwritable folder before anything is measured, and leaves no old verdicts to pass for new ones.
    report::clear(&report_folder, &arguments.exports)?;
    let mut report = Report { gate_changes: gate.changes_to_the_gate(), ..invocation.new_report() };
    // Everything is built before anything is measured, and without the machine's lock.
    let prepared: Vec<_> = wanted.iter().map(|plan| gate.prepare(plan, libtest)).collect();

    let start_of_measuring = Instant::now();
    let progress = Progress::new(wanted.len());
    let mut filtered_out: Vec<String> =
        unwanted.iter().flat_map(|plan| &plan.declared).map(|case| case.id.to_string()).collect();
    for (plan, prepared) in wanted.into_iter().zip(prepared) {
        let mut checked = progress.measure(&plan.spec.name, |stage| gate.check(plan, prepared, libtest, stage))?;
        filtered_out.append(&mut checked.filtered_out);
        checked.add_to(&mut report);
    }
    let mut last_line = format!("measured in {}", Nanos::from(start_of_measuring.elapsed()));

    // The verdicts are printed even if the report cannot be saved.
    let saved = progress.finish(|| report.save(&report_folder, &arguments.exports));
    if saved.is_ok() {
        last_line += &format!("; {}", output::where_reports_are(arguments));
    }
    output::print_results(arguments, &report, &filtered_out, start.elapsed(), &last_line)?;
    saved?;
    if report.verdict() == Verdict::Skipped && libtest.runs_cases() {
        complain_that_nothing_was_checked(arguments, &report, &filtered_out)?;
    }
    Ok(!report.failed())
}

/// Fails a whole run that checked nothing, and only warns of a filtered run or a shard. Whether shards checked anything
/// is for the command that merges their reports to say.
fn complain_that_nothing_was_checked(arguments: &Arguments, report: &Report, filtered_out: &[String]) -> Result<()> {
    let is_whole_run = filtered_out.is_empty() && arguments.shard.as_ref().is_none_or(|shard| shard.count == 1);
    ensure!(!is_whole_run, "every case was skipped, so nothing was checked");
    let why = if report.cases.is_empty() { "no case was selected" } else { "every selected case was skipped" };
    eprintln!("warning: {why}, so nothing was checked");
    Ok(())
}
