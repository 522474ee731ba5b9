//! Provides the variables and the Python that the base's `build` commands run with.
//!
//! The base uses the user's own Python unless the change replaces a package. It then gets an environment of its own:
//! from the command in the profile's `environment` if there is one, and otherwise from uv, as `packages.rs` works out.
//! The repository's own Python code always comes from the checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::packages::PackageChange;
use super::state::Base;
use crate::build::{BuildTools, FinishedBuild, PathState, Reads, Recipe, is_generated, is_source_of};
use crate::executable::Environment;
use crate::profile::PythonEnvironment;
use crate::python::{Package, Python};
use crate::timed_command::{TimedCommand, shell};
use crate::util::display::{abridged, printable};
use crate::util::hash::hash;
use crate::util::memo::Memo;
use crate::util::patterns::Glob;

/// The tools of the base's checkout. The Python environment is made when a command first needs it.
pub struct BaseTools<'a> {
    base: &'a Base<'a>,
    /// The builds of the work tree, which show what the export uses.
    candidate_builds: &'a [FinishedBuild],
    /// The `bin` folder of the base's own Python environment. It is `None` if the user's Python serves.
    own_bin_folder: Memo<(), Option<PathBuf>>,
    python: Memo<(), Rc<Python>>,
}

/// A profile's `environment`, which says how to install the base's packages.
struct DeclaredEnvironment<'a> {
    setting: &'a PythonEnvironment,
    /// The folder of the profile file that has it, in the work tree.
    folder: PathBuf,
}

/// Returns the folder that must be on Python's search path for the file `source` to be imported as part of its package.
///
/// `pip install -e` puts the work tree's folder there, and the base needs the checkout's in front of it.
fn import_root<'a>(recipe: &Recipe, source: &'a Path) -> Option<&'a Path> {
    if source.extension()? != "py" {
        return None;
    }
    let is_package = |folder: &Path| folder.join("__init__.py").exists();
    let folders_above = || source.ancestors().skip(1);
    // A package in the usual `src` layout needs no `__init__.py`.
    let is_src_layout =
        |folder: &&Path| folder.ends_with("src") && !recipe.folder.starts_with(folder) && !is_package(folder);
    match folders_above().find(is_src_layout) {
        Some(src) => Some(src),
        None if is_package(source.parent()?) => folders_above().find(|folder| !is_package(folder)),
        None => None,
    }
}

impl<'a> BaseTools<'a> {
    pub fn new(base: &'a Base<'a>, candidate_builds: &'a [FinishedBuild]) -> Self {
        Self { base, candidate_builds, own_bin_folder: Memo::default(), python: Memo::default() }
    }

    fn users_python(&self) -> Result<Rc<Python>> {
        self.base.work_tree.builder.python(&self.base.work_tree.source.folder())
    }

    /// Returns the files that the candidate's builds read, each with its recipe.
    fn files_read(&self) -> impl Iterator<Item = (&Recipe, PathBuf)> {
        self.candidate_builds.iter().flat_map(|FinishedBuild { recipe, result, .. }| {
            let files = result.reads.all(recipe).filter(|(_, state)| matches!(state, PathState::File(_)));
            files.map(move |(path, _)| (recipe, path))
        })
    }

    /// Returns the names of the packages that the candidate's builds used.
    fn packages_used(&self, python: &Python) -> BTreeSet<String> {
        let reads = self.candidate_builds.iter().filter_map(|build| build.result.reads.python.as_ref());
        reads.flat_map(|reads| reads.packages(python)).collect()
    }

    /// Whether the base's command may run an installer. If so it must not get the user's environment, which it would
    /// change to suit the base.
    fn may_install(&self) -> bool {
        let mut reads = self.candidate_builds.iter().filter_map(|build| build.result.reads.python.as_ref());
        reads.any(|reads| reads.may_install)
            || self.base.old.spec.settings.build.as_ref().is_some_and(|build| build.command.contains(" install"))
    }

    /// Compares the declarations that lie beside or above the profile file and the export's sources.
    fn package_change(&self) -> Result<PackageChange<'_>> {
        let beside_sources = self.files_read().filter_map(|(_, path)| path.parent().map(Path::to_owned));
        let folders = beside_sources.chain([self.base.work_tree.source.folder(), self.base.old.folder.clone()]);
        PackageChange::new(self.base, &folders.unique().collect_vec())
    }

    /// Returns the `environment` that applies to the base. That is its own, or else the work tree's if the base has any
    /// of the `sources` of that, which serves the change that first adds the key.
    fn declared_environment(&self) -> Result<Option<DeclaredEnvironment<'a>>> {
        if let Some(setting) = &self.base.old.spec.settings.environment {
            return Ok(Some(DeclaredEnvironment { setting, folder: self.base.old.folder.clone() }));
        }
        let Some(setting) = &self.base.new.settings.environment else { return Ok(None) };
        let folder = self.base.work_tree.source.folder();
        for pattern in &setting.sources {
            if Glob::within(&self.base.revision.in_checkout(&folder)?, pattern)?.files(is_generated).next().is_some() {
                return Ok(Some(DeclaredEnvironment { setting, folder }));
            }
        }
        Ok(None)
    }

    /// Returns the changed files that say which packages to install, or `None` if both sides declare the same. The list
    /// is empty if only the command of `environment` has changed.
    fn changed_declarations(&self) -> Result<Option<Vec<PathBuf>>> {
        let Some(DeclaredEnvironment { setting: old, folder }) = self.declared_environment()? else {
            return Ok(Some(self.package_change()?.changed_files()).filter(|files| !files.is_empty()));
        };
        let new = self.base.new.settings.environment.as_ref();
        let patterns = old.sources.iter().chain(new.iter().flat_map(|new| &new.sources));
        let globs: Vec<Glob> = patterns.map(|pattern| Glob::within(&folder, pattern)).try_collect()?;
        let is_source = |path: &&PathBuf| globs.iter().any(|glob| glob.covers(path));
        let changed = self.base.revision.changed_paths().filter(is_source).cloned().collect_vec();
        let has_same_command = new.is_some_and(|new| new.command == old.command);
        Ok((!changed.is_empty() || !has_same_command).then_some(changed))
    }

    /// Makes the base's own Python environment if it needs one, and returns its `bin` folder.
    pub fn own_bin_folder(&self) -> Result<Option<PathBuf>> {
        let make = || match self.declared_environment()? {
            Some(declared) if self.may_install() || self.changed_declarations()?.is_some() => {
                self.install(declared.setting, &declared.folder).map(Some)
            }
            Some(_) => Ok(None),
            None => {
                let python = self.users_python()?;
                let used = self.packages_used(&python);
                let made = self.package_change()?.make_environment(&python, &used, self.may_install())?;
                Ok(made.map(|folder| folder.join("bin")))
            }
        };
        self.own_bin_folder.get((), make).context("cannot give it its own Python packages")
    }

    /// Runs the command of an `environment` in the checkout, once for each base. Returns the folder of the interpreter
    /// that it made.
    fn install(&self, declared: &PythonEnvironment, folder: &Path) -> Result<PathBuf> {
        let revision = self.base.revision;
        let python = revision.place_to_write(&folder.join(&declared.python))?;
        let bin_folder = python.with_file_name("");
        let folder = revision.in_checkout(folder)?;
        let mut environment = self.common_variables();
        // An installer must find the base's environment, and never the one that the user has active.
        environment.prepend("PATH", [bin_folder.as_path()]);
        for name in
            ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON", "PIXI_PROJECT_MANIFEST"]
        {
            environment.set(name, None);
        }
        revision.entry.folder(format!("environment-{:016x}", hash((&declared.command, &folder))), |_| {
            (self.base.work_tree.log)(&format!(
                "making the Python environment of {} with `{}`",
                revision.label,
                printable(&declared.command)
            ));
            let command = || shell(&declared.command, &folder, &environment);
            TimedCommand { name: &declared.command, command: &command, timeout: self.base.new.settings.timeout }
                .run()?;
            ensure!(python.is_file(), "`{}` did not make {}", declared.command, declared.python.display());
            Ok(())
        })?;
        Ok(bin_folder)
    }

    /// Returns the variables that every command in the checkout gets.
    fn common_variables(&self) -> Environment {
        let revision = self.base.revision;
        let mut environment = self.base.runtime.base_environment(revision).for_a_tool();
        // A command that runs Cargo must not build into the work tree's folder.
        let own = revision.entry.path.join("cargo");
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] {
            environment.set(name, environment.get(name).map(|_| own.clone().into()));
        }
        // From Cargo 1.91 on, this keeps the two sides' builds apart even if a configuration file names the target
        // folder.
        environment.set("CARGO_BUILD_BUILD_DIR", Some(own.join("{workspace-path-hash}").into()));
        // uv would otherwise bring the user's environment into line with the base's lock file.
        environment.set("UV_PROJECT_ENVIRONMENT", None);
        environment
    }

    /// Fails if the packages have changed, and the base's command called another Python than the one on the `PATH`,
    /// since both sides would then use the same packages. A command that reads the changed declaration passes, because
    /// it installs the packages itself, as `uv run` does.
    pub fn check_python_of(&self, recipe: &Recipe, reads: &Reads) -> Result<()> {
        let Some(site) = reads.python.as_ref().and_then(|python| python.other_site.as_ref()) else { return Ok(()) };
        let Some(changed) = self.changed_declarations()? else { return Ok(()) };
        ensure!(
            reads.seen(recipe).any(|(path, _)| changed.contains(&path)),
            "its Python packages differ, but `{}` would use those in {site} on both sides. \
             Activate that environment, and have the command call `python3` from the PATH",
            recipe.command
        );
        Ok(())
    }

    /// Describes the base's Python, if it has been given an environment of its own.
    pub fn own_python(&self) -> Result<Option<Rc<Python>>> {
        self.own_bin_folder.known(&()).flatten().map(|_| self.python()).transpose()
    }

    /// Describes how the base's packages differ from the user's, if it got an environment of its own.
    pub fn differences(&self) -> Result<Option<String>> {
        let Some(old) = self.own_python()? else { return Ok(None) };
        let new = self.users_python()?;
        Ok(describe_packages(&old, &new, &self.packages_used(&new)))
    }
}

/// Describes how the packages of two environments differ, if they do. Those that a model has `used` come first.
pub fn describe_packages(old: &Python, new: &Python, used: &BTreeSet<String>) -> Option<String> {
    // An upgrade of PyTorch brings a dozen of CUDA's packages, which would crowd it out of the list.
    let rank = |name: &&String| (!used.contains(*name), name.starts_with("nvidia-") || name.starts_with("cuda-"));
    let names = new.packages.keys().chain(old.packages.keys()).unique().sorted_by_key(rank);
    let packages = names.filter_map(|name| describe_change(name, old.packages.get(name), new.packages.get(name)));
    let interpreter = (old.version != new.version).then(|| format!("Python {} → {}", old.version, new.version));
    let changed = abridged(interpreter.into_iter().chain(packages));
    (!changed.is_empty()).then(|| format!("packages: {changed}"))
}

/// Describes how one package differs between two environments, or returns `None` if it is the same in both.
fn describe_change(name: &str, old: Option<&Package>, new: Option<&Package>) -> Option<String> {
    let version = |package: Option<&Package>| package.map_or("none".to_owned(), |package| package.version.clone());
    match old.zip(new) {
        Some((old, new)) if old.fingerprint == new.fingerprint => None,
        Some((old, new)) if old.version == new.version => Some(format!("{name} {} (other files)", new.version)),
        _ => Some(format!("{name} {} → {}", version(old), version(new))),
    }
}

impl BuildTools for BaseTools<'_> {
    fn forget_python(&self) {
        self.python.forget();
    }

    fn environment(&self) -> Result<Environment> {
        let revision = self.base.revision;
        let users = self.users_python()?;
        let mut environment = self.common_variables();
        if let Some(bin_folder) = self.own_bin_folder()? {
            environment.prepend("PATH", [bin_folder.as_path()]);
            environment.set("VIRTUAL_ENV", bin_folder.parent().map(Into::into));
            let search_path = environment.get("PYTHONPATH").unwrap_or_default();
            let others = std::env::split_paths(&search_path).filter(|folder| !users.sites.contains(folder));
            environment.set_paths("PYTHONPATH", others.collect_vec());
        }
        // The repository's own packages come from the checkout, even if the work tree's are installed.
        let installed = users.search_path.iter().filter(|folder| !users.sites.contains(folder)).cloned();
        let imported = self.files_read().filter_map(|(recipe, path)| import_root(recipe, &path).map(Path::to_owned));
        let roots = imported.chain(installed).unique().filter(|folder| is_source_of(revision.root(), folder));
        let roots: Vec<PathBuf> = roots.map(|folder| revision.in_checkout(&folder)).try_collect()?;
        environment.prepend("PYTHONPATH", roots.iter().map(PathBuf::as_path));
        Ok(environment)
    }

    fn python(&self) -> Result<Rc<Python>> {
        self.python.get((), || match self.own_bin_folder()? {
            Some(_) => Python::on_the_path(&self.environment()?, &self.base.revision.checkout()?).map(Rc::new),
            None => self.users_python(),
        })
    }
}
