//! nextest starts a process for each case. They share one measurement of each profile through a
//! folder named after the run, and build up one report in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::arguments::Arguments;
use super::invocation::Invocation;
use super::progress::Progress;
use super::{listing, output};
use crate::gate::Checked;
use crate::plan::Everything;
use crate::report::{Report, Verdict};
use crate::util::files;
use crate::util::hash::hash;
use crate::verdict::Outcome;

const FOLDER_PREFIX: &str = "nextest-";
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The case that nextest started this process for, if it did.
pub struct Turn<'a> {
    case: &'a str,
    run: String,
    attempt: u32,
}

impl<'a> Turn<'a> {
    pub fn from_environment(arguments: &'a Arguments) -> Option<Self> {
        let ([case], true) = (arguments.libtest.filters.as_slice(), arguments.libtest.exact) else { return None };
        let run = std::env::var("NEXTEST_RUN_ID").ok()? + &std::env::var("NEXTEST_STRESS_CURRENT").unwrap_or_default();
        Some(Self {
            case,
            run,
            attempt: std::env::var("NEXTEST_ATTEMPT").ok().and_then(|attempt| attempt.parse().ok()).unwrap_or(1),
        })
    }

    /// Returns whether the case passed.
    pub fn take(&self, invocation: &Invocation) -> Result<bool> {
        let start = Instant::now();
        let Invocation { arguments, gate, plans, scratch, empty_report, .. } = invocation;
        let plan = plans.iter().find(|plan| plan.is_wanted_by(&arguments.libtest));
        let plan = plan.with_context(|| format!("no profile has the case {}", self.case))?;
        let folder = scratch.join(format!("{FOLDER_PREFIX}{:016x}", hash((&self.run, &gate.resolver.source.text))));
        let path = folder.join(format!("{:016x}-{}.json", hash(&plan.spec.name), self.attempt));
        let prepared = (!path.exists()).then(|| gate.prepare(plan, &Everything));

        let progress = Progress::new(1);
        let checked = progress.step(&plan.spec.name, |stage| -> Result<Checked> {
            let earlier = files::read_cached::<Checked>(&path);
            let is_new = earlier.is_none();
            let prepare = || prepared.unwrap_or_else(|| gate.prepare(plan, &Everything));
            let checked = earlier.unwrap_or_else(|| gate.check(plan, prepare(), &Everything, stage));
            if is_new {
                files::write_atomically(&path, &serde_json::to_vec(&checked)?)?;
            }
            if is_new || self.attempt > 1 {
                self.update_report(&folder, &checked, || starting_report(invocation))?
                    .save(&arguments.out(), &arguments.exports)?;
            }
            Ok(checked)
        })??;
        progress.finish(|| ());

        // A case that is missing was listed from a model that no longer loads, or has changed.
        let cause = checked
            .cases
            .iter()
            .find(|case| case.failed)
            .map_or("its model has changed since it was listed", |case| &case.message);
        let case = checked
            .cases
            .iter()
            .find(|case| case.name == self.case)
            .with_context(|| format!("{} could not be checked: {cause}", self.case))?;
        if case.verdict != Verdict::Pass && !case.failed {
            eprintln!("NOT CHECKED, although nextest can only show it as passed: {}", case.message);
        }
        let own =
            Report { cases: vec![case.clone()], profiles: Vec::from_iter(checked.profile), ..empty_report.clone() };
        output::print(
            arguments,
            &own,
            &[],
            start.elapsed(),
            &format!("reports are in {}", files::shortened(&arguments.out()).display()),
        )?;
        Ok(!own.failed())
    }

    fn update_report(&self, folder: &Path, checked: &Checked, start: impl FnOnce() -> Report) -> Result<Report> {
        let path = folder.join("report.json");
        let mut report = files::read_cached(&path).unwrap_or_else(|| {
            remove_abandoned(folder.parent().unwrap_or(folder));
            start()
        });
        if let Some(profile) = &checked.profile {
            replace_or_add(&mut report.profiles, profile, |known| known.name == profile.name);
        }
        // The cases that were not retried keep the verdicts that nextest showed for them.
        for case in checked.cases.iter().filter(|case| self.attempt == 1 || case.name == self.case) {
            replace_or_add(&mut report.cases, case, |known| known.name == case.name);
        }
        files::write_atomically(&path, &serde_json::to_vec(&report)?)?;
        Ok(report)
    }
}

fn replace_or_add<T: Clone>(items: &mut Vec<T>, item: &T, is_same: impl Fn(&T) -> bool) {
    match items.iter_mut().find(|known| is_same(known)) {
        Some(known) => known.clone_from(item),
        None => items.push(item.clone()),
    }
}

/// nextest never runs the cases that were listed as ignored, and the report must still have them.
fn starting_report(invocation: &Invocation) -> Report {
    let skipped = invocation.plans.iter().filter_map(|plan| {
        let (cases, reason) = listing::skipped_in_advance(invocation, plan)?;
        Some(invocation.gate.all_alike(&plan.spec, &cases, &Outcome::Skipped(reason)))
    });
    Report { cases: skipped.flatten().collect(), ..invocation.new_report() }
}

fn remove_abandoned(cache: &Path) {
    let is_old = |path: &PathBuf| {
        path.metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
    };
    let runs = fs::read_dir(cache)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX));
    runs.map(|entry| entry.path()).filter(is_old).for_each(|path| _ = fs::remove_dir_all(path));
}
