//! A run with `--record`.

use anyhow::{Context, Result, ensure};

use super::arguments::Arguments;
use super::progress::Progress;
use crate::display::plural;
use crate::gate::{Gate, is_skipped};
use crate::profile::Profile;
use crate::record;
use crate::report::Report;

/// Nothing is written unless every wanted profile could be measured.
pub fn record(arguments: &Arguments, gate: &Gate, profiles: &[Profile], mut report: Report) -> Result<()> {
    let in_ci = std::env::var("CI").is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"));
    ensure!(
        !in_ci || arguments.force,
        "CI is set, and a gate that records its own budgets cannot fail; add --force if you mean it"
    );
    let wanted = arguments.libtest.profiles_to_record(profiles);
    let progress = Progress::new(wanted.len());
    let mut proposals = Vec::new();
    for profile in wanted {
        match progress.step(&profile.name, |stage| {
            record::propose(gate, profile, &arguments.libtest, arguments.headroom, stage)
        })? {
            Err(error) if is_skipped(profile, &error) => eprintln!("{}: skipped, because {error}", profile.name),
            proposal => {
                proposals.push(proposal.with_context(|| format!("nothing was recorded, because of {}", profile.name))?)
            }
        }
    }
    proposals.retain(|proposal| !proposal.changes.is_empty());
    ensure!(
        !proposals.is_empty(),
        "nothing was recorded, because no budget of any profile that can run here matches the filters"
    );
    progress.finish(|| record::write(gate.source, gate.machine, &proposals))?;

    proposals.iter().flat_map(record::Proposal::describe).for_each(|line| println!("{line}"));
    let budgets = proposals.iter().map(|proposal| proposal.changes.len()).sum();
    println!("\nrecorded {} in {}", plural(budgets, "budget"), gate.source.path.display());
    report.profiles = proposals.into_iter().map(|proposal| proposal.measured).collect();
    report.save(&arguments.out(), &arguments.exports)
}
