//! Lists the different inputs that the runs of one profile can have. A `mix` gives several combinations of values,
//! `files` gives several files, and each pairing of the two is a variant. A worker prepares the inputs of every
//! variant, and draws one for each run.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::inputs::Input;
use super::scenario::{MixEntry, Scenario};
use super::setup::Setup;
use super::sweep::SweepPoint;
use crate::util::display::{self, plural};
use crate::util::files::shortened;
use crate::util::patterns::Glob;

const MAX_VARIANTS: usize = 1024;

/// One combination of the `mix`, with one of the `files`.
pub struct Variant {
    /// The values of the `mix`'s variables.
    pub values: SweepPoint,
    /// The file that the first pattern of `files` gives this variant.
    pub file: Option<PathBuf>,
    /// The profile's setup as it would be if this variant's inputs were its only ones.
    pub setup: Setup,
}

impl Variant {
    /// Returns each variable with its value, and then `file` with its path.
    pub fn labels(&self) -> Vec<(String, String)> {
        let file = self.file.iter().map(|path| ("file".to_owned(), shortened(path).display().to_string()));
        self.values.iter().map(|(variable, value)| (variable.clone(), value.to_string())).chain(file).collect()
    }

    /// Adds the variant's labels to `error`, so that the user knows which input caused it. A profile's only variant has
    /// none.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self.labels().iter().map(|(name, value)| format!("{name} {value}")).join(", ") {
            labels if labels.is_empty() => error,
            labels => error.context(format!("with {labels}")),
        }
    }
}

/// Returns the paths that `pattern` matches on disk or among `elsewhere`, in order. It fails if there are none.
fn matching_files(pattern: &str, elsewhere: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let glob = Glob::new(pattern)?.without_hidden_files();
    let found = glob.files(|_| false).filter_ok(|path| glob.matches(path));
    let mut paths: Vec<PathBuf> = found.take(MAX_VARIANTS + 1).try_collect()?;
    paths.extend(elsewhere.iter().filter(|path| glob.matches(path)).cloned());
    paths.sort();
    ensure!(!paths.is_empty(), "`files` matches nothing: {}", shortened(pattern.as_ref()).display());
    Ok(paths)
}

impl Setup {
    /// Returns the distinct patterns that the inputs have under `files`.
    pub fn file_patterns(&self) -> Vec<String> {
        let mut inputs = self.inputs.clone().unwrap_or_default();
        let leaves = inputs.iter_mut().flat_map(|(_, input)| input.leaves_mut());
        let patterns =
            leaves.filter_map(|input| if let Input::Files { pattern, .. } = input { Some(pattern) } else { None });
        patterns.map(std::mem::take).unique().collect()
    }

    /// Fills in `scenario.files` with the files that each pattern matches.
    pub fn find_files(&mut self) -> Result<()> {
        self.find_files_with(&[])
    }

    /// Does the same as `find_files`, but the patterns may also match paths that exist only `elsewhere`, as in another
    /// revision.
    pub fn find_files_with(&mut self, elsewhere: &[PathBuf]) -> Result<()> {
        let found = self
            .file_patterns()
            .into_iter()
            .map(|pattern| matching_files(&pattern, elsewhere).map(|paths| (pattern, paths)));
        self.scenario.files = found.collect::<Result<_>>()?;
        let counts = || self.scenario.files.values().map(Vec::len);
        ensure!(
            counts().all_equal(),
            "the inputs take their `files` together, so each needs as many, and they have {}",
            counts().join(" and ")
        );
        ensure!(
            self.scenario.mix.len().max(1) * self.file_count() <= MAX_VARIANTS,
            "`files` and `mix` make more than the limit of {}",
            plural(MAX_VARIANTS, "different input")
        );
        let bytes = self
            .scenario
            .files
            .values()
            .flatten()
            .flat_map(|path| path.metadata())
            .map(|metadata| metadata.len())
            .sum::<u64>();
        ensure!(
            bytes.saturating_mul(self.scenario.mix.len().max(1) as u64) <= crate::model::MAX_INPUT_BYTES,
            "a worker holds all the `files`, and they take more than the limit of {}",
            display::bytes(crate::model::MAX_INPUT_BYTES as f64)
        );
        Ok(())
    }

    /// Returns how many files each pattern matches, or 1 if the profile has no `files`.
    pub fn file_count(&self) -> usize {
        self.scenario.files.values().next().map_or(1, Vec::len)
    }

    /// Returns every variant, of which there is at least one. The files change fastest.
    pub fn variants(&self) -> Vec<Variant> {
        let Scenario { mix, files, generate, .. } = &self.scenario;
        let unmixed =
            [MixEntry { values: SweepPoint::new(), weight: 1, inputs: self.inputs.clone(), generate: *generate }];
        let mut plain = self.clone();
        plain.scenario.mix.clear();
        plain.scenario.files.clear();
        let variant = |(mixed, file_index): (&MixEntry, usize)| {
            let mut setup = Setup { inputs: mixed.inputs.clone(), ..plain.clone() };
            setup.scenario.generate = mixed.generate;
            setup.dimensions.iter_mut().for_each(|(name, size)| *size = *mixed.values.get(name).unwrap_or(size));
            for input in setup.inputs.iter_mut().flatten().flat_map(|(_, input)| input.leaves_mut()) {
                if let Input::Files { pattern, key, dtype } = input {
                    *input = Input::File { path: files[&*pattern][file_index].clone(), key: key.take(), dtype: *dtype };
                }
            }
            Variant {
                values: mixed.values.clone(),
                file: files.values().next().map(|paths| paths[file_index].clone()),
                setup,
            }
        };
        let combinations = if mix.is_empty() { &unmixed[..] } else { mix };
        combinations.iter().cartesian_product(0..self.file_count()).map(variant).collect()
    }
}
