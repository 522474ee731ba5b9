//! The steps of the command `accept`, from the last run's report to the edited profile file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::amounts;
use super::entry_text::NewEntry;
use super::placement;
use crate::explain::describe_amounts;
use crate::profile::{self, Source};
use crate::record::{self, Proposal};
use crate::report::{Case, Report};
use crate::util::display::{abridged, printable};

const NO_FREE_PLACE: &str =
    "warning: other branches have edited every place for this entry; if git reports a conflict, keep both sides";

/// What the command did.
pub struct Acceptance {
    /// A line for each entry and each budget that it wrote.
    pub written: Vec<String>,
    /// A line for each cause of failure that it cannot allow for.
    pub left: Vec<String>,
}

/// Allows for the failures of `report` in the profile file at `path`, which is replaced in one step or not at all.
pub fn accept(path: &Path, report: &Report, reason: &str) -> Result<Acceptance> {
    let source = Source::read(path)?;
    let changed = report.files_changed_since(&source).context("cannot use the last run")?;
    ensure!(
        changed.is_empty(),
        "the last run was of other files, since {} changed after it began; run the gate again, and then accept that run",
        abridged(changed)
    );
    ensure!(report.failed(), "no case failed in the last run, so there is nothing to accept");
    let left = failures_that_stay(report);
    ensure!(
        report.cases.iter().any(|case| case.can_be_accepted),
        "none of the last run's failures can be accepted:\n  {}",
        left.join("\n  ")
    );

    // On one line, the reason reads the same whichever line ends a checkout has.
    let reason = &reason.split_whitespace().join(" ");
    let machine = report.machine.label.as_deref();
    let specs = profile::parse_without_the_harness(&source, machine);
    let proposals = specs.iter().filter_map(|spec| amounts::new_limits(spec, report)).collect_vec();
    let mut written = proposals.iter().flat_map(Proposal::describe).collect_vec();
    let mut text = source.text.clone();
    if !proposals.is_empty() {
        let parse = |edited: &Source| Ok(profile::parse_without_the_harness(edited, machine));
        text = record::with_proposals(&source, machine, &proposals, parse)?;
    }
    for points in specs.chunk_by(|one, next| one.table == next.table) {
        let Some((amounts, measured)) = amounts::new_entry(points, report) else { continue };
        let time = report.provenance.as_ref().map_or("", |provenance| &provenance.time);
        let entry = NewEntry { table: &points[0].table, reason, amounts, measured, time };
        let inserted = placement::insert(&source, machine, &text, &entry)?;
        text = inserted.text;
        written.push(printable(&format!("{}: accepts {}", entry.table, describe_amounts(&entry.amounts))));
        written.extend(inserted.conflicts.then(|| NO_FREE_PLACE.to_owned()));
    }
    record::replace(&source, &text)?;
    Ok(Acceptance { written, left })
}

fn failures_that_stay(report: &Report) -> Vec<String> {
    let staying = report.cases.iter().filter(|case| case.failed && !case.can_be_accepted);
    let describe = |case: &Case| format!("{}: {}. {}", case.name, case.headline(), amounts::why_not(case));
    staying.unique_by(|case| case.headline()).map(describe).collect()
}
