//! Names the cases without measuring. Only a pattern needs its model, whose layers are cached.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::invocation::Invocation;
use crate::baseline::Found;
use crate::files;
use crate::gate::Gate;
use crate::measure::lock;
use crate::plan::{Everything, Plan, PlannedCase, Selection};
use crate::profile::{Fallback, Input, ModelSource, ProfileSpec};

/// The cases that `selection` wants. A model that does not load leaves its patterns as cases,
/// which fail when they run.
pub fn list(gate: &Gate, plan: &Plan, selection: &dyn Selection) -> Vec<PlannedCase> {
    let needs_layers = plan.declared.iter().any(|case| case.id.template().is_some() && selection.may_include(&case.id));
    let mut listed = match needs_layers.then(|| layers(gate, &plan.spec)) {
        Some(Ok(layers)) => plan.expand(&layers.iter().map(String::as_str).collect::<Vec<_>>()),
        _ => plan.declared.clone(),
    };
    listed.retain(|case| selection.includes(&case.id));
    listed
}

/// The cases that are sure to be skipped, and why. nextest can show a case as skipped only if its list says so.
pub fn skipped_in_advance(invocation: &Invocation, plan: &Plan) -> Option<(Vec<PlannedCase>, String)> {
    let (gate, settings) = (&invocation.gate, &plan.spec.settings);
    if settings.if_unavailable == Fallback::Skip
        && let Some(reason) = invocation.backends.missing_device(plan.spec.model(), settings.setup.device)
    {
        return Some((plan.declared.clone(), reason));
    }
    let found = plan.declared.iter().any(PlannedCase::compares).then(|| gate.find_baseline(&plan.spec));
    let Some(Ok(Found::New(reason))) = found else { return None };
    Some((list(gate, plan, &Everything).into_iter().filter(PlannedCase::compares).collect(), reason))
}

fn layers(gate: &Gate, spec: &ProfileSpec) -> Result<Vec<String>> {
    let path = gate.scratch.join(format!("layers-{:016x}.json", hash(&spec.name)));
    let key = fingerprint(spec);
    let cached = files::read_cached::<(u64, Vec<String>)>(&path);
    if let Some((_, layers)) = cached.filter(|(cached_key, _)| *cached_key == key) {
        return Ok(layers);
    }
    gate.build_worker(spec);
    let _lock = lock::acquire(|| ())?;
    let layers: Vec<String> = gate.open(spec, None, false, &|_| ())?.measured.inspection.layers.into_keys().collect();
    // Without the cache, listing is only slower.
    let _ = files::write_atomically(&path, &serde_json::to_vec(&(key, &layers))?);
    Ok(layers)
}

pub fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Changes whenever the layers that run could.
fn fingerprint(spec: &ProfileSpec) -> u64 {
    let setup = &spec.settings.setup;
    let mut paths: Vec<PathBuf> = std::env::current_exe().into_iter().chain(setup.custom_ops.clone()).collect();
    if let ModelSource::File(model) = spec.model() {
        paths.push(model.clone());
    }
    setup.inputs.iter().flatten().for_each(|(_, input)| input_files(input, &mut paths));
    // Unlike the time of modification, the time of change cannot be set back by a copy.
    let stamp =
        |path: &Path| path.metadata().ok().map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec()));
    hash(&(
        format!("{:?}", (spec.model(), setup, &spec.settings.cargo_profile)),
        paths.iter().map(|path| stamp(path)).collect::<Vec<_>>(),
    ))
}

fn input_files(input: &Input, paths: &mut Vec<PathBuf>) {
    match input {
        Input::File { path, .. } => paths.push(path.clone()),
        Input::List(items) | Input::Tuple(items) => items.iter().for_each(|item| input_files(item, paths)),
        Input::Dict(entries) => entries.iter().for_each(|(_, item)| input_files(item, paths)),
        _ => {}
    }
}
