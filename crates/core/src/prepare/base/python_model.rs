//! Makes the base's Python model ready to start, in the base's checkout and with the base's packages.
//!
//! The base gets a trial run like the candidate's, by the same steps as a `build`. If the candidate's own trial suits
//! the checkout, the change has touched nothing that the model imports or opens, and nothing need be timed.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use walkdir::WalkDir;

use super::build_tools::BaseTools;
use super::state::Base;
use crate::build::{BuildTools, FinishedBuild, PathState, Recipes, is_generated};
use crate::executable::{Environment, Executable};
use crate::launcher::WorkerSpec;
use crate::model::Sides;
use crate::prepare::cargo_variables::CargoVariables;
use crate::prepare::python_model::call_of;
use crate::profile::{ModelSource, PythonCall};
use crate::util::hash::hash;

/// A process reads these variables as it starts, so a copy cannot be given others.
const READ_AT_THE_START: [&str; 3] = ["LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONHOME"];

/// These name the caches in which PyTorch and transformers keep the repository's code by its name alone. The two sides
/// load at the same time, so one could get the other's if they shared them.
const CODE_CACHES: [&str; 2] = ["TORCH_EXTENSIONS_DIR", "HF_MODULES_CACHE"];

/// Fills the folder `copy` with hard links to the files of `checkout`. A tool's own folder is linked as a whole.
fn link_all(checkout: &Path, copy: &Path) -> Result<()> {
    let mut walk = WalkDir::new(checkout).min_depth(1).into_iter();
    while let Some(entry) = walk.next().transpose()? {
        let place = copy.join(entry.path().strip_prefix(checkout)?);
        if !entry.file_type().is_dir() {
            fs::hard_link(entry.path(), place)?;
        } else if is_generated(entry.path()) {
            std::os::unix::fs::symlink(entry.path(), place)?;
            walk.skip_current_dir();
        } else {
            fs::create_dir(place)?;
        }
    }
    Ok(())
}

impl Base<'_> {
    /// Gives `baseline`, whose model has the work tree's paths so far, its own code and interpreter.
    pub fn python_sides(&mut self, mut baseline: WorkerSpec, candidate: &WorkerSpec) -> Result<Sides<WorkerSpec>> {
        let mut candidate_builds = self.work_tree.build(self.new)?;
        if candidate.runs_python() {
            candidate_builds.extend(self.work_tree.try_python(self.new, candidate)?);
        }
        let tools = BaseTools::new(self, &candidate_builds);
        let recipes = Recipes {
            needed: vec![self.work_tree.trial_of(&baseline)?],
            all: self.work_tree.recipes_among(&self.old.spec, &self.old.profiles, &self.old.folder)?.all,
        };
        let trial = self.make_in_checkout(&recipes, &tools, &candidate_builds)?.pop().context("it had no trial")?;
        let candidate_trial = candidate_builds.last().filter(|build| build.recipe.trial.is_some());
        if candidate_trial.is_some_and(|other| other.result.id == trial.result.id) {
            self.trial_id = Some(trial.result.id.clone());
            let baseline = WorkerSpec { setup: baseline.setup, ..candidate.clone() };
            return Ok(Sides { candidate: candidate.clone(), baseline });
        }

        let call = call_of(&baseline.model)?;
        baseline.executable = self.interpreter_of_the_base(&tools, &call, &trial)?;
        baseline.imports = trial.result.reads.imports.clone().into();
        baseline.model = ModelSource::Python(self.in_its_own_tree(call, &tools, &trial)?);

        let mut differences = candidate_trial.map(|it| self.changes_to_build(it, &[])).unwrap_or_default();
        differences.extend(tools.differences()?);
        self.own_python = tools.own_python()?;
        self.trial_id = Some(trial.result.id.clone());
        self.info.differences =
            std::mem::take(&mut self.info.differences).into_iter().chain(differences).unique().collect();
        if self.info.differences.is_empty() {
            self.info.differences.push("the files that it reads".to_owned());
        }
        Ok(Sides { candidate: candidate.clone(), baseline })
    }

    /// Returns the work tree's interpreter wherever that will do, so that both sides can be copies of one process.
    fn interpreter_of_the_base(
        &self,
        tools: &BaseTools,
        call: &PythonCall,
        trial: &FinishedBuild,
    ) -> Result<Executable> {
        let (environment, of_the_shell) = (tools.environment()?, Environment::of_the_shell());
        let cargo_variables = CargoVariables::in_work_tree(&self.work_tree.package())?.digest();
        let starts_alike = tools.own_bin_folder()?.is_none()
            && cargo_variables == self.runtime.base_variables_digest()
            && READ_AT_THE_START.iter().all(|name| environment.get(name) == of_the_shell.get(name));
        if starts_alike {
            return self.work_tree.users_interpreter(call);
        }
        self.work_tree.interpreter(&*tools.python()?, environment, call, trial.recipe.folder.clone())
    }

    /// Moves a call to the base's files, and gives it the variables that its trial had.
    fn in_its_own_tree(&self, call: PythonCall, tools: &BaseTools, trial: &FinishedBuild) -> Result<PythonCall> {
        let checkout = self.revision.checkout()?;
        let tree = self.tree_with_shared_files(&checkout, trial)?;
        let in_the_tree = |path: &Path| Some(tree.join(path.strip_prefix(&checkout).ok()?));
        let mut environment = tools.environment()?;
        for name in CODE_CACHES {
            environment.set(name, Some(self.revision.entry.folder(format!(".{name}"), |_| Ok(()))?.into()));
        }
        let text =
            |value: &OsString| value.to_string_lossy().replace(&*checkout.to_string_lossy(), &tree.to_string_lossy());
        let search_path = environment.get("PYTHONPATH").unwrap_or_default();
        Ok(PythonCall {
            folder: in_the_tree(&trial.recipe.folder).context("its `folder` is outside the repository")?,
            import_roots: std::env::split_paths(&search_path).filter_map(|root| in_the_tree(&root)).collect(),
            variables: environment.changes().map(|(name, value)| (text(name), value.map(text))).collect(),
            ..call
        })
    }

    /// Returns a folder that has the base's files, and the ignored ones that its trial shared with the work tree, such
    /// as downloaded weights. The checkout itself must not keep those, since a later change may have others.
    fn tree_with_shared_files(&self, checkout: &Path, trial: &FinishedBuild) -> Result<PathBuf> {
        let used = trial.result.reads.seen(&trial.recipe).flat_map(|(path, state)| match state {
            PathState::Missing => Vec::new(),
            PathState::File(_) | PathState::CreatedFile(_) | PathState::Folder => vec![path],
            PathState::Listing(names) => names.iter().map(|name| path.join(name)).chain([path.clone()]).collect(),
        });
        let lacking = used.filter(|path| path.starts_with(checkout) && !path.exists());
        let shared = lacking.map(|path| (self.revision.in_work_tree(&path), path)).filter(|(it, _)| it.exists());
        let shared = shared.sorted().dedup().collect_vec();
        if shared.is_empty() {
            return Ok(checkout.to_owned());
        }
        self.revision.entry.folder(format!(".shared-{:016x}", hash((&trial.result.id, &shared))), |tree| {
            link_all(checkout, tree)?;
            for (original, path) in &shared {
                let place = tree.join(path.strip_prefix(checkout)?);
                fs::create_dir_all(if original.is_dir() { place.clone() } else { place.with_file_name("") })?;
                if original.is_file() {
                    std::os::unix::fs::symlink(original, place)?;
                }
            }
            Ok(())
        })
    }
}
