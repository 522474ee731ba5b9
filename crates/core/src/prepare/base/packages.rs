//! Works out which Python packages a change replaces, and makes an environment in which the base has its own of those.
//!
//! Packages can change through a requirements or lock file, a pin in a script, `.python-version`, or the sources of a
//! local package. This file also checks that the user's Python has what the change asks for, since the candidate is
//! exported with that one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::state::Base;
use crate::model::Sides;
use crate::prepare::changed_files::is_prose;
use crate::prepare::script_pins::changed_pins;
use crate::profile::PythonEnvironment;
use crate::python::declarations::{Declaration, DeclarationKind};
use crate::python::overlay::Overlay;
use crate::python::pins::Pins;
use crate::python::{Package, PinResolver, Python, Uv, canonical_name, required_name};
use crate::util::files;

const ENVIRONMENT_EXAMPLE: &str = PythonEnvironment::EXAMPLE;

/// The files that declare Python packages, sorted by whether the change touches them.
pub struct PackageChange<'a> {
    base: &'a Base<'a>,
    /// The base's versions of the declarations that were edited or removed.
    old: Vec<Declaration>,
    /// The work tree's versions of the declarations that were edited or added.
    new: Vec<Declaration>,
    unchanged: Vec<Declaration>,
}

/// One declaration, and the packages that it resolves to.
struct Resolved<'a> {
    declaration: &'a Declaration,
    pins: Pins,
}

/// Returns a version in a form for comparing: without trailing zeros, and without a build such as `+cpu`, which depends
/// on the index that it came from.
fn comparable(version: &str) -> &str {
    let comparable = version.split('+').next().unwrap_or(version);
    comparable.trim_end_matches(".0")
}

/// Returns the version that a `.python-version` among `side` asks for, unless `python` is that version.
fn other_interpreter(side: &[Declaration], python: &Python) -> Option<String> {
    let text = &side.iter().find(|file| file.kind == DeclarationKind::Interpreter)?.text;
    let wanted = text.lines().map(str::trim).find(|line| line.starts_with(|first: char| first.is_ascii_digit()))?;
    (!format!("{}.", python.version).starts_with(&format!("{wanted}."))).then(|| wanted.to_owned())
}

impl<'a> PackageChange<'a> {
    /// Compares the declarations in each of `folders` and above them.
    pub fn new(base: &'a Base<'a>, folders: &[PathBuf]) -> Result<Self> {
        let Sides { baseline, candidate } = base.revision.python_declarations(folders)?;
        let (unchanged, old): (Vec<_>, Vec<_>) = baseline.into_iter().partition(|file| candidate.contains(file));
        let new = candidate.into_iter().filter(|file| !unchanged.contains(file)).collect();
        Ok(Self { base, old, new, unchanged })
    }

    /// Returns the paths of the declarations that differ.
    pub fn changed_files(&self) -> Vec<PathBuf> {
        self.old.iter().chain(&self.new).map(|file| file.path.clone()).unique().collect()
    }

    /// Makes the base's environment and returns its folder, or returns `None` if the user's `python` serves.
    ///
    /// `used` are the packages that the candidate's builds used. With `is_needed_anyway`, an environment is made even
    /// if its packages are the same.
    pub fn make_environment(
        mut self,
        python: &Python,
        used: &BTreeSet<String>,
        is_needed_anyway: bool,
    ) -> Result<Option<PathBuf>> {
        let work_tree = self.base.work_tree;
        let revision = self.base.revision;
        if python.version.is_empty() {
            return Ok(None);
        }
        if let Some(other) = self.old.iter().chain(&self.new).find(|file| file.kind == DeclarationKind::OtherTool) {
            let name = revision.name_of(&other.path);
            bail!(
                "{name} has changed, and only its own tool can install it. Say how, as in environment = {ENVIRONMENT_EXAMPLE}"
            );
        }
        if let Some(wanted) = other_interpreter(&self.new, python) {
            bail!(
                "this change asks for Python {wanted}, but the PATH has {}, so it would not be measured",
                python.version
            );
        }
        self.add_pins_in_scripts(python, used)?;
        let mut overlay = Overlay { interpreter: other_interpreter(&self.old, python), ..Overlay::default() };
        self.add_local_packages(&mut overlay, python, used)?;
        // A base that declared no packages ran on whatever the machine had, so it has no releases of its own.
        let has_releases = self.old.iter().chain(&self.unchanged).any(|file| file.kind != DeclarationKind::Interpreter);
        let may_differ = has_releases && !self.changed_files().is_empty();
        if overlay.is_empty() && !may_differ && !is_needed_anyway {
            return Ok(None);
        }
        let uv = Uv::find(self.base.new.settings.timeout, work_tree.log)?;
        if may_differ {
            self.add_releases(&mut overlay, &PinResolver { uv: &uv, python, cache: work_tree.cache }, used)?;
        }
        let announce = || (work_tree.log)(&format!("making the Python environment of {} with uv", revision.label));
        let project = revision.in_checkout(&self.base.old.folder)?;
        (is_needed_anyway || !overlay.is_empty())
            .then(|| overlay.make(python, &uv, &project, work_tree.cache, &announce))
            .transpose()
    }

    /// Treats a changed pin in a `Dockerfile` or a workflow as a declaration, if the export uses that package and the
    /// user's Python has the pinned version.
    fn add_pins_in_scripts(&mut self, python: &Python, used: &BTreeSet<String>) -> Result<()> {
        let declared = self.changed_files();
        for pin in changed_pins(self.base.revision)?.into_iter().filter(|pin| !declared.contains(&pin.file)) {
            if used.contains(&pin.package)
                && comparable(&python.packages[&pin.package].version) == comparable(&pin.new_version)
            {
                let declaration = |version: &str| Declaration {
                    path: pin.file.clone(),
                    kind: DeclarationKind::Project,
                    text: format!("{}=={version}", pin.package),
                };
                self.old.push(declaration(&pin.old_version));
                self.new.push(declaration(&pin.new_version));
            }
        }
        Ok(())
    }

    /// Has the base install its own version of each package that came from a changed folder or wheel of the repository.
    fn add_local_packages(&self, overlay: &mut Overlay, python: &Python, used: &BTreeSet<String>) -> Result<()> {
        for (name, package) in python.packages.iter().filter(|(name, _)| used.contains(*name)) {
            let Some(source) = self.changed_source_of(name, package) else { continue };
            self.check_is_current(name, package)?;
            let copy = self.base.revision.in_checkout(source)?;
            if copy.exists() {
                overlay.local.push(copy);
                overlay.left_out.insert(name.clone());
            }
        }
        Ok(())
    }

    /// Returns the folder or wheel in the repository that a package was installed from, if the change touches it.
    fn changed_source_of<'b>(&'b self, name: &str, package: &'b Package) -> Option<&'b PathBuf> {
        let revision = self.base.revision;
        let may_be_part_of_it = |path: &&PathBuf| match path.extension().is_some_and(|extension| extension == "py") {
            true => {
                path.ends_with("setup.py") || path.iter().any(|part| package.top_level.iter().any(|top| part == &**top))
            }
            false => !is_prose(revision.root(), path),
        };
        let has_changed =
            |folder: &&PathBuf| revision.changed_paths().filter(may_be_part_of_it).any(|path| path.starts_with(folder));
        let is_its_wheel = |path: &&PathBuf| {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let mut parts = file.strip_suffix(".whl").unwrap_or_default().split('-');
            parts.next().map(canonical_name).as_deref() == Some(name) && parts.next() == Some(&package.version)
        };
        let folder = package.source_folder.as_ref().filter(has_changed);
        folder.or_else(|| revision.changed_paths().find(is_its_wheel)).filter(|path| path.starts_with(revision.root()))
    }

    /// Fails if a local package was installed before its sources last changed. The candidate would otherwise be
    /// exported without the change.
    fn check_is_current(&self, name: &str, package: &Package) -> Result<()> {
        let Some(folder) = &package.source_folder else { return Ok(()) };
        let revision = self.base.revision;
        for file in package.files() {
            let installed = package.metadata.with_file_name(&file);
            let mut sources = revision.changed_paths().filter(|path| path.starts_with(folder));
            if let Some(source) =
                sources.find(|path| path.ends_with(&file) && !files::have_same_bytes(path, &installed))
            {
                let source = revision.name_of(source);
                bail!("the installed `{name}` is older than {source}; install it again, or install it as editable");
            }
        }
        Ok(())
    }

    /// Returns the packages whose lines of requirements differ. Their installed releases say nothing about the base.
    fn edited_requirements(&self) -> BTreeSet<String> {
        let lines = |side: &[Declaration]| -> BTreeSet<String> {
            side.iter()
                .filter(|file| !file.kind.is_lock())
                .flat_map(|file| file.text.lines())
                .map(str::to_owned)
                .collect()
        };
        lines(&self.old).symmetric_difference(&lines(&self.new)).map(|line| required_name(line)).collect()
    }

    /// Has the base install its own release of each package that the two sides resolve differently.
    fn add_releases(&self, overlay: &mut Overlay, resolver: &PinResolver, used: &BTreeSet<String>) -> Result<()> {
        let in_checkout = |path: &Path| self.base.revision.in_checkout(path);
        let old_files = self.resolve(&self.old, &in_checkout, &self.edited_requirements(), resolver)?;
        let new_files = self.resolve(&self.new, &|path| Ok(path.to_owned()), &BTreeSet::new(), resolver)?;
        let mut old = merged(&old_files, &self.new);
        let mut new = merged(&new_files, &self.old);
        // Another interpreter needs every package, and a package that one file gains or loses may be in another too.
        if overlay.interpreter.is_some() || !old.packages.keys().eq(new.packages.keys()) {
            for pins in self.unchanged_pins(resolver) {
                old.add(pins.clone());
                new.add(pins);
            }
        }

        let names = old.packages.keys().chain(new.packages.keys());
        let changed: BTreeSet<String> =
            names.filter(|name| old.releases(name) != new.releases(name)).cloned().collect();
        for name in used {
            self.check_is_installed(name, &changed, &new, resolver.python)?;
        }

        let is_installed = |name: &str| resolver.python.packages.contains_key(name);
        // A package that the work tree declares and has not installed is of no use to either side.
        let replaced: BTreeSet<&String> =
            changed.iter().filter(|name| is_installed(name) || !new.packages.contains_key(*name)).collect();
        overlay.left_out.extend(replaced.iter().filter(|name| is_installed(name)).map(|name| name.to_string()));
        // A lock file also has extras that nobody installed, but all that a requirements file resolves to is needed.
        let is_required = |name: &String| {
            let mut requirements =
                old_files.iter().filter(|file| file.declaration.kind == DeclarationKind::Requirements);
            requirements.any(|file| file.pins.packages.contains_key(name))
        };
        let must_be_installed = |name: &String| match is_installed(name) {
            _ if replaced.contains(name) => true,
            // An unchanged package is linked, unless it was compiled for another interpreter.
            true => overlay.interpreter.is_some(),
            false => !replaced.is_empty() && is_required(name),
        };
        old.packages.retain(|name, _| must_be_installed(name));
        overlay.releases = old;
        Ok(())
    }

    /// Resolves the unchanged declarations. One that fails, as one for another kind of machine does, cannot be what was
    /// installed here, and is passed over.
    fn unchanged_pins(&self, resolver: &PinResolver) -> Vec<Pins> {
        let files = self.unchanged.iter().filter(|file| lists_packages(file));
        files.filter_map(|file| resolver.pins(file, &file.path, &BTreeSet::new()).ok()).collect()
    }

    /// Resolves each of one side's declarations. `locate` says where that side has a file on disk, and `afresh` are the
    /// packages whose installed releases are not to be preferred.
    fn resolve<'b>(
        &self,
        side: &'b [Declaration],
        locate: &dyn Fn(&Path) -> Result<PathBuf>,
        afresh: &BTreeSet<String>,
        resolver: &PinResolver,
    ) -> Result<Vec<Resolved<'b>>> {
        let resolve = |declaration: &'b Declaration| {
            let name = self.base.revision.name_of(&declaration.path);
            let advice =
                || format!("cannot resolve {name}; if uv cannot install it, set environment = {ENVIRONMENT_EXAMPLE}");
            let pins = resolver.pins(declaration, &locate(&declaration.path)?, afresh).with_context(advice)?;
            Ok(Resolved { declaration, pins })
        };
        side.iter().filter(|file| lists_packages(file)).map(resolve).collect()
    }

    /// Fails if the change asks for another release of a package than the user's Python has. The candidate would
    /// otherwise be exported without the change. `changed` are the packages that the two sides resolve differently.
    fn check_is_installed(&self, name: &str, changed: &BTreeSet<String>, new: &Pins, python: &Python) -> Result<()> {
        let installed = &python.packages[name].version;
        let wanted = new.versions(name).collect_vec();
        if wanted.is_empty() || wanted.iter().any(|version| comparable(version) == comparable(installed)) {
            return Ok(());
        }
        // A lock file may also change a release that belongs to none of the extras that were resolved.
        let locked = |side: &[Declaration]| {
            let locks = side.iter().filter(|file| file.kind.is_lock());
            locks.flat_map(|lock| lock.requirements_for(|package| package == name)).flatten().collect_vec()
        };
        ensure!(
            !changed.contains(name) && locked(&self.old) == locked(&self.new),
            "this change asks for {name} {}, but {} has {installed}, so the change would not be measured. \
             Install the change's packages there first",
            wanted.join(" or "),
            python.executable.display()
        );
        Ok(())
    }
}

/// Whether uv can resolve a declaration to packages.
fn lists_packages(declaration: &Declaration) -> bool {
    !matches!(declaration.kind, DeclarationKind::Interpreter | DeclarationKind::OtherTool)
}

/// Joins the pins of all of one side's files. Where they disagree, a lock file or a line that the other side lacks
/// counts before a file that only happens to need the same package.
fn merged(resolved: &[Resolved], other_side: &[Declaration]) -> Pins {
    let mut all = Pins::default();
    for Resolved { declaration, pins } in resolved {
        let other_versions = other_side.iter().filter(|other| other.path == declaration.path);
        let other_lines: BTreeSet<&str> = other_versions.flat_map(|other| other.text.lines()).collect();
        let edited: BTreeSet<String> =
            declaration.text.lines().filter(|line| !other_lines.contains(line)).map(required_name).collect();
        let mut deliberate = pins.clone();
        deliberate.packages.retain(|name, _| declaration.kind.is_lock() || edited.contains(name));
        all.add(deliberate);
    }
    for file in resolved {
        all.add(file.pins.clone());
    }
    all
}
