//! What the gate keeps for all the profiles of a run, and the steps that checking, recording and benchmarks share.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::baseline_state::Drift;
use super::source_files;
use crate::backend::LoadError;
use crate::explain;
use crate::launcher::WorkerSpec;
use crate::model::Metric;
use crate::plan::{Plan, PlannedCase, Selection};
use crate::prepare::{BaselineResolver, ResolvedBaseline};
use crate::profile::{Baseline, Fallback, ProfileSpec};
use crate::protocol::PerSide;
use crate::report::GateChanges;
use crate::sampling::{FirstRun, Measurement};

/// Checks the profiles of one file.
pub struct Gate<'a> {
    /// This makes the candidate and the baseline ready to start.
    pub resolver: BaselineResolver<'a>,
    /// The command line's baseline. It replaces each profile's own, unless that is another profile.
    pub baseline: Option<Baseline>,
    /// Messages give this as the place of the HTML report.
    pub html: Option<String>,
    /// A failure that can be accepted ends with this advice.
    pub how_to_accept: Option<String>,
}

/// A profile whose files and programs have been built.
pub struct Prepared {
    pub(super) candidate: WorkerSpec,
    /// This is `None` unless a selected case needs a baseline.
    pub(super) baseline: Option<Result<ResolvedBaseline>>,
    /// This is `None` unless a selected case limits `drift`.
    pub(super) drift: Option<Drift>,
    pub(super) warnings: Vec<String>,
}

impl Prepared {
    /// Sets a candidate against a baseline that is not its profile's own.
    pub fn against(candidate: WorkerSpec, baseline: ResolvedBaseline) -> Self {
        Self { candidate, baseline: Some(Ok(baseline)), drift: None, warnings: Vec::new() }
    }
}

/// Returns the reason to skip a profile that did not load, if the machine lacks its device and the profile allows that.
pub fn reason_to_skip<'a>(spec: &ProfileSpec, error: &'a LoadError) -> Option<&'a str> {
    match error {
        LoadError::Unavailable(reason) if spec.settings.if_unavailable == Fallback::Skip => Some(reason),
        _ => None,
    }
}

impl<'a> Gate<'a> {
    /// Makes a gate with none of the command line's choices.
    pub fn new(resolver: BaselineResolver<'a>) -> Self {
        Self { resolver, baseline: None, html: None, how_to_accept: None }
    }

    pub fn baseline_of<'b>(&'b self, spec: &'b ProfileSpec) -> Option<&'b Baseline> {
        let own = spec.settings.baseline.as_ref();
        own.filter(|own| matches!(own, Baseline::Profile(_))).or(self.baseline.as_ref()).or(own)
    }

    /// Builds what the profile needs, and finds its baseline. Call this before taking the machine's lock, so that no
    /// other job waits for a compiler.
    pub fn prepare(&self, plan: &Plan, selection: &dyn Selection) -> Result<Prepared, LoadError> {
        let (model, mut warnings) = self.resolver.candidate(&plan.spec)?;
        let given = self.baseline_of(&plan.spec);
        if given.is_some() && !plan.declared.iter().any(PlannedCase::is_a_comparison) {
            warnings.push(
                "it has a baseline, and no budget that uses one; add `slowdown = \"3%\"` to its total".to_owned(),
            );
        }
        let needed = plan.declared.iter().find(|case| case.needs_baseline() && selection.may_include(&case.id));
        let baseline = needed.and_then(PlannedCase::budget).map(|budget| {
            let key = budget.metric.key();
            let given = given.with_context(|| {
                format!("`{key}` needs a `baseline` in the profile, or --baseline-rev or --baseline-dir")
            })?;
            self.resolver.baseline(&plan.spec, &model, given)
        });
        let needs_drift =
            plan.declared.iter().any(|case| case.limits(Metric::Drift) && selection.may_include(&case.id));
        let drift = needs_drift.then(|| self.prepare_drift(&plan.spec, &model, baseline.as_ref()));
        Ok(Prepared { candidate: model, baseline, drift, warnings })
    }

    /// Lists the ways in which the profile file is looser than at the merge base. It is `None` if there are none, or if
    /// there is no merge base, which any case that needs one reports.
    pub fn changes_to_the_gate(&self) -> Option<GateChanges> {
        explain::gate_changes(&self.resolver.earlier_profiles(self.baseline.as_ref()).ok()??)
    }

    /// Starts the first workers, and finds the source files of the lines that the candidate names.
    pub fn open<'b>(
        &'b self,
        spec: &'b ProfileSpec,
        sides: PerSide<WorkerSpec>,
        first_run: FirstRun,
        progress: &'b dyn Fn(&str),
    ) -> Result<Measurement<'b>, LoadError> {
        let mut measurement = Measurement::open(self.resolver.launcher, &spec.settings, sides, first_run, progress)?;
        let beside_the_model = spec.model().file().map(|file| file.with_file_name(""));
        let of_python = spec.model().python().map(|call| call.folder.clone());
        let folders = [Some(self.resolver.source.folder()), beside_the_model.or(of_python)];
        source_files::locate(
            &mut measurement.measured.inspection,
            &folders.iter().flatten().map(AsRef::as_ref).collect_vec(),
        );
        Ok(measurement)
    }
}
