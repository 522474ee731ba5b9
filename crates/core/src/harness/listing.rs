//! Names the cases without measuring. Only a pattern needs its model, whose layers are cached.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::invocation::Invocation;
use crate::launcher::WorkerSpec;
use crate::plan::{Everything, Matchable, Plan, PlannedCase, Selection};
use crate::profile::ProfileSpec;
use crate::protocol::PerSide;
use crate::sampling::FirstRun;
use crate::system::machine_lock;
use crate::util::files;
use crate::util::hash::hash;

/// The cases that `selection` wants. A model that does not load leaves its patterns as cases,
/// which fail when they run.
pub fn list(invocation: &Invocation, plan: &Plan, selection: &dyn Selection) -> Vec<PlannedCase> {
    let needs_layers = plan.declared.iter().any(|case| case.id.template().is_some() && selection.may_include(&case.id));
    let mut listed = match needs_layers.then(|| layers(invocation, &plan.spec)) {
        Some(Ok(layers)) => plan.expand(&layers),
        _ => plan.declared.clone(),
    };
    listed.retain(|case| selection.includes(&case.id));
    listed
}

/// The cases that are sure to be skipped, and why. nextest can show a case as skipped only if its list says so.
pub fn skipped_in_advance(invocation: &Invocation, plan: &Plan) -> Option<(Vec<PlannedCase>, String)> {
    let gate = &invocation.gate;
    if let Some(reason) = gate.resolver.why_skipped(&plan.spec) {
        return Some((plan.declared.clone(), reason));
    }
    let baseline = gate.baseline_of(&plan.spec).filter(|_| plan.declared.iter().any(PlannedCase::compares))?;
    let reason = gate.resolver.why_new(&plan.spec, baseline)?;
    Some((list(invocation, plan, &Everything).into_iter().filter(PlannedCase::compares).collect(), reason))
}

fn layers(Invocation { gate, scratch, .. }: &Invocation, spec: &ProfileSpec) -> Result<Matchable> {
    let (model, _) = gate.resolver.model(spec)?;
    let path = scratch.join(format!("layers-{:016x}.json", hash(&spec.name)));
    let key = fingerprint(spec, &model, gate.resolver.recipes(spec)?.into_iter().flat_map(|recipe| recipe.outputs));
    let cached = files::read_cached::<(u64, Matchable)>(&path);
    if let Some((_, layers)) = cached.filter(|(cached_key, _)| *cached_key == key) {
        return Ok(layers);
    }
    let _lock = machine_lock::acquire(|| ())?;
    let layers =
        Matchable::of(&gate.open(spec, PerSide::alone(model), FirstRun::Untimed, &|_| ())?.measured.inspection);
    // Without the cache, listing is only slower.
    let _ = files::write_atomically(&path, &serde_json::to_vec(&(key, &layers))?);
    Ok(layers)
}

/// Changes whenever the layers that run could.
fn fingerprint(spec: &ProfileSpec, model: &WorkerSpec, made: impl Iterator<Item = PathBuf>) -> u64 {
    let setup = &model.setup;
    // The runtime decides which layers are fused away.
    let library = std::env::var_os("ORT_DYLIB_PATH").map(PathBuf::from);
    let paths = std::env::current_exe().into_iter().chain(setup.files()).chain(spec.model().file().map(Path::to_owned));
    let paths: Vec<PathBuf> = paths.chain(made).chain(library.clone()).collect();
    // Unlike the time of modification, the time of change cannot be set back by a copy.
    let stamp =
        |path: &Path| path.metadata().ok().map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec()));
    hash(&(
        format!("{:?}", (spec.model(), setup, &spec.settings.cargo_profile)),
        library,
        paths.iter().map(|path| stamp(path)).collect::<Vec<_>>(),
    ))
}
