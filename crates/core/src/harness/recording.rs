//! A run with `--record`. It has `record` measure each selected profile and propose budgets for it, writes them all
//! into the profile file at once, and prints what changed. Nothing is written unless every such profile could be
//! measured.

use anyhow::{Result, ensure};

use super::arguments::Libtest;
use super::invocation::Invocation;
use super::progress::Progress;
use crate::assemble;
use crate::gate::reason_to_skip;
use crate::model::{Metric, Subject};
use crate::plan::{CaseId, Selection};
use crate::prepare::BaselineInfo;
use crate::profile::ParseOptions;
use crate::record::{self, Proposal};
use crate::util::ci::is_in_ci;
use crate::util::display::plural;

/// Records budgets for the selected profiles. `options` are those that the profile file was read with.
pub fn record(invocation: &Invocation, options: ParseOptions) -> Result<()> {
    let Invocation { arguments, gate, plans, .. } = invocation;
    ensure!(
        !is_in_ci() || arguments.force,
        "CI is set, and a gate that records its own budgets cannot fail; add --force if you mean it"
    );
    let wanted = arguments.libtest.plans_to_record(plans);
    // Every model is built before any is measured, and without the machine's lock.
    let models: Vec<_> = wanted.iter().map(|plan| gate.resolver.candidate(&plan.spec)).collect();
    let progress = Progress::new(wanted.len());
    let mut proposals = Vec::new();
    let mut report = invocation.new_report();
    for (plan, model) in wanted.into_iter().zip(models) {
        let spec = &plan.spec;
        let recorded = progress.measure(&spec.name, |stage| {
            let (model, warnings) = model?;
            let measured = record::measure(gate, plan, model, stage)?;
            let mut proposal = record::propose(spec, &measured, &arguments.libtest, arguments.headroom)?;
            proposal.warnings.extend(warnings);
            if matches_the_filters(&proposal, &arguments.libtest) {
                proposals.push(proposal);
                report.profiles.push(assemble::profile(&measured, spec, &BaselineInfo::default(), None, &[]));
            }
            Ok(())
        })?;
        if let Err(error) = recorded {
            let Some(reason) = reason_to_skip(spec, &error) else {
                return Err(
                    anyhow::Error::from(error).context(format!("nothing was recorded, because of {}", spec.name))
                );
            };
            eprintln!("{}: skipped, because {reason}", spec.name);
        }
    }
    ensure!(
        !proposals.is_empty(),
        "nothing was recorded, because no budget of any profile that can run here matches the filters"
    );
    progress.finish(|| record::write(gate.resolver.source, options, &proposals))?;

    for line in proposals.iter().flat_map(Proposal::describe) {
        println!("{line}");
    }
    let budgets = proposals.iter().map(|proposal| proposal.budgets.len()).sum();
    println!("\nrecorded {} in {}", plural(budgets, "budget"), gate.resolver.source.path.display());
    report.save(&arguments.report_folder(), &arguments.exports)
}

/// Returns whether the filters selected anything of this profile. A model that has nothing to count needs no budget
/// besides its `slowdown`, so its proposal can be empty without any mistake in the filters.
fn matches_the_filters(proposal: &Proposal, libtest: &Libtest) -> bool {
    let slowdown = CaseId::new(&proposal.spec.name, Subject::Total, Metric::Slowdown);
    !proposal.budgets.is_empty() || (record::is_held_to_a_baseline(proposal.spec) && libtest.includes(&slowdown))
}
