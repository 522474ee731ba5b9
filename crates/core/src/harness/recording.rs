//! A run with `--record`.

use anyhow::{Result, ensure};

use super::invocation::Invocation;
use super::progress::Progress;
use crate::gate::reason_to_skip;
use crate::model::{Metric, Subject};
use crate::plan::{CaseId, Selection};
use crate::prepare::BaselineInfo;
use crate::profile::ParseOptions;
use crate::util::display::plural;
use crate::{assemble, record};

/// Nothing is written unless every wanted profile could be measured.
pub fn record(invocation: &Invocation, options: ParseOptions) -> Result<()> {
    let Invocation { arguments, gate, plans, .. } = invocation;
    let in_ci = std::env::var("CI").is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"));
    ensure!(
        !in_ci || arguments.force,
        "CI is set, and a gate that records its own budgets cannot fail; add --force if you mean it"
    );
    let wanted = arguments.libtest.plans_to_record(plans);
    let models: Vec<_> = wanted.iter().map(|plan| gate.resolver.model(&plan.spec)).collect();
    let progress = Progress::new(wanted.len());
    let (mut proposals, mut report) = (Vec::new(), invocation.new_report());
    for (plan, model) in wanted.into_iter().zip(models) {
        let spec = &plan.spec;
        let recorded = progress.step(&spec.name, |stage| {
            let (model, warnings) = model?;
            let measured = record::measure(gate, plan, model, stage)?;
            let mut proposal = record::propose(spec, &measured, &arguments.libtest, arguments.headroom)?;
            proposal.warnings.extend(warnings);
            // A model with nothing to count needs no budget beside its comparison, which is no mistake in the filters.
            let comparison = CaseId::new(&spec.name, Subject::Total, Metric::Slowdown);
            let is_complete = record::is_held_to_a_baseline(spec) && arguments.libtest.includes(&comparison);
            if !proposal.budgets.is_empty() || is_complete {
                proposals.push(proposal);
                report.profiles.push(assemble::profile(&measured, spec, &BaselineInfo::default(), None, &[]));
            }
            Ok(())
        })?;
        if let Err(error) = recorded {
            match reason_to_skip(spec, &error) {
                Some(reason) => eprintln!("{}: skipped, because {reason}", spec.name),
                None => {
                    return Err(
                        anyhow::Error::from(error).context(format!("nothing was recorded, because of {}", spec.name))
                    );
                }
            }
        }
    }
    ensure!(
        !proposals.is_empty(),
        "nothing was recorded, because no budget of any profile that can run here matches the filters"
    );
    progress.finish(|| record::write(gate.resolver.source, options, &proposals))?;

    proposals.iter().flat_map(record::Proposal::describe).for_each(|line| println!("{line}"));
    let budgets = proposals.iter().map(|proposal| proposal.budgets.len()).sum();
    println!("\nrecorded {} in {}", plural(budgets, "budget"), gate.resolver.source.path.display());
    report.save(&arguments.out(), &arguments.exports)
}
