//! Chooses the baseline's release of ONNX Runtime, and checks that no native library hides the change.
//!
//! A variable such as `LIBTORCH` or `ORT_DYLIB_PATH` names one library for both sides. If the change upgrades that
//! library, the baseline would run on the new one too, and a slowdown would pass. The comparison is refused in those
//! cases.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::state::Base;
use crate::build::is_source_of;
use crate::launcher::WorkerSpec;
use crate::prepare::ignored_files::{cannot_reproduce, changes_that_may_choose};
use crate::prepare::library_paths::{FETCHED_LIBTORCH, LibraryPath, ONNX_LIBRARY, library_paths};
use crate::prepare::onnx_release::{HOW_TO_PIN, LockedOnnxRuntime, is_onnx_runtime};
use crate::prepare::script_pins::changed_pins;

impl Base<'_> {
    /// Gives an ONNX baseline the release that the base pins. It fails if the change replaces ONNX Runtime in a way
    /// that does not tell each side's release.
    pub fn choose_onnx_runtime(&self, baseline: &mut WorkerSpec, candidate: &WorkerSpec) -> Result<()> {
        if !baseline.runs_onnx() {
            return Ok(());
        }
        let declarations = self.revision.python_declarations(std::slice::from_ref(&self.old.folder))?;
        let old = LockedOnnxRuntime::of(&declarations.baseline)?;
        let new = self.work_tree.locked_onnx_runtime()?;
        baseline.setup.onnx.locked = self.work_tree.onnx_release(&old);
        if candidate.setup.onnx.version.is_some() || baseline.setup.onnx.version.is_some() {
            return Ok(());
        }
        new.check_change_is_pinned(&old)?;
        if !new.is_pinned()
            && let Some(pin) = changed_pins(self.revision)?.iter().find(|pin| is_onnx_runtime(&pin.package))
        {
            bail!(
                "{} takes onnxruntime from {} to {}, and the release is not chosen from there. {HOW_TO_PIN}",
                self.revision.name_of(&pin.file),
                pin.old_version,
                pin.new_version
            );
        }
        Ok(())
    }

    /// Fails if both sides would load one library, although the change may have replaced it. That is so of any library
    /// that a variable names, unless git has each side's own.
    pub fn check_libraries_can_be_reproduced(&self, baseline: &WorkerSpec, candidate: &WorkerSpec) -> Result<()> {
        let uses_libtorch = !baseline.runs_onnx() && self.work_tree.backends.version_of("libtorch").is_some();
        let is_for_this_model = |name: &str| match name {
            ONNX_LIBRARY => baseline.runs_onnx() || baseline.model.file().is_none(),
            _ => name.starts_with("LIBTORCH") && uses_libtorch,
        };
        for LibraryPath { path, .. } in library_paths().filter(|library| is_for_this_model(library.variable)) {
            if !path.ends_with(FETCHED_LIBTORCH) && is_source_of(self.revision.root(), &path) {
                self.check_can_be_shared(&path)?;
            }
        }
        if uses_libtorch {
            self.check_libtorch_is_not_an_upgraded_package()?;
        }
        self.check_onnx_library_hides_no_change(baseline, candidate)
    }

    /// Fails if git ignores a file or folder, and the change may have chosen its contents.
    pub fn check_can_be_shared(&self, path: &Path) -> Result<()> {
        if self.revision.ignored_root(path)?.is_some() {
            let suspects = changes_that_may_choose(self.revision, path, &|_| false)?;
            ensure!(suspects.is_empty(), cannot_reproduce(self.revision, path, &suspects));
        }
        Ok(())
    }

    /// Fails if the sides ask for different releases of ONNX Runtime, and `ORT_DYLIB_PATH` overrides both.
    fn check_onnx_library_hides_no_change(&self, baseline: &WorkerSpec, candidate: &WorkerSpec) -> Result<()> {
        let is_named = library_paths().any(|library| library.variable == ONNX_LIBRARY);
        let is_one_file = is_named && !self.runtime.replaces_library(ONNX_LIBRARY);
        let old = baseline.setup.onnx.release();
        let new = candidate.setup.onnx.release();
        ensure!(
            !(is_one_file && baseline.runs_onnx() && candidate.runs_onnx() && old != new),
            "ONNX Runtime goes from {old} to {new}, but {ONNX_LIBRARY} names one library for both sides. \
             Unset it, so that each side gets its own release"
        );
        Ok(())
    }

    /// Fails if libtorch comes from Python's `torch` package, and the change replaces that package.
    fn check_libtorch_is_not_an_upgraded_package(&self) -> Result<()> {
        let is_in_package = |library: LibraryPath| {
            library.variable.starts_with("LIBTORCH")
                && library.path.ancestors().any(|folder| folder.ends_with("site-packages/torch"))
        };
        if std::env::var_os("LIBTORCH_USE_PYTORCH").is_none() && !library_paths().any(is_in_package) {
            return Ok(());
        }
        let folders = [self.old.folder.clone(), self.work_tree.source.folder()];
        let torch = self.revision.python_declarations(&folders)?.map(|declarations| {
            declarations.iter().flat_map(|file| file.requirements_for(|name| name == "torch")).flatten().collect_vec()
        });
        ensure!(
            torch.baseline == torch.candidate || torch.baseline.is_empty(),
            "this change replaces Python's torch, whose libtorch would run both sides. \
             Unset LIBTORCH and LIBTORCH_USE_PYTORCH, so that each side gets the libtorch of its own tch"
        );
        Ok(())
    }
}
