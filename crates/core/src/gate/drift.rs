//! Checks a profile's `drift` budgets, which hold it to the last release as a `slowdown` holds it to the merge base.
//!
//! The release is compared in a second measurement, by the same steps as the baseline. A change that leaves the model
//! alone is spared that, and is only told what an earlier run found.

use anyhow::Result;

use super::baseline_state::Drift;
use super::context::{Gate, Prepared};
use super::results::Checked;
use crate::launcher::WorkerSpec;
use crate::model::Metric;
use crate::plan::{CaseId, Plan, Selection};
use crate::prepare::ResolvedBaseline;
use crate::profile::{Baseline, ProfileSpec};
use crate::report::{self, KnownDrift, Provenance};
use crate::util::files;
use crate::verdict::Outcome;

/// The part of a selection that is measured against the release, or else all the rest of it.
struct Part<'a> {
    whole: &'a dyn Selection,
    is_drift: bool,
}

impl Part<'_> {
    fn has(&self, case: &CaseId) -> bool {
        matches!(case.target, Some((_, Metric::Drift))) == self.is_drift
    }
}

impl Selection for Part<'_> {
    fn includes(&self, case: &CaseId) -> bool {
        self.has(case) && self.whole.includes(case)
    }

    fn may_include(&self, case: &CaseId) -> bool {
        self.has(case) && self.whole.may_include(case)
    }

    fn names_layers_of(&self, pattern: &CaseId) -> bool {
        self.whole.names_layers_of(pattern)
    }
}

impl Gate<'_> {
    /// Builds the release, unless this change cannot be to blame for any drift. `baseline` is the profile's, if that has
    /// been looked for.
    pub(super) fn prepare_drift(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        baseline: Option<&Result<ResolvedBaseline>>,
    ) -> Drift {
        if !self.resolver.is_on_target_branch(spec) {
            let at_merge_base = match baseline {
                Some(resolved) if matches!(self.baseline_of(spec), Some(Baseline::Git(_))) => resolved,
                _ => &self.resolver.compare_with_target_branch(spec, candidate, self.baseline.as_ref()),
            };
            match at_merge_base {
                Ok(ResolvedBaseline::Same(info)) => return Drift::Settled(Outcome::AddsNoDrift(info.label.clone())),
                Ok(ResolvedBaseline::New(reason)) => return Drift::Settled(Outcome::Skipped(reason.clone())),
                Ok(ResolvedBaseline::Pair(..)) | Err(_) => {}
            }
        }
        match self.resolver.release(spec, candidate) {
            Ok(release @ ResolvedBaseline::Pair(..)) => Drift::ToMeasure(release),
            Ok(ResolvedBaseline::Same(info)) => Drift::Settled(Outcome::Unchanged(info.label)),
            Ok(ResolvedBaseline::New(reason)) => Drift::Settled(Outcome::Skipped(reason)),
            Err(error) => Drift::Settled(Outcome::failed(&error)),
        }
    }

    /// Checks all the selected cases but those of `drift` as usual, and then those against the `release`.
    pub(super) fn check_with_drift(
        &self,
        plan: &Plan,
        prepared: Prepared,
        release: ResolvedBaseline,
        selection: &dyn Selection,
        progress: &dyn Fn(&str),
    ) -> Checked {
        let against_release = Prepared::against(prepared.candidate.clone(), release);
        let [drift_part, rest] = [true, false].map(|is_drift| Part { whole: selection, is_drift });
        let rest = plan.is_wanted_by(&rest).then(|| self.check_once(plan, Ok(prepared), &rest, progress));
        let mut drift =
            self.check_once(plan, Ok(against_release), &drift_part, &|stage| progress(&format!("drift: {stage}")));
        if let Some(profile) = &mut drift.profile {
            profile.drift = profile.baseline.take();
            profile.layers.iter_mut().for_each(|layer| (layer.change, layer.baseline_name) = (None, None));
        }
        match rest {
            Some(rest) => joined(rest, drift),
            None => drift,
        }
    }

    /// Keeps the drift of HEAD in the cache, which is nothing if HEAD is the same as the release. A work tree with edits is
    /// no commit, so nothing is kept of that. If this fails, later runs only have less to mention.
    pub(super) fn note_drift(&self, spec: &ProfileSpec, checked: &Checked) -> Option<()> {
        let source = self.resolver.source;
        let provenance = Provenance::now(&source.path, Some(source));
        let commit = provenance.commit.filter(|_| provenance.dirty == Some(false))?;
        let mut of_drift = checked.cases.iter().filter(|case| matches!(case.target(), Some((_, Metric::Drift))));
        let known = checked.profile.as_ref()?.drift.as_ref().map(|drift| KnownDrift {
            commit: commit.clone(),
            source: drift.source.clone(),
            slowdown: drift.total.slowdown,
            failed: of_drift.any(|case| case.failed),
        });
        let path = self.resolver.notes_on_drift(spec).ok()?.path.join(commit);
        files::write_atomically(&path, &serde_json::to_vec(&known).ok()?).ok()
    }

    /// Returns the drift of the latest commit up to the merge base that any run has compared with the present release.
    pub(super) fn known_drift(&self, spec: &ProfileSpec) -> Option<KnownDrift> {
        let notes = self.resolver.notes_on_drift(spec).ok()?;
        let history = self.resolver.history_of_target_branch(spec, self.baseline.as_ref()).ok()?;
        history.iter().find_map(|commit| files::read_cached(&notes.path.join(commit)))?
    }
}

/// Adds the cases of `drift`, and its comparison, to the rest of a profile's results.
fn joined(mut rest: Checked, drift: Checked) -> Checked {
    rest.filtered_out.retain(|name| drift.cases.iter().all(|case| case.name != *name));
    rest.cases.extend(drift.cases);
    match (&mut rest.profile, drift.profile) {
        (Some(profile), Some(report::Profile { drift, warnings, .. })) => {
            profile.drift = drift;
            let further: Vec<String> = warnings.into_iter().filter(|it| !profile.warnings.contains(it)).collect();
            profile.warnings.extend(further);
        }
        (profile @ None, of_drift) => *profile = of_drift,
        (Some(_), None) => {}
    }
    rest
}
