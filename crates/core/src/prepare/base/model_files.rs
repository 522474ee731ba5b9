//! Points the baseline at the base's versions of its model file and of its other files, such as inputs.
//!
//! Each comes from the base's `build`, or else is extracted from git. Where an input has not changed, the baseline uses
//! the candidate's file, so that a new path alone does not count as a difference.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::state::Base;
use crate::formats;
use crate::launcher::WorkerSpec;
use crate::prepare::candidate::BUILD_EXAMPLE;
use crate::profile::{ModelSource, Setup};
use crate::util::files;
use crate::util::hash::hash;

impl Base<'_> {
    /// Replaces each path in `baseline`, which leads into the work tree, with that of the file which it is to read.
    pub fn locate_files(&mut self, baseline: &mut WorkerSpec, candidate: &WorkerSpec) -> Result<()> {
        self.take_same_samples(&mut baseline.setup, &candidate.setup)?;
        if let ModelSource::File(path) = &mut baseline.model {
            ensure!(
                self.revision.relative(path).is_some(),
                "its `model` is outside the repository, so git has no earlier one"
            );
            *path = self.copy_of_model(path)?;
        }
        self.locate_other_files(&mut baseline.setup, &candidate.setup)?;
        self.info.differences = std::mem::take(&mut self.info.differences).into_iter().unique().collect();
        Ok(())
    }

    /// Gives the baseline the sample files that the candidate's `files` patterns matched, since the two runs of a pair
    /// must have the same input. If it has another number of patterns, it matches its own.
    fn take_same_samples(&self, baseline: &mut Setup, candidate: &Setup) -> Result<()> {
        let patterns = baseline.file_patterns();
        let samples = candidate.scenario.files.values().cloned();
        if patterns.len() != samples.len() {
            let deleted = self.revision.changed_paths().filter(|path| !path.exists()).cloned().collect_vec();
            return baseline.find_files_with(&deleted);
        }
        baseline.scenario.files = patterns.into_iter().zip(samples).collect();
        Ok(())
    }

    /// Returns the path of the base's model, with any external data beside it.
    fn copy_of_model(&self, path: &Path) -> Result<PathBuf> {
        let required_copy = |path: &Path| {
            let name = self.revision.name_of(path);
            self.copy_of(path)?.with_context(|| {
                format!("git does not have {name}. Commit it, or have it made for both sides: {BUILD_EXAMPLE}")
            })
        };
        let copy = required_copy(path)?;
        let data_names = formats::data_files(&copy);
        if data_names.is_empty() || self.made.contains(&files::normalised(path)) {
            return Ok(copy);
        }
        // Each file is extracted from git into a folder of its own, so they must be brought together.
        let model_name = PathBuf::from(path.file_name().unwrap_or_default());
        let mut copies = Vec::new();
        for name in [&model_name].into_iter().chain(&data_names) {
            copies.push((name, required_copy(&path.with_file_name(name))?));
        }
        let folder = self.revision.entry.folder(format!("model-{:016x}", hash(path)), |folder| {
            copies.iter().try_for_each(|(name, copy)| files::replace_with_copy(copy, &folder.join(name)))
        })?;
        Ok(folder.join(&model_name))
    }

    /// Locates the files that the settings name, and compares each with the candidate's in the same position.
    fn locate_other_files(&mut self, baseline: &mut Setup, candidate: &Setup) -> Result<()> {
        let mut candidate_files = candidate.files().into_iter();
        // These settings are later compared with the candidate's, so a file that was only renamed gets its new name.
        let mut to_compare = baseline.clone();
        for (path, path_to_compare) in baseline.files_mut().into_iter().zip(to_compare.files_mut()) {
            let copy = self.copy_or_shared_file(path)?;
            match candidate_files.next() {
                Some(same) if files::have_same_bytes(&copy, &same) => {
                    path.clone_from(&same);
                    *path_to_compare = same;
                }
                other => {
                    if other.as_ref() == Some(&*path) {
                        self.info.differences.push(format!("the contents of {}", self.revision.name_of(path)));
                    }
                    *path = copy;
                }
            }
        }
        to_compare.scenario.files.clear();
        self.old.spec.settings.setup = to_compare;
        Ok(())
    }

    /// Returns the base's version of a file. If it has none, it shares the work tree's, with a warning.
    fn copy_or_shared_file(&mut self, path: &Path) -> Result<PathBuf> {
        match self.copy_of(path) {
            Ok(Some(copy)) => return Ok(copy),
            Err(error) if self.revision.has_changed(&files::normalised(path)) => return Err(error),
            // Git cannot give a file behind a link out of the repository, which is no error if the link is unchanged.
            Ok(None) | Err(_) => {}
        }
        self.check_can_be_shared(path)?;
        self.info.warnings.push(format!(
            "git does not have {}, so both sides use this one; commit it, or name it in the `outputs` of a `build`",
            self.revision.name_of(path)
        ));
        Ok(path.to_owned())
    }
}
