//! The steps that make a git baseline ready to start, in their order.
//!
//! The baseline begins as the base's settings. Its files are then built or extracted, its runtime is chosen, and last
//! its program is chosen or compiled. Each step notes how the baseline differs from the candidate.

use std::collections::BTreeSet;

use anyhow::Result;

use super::state::Base;
use crate::launcher::WorkerSpec;
use crate::model::Sides;
use crate::prepare::base_profile::BaseProfile;
use crate::prepare::candidate::WorkTree;
use crate::prepare::differences;
use crate::prepare::resolved::{BaselineInfo, ResolvedBaseline};
use crate::prepare::revision::Revision;
use crate::prepare::runtime_change::RuntimeChange;
use crate::profile::ProfileSpec;

const COMPARED_WITH_ITSELF: &str = "this commit was compared with itself, since it is its own merge base. \
    To check what a push added, pass the commit before it as --baseline-rev";

/// Prepares the profile `old`, as `revision` has it, to be the baseline of the work tree's profile `new`. `candidate`
/// is that profile, ready to start.
pub fn compare_with_base(
    work_tree: &WorkTree,
    revision: &Revision,
    runtime: &RuntimeChange,
    old: BaseProfile,
    new: &ProfileSpec,
    candidate: &WorkerSpec,
) -> Result<ResolvedBaseline> {
    let info = BaselineInfo { label: revision.label.clone(), notes: old.notes.clone(), ..BaselineInfo::default() };
    let mut base =
        Base { work_tree, revision, runtime, old, new, made: BTreeSet::new(), differing_outputs: Vec::new(), info };
    base.make_files()?;

    let mut baseline = WorkerSpec {
        model: base.old.spec.model().clone(),
        setup: base.old.spec.settings.setup.clone(),
        ..candidate.clone()
    };
    baseline.setup.longest_generation = candidate.setup.longest_generation;
    base.locate_files(&mut baseline, candidate)?;
    base.choose_onnx_runtime(&mut baseline, candidate)?;
    base.check_libraries_can_be_reproduced(&baseline, candidate)?;

    base.info.differences.splice(0..0, differences::of_settings(&base.old.spec, new));
    base.info.differences.extend(runtime.differences_needing_a_build());
    base.info.differences.extend(runtime.differences_of_loaded_libraries());

    let executables = base.executables(candidate)?;
    let sides = Sides {
        candidate: WorkerSpec { executable: executables.candidate, ..candidate.clone() },
        baseline: WorkerSpec { executable: executables.baseline, ..baseline },
    };
    let mut resolved = ResolvedBaseline::of(sides, base.info);
    if revision.is_head
        && let ResolvedBaseline::Same(info) = &mut resolved
    {
        info.warnings.push(COMPARED_WITH_ITSELF.to_owned());
    }
    Ok(resolved)
}
