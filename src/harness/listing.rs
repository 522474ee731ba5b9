//! Names the cases without measuring. Only a pattern needs its model, whose layers are cached.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::gate::{Case, Everything, Gate, Measurement, Selection, cases};
use crate::measure::lock;
use crate::profile::{Fallback, Input, Metric, ModelSource, Profile};
use crate::report;
use crate::runtime::missing_device;

/// The cases of `profile` that `selection` wants. A model that does not load leaves its patterns
/// as cases, which fail when they run.
pub fn list(gate: &Gate, profile: &Profile, selection: &dyn Selection) -> Vec<Case> {
    let mut listed = cases(profile, &[]);
    if listed.iter().any(|case| case.around_pattern().is_some() && selection.may_include(case)) {
        listed = cases(profile, &layers(gate, profile).unwrap_or_default());
    }
    listed.retain(|case| selection.includes(&case.name));
    listed
}

/// The cases that are sure to be skipped. nextest can show a case as skipped only if its list says so.
pub fn skipped_in_advance(gate: &Gate, profile: &Profile) -> Vec<report::Case> {
    let settings = &profile.settings;
    if let Some(reason) =
        (settings.if_unavailable == Fallback::Skip).then(|| missing_device(settings.setup.device)).flatten()
    {
        return gate.skip(profile, &cases(profile, &[]), &reason);
    }
    let compares = |case: &Case| case.has(|budget| budget.metric == Metric::Slowdown);
    let Some(reason) = cases(profile, &[]).iter().any(compares).then(|| gate.new_since_baseline(profile)).flatten()
    else {
        return Vec::new();
    };
    gate.skip(profile, &list(gate, profile, &Everything).into_iter().filter(compares).collect::<Vec<_>>(), &reason)
}

fn layers(gate: &Gate, profile: &Profile) -> Result<Vec<String>> {
    let path = gate.scratch.join(format!("layers-{:016x}.json", hash(&profile.name)));
    let key = fingerprint(profile);
    let cached = files::read_cached::<(u64, Vec<String>)>(&path);
    if let Some((_, layers)) = cached.filter(|(cached_key, _)| *cached_key == key) {
        return Ok(layers);
    }
    let _lock = lock::acquire(|| ())?;
    let layers: Vec<String> =
        Measurement::open(gate.launcher, profile, None, false)?.findings.inspection.layers.into_keys().collect();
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
fn fingerprint(profile: &Profile) -> u64 {
    let setup = &profile.settings.setup;
    let mut paths: Vec<PathBuf> = std::env::current_exe().into_iter().chain(setup.custom_ops.clone()).collect();
    if let ModelSource::File(model) = profile.model() {
        paths.push(model.clone());
    }
    setup.inputs.iter().flatten().for_each(|(_, input)| input_files(input, &mut paths));
    // Unlike the time of modification, the time of change cannot be set back by a copy.
    let stamp =
        |path: &Path| path.metadata().ok().map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec()));
    hash(&(format!("{:?}", (profile.model(), setup)), paths.iter().map(|path| stamp(path)).collect::<Vec<_>>()))
}

fn input_files(input: &Input, paths: &mut Vec<PathBuf>) {
    match input {
        Input::File { path, .. } => paths.push(path.clone()),
        Input::List(items) | Input::Tuple(items) => items.iter().for_each(|item| input_files(item, paths)),
        Input::Dict(entries) => entries.iter().for_each(|(_, item)| input_files(item, paths)),
        _ => {}
    }
}
