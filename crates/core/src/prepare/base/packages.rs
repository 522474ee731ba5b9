//! Works out which Python packages a change replaces, and gives the base an environment with its own of those.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::Base;
use crate::prepare::code::is_prose;
use crate::prepare::script_pins::changed_pins;
use crate::profile::PythonEnvironment;
use crate::python::declarations::{Declaration, Kind, name_in};
use crate::python::overlay::Overlay;
use crate::python::pins::{Pins, Resolver};
use crate::python::{Package, Python, Uv, canonical_name};
use crate::util::files;

const EXAMPLE: &str = PythonEnvironment::EXAMPLE;

/// The declarations of both sides.
pub struct PackageChange<'a> {
    base: &'a Base<'a>,
    /// The base's that the work tree does not have as they were.
    then: Vec<Declaration>,
    /// The work tree's that the base did not have as they are.
    now: Vec<Declaration>,
    unchanged: Vec<Declaration>,
}

/// A version without the build that follows a `+`, which depends on the index that it came from.
fn public(version: &str) -> &str {
    let public = version.split('+').next().unwrap_or(version);
    public.trim_end_matches(".0")
}

/// The version that one side's changed `.python-version` asks for, if `python` is another.
fn other_interpreter(side: &[Declaration], python: &Python) -> Option<String> {
    let text = &side.iter().find(|it| it.kind == Kind::Interpreter)?.text;
    let wanted = text.lines().map(str::trim).find(|line| line.starts_with(|first: char| first.is_ascii_digit()))?;
    (!format!("{}.", python.version).starts_with(&format!("{wanted}."))).then(|| wanted.to_owned())
}

impl<'a> PackageChange<'a> {
    /// It takes the declarations in each of `folders` and above them.
    pub fn new(base: &'a Base<'a>, folders: &[PathBuf]) -> Result<Self> {
        let [then, now] = base.revision.python_declarations(folders)?;
        let (unchanged, then): (Vec<_>, Vec<_>) = then.into_iter().partition(|old| now.contains(old));
        let now = now.into_iter().filter(|new| !unchanged.contains(new)).collect();
        Ok(Self { base, then, now, unchanged })
    }

    pub fn changed_files(&self) -> Vec<PathBuf> {
        self.then.iter().chain(&self.now).map(|it| it.path.clone()).unique().collect()
    }

    /// The base's environment, unless the user's `python` serves. `used` are the packages that the work tree's builds used.
    /// With `is_needed_anyway`, it is made even if it has the same packages.
    pub fn make_environment(
        mut self,
        python: &Python,
        used: &BTreeSet<String>,
        is_needed_anyway: bool,
    ) -> Result<Option<PathBuf>> {
        let (resolver, revision) = (self.base.resolver, self.base.revision);
        if python.version.is_empty() {
            return Ok(None);
        }
        if let Some(other) = self.then.iter().chain(&self.now).find(|it| it.kind == Kind::OtherTool) {
            let name = revision.name_of(&other.path);
            bail!("{name} has changed, and only its own tool can install it. Say how, as in environment = {EXAMPLE}");
        }
        if let Some(wanted) = other_interpreter(&self.now, python) {
            bail!(
                "this change asks for Python {wanted}, but the PATH has {}, so it would not be measured",
                python.version
            );
        }
        self.add_pins_in_scripts(python, used)?;
        let mut overlay = Overlay { interpreter: other_interpreter(&self.then, python), ..Overlay::default() };
        self.add_local_packages(&mut overlay, python, used)?;
        // A base that declared nothing ran on whatever the machine had.
        let has_releases = self.then.iter().chain(&self.unchanged).any(|it| it.kind != Kind::Interpreter);
        let may_differ = has_releases && !self.changed_files().is_empty();
        if overlay.is_empty() && !may_differ && !is_needed_anyway {
            return Ok(None);
        }
        let uv = Uv::find(self.base.now.settings.timeout, resolver.say)?;
        if may_differ {
            self.add_releases(&mut overlay, &Resolver { uv: &uv, python, cache: resolver.cache }, used)?;
        }
        let announce = || (resolver.say)(&format!("making the Python environment of {} with uv", revision.label));
        let project = revision.in_checkout(&self.base.old.folder)?;
        (is_needed_anyway || !overlay.is_empty())
            .then(|| overlay.make(python, &uv, &project, resolver.cache, &announce))
            .transpose()
    }

    /// A pin in a `Dockerfile` or a workflow counts as a declaration if the work tree's Python follows it.
    fn add_pins_in_scripts(&mut self, python: &Python, used: &BTreeSet<String>) -> Result<()> {
        let declared = self.changed_files();
        for pin in changed_pins(self.base.revision)?.into_iter().filter(|pin| !declared.contains(&pin.file)) {
            if used.contains(&pin.package) && public(&python.packages[&pin.package].version) == public(&pin.now) {
                let [then, now] = [&pin.then, &pin.now].map(|version| Declaration {
                    path: pin.file.clone(),
                    kind: Kind::Project,
                    text: format!("{}=={version}", pin.package),
                });
                self.then.push(then);
                self.now.push(now);
            }
        }
        Ok(())
    }

    /// Packages that were installed as copies of a folder or a wheel of the repository, which has changed.
    fn add_local_packages(&self, overlay: &mut Overlay, python: &Python, used: &BTreeSet<String>) -> Result<()> {
        let revision = self.base.revision;
        for (name, package) in python.packages.iter().filter(|(name, _)| used.contains(*name)) {
            let changed = || revision.changes.iter().map(|(path, _)| path);
            let is_its_wheel = |path: &&PathBuf| {
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                let mut parts = file.strip_suffix(".whl").unwrap_or_default().split('-');
                parts.next().map(canonical_name).as_ref() == Some(name) && parts.next() == Some(&package.version)
            };
            let may_be_part_of_it = |path: &&PathBuf| match path.extension().is_some_and(|it| it == "py") {
                true => {
                    path.ends_with("setup.py")
                        || path.iter().any(|part| package.top_level.iter().any(|it| part == &**it))
                }
                false => !is_prose(revision, path),
            };
            let has_changed =
                |folder: &&PathBuf| changed().filter(may_be_part_of_it).any(|path| path.starts_with(folder));
            let folder = package.source_folder.as_ref().filter(has_changed);
            let source = folder.or_else(|| changed().find(is_its_wheel)).filter(|it| it.starts_with(revision.root()));
            let Some(source) = source else { continue };
            self.check_is_current(name, package)?;
            let copy = revision.in_checkout(source)?;
            if copy.exists() {
                overlay.local.push(copy);
                overlay.left_out.insert(name.clone());
            }
        }
        Ok(())
    }

    /// The work tree's side would otherwise be made by the package as it was before the change.
    fn check_is_current(&self, name: &str, package: &Package) -> Result<()> {
        let (Some(folder), revision) = (&package.source_folder, self.base.revision) else { return Ok(()) };
        for file in package.files() {
            let installed = package.metadata.with_file_name(&file);
            let mut sources = revision.changes.iter().map(|(path, _)| path).filter(|it| it.starts_with(folder));
            if let Some(source) = sources.find(|it| it.ends_with(&file) && !files::have_same_bytes(it, &installed)) {
                let source = revision.name_of(source);
                bail!("the installed `{name}` is older than {source}; install it again, or install it as editable");
            }
        }
        Ok(())
    }

    /// The names on the lines of requirements that differ. What is installed of those says nothing about the base.
    fn edited_requirements(&self) -> BTreeSet<String> {
        let [then, now] = [&self.then, &self.now].map(|side| {
            side.iter().filter(|it| !it.kind.is_lock()).flat_map(|it| it.text.lines()).collect::<BTreeSet<_>>()
        });
        then.symmetric_difference(&now).map(|line| name_in(line)).collect()
    }

    /// The packages that the base declares in other releases than the work tree does.
    fn add_releases(&self, overlay: &mut Overlay, resolver: &Resolver, used: &BTreeSet<String>) -> Result<()> {
        let (revision, installed) = (self.base.revision, &resolver.python.packages);
        let in_checkout = |path: &Path| revision.in_checkout(path);
        let of_the_base = self.resolve(&self.then, &in_checkout, &self.edited_requirements(), resolver)?;
        let of_the_work_tree = self.resolve(&self.now, &|path| Ok(path.to_owned()), &BTreeSet::new(), resolver)?;
        let mut then = merged(&of_the_base, &self.now);
        let mut now = merged(&of_the_work_tree, &self.then);
        if overlay.interpreter.is_some() || !then.0.keys().eq(now.0.keys()) {
            // A package that one file gains or loses may be declared by another. One that cannot be resolved here,
            // as for another kind of machine, is not what was installed.
            let others = self.unchanged.iter().filter(|it| lists_packages(it));
            for pins in others.filter_map(|it| resolver.pins(it, &it.path, &BTreeSet::new()).ok()) {
                then.add(pins.clone());
                now.add(pins);
            }
        }

        let names = then.0.keys().chain(now.0.keys());
        let changed: BTreeSet<String> = names.filter(|it| then.releases(it) != now.releases(it)).cloned().collect();
        for name in used {
            self.check_is_installed(name, changed.contains(name), &now, resolver.python)?;
        }

        // A package that the work tree declares and has not installed is of no use to either side.
        let is_replaced = |name: &&String| installed.contains_key(*name) || !now.0.contains_key(*name);
        let replaced: BTreeSet<&String> = changed.iter().filter(is_replaced).collect();
        overlay.left_out.extend(replaced.iter().filter(|it| installed.contains_key(**it)).map(|it| it.to_string()));
        // A lock file also has extras that nobody installed, but all that a requirements file resolves to is needed.
        let is_required = |name: &String| {
            of_the_base.iter().any(|(it, pins)| it.kind == Kind::Requirements && pins.0.contains_key(name))
        };
        then.0.retain(|name, _| match installed.contains_key(name) {
            _ if replaced.contains(name) => true,
            true => overlay.interpreter.is_some(),
            false => !replaced.is_empty() && is_required(name),
        });
        overlay.releases = then;
        Ok(())
    }

    /// The pins of each of one side's declarations. `locate` says where that side has a file.
    fn resolve<'b>(
        &self,
        side: &'b [Declaration],
        locate: &dyn Fn(&Path) -> Result<PathBuf>,
        afresh: &BTreeSet<String>,
        resolver: &Resolver,
    ) -> Result<Vec<(&'b Declaration, Pins)>> {
        let resolve = |declaration: &'b Declaration| {
            let name = self.base.revision.name_of(&declaration.path);
            let advice = || format!("cannot resolve {name}; if uv cannot install it, set environment = {EXAMPLE}");
            Ok((declaration, resolver.pins(declaration, &locate(&declaration.path)?, afresh).with_context(advice)?))
        };
        side.iter().filter(|it| lists_packages(it)).map(resolve).collect()
    }

    /// The work tree's side would otherwise be made by a release that the change does not ask for.
    fn check_is_installed(&self, name: &str, has_changed: bool, now: &Pins, python: &Python) -> Result<()> {
        let (has, wanted) = (&python.packages[name].version, now.versions(name).collect_vec());
        if wanted.is_empty() || wanted.iter().any(|version| public(version) == public(has)) {
            return Ok(());
        }
        // A lock file may also change a release that belongs to none of the extras that were resolved.
        let locked = |side: &[Declaration]| {
            let locks = side.iter().filter(|it| it.kind.is_lock());
            locks.flat_map(|lock| lock.wanted(|it| it == name)).flatten().collect_vec()
        };
        ensure!(
            !has_changed && locked(&self.then) == locked(&self.now),
            "this change asks for {name} {}, but {} has {has}, so the change would not be measured. \
             Install the change's packages there first",
            wanted.join(" or "),
            python.executable.display()
        );
        Ok(())
    }
}

fn lists_packages(declaration: &Declaration) -> bool {
    !matches!(declaration.kind, Kind::Interpreter | Kind::OtherTool)
}

/// One side's pins from all of its files. A lock file, or a line that the other side lacks, counts before a file
/// that only happens to need the same package.
fn merged(resolved: &[(&Declaration, Pins)], other_side: &[Declaration]) -> Pins {
    let mut all = Pins::default();
    for (declaration, pins) in resolved {
        let counterparts = other_side.iter().filter(|other| other.path == declaration.path);
        let their_lines: BTreeSet<&str> = counterparts.flat_map(|other| other.text.lines()).collect();
        let edited: BTreeSet<String> =
            declaration.text.lines().filter(|it| !their_lines.contains(it)).map(name_in).collect();
        let mut deliberate = pins.clone();
        deliberate.0.retain(|name, _| declaration.kind.is_lock() || edited.contains(name));
        all.add(deliberate);
    }
    resolved.iter().for_each(|(_, pins)| all.add(pins.clone()));
    all
}
