//! Implements `--list`, which names the cases without measuring anything.
//!
//! Most names follow from the profile file alone. A pattern such as `layer.*` gives a case for each layer that it
//! matches, so its model must be loaded. nextest lists the cases before every run, so those layers are cached.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::invocation::Invocation;
use super::libtest_output;
use crate::launcher::WorkerSpec;
use crate::plan::{Everything, MatchableLayers, Plan, PlannedCase, Selection};
use crate::profile::ProfileSpec;
use crate::protocol::PerSide;
use crate::sampling::FirstRun;
use crate::system::machine_lock;
use crate::util::files;
use crate::util::hash::hash;

/// Some of a profile's cases, which are known to be skipped before anything runs.
pub struct SkippedCases {
    pub cases: Vec<PlannedCase>,
    pub reason: String,
}

/// Prints the names of the selected cases. With `--ignored`, nextest asks for only those that it should show as
/// skipped.
pub fn print(invocation: &Invocation) {
    let libtest = &invocation.arguments.libtest;
    let mut names = Vec::new();
    for plan in &invocation.plans {
        let skipped = libtest.is_from_nextest().then(|| skipped_in_advance(invocation, plan)).flatten();
        let skipped: HashSet<_> = skipped.into_iter().flat_map(|skipped| skipped.cases).map(|case| case.id).collect();
        let cases = selected_cases(invocation, plan, libtest);
        let listed = cases.iter().filter(|case| !libtest.ignored || skipped.contains(&case.id));
        names.extend(listed.map(|case| case.id.to_string()));
    }
    libtest_output::print_list(libtest, &names);
}

/// Returns the cases that are sure to be skipped: all of a profile that cannot run here, or the comparisons of one that
/// is new since its baseline. nextest can show a case as skipped only if the list says so.
pub fn skipped_in_advance(invocation: &Invocation, plan: &Plan) -> Option<SkippedCases> {
    let gate = &invocation.gate;
    if let Some(reason) = gate.resolver.why_skipped(&plan.spec) {
        return Some(SkippedCases { cases: plan.declared.clone(), reason });
    }
    let baseline = gate.baseline_of(&plan.spec).filter(|_| plan.declared.iter().any(PlannedCase::is_a_comparison))?;
    let reason = gate.resolver.why_new(&plan.spec, baseline)?;
    let cases =
        selected_cases(invocation, plan, &Everything).into_iter().filter(PlannedCase::is_a_comparison).collect();
    Some(SkippedCases { cases, reason })
}

/// Returns the cases of `plan` that `selection` wants. If the model does not load, its patterns stay as cases of their
/// own, which fail when they run.
fn selected_cases(invocation: &Invocation, plan: &Plan, selection: &dyn Selection) -> Vec<PlannedCase> {
    let needs_layers = plan.declared.iter().any(|case| case.id.template().is_some() && selection.may_include(&case.id));
    let mut cases = match needs_layers.then(|| layers(invocation, &plan.spec)) {
        Some(Ok(layers)) => plan.expand(&layers),
        Some(Err(_)) | None => plan.declared.clone(),
    };
    cases.retain(|case| selection.includes(&case.id));
    cases
}

/// Returns the layers of a profile's model, from the cache or else by loading it in a worker.
fn layers(Invocation { gate, scratch, .. }: &Invocation, spec: &ProfileSpec) -> Result<MatchableLayers> {
    let (model, _) = gate.resolver.candidate(spec)?;
    let path = scratch.join(format!("layers-{:016x}.json", hash(&spec.name)));
    let key = cache_key(spec, &model, gate.resolver.recipes(spec)?.into_iter().flat_map(|recipe| recipe.outputs));
    let key = hash((key, gate.resolver.trial_id(spec, &model)?));
    let cached = files::read_cached::<(u64, MatchableLayers)>(&path);
    if let Some((_, layers)) = cached.filter(|(cached_key, _)| *cached_key == key) {
        return Ok(layers);
    }
    let _lock = machine_lock::acquire(|| ())?;
    let layers =
        MatchableLayers::of(&gate.open(spec, PerSide::alone(model), FirstRun::Untimed, &|_| ())?.measured.inspection);
    // A cache that cannot be written only makes the next listing slower.
    let _ = files::write_atomically(&path, &serde_json::to_vec(&(key, &layers))?);
    Ok(layers)
}

/// Returns a hash that changes whenever the layers that run could. `built` are the outputs of the profile's `build`.
fn cache_key(spec: &ProfileSpec, model: &WorkerSpec, built: impl Iterator<Item = PathBuf>) -> u64 {
    // ONNX Runtime decides which layers are fused away, so another library may give other layers.
    let runtime_library = std::env::var_os("ORT_DYLIB_PATH").map(PathBuf::from);
    let mut paths = Vec::from_iter(std::env::current_exe());
    paths.extend(model.setup.files());
    paths.extend(spec.model().file().map(Path::to_owned));
    paths.extend(built);
    paths.extend(runtime_library.clone());
    // Unlike the time of modification, the time of change cannot be set back by a copy.
    let stamp =
        |path: &PathBuf| path.metadata().ok().map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec()));
    let stamps: Vec<_> = paths.iter().map(stamp).collect();
    let settings = format!("{:?}", (spec.model(), &model.setup, &spec.settings.cargo_profile));
    hash((settings, runtime_library, stamps))
}
