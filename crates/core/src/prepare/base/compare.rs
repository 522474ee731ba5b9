//! The steps that make a git baseline ready to start, in their order.
//!
//! The baseline begins as the base's settings. Its files are then built or extracted, its runtime is chosen, and last
//! its program is chosen or compiled. Each step notes how the baseline differs from the candidate.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;

use super::state::Base;
use crate::launcher::WorkerSpec;
use crate::model::Sides;
use crate::prepare::base_profile::BaseProfile;
use crate::prepare::candidate::WorkTree;
use crate::prepare::differences;
use crate::prepare::resolved::BaselineInfo;
use crate::prepare::revision::Revision;
use crate::prepare::runtime_change::RuntimeChange;
use crate::profile::ProfileSpec;
use crate::python::Python;

/// A profile as an earlier commit has it, ready to start beside the work tree's.
pub struct PreparedBase {
    pub sides: Sides<WorkerSpec>,
    pub info: BaselineInfo,
    /// The profile as that commit declares it.
    pub spec: ProfileSpec,
    /// The id of the trial run of a Python model. Two commits share it if the model reads the same in both.
    pub trial_id: Option<String>,
    /// That commit's Python, if the user's does not serve.
    pub own_python: Option<Rc<Python>>,
}

/// Prepares the profile `old`, as `revision` has it, to be the baseline of the work tree's profile `new`. `candidate`
/// is that profile, ready to start.
pub fn prepare_base(
    work_tree: &WorkTree,
    revision: &Revision,
    runtime: &RuntimeChange,
    old: BaseProfile,
    new: &ProfileSpec,
    candidate: &WorkerSpec,
) -> Result<PreparedBase> {
    let info = BaselineInfo {
        label: revision.label.clone(),
        notes: old.notes.clone(),
        accepted: Some(new.accepted_since(&old.spec)),
        ..BaselineInfo::default()
    };
    let mut base = Base {
        work_tree,
        revision,
        runtime,
        old,
        new,
        made: BTreeSet::new(),
        differing_outputs: Vec::new(),
        trial_id: None,
        own_python: None,
        info,
    };
    base.make_files()?;

    let old = &base.old.spec;
    let mut baseline = WorkerSpec::new(candidate.executable.clone(), old.model().clone(), old.settings.setup.clone());
    baseline.setup.longest_generation = candidate.setup.longest_generation;
    base.locate_files(&mut baseline, candidate)?;
    base.info.differences.splice(0..0, differences::of_settings(&base.old.spec, new));

    let sides = match baseline.runs_python() {
        true => base.python_sides(baseline, candidate)?,
        false => base.native_sides(baseline, candidate)?,
    };
    Ok(PreparedBase {
        sides,
        info: base.info,
        spec: base.old.spec,
        trial_id: base.trial_id,
        own_python: base.own_python,
    })
}

impl Base<'_> {
    /// Chooses the runtime and the program of a baseline that is a model file or Rust code.
    fn native_sides(&mut self, mut baseline: WorkerSpec, candidate: &WorkerSpec) -> Result<Sides<WorkerSpec>> {
        self.choose_onnx_runtime(&mut baseline, candidate)?;
        self.check_libraries_can_be_reproduced(&baseline, candidate)?;
        self.info.differences.extend(self.runtime.differences_needing_a_build());
        self.info.differences.extend(self.runtime.differences_of_loaded_libraries());

        let executables = self.executables(candidate)?;
        let mut candidate = candidate.clone();
        if !candidate.runs_python() {
            candidate.executable = executables.candidate;
        }
        Ok(Sides { candidate, baseline: WorkerSpec { executable: executables.baseline, ..baseline } })
    }
}
