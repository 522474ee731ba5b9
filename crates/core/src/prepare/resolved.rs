//! The outcome of looking for a profile's baseline.
//!
//! Either there are two sides to compare, or the baseline is the same as the candidate, or the profile is too new to
//! have one. The gate times the first kind, and reports the others without running the baseline.

use std::collections::HashSet;
use std::rc::Rc;

use super::differences;
use crate::backend::python::ImportStep;
use crate::formats;
use crate::launcher::WorkerSpec;
use crate::model::Sides;
use crate::profile::{Accepted, Load, ModelSource};

const OWN_LOAD_IS_IGNORED: &str =
    "a pair's requests arrive as the model's do, so the baseline runs without its own `load` or `rate`";

/// What messages and reports say about a baseline.
#[derive(Clone, Default)]
pub struct BaselineInfo {
    /// Where the baseline came from, such as "origin/main (merge base 9786bab12)".
    pub label: String,
    /// How the baseline differs from the candidate, apart from the bytes of the model file.
    pub differences: Vec<String>,
    /// What the reader of a failure might not expect, such as that the profile had another name.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The `accepted` entries that count against the baseline. It is `None` if the baseline has no profile file of its
    /// own, so that no entry could ever lapse.
    pub accepted: Option<Vec<Accepted>>,
    /// A hint to add to the error if the baseline's worker fails.
    pub failure_hint: Option<&'static str>,
}

/// What a profile's `baseline` turned out to be.
pub enum ResolvedBaseline {
    /// The two sides differ, and both are ready to start.
    Pair(Box<Sides<WorkerSpec>>, BaselineInfo),
    /// The baseline has the candidate's model, settings and code.
    Same(BaselineInfo),
    /// The profile did not exist at the base. The text says so.
    New(String),
}

impl ResolvedBaseline {
    /// Decides whether two sides differ, and if so sets them up to run as a pair. `info` must already list the
    /// differences of their settings.
    pub(super) fn of(sides: Sides<WorkerSpec>, mut info: BaselineInfo) -> Self {
        let Sides { mut candidate, mut baseline } = sides;
        let own_load = baseline.setup.scenario.load;
        let paired_load = load_in_a_pair(candidate.setup.scenario.load, own_load);
        let is_cut = |own: Load| paired_load.is_none_or(|paired| paired.rate.is_none() && own.rate.is_some());
        if own_load.is_some_and(is_cut) {
            info.warnings.push(OWN_LOAD_IS_IGNORED.to_owned());
        }
        baseline.setup.scenario.load = paired_load;
        info.differences.extend(differences::of_onnx_runtime(&baseline, &candidate));

        let is_same_program = candidate.executable == baseline.executable;
        let is_same_model = match (&candidate.model, &baseline.model) {
            (ModelSource::File(one), ModelSource::File(other)) => formats::are_same_files(one, other),
            // Any other difference between two models that are code is among the listed differences.
            (one, other) => one.code_name() == other.code_name(),
        };
        if is_same_program && is_same_model && info.differences.is_empty() {
            return Self::Same(info);
        }
        // All of a Python side's workers are copies of one, so random addresses would not average out.
        let are_both_python = candidate.runs_python() && baseline.runs_python();
        candidate.fixed_addresses = is_same_program || are_both_python;
        baseline.fixed_addresses = is_same_program || are_both_python;
        if is_same_program && let Some(shared) = shared_imports(&candidate.imports, &baseline.imports) {
            candidate.imports = Rc::clone(&shared);
            baseline.imports = shared;
        }
        Self::Pair(Box::new(Sides { candidate, baseline }), info)
    }
}

/// Returns what one Python worker can import for both sides, or `None` if they import under other conditions. A package
/// that only one side imports is left to that side's own workers, since importing it may change how the model runs.
fn shared_imports(candidate: &[ImportStep], baseline: &[ImportStep]) -> Option<Rc<[ImportStep]>> {
    let is_a_condition = |step: &&ImportStep| !matches!(step, ImportStep::Import(_));
    let of_the_baseline: HashSet<&ImportStep> = baseline.iter().collect();
    let agree = candidate.iter().filter(is_a_condition).eq(baseline.iter().filter(is_a_condition));
    agree.then(|| candidate.iter().filter(|step| of_the_baseline.contains(step)).cloned().collect())
}

/// Returns the `load` that the baseline runs under. Both sides must get the same requests, so it has the candidate's
/// `rate`, and no `load` at all if the candidate has none.
fn load_in_a_pair(candidate: Option<Load>, baseline: Option<Load>) -> Option<Load> {
    Some(Load { rate: candidate?.rate, ..baseline? })
}
