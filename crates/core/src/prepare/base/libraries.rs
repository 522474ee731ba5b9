//! Gives the base its own release of ONNX Runtime, and its own copy of a runtime library that the repository holds.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::Base;
use crate::build::is_source_of;
use crate::launcher::WorkerSpec;
use crate::prepare::ignored_files::{cannot_reproduce, changes_that_may_choose};
use crate::prepare::onnx_release::{HOW_TO_PIN, LockedRuntime, is_onnx_runtime};
use crate::prepare::runtime::{ONNX_LIBRARY, library_paths};
use crate::prepare::script_pins::{ChangedPin, changed_pins};

/// This link is the harness's own, and leads to the libtorch of the locked tch.
pub const FETCHED_LIBTORCH: &str = ".cargo/libtorch";

impl Base<'_> {
    pub(super) fn choose_onnx_runtime(&self, baseline: &mut WorkerSpec, model: &WorkerSpec) -> Result<()> {
        if !baseline.runs_onnx() {
            return Ok(());
        }
        let [then, _] = self.revision.python_declarations(std::slice::from_ref(&self.old.folder))?;
        let (then, now) = (LockedRuntime::of(&then)?, self.resolver.locked_runtime()?);
        baseline.setup.onnx.locked = self.resolver.release_of(&then);
        if model.setup.onnx.version.is_none() && baseline.setup.onnx.version.is_none() {
            now.check_change_is_pinned(&then)?;
            let pins = if now.is_pinned() { Vec::new() } else { changed_pins(self.revision)? };
            if let Some(pin) = pins.iter().find(|pin| is_onnx_runtime(&pin.package)) {
                let (file, ChangedPin { then, now, .. }) = (self.revision.name_of(&pin.file), pin);
                bail!(
                    "{file} takes onnxruntime from {then} to {now}, and the release is not chosen from there. {HOW_TO_PIN}"
                );
            }
        }
        Ok(())
    }

    /// A library that a variable names is the same file on both sides, unless git has each side's own.
    pub(super) fn check_libraries_can_be_reproduced(&self, baseline: &WorkerSpec, model: &WorkerSpec) -> Result<()> {
        let uses_libtorch = !baseline.runs_onnx() && self.resolver.backends.version_of("libtorch").is_some();
        let is_for_this_model = |name: &str| match name {
            ONNX_LIBRARY => baseline.runs_onnx() || baseline.model.file().is_none(),
            _ => name.starts_with("LIBTORCH") && uses_libtorch,
        };
        for (_, path) in library_paths().filter(|(name, _)| is_for_this_model(name)) {
            if !path.ends_with(FETCHED_LIBTORCH) && is_source_of(self.revision.root(), &path) {
                self.check_is_for_both(&path)?;
            }
        }
        if uses_libtorch {
            self.check_libtorch_is_not_an_upgraded_package()?;
        }
        self.check_onnx_library_hides_no_change(baseline, model)
    }

    /// For a file or folder that git may not have.
    pub(super) fn check_is_for_both(&self, path: &Path) -> Result<()> {
        if self.revision.ignored_root(path)?.is_some() {
            let suspects = changes_that_may_choose(self.revision, path, &|_| false)?;
            ensure!(suspects.is_empty(), cannot_reproduce(self.revision, path, &suspects));
        }
        Ok(())
    }

    fn check_onnx_library_hides_no_change(&self, baseline: &WorkerSpec, model: &WorkerSpec) -> Result<()> {
        let is_named = library_paths().any(|(name, _)| name == ONNX_LIBRARY);
        let is_one_file = is_named && !self.runtimes.replaces_library(ONNX_LIBRARY);
        let [then, now] = [baseline, model].map(|side| side.setup.onnx.release());
        ensure!(
            !(is_one_file && baseline.runs_onnx() && model.runs_onnx() && then != now),
            "ONNX Runtime goes from {then} to {now}, but {ONNX_LIBRARY} names one library for both sides. \
             Unset it, so that each side gets its own release"
        );
        Ok(())
    }

    fn check_libtorch_is_not_an_upgraded_package(&self) -> Result<()> {
        let in_a_package = |(name, path): (&str, PathBuf)| {
            name.starts_with("LIBTORCH") && path.ancestors().any(|it| it.ends_with("site-packages/torch"))
        };
        if std::env::var_os("LIBTORCH_USE_PYTORCH").is_none() && !library_paths().any(in_a_package) {
            return Ok(());
        }
        let sides = self.revision.python_declarations(&[self.old.folder.clone(), self.resolver.source.folder()])?;
        let [then, now] =
            sides.map(|side| side.iter().flat_map(|it| it.wanted(|name| name == "torch")).flatten().collect_vec());
        if then != now && !then.is_empty() {
            bail!(
                "this change replaces Python's torch, whose libtorch would run both sides. \
                 Unset LIBTORCH and LIBTORCH_USE_PYTORCH, so that each side gets the libtorch of its own tch"
            );
        }
        Ok(())
    }
}
