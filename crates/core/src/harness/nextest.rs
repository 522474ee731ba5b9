//! Runs one case for cargo-nextest, which starts a process for each case.
//!
//! Measuring a profile once for each of its cases would take far too long. So the first process that needs a profile
//! checks all of its cases, and leaves the results in a folder that is named after nextest's run. The others read their
//! case from there. The same folder has the report that these processes build up together.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::arguments::Arguments;
use super::invocation::Invocation;
use super::listing::{self, SkippedCases};
use super::output;
use super::progress::Progress;
use crate::gate::Checked;
use crate::plan::{Everything, Plan};
use crate::report::{Case, Report, Verdict, github};
use crate::util::files;
use crate::util::hash::hash;
use crate::verdict::Outcome;

const FOLDER_PREFIX: &str = "nextest-";
/// No process knows that it is a run's last, so a later run removes the folders that are older than this.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The case that nextest started this process for.
pub struct NextestCase<'a> {
    name: &'a str,
    /// This is the same for all the processes of one nextest run, or of one repetition of a stress run.
    run_id: String,
    /// This is 1, unless nextest is retrying the case. A retry measures the profile afresh.
    attempt: u32,
}

impl<'a> NextestCase<'a> {
    /// Returns the case, or `None` if nextest did not start this process to run one.
    pub fn from_environment(arguments: &'a Arguments) -> Option<Self> {
        let [name] = arguments.libtest.filters.as_slice() else { return None };
        let variable = |name: &str| std::env::var(name).ok();
        let run_id = variable("NEXTEST_RUN_ID")? + &variable("NEXTEST_STRESS_CURRENT").unwrap_or_default();
        let attempt = variable("NEXTEST_ATTEMPT").and_then(|attempt| attempt.parse().ok()).unwrap_or(1);
        arguments.libtest.exact.then_some(Self { name, run_id, attempt })
    }

    /// Gets the case's result and prints it. Returns whether the case passed.
    pub fn run(&self, invocation: &Invocation) -> Result<bool> {
        let start = Instant::now();
        let Invocation { arguments, plans, empty_report, .. } = invocation;
        let plan = plans.iter().find(|plan| plan.is_wanted_by(&arguments.libtest));
        let plan = plan.with_context(|| format!("no profile has the case {}", self.name))?;
        let checked = self.check_or_reuse(invocation, plan)?;
        let case = self.find_in(&checked)?.clone();
        if case.verdict != Verdict::Pass && !case.failed {
            eprintln!("NOT CHECKED, although nextest can only show it as passed: {}", case.message);
        }
        let report = Report { cases: vec![case], profiles: Vec::from_iter(checked.profile), ..empty_report.clone() };
        output::print_results(arguments, &report, &[], start.elapsed(), &output::where_reports_are(arguments))?;
        Ok(!report.failed())
    }

    /// Returns the results of all the cases of `plan`, and measures them if no other process of this run has.
    fn check_or_reuse(&self, invocation: &Invocation, plan: &Plan) -> Result<Checked> {
        let Invocation { gate, scratch, .. } = invocation;
        let folder = scratch.join(format!("{FOLDER_PREFIX}{:016x}", hash((&self.run_id, &gate.resolver.source.text))));
        let path = folder.join(format!("{:016x}-{}.json", hash(&plan.spec.name), self.attempt));
        // Building can take long, so it is done before the machine's lock is taken.
        let prepared = (!path.exists()).then(|| gate.prepare(plan, &Everything));

        // The lock also keeps the other processes of this run out of the shared files.
        let progress = Progress::new(1);
        let checked = progress.measure(&plan.spec.name, |stage| -> Result<Checked> {
            if let Some(checked) = files::read_cached::<Checked>(&path) {
                if self.attempt > 1 {
                    self.add_to_shared_report(invocation, &folder, &checked)?;
                }
                return Ok(checked);
            }
            let prepared = prepared.unwrap_or_else(|| gate.prepare(plan, &Everything));
            let checked = gate.check(plan, prepared, &Everything, stage);
            files::write_atomically(&path, &serde_json::to_vec(&checked)?)?;
            self.add_to_shared_report(invocation, &folder, &checked)?;
            Ok(checked)
        })??;
        progress.finish(|| ());
        Ok(checked)
    }

    /// Finds this case among a profile's. It is missing if its model no longer loads, or has changed since it was
    /// listed.
    fn find_in<'c>(&self, checked: &'c Checked) -> Result<&'c Case> {
        checked.cases.iter().find(|case| case.name == self.name).with_context(|| {
            let failure = checked.cases.iter().find(|case| case.failed);
            let cause = failure.map_or("its model has changed since it was listed", |case| &case.message);
            format!("{} could not be checked: {cause}", self.name)
        })
    }

    /// Adds one profile's results to the report of the whole run, and writes the user's reports anew from that.
    fn add_to_shared_report(&self, invocation: &Invocation, folder: &Path, checked: &Checked) -> Result<()> {
        let path = folder.join("report.json");
        let mut report = files::read_cached(&path).map_or_else(|| begin_run(invocation), Ok)?;
        if let Some(profile) = &checked.profile {
            replace_or_add(&mut report.profiles, profile, |known| known.name == profile.name);
        }
        // The cases that were not retried keep the verdicts that nextest showed for them.
        for case in checked.cases.iter().filter(|case| self.attempt == 1 || case.name == self.name) {
            replace_or_add(&mut report.cases, case, |known| known.name == case.name);
        }
        files::write_atomically(&path, &serde_json::to_vec(&report)?)?;
        report.save(&invocation.arguments.report_folder(), &invocation.arguments.exports)
    }
}

fn replace_or_add<T: Clone>(items: &mut Vec<T>, item: &T, is_same: impl Fn(&T) -> bool) {
    match items.iter_mut().find(|known| is_same(known)) {
        Some(known) => known.clone_from(item),
        None => items.push(item.clone()),
    }
}

/// Does what only the first process of a run does, and returns the run's report so far.
fn begin_run(invocation: &Invocation) -> Result<Report> {
    remove_abandoned_runs(&invocation.scratch);
    let gate_changes = invocation.gate.changes_to_the_gate();
    if let Some(changes) = &gate_changes {
        output::print_line(invocation.arguments, &changes.text());
        if github::is_running() {
            github::append_gate_changes(changes)?;
        }
    }
    // nextest never runs the cases that were listed as ignored, and the report must still have them.
    let skipped = invocation.plans.iter().filter_map(|plan| {
        let SkippedCases { cases, reason } = listing::skipped_in_advance(invocation, plan)?;
        Some(invocation.gate.all_alike(&plan.spec, &cases, &Outcome::Skipped(reason)))
    });
    Ok(Report { gate_changes, cases: skipped.flatten().collect(), ..invocation.new_report() })
}

/// Removes the folders of old runs, as far as it can.
fn remove_abandoned_runs(scratch: &Path) {
    let Ok(entries) = fs::read_dir(scratch) else { return };
    let age = |folder: &PathBuf| folder.metadata().ok()?.modified().ok()?.elapsed().ok();
    let runs = entries.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX));
    for folder in runs.map(|entry| entry.path()) {
        if age(&folder).is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
