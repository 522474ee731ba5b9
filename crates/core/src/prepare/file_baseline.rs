//! Makes a baseline ready to start that is only a model file. It is named by its path, or lies in a folder that mirrors
//! the profile file's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::differences;
use super::resolved::{BaselineInfo, ResolvedBaseline};
use super::resolver::{BASELINE_IS_THE_MODEL, BaselineResolver};
use crate::launcher::WorkerSpec;
use crate::model::{DType, Sides};
use crate::profile::{self, Accepted, ModelSource, NewMachine, ParseOptions, ProfileSpec, Source};
use crate::util::files::{self, is_same_file};

const COMPILED_FROM_IS_THE_CANDIDATES: &str = "`compiled_from` is the model's alone; to see inside a compiled baseline, \
    give it a profile with its own, and use baseline = { profile = \"NAME\" }";

/// A baseline that is only a model file. It runs under the candidate's settings, except for those that are here.
struct BaselineFile {
    path: PathBuf,
    compiled_from: Option<PathBuf>,
    dtype: Option<DType>,
    /// The `accepted` entries that count against it, if a copy of the profile file lies beside it.
    accepted: Option<Vec<Accepted>>,
}

impl BaselineResolver<'_> {
    pub(super) fn compare_with_path(&self, candidate: &WorkerSpec, path: &Path) -> Result<ResolvedBaseline> {
        self.compare_with_file(
            candidate,
            BaselineFile { path: path.to_owned(), compiled_from: None, dtype: None, accepted: None },
        )
    }

    pub(super) fn compare_with_folder(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        folder: &Path,
    ) -> Result<ResolvedBaseline> {
        self.compare_with_file(candidate, self.file_under(folder, spec, candidate)?)
    }

    /// Finds the model that has the same relative path under `folder` as the candidate has under the profile file's.
    fn file_under(&self, folder: &Path, spec: &ProfileSpec, candidate: &WorkerSpec) -> Result<BaselineFile> {
        let Some(model) = spec.model().file() else {
            bail!(
                "a model written in Rust or Python has no file to look up; give it a baseline in git, or another profile"
            )
        };
        let under_folder = |path: &Path| Some(folder.join(path.strip_prefix(self.source.folder()).ok()?));
        let path = under_folder(model).context("a baseline folder needs the `model` to be a relative path")?;
        // Enough `..` in the model's path leads back out of the folder.
        ensure!(
            !is_same_file(&path, model),
            "under {}, the model's relative path leads to the model itself",
            folder.display()
        );
        let compiled_from =
            candidate.setup.compiled_from.as_deref().and_then(under_folder).filter(|path| path.exists());
        let old = self.profile_under(folder, spec);
        let accepted = old.as_ref().map(|old| spec.accepted_since(old));
        Ok(BaselineFile { path, compiled_from, dtype: old.and_then(|old| old.settings.setup.dtype), accepted })
    }

    /// Returns the profile as the copy of its file under `folder` has it, if there is such a copy.
    fn profile_under(&self, folder: &Path, spec: &ProfileSpec) -> Option<ProfileSpec> {
        let copy = Source::read(&folder.join(self.source.path.file_name()?)).ok()?;
        let options = ParseOptions {
            machine: self.work_tree.machine,
            only: Some(&spec.table),
            new_machine: NewMachine::Allow,
            ..ParseOptions::default()
        };
        profile::parse(&copy, options).ok()?.into_iter().find(|old| old.name == spec.name)
    }

    fn compare_with_file(&self, candidate: &WorkerSpec, file: BaselineFile) -> Result<ResolvedBaseline> {
        let BaselineFile { path, compiled_from, dtype, accepted } = file;
        let label = files::shortened(&path).display().to_string();
        ensure!(path.exists(), "the baseline {label} does not exist");
        let is_same_model = candidate.model.file().is_some_and(|own| is_same_file(own, &path));
        ensure!(!(is_same_model && dtype == candidate.setup.dtype), BASELINE_IS_THE_MODEL);

        let mut info = BaselineInfo { label, accepted, ..BaselineInfo::default() };
        info.differences.extend(differences::of_dtype(dtype, candidate.setup.dtype));
        // A `.pt2` beside a compiled candidate may be compiled too, unless it is the candidate's own archive.
        let may_be_compiled =
            |archive: &Path| path.extension() == Some("pt2".as_ref()) && !is_same_file(archive, &path);
        if compiled_from.is_none() && candidate.setup.compiled_from.as_deref().is_some_and(may_be_compiled) {
            info.warnings.push(COMPILED_FROM_IS_THE_CANDIDATES.to_owned());
        }

        let executable = match candidate.runs_python() {
            true => self.work_tree.executables.get(None)?,
            false => candidate.executable.clone(),
        };
        let mut baseline = WorkerSpec::new(executable, ModelSource::File(path), candidate.setup.clone());
        let candidate_archive = candidate.setup.compiled_from.as_deref().or(candidate.model.file());
        baseline.setup.inputs_from = candidate_archive.map(Path::to_owned);
        baseline.setup.compiled_from = compiled_from;
        baseline.setup.dtype = dtype;
        let baseline = self.work_tree.with_locked_onnx_runtime(baseline)?;
        Ok(ResolvedBaseline::of(Sides { candidate: candidate.clone(), baseline }, info))
    }
}
