//! Finds what a change does to a worker apart from its model and code: the version of tch, the `[env]` of Cargo's
//! configuration, and the native libraries that variables name.
//!
//! Any of these can make a model slower, so each is listed as a difference between the sides. This file also gives the
//! variables with which the base's commands and workers are started, so that they get the base's own.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cargo_variables::CargoVariables;
use super::library_paths::{chooses_libtorch, library_paths, replaced_libraries};
use super::revision::Revision;
use crate::build::TOOL_FOLDERS;
use crate::executable::{Environment, LockedPackage};
use crate::model::Sides;
use crate::python::declarations::ReadText;
use crate::util::files;
use crate::util::git::HOOK_VARIABLES;

/// The Rust bindings to libtorch. Each release of them needs one release of PyTorch.
const TCH_PACKAGES: [&str; 2] = ["tch", "torch-sys"];

/// How the runtime of the base differs from that of the work tree.
pub struct RuntimeChange {
    variables: Sides<CargoVariables>,
    /// The locked versions of tch, if they or their sources differ.
    tch_versions: Option<Sides<String>>,
    /// The names of the changed files in the repository's own copy of tch, if it has any.
    edits_to_tch: Option<String>,
    libraries: Vec<ReplacedLibrary>,
    /// The folder that the test's package had at the base.
    pub old_package: PathBuf,
}

/// A library in the repository that the change replaces.
struct ReplacedLibrary {
    /// The variable that leads to it.
    variable: &'static str,
    /// The line that lists it among the differences.
    description: String,
}

impl RuntimeChange {
    /// `package` is the folder of the test's package, and `old_folder` held the profile file at the base.
    pub fn read(revision: &Revision, package: &Path, old_folder: &Path) -> Result<Self> {
        let root = revision.root();
        let old_package = package_at_base(revision, package, old_folder);
        let at_base: ReadText = &|path| revision.text(path);
        let lock_files = Sides {
            baseline: nearest_lock_file(old_package, root, at_base)?,
            candidate: nearest_lock_file(package, root, &files::read_text)?,
        };
        let variables = Sides {
            baseline: CargoVariables::read(old_package, root, at_base)?,
            candidate: CargoVariables::read(package, root, &files::read_text)?,
        };
        let edits_to_tch = revision.names_of(revision.changed_paths().filter(|path| is_part_of_tch(path, root)));
        let libraries = replaced_libraries(revision).into_iter().map(|library| ReplacedLibrary {
            variable: library.variable,
            description: format!("runtime library: {}", revision.name_of(&library.path)),
        });
        Ok(Self {
            variables,
            tch_versions: changed_tch_versions(&lock_files),
            edits_to_tch: Some(edits_to_tch).filter(|names| !names.is_empty()),
            libraries: libraries.collect(),
            old_package: old_package.to_owned(),
        })
    }

    /// Returns the digest of the base's `[env]`, under which its cached builds are kept.
    pub fn base_variables_digest(&self) -> String {
        self.variables.baseline.digest()
    }

    /// Whether the base's value of `variable` leads to another library than the work tree's does.
    pub fn replaces_library(&self, variable: &str) -> bool {
        self.libraries.iter().any(|library| library.variable == variable)
            || self.changed_variables().any(|name| name == variable)
    }

    /// Describes the differences for which the base needs a program of its own.
    pub fn differences_needing_a_build(&self) -> Vec<String> {
        let mut differences = Vec::new();
        if let Some(Sides { baseline: old, candidate: new }) = &self.tch_versions {
            differences.push(format!("tch: {old} → {new}{}", if old == new { ", from another source" } else { "" }));
        }
        differences.extend(self.edits_to_tch.iter().map(|names| format!("tch: {names}")));
        let libtorch = self.libraries.iter().filter(|library| chooses_libtorch(library.variable));
        differences.extend(libtorch.map(|library| library.description.clone()));
        // Only the names are given, since a value can be a secret.
        differences
            .extend(self.changed_variables().map(|name| format!("{name}, in the [env] of Cargo's configuration")));
        differences
    }

    /// Describes the replaced libraries that are only loaded, so that the same program can be started with either.
    pub fn differences_of_loaded_libraries(&self) -> Vec<String> {
        let loaded = self.libraries.iter().filter(|library| !chooses_libtorch(library.variable));
        loaded.map(|library| library.description.clone()).collect()
    }

    /// Returns the names of the entries of `[env]` that were added, removed or edited.
    fn changed_variables(&self) -> impl Iterator<Item = &String> {
        let old = &self.variables.baseline.by_name;
        let new = &self.variables.candidate.by_name;
        let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        names.into_iter().filter(|name| {
            old.get(*name).map(|variable| &variable.setting) != new.get(*name).map(|variable| &variable.setting)
        })
    }

    fn has_same_libtorch(&self) -> bool {
        self.tch_versions.is_none()
            && !self.changed_variables().any(|name| chooses_libtorch(name))
            && !self.libraries.iter().any(|library| chooses_libtorch(library.variable))
    }

    /// Returns the variables for the base's commands and workers. They are this process's, with the base's `[env]` in
    /// place of the work tree's, and with paths that lead into the checkout.
    pub fn base_environment(&self, revision: &Revision) -> Environment {
        let has_same_libtorch = self.has_same_libtorch();
        // If libtorch is the same, its variables stay as they are, or Cargo would compile tch again.
        let may_change = |name: &str| {
            let names_a_tool = name == "CARGO" || TOOL_FOLDERS.contains(&name);
            !(names_a_tool || has_same_libtorch && chooses_libtorch(name))
        };
        let mut environment = Environment::default();
        HOOK_VARIABLES.iter().for_each(|name| environment.set(name, None));
        self.remove_work_tree_variables(&mut environment, &may_change);
        redirect_paths_to_checkout(&mut environment, revision, &may_change);
        self.redirect_replaced_libraries(&mut environment, revision);
        self.add_base_variables(&mut environment, revision, &may_change);
        // The script that fetches the base's own libtorch takes the CUDA build if the work tree has one.
        environment.set("LATENCY_LIBTORCH_OF_WORK_TREE", std::env::var_os("LIBTORCH").filter(|_| !has_same_libtorch));
        environment
    }

    /// Removes the variables that this process got from the work tree's `[env]`, and not from the shell.
    fn remove_work_tree_variables(&self, environment: &mut Environment, may_change: &dyn Fn(&str) -> bool) {
        for (name, variable) in self.variables.candidate.by_name.iter().filter(|(name, _)| may_change(name)) {
            if std::env::var_os(name).is_some_and(|value| value == variable.value) {
                environment.set(name, None);
            }
        }
    }

    /// Points the variables of replaced libraries at the checkout, even if their paths are relative, and even if the
    /// base has no such library.
    fn redirect_replaced_libraries(&self, environment: &mut Environment, revision: &Revision) {
        let is_in_git = |path: &Path| revision.ignored_root(path).is_ok_and(|root| root.is_none());
        let redirect = |path: PathBuf| revision.in_checkout(&path).ok().filter(|_| is_in_git(&path)).unwrap_or(path);
        for variable in self.libraries.iter().map(|library| library.variable) {
            if environment.get(variable).is_some() {
                let named = library_paths().filter(|library| library.variable == variable);
                environment.set_paths(variable, named.map(|library| redirect(library.path)));
            }
        }
    }

    /// Sets the base's `[env]` as Cargo would, where the shell's value wins unless the entry is forced.
    fn add_base_variables(
        &self,
        environment: &mut Environment,
        revision: &Revision,
        may_change: &dyn Fn(&str) -> bool,
    ) {
        for (name, variable) in self.variables.baseline.by_name.iter().filter(|(name, _)| may_change(name)) {
            // The shell's libtorch does not win, since it suits the work tree's tch and not the base's.
            if variable.is_forced || chooses_libtorch(name) || environment.get(name).is_none() {
                let copy = variable.is_path.then(|| revision.in_checkout(Path::new(&variable.value)).ok()).flatten();
                environment.set(name, Some(copy.map_or_else(|| variable.value.clone(), OsString::from)));
            }
        }
    }
}

/// In every variable, such as `PYTHONPATH`, replaces each path of the work tree that the checkout has too.
fn redirect_paths_to_checkout(environment: &mut Environment, revision: &Revision, may_change: &dyn Fn(&str) -> bool) {
    let redirect = |path: PathBuf| revision.in_checkout(&path).ok().filter(|copy| copy.exists()).unwrap_or(path);
    for (name, _) in std::env::vars_os().filter(|(name, _)| may_change(&name.to_string_lossy())) {
        let paths: Vec<PathBuf> = environment.get(&name).iter().flat_map(std::env::split_paths).collect();
        if paths.iter().any(|path| path.starts_with(revision.root())) {
            environment.set_paths(name, paths.into_iter().map(redirect));
        }
    }
}

/// Returns the folder of the test's package at the base. If the change has moved the package, that is the nearest one
/// at or above `old_folder`, which held the profile file.
fn package_at_base<'a>(revision: &Revision, package: &'a Path, old_folder: &'a Path) -> &'a Path {
    let was_package = |folder: &&Path| {
        let manifest = revision.text(&folder.join("Cargo.toml")).ok().flatten();
        manifest.and_then(|text| text.parse::<toml::Table>().ok()).is_some_and(|table| table.contains_key("package"))
    };
    [package].into_iter().chain(old_folder.ancestors()).find(was_package).unwrap_or(package)
}

/// Returns the text of the first `Cargo.lock` from `package` up to `root`.
fn nearest_lock_file(package: &Path, root: &Path, text_of: ReadText) -> Result<Option<String>> {
    let mut folders = package.ancestors().take_while(|folder| folder.starts_with(root));
    folders.find_map(|folder| text_of(&folder.join("Cargo.lock")).transpose()).transpose()
}

/// Returns the versions of the first of `TCH_PACKAGES` that both sides lock, and lock differently.
fn changed_tch_versions(lock_files: &Sides<Option<String>>) -> Option<Sides<String>> {
    TCH_PACKAGES.into_iter().find_map(|package| {
        let baseline = LockedPackage::find(lock_files.baseline.as_ref()?, package)?;
        let candidate = LockedPackage::find(lock_files.candidate.as_ref()?, package)?;
        (baseline != candidate).then_some(Sides { baseline: baseline.version, candidate: candidate.version })
    })
}

/// Whether a file belongs to a copy of tch or torch-sys within the repository.
fn is_part_of_tch(path: &Path, root: &Path) -> bool {
    let mut folders = path.ancestors().take_while(|folder| folder.starts_with(root));
    let manifest = folders.find_map(|folder| files::read_text(&folder.join("Cargo.toml")).ok()?);
    let manifest: toml::Table = manifest.and_then(|text| text.parse().ok()).unwrap_or_default();
    let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
    name.is_some_and(|name| TCH_PACKAGES.contains(&name))
}
