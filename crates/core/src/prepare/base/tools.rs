//! The variables and the Python that the base's `build` runs with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Base;
use super::packages::PackageChange;
use crate::build::command::{Tool, shell};
use crate::build::{Built, Found, Reads, Recipe, Tools, is_generated, is_source_of};
use crate::executable::Environment;
use crate::profile::PythonEnvironment;
use crate::python::Python;
use crate::util::display::{abridged, printable};
use crate::util::hash::hash;
use crate::util::once::Once;
use crate::util::patterns::Glob;

pub struct BaseTools<'a> {
    base: &'a Base<'a>,
    /// The work tree's builds.
    present: &'a [(Recipe, Built)],
    /// The folder of the base's own interpreter, unless the work tree's serves.
    own_commands: Once<(), Option<PathBuf>>,
    python: Once<(), Rc<Python>>,
}

/// The folder that Python imports a source's package from. One that `pip install -e` made known is the work tree's.
fn import_root<'a>(recipe: &Recipe, source: &'a Path) -> Option<&'a Path> {
    let is_package = |folder: &Path| folder.join("__init__.py").exists();
    let mut folders = source.ancestors().skip(1).filter(|_| source.extension().is_some_and(|it| it == "py"));
    // A package in the usual `src` layout needs no `__init__.py`.
    match folders
        .clone()
        .find(|folder| folder.ends_with("src") && !recipe.folder.starts_with(folder) && !is_package(folder))
    {
        None if is_package(source.parent()?) => folders.find(|folder| !is_package(folder)),
        src => src,
    }
}

impl<'a> BaseTools<'a> {
    pub fn new(base: &'a Base<'a>, present: &'a [(Recipe, Built)]) -> Self {
        Self { base, present, own_commands: Once::default(), python: Once::default() }
    }

    fn users_python(&self) -> Result<Rc<Python>> {
        self.base.resolver.builder.python(&self.base.resolver.source.folder())
    }

    /// The files that the work tree's builds read, each with its recipe.
    fn files_read(&self) -> impl Iterator<Item = (&Recipe, PathBuf)> {
        self.present.iter().flat_map(|(recipe, built)| {
            let files = built.record.reads.all(recipe).filter(|(_, found)| matches!(found, Found::File(_)));
            files.map(move |(path, _)| (recipe, path))
        })
    }

    /// The packages that the work tree's builds used.
    fn packages_used(&self, python: &Python) -> BTreeSet<String> {
        let reads = self.present.iter().filter_map(|(_, built)| built.record.reads.python.as_ref());
        reads.flat_map(|reads| reads.packages(python)).collect()
    }

    /// A command that runs an installer must not be given the user's environment at the base.
    fn may_install(&self) -> bool {
        let mut reads = self.present.iter().filter_map(|(_, built)| built.record.reads.python.as_ref());
        reads.any(|reads| reads.may_install)
            || self.base.old.spec.settings.build.as_ref().is_some_and(|build| build.command.contains(" install"))
    }

    fn package_change(&self) -> Result<PackageChange<'_>> {
        let beside_sources = self.files_read().filter_map(|(_, path)| path.parent().map(Path::to_owned));
        let folders = beside_sources.chain([self.base.resolver.source.folder(), self.base.old.folder.clone()]);
        PackageChange::new(self.base, &folders.unique().collect_vec())
    }

    /// The `environment` that says how the base gets its packages, if any does. The change that adds the key speaks
    /// for the base too, if the base has any of its sources.
    fn declared(&self) -> Result<Option<(&'a PythonEnvironment, PathBuf)>> {
        if let Some(own) = &self.base.old.spec.settings.environment {
            return Ok(Some((own, self.base.old.folder.clone())));
        }
        let Some(present) = &self.base.now.settings.environment else { return Ok(None) };
        let folder = self.base.resolver.source.folder();
        for pattern in &present.sources {
            if Glob::within(&self.base.revision.in_checkout(&folder)?, pattern)?.files(is_generated).next().is_some() {
                return Ok(Some((present, folder)));
            }
        }
        Ok(None)
    }

    /// The changed files that say which packages to install. `None` if both sides are declared alike.
    fn changed_declarations(&self) -> Result<Option<Vec<PathBuf>>> {
        let Some((declared, folder)) = self.declared()? else {
            return Ok(Some(self.package_change()?.changed_files()).filter(|files| !files.is_empty()));
        };
        let present = self.base.now.settings.environment.as_ref();
        let patterns = declared.sources.iter().chain(present.iter().flat_map(|it| &it.sources));
        let globs: Vec<Glob> = patterns.map(|pattern| Glob::within(&folder, pattern)).try_collect()?;
        let changes = self.base.revision.changes.iter().map(|(path, _)| path.clone());
        let changed = changes.filter(|path| globs.iter().any(|glob| glob.covers(path))).collect_vec();
        Ok((!changed.is_empty() || present.is_none_or(|it| it.command != declared.command)).then_some(changed))
    }

    fn own_commands(&self) -> Result<Option<PathBuf>> {
        let make = || match self.declared()? {
            Some((declared, folder)) if self.may_install() || self.changed_declarations()?.is_some() => {
                self.install(declared, &folder).map(Some)
            }
            Some(_) => Ok(None),
            None => {
                let python = self.users_python()?;
                let made = self.package_change()?.make_environment(
                    &python,
                    &self.packages_used(&python),
                    self.may_install(),
                )?;
                Ok(made.map(|folder| folder.join("bin")))
            }
        };
        self.own_commands.get((), make).context("cannot give it its own Python packages")
    }

    /// Runs the command of an `environment` in the checkout. Returns the folder of its interpreter.
    fn install(&self, declared: &PythonEnvironment, folder: &Path) -> Result<PathBuf> {
        let revision = self.base.revision;
        let python = revision.place_to_write(&folder.join(&declared.python))?;
        let (commands, folder) = (python.with_file_name(""), revision.in_checkout(folder)?);
        let mut environment = self.shared_variables();
        // An installer must find the base's environment, and never the one that the user has active.
        environment.prepend("PATH", [commands.as_path()]);
        for name in
            ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON", "PIXI_PROJECT_MANIFEST"]
        {
            environment.set(name, None);
        }
        revision.entry.folder(format!("environment-{:016x}", hash((&declared.command, &folder))), |_| {
            (self.base.resolver.say)(&format!(
                "making the Python environment of {} with `{}`",
                revision.label,
                printable(&declared.command)
            ));
            let command = || shell(&declared.command, &folder, &environment);
            Tool { name: &declared.command, command: &command, timeout: self.base.now.settings.timeout }.run()?;
            ensure!(python.is_file(), "`{}` did not make {}", declared.command, declared.python.display());
            Ok(())
        })?;
        Ok(commands)
    }

    /// Those of any command in the checkout.
    fn shared_variables(&self) -> Environment {
        let revision = self.base.revision;
        let mut environment = self.base.runtimes.old_environment(revision).for_a_tool();
        // A command that runs Cargo must not build into the work tree's folder.
        let own = revision.entry.0.join("cargo");
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] {
            environment.set(name, environment.get(name).map(|_| own.clone().into()));
        }
        // From Cargo 1.91, this also parts the two where a configuration file names the folder.
        environment.set("CARGO_BUILD_BUILD_DIR", Some(own.join("{workspace-path-hash}").into()));
        // uv would otherwise bring the user's environment into line with the base's lock file.
        environment.set("UV_PROJECT_ENVIRONMENT", None);
        environment
    }

    /// A command that calls another Python than the one on the `PATH` gets the same packages on both sides, unless
    /// it reads their declaration and installs them itself, as `uv run` does.
    pub fn check_python_of(&self, recipe: &Recipe, reads: &Reads) -> Result<()> {
        let Some(site) = reads.python.as_ref().and_then(|it| it.other_site.as_ref()) else { return Ok(()) };
        let Some(changed) = self.changed_declarations()? else { return Ok(()) };
        ensure!(
            reads.seen(recipe).any(|(path, _)| changed.contains(&path)),
            "its Python packages differ, but `{}` would use those in {site} on both sides. \
             Activate that environment, and have the command call `python3` from the PATH",
            recipe.command
        );
        Ok(())
    }

    /// How the base's packages differ from the work tree's, if it got any of its own. Those that were used come first.
    pub fn differences(&self) -> Result<Vec<String>> {
        if self.own_commands.known(&()).flatten().is_none() {
            return Ok(Vec::new());
        }
        let (then, now) = (self.python()?, self.users_python()?);
        let used = self.packages_used(&now);
        let describe = |name: &String| match (then.packages.get(name), now.packages.get(name)) {
            (Some(old), Some(new)) if old.fingerprint == new.fingerprint => None,
            (Some(old), Some(new)) if old.version == new.version => {
                Some(format!("{name} {} (other files)", new.version))
            }
            (old, new) => {
                let [old, new] = [old, new].map(|package| package.map_or("none", |it| &it.version));
                Some(format!("{name} {old} → {new}"))
            }
        };
        let names = now.packages.keys().chain(then.packages.keys()).unique().sorted_by_key(|it| !used.contains(*it));
        let interpreter = (then.version != now.version).then(|| format!("Python {} → {}", then.version, now.version));
        let changed = abridged(interpreter.into_iter().chain(names.filter_map(describe)));
        Ok(Vec::from_iter((!changed.is_empty()).then(|| format!("packages: {changed}"))))
    }
}

impl Tools for BaseTools<'_> {
    fn forget_python(&self) {
        self.python.forget();
    }

    fn environment(&self) -> Result<Environment> {
        let (revision, users) = (self.base.revision, self.users_python()?);
        let mut environment = self.shared_variables();
        if let Some(commands) = self.own_commands()? {
            environment.prepend("PATH", [commands.as_path()]);
            environment.set("VIRTUAL_ENV", commands.parent().map(Into::into));
            let search_path = environment.get("PYTHONPATH").unwrap_or_default();
            let others = std::env::split_paths(&search_path).filter(|folder| !users.sites.contains(folder));
            environment.set_paths("PYTHONPATH", others.collect_vec());
        }
        // The repository's own packages come from the checkout, even if the work tree's are installed.
        let installed = users.search_path.iter().filter(|it| !users.sites.contains(it)).cloned();
        let imported = self.files_read().filter_map(|(recipe, path)| import_root(recipe, &path).map(Path::to_owned));
        let roots = imported.chain(installed).unique().filter(|folder| is_source_of(revision.root(), folder));
        let roots: Vec<PathBuf> = roots.map(|folder| revision.in_checkout(&folder)).try_collect()?;
        environment.prepend("PYTHONPATH", roots.iter().map(PathBuf::as_path));
        Ok(environment)
    }

    fn python(&self) -> Result<Rc<Python>> {
        self.python.get((), || match self.own_commands()? {
            Some(_) => Python::on_the_path(&self.environment()?, &self.base.revision.checkout()?).map(Rc::new),
            None => self.users_python(),
        })
    }
}
