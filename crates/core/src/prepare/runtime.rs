//! What a worker gets besides its code: the locked tch, the `[env]` of Cargo's configuration, and the libraries that
//! variables name.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::revision::Revision;
use crate::build::TOOL_FOLDERS;
use crate::executable::{Environment, configurations_read, locked};
use crate::python::declarations::ReadText;
use crate::util::files;
use crate::util::git::HOOK_VARIABLES;

/// Names the user's own ONNX Runtime.
pub const ONNX_LIBRARY: &str = "ORT_DYLIB_PATH";
/// Each names libraries that a worker loads, or folders of them.
const LIBRARY_VARIABLES: [&str; 7] = [
    ONNX_LIBRARY,
    "LIBTORCH",
    "LIBTORCH_LIB",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "DYLD_INSERT_LIBRARIES",
];

/// The paths in those variables, each with its variable.
pub fn library_paths() -> impl Iterator<Item = (&'static str, PathBuf)> {
    LIBRARY_VARIABLES.into_iter().flat_map(|name| {
        let paths: Vec<PathBuf> = std::env::var_os(name).iter().flat_map(std::env::split_paths).collect();
        paths.into_iter().flat_map(std::path::absolute).map(move |path| (name, files::normalised(&path)))
    })
}

/// The changed files that are such libraries, each with its variable.
fn replaced_libraries(revision: &Revision) -> Vec<(&'static str, PathBuf)> {
    let is_library = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.split('.').skip(1).any(|part| ["so", "dylib", "a"].contains(&part))
    };
    let mut replaced = Vec::new();
    for (name, named) in library_paths() {
        let spellings = [named.canonicalize().unwrap_or_else(|_| named.clone()), named];
        // A changed submodule is listed as one path, above the library.
        let holds_it = |changed: &Path, named: &PathBuf| {
            let is_below = changed.starts_with(named) && (is_library(changed) || changed.is_dir());
            named.starts_with(revision.root()) && (named.starts_with(changed) || is_below)
        };
        let tracked = revision.tracked_changes();
        let changed = tracked.filter(|changed| spellings.iter().any(|named| holds_it(changed, named)));
        replaced.extend(changed.map(|path| (name, path.clone())));
    }
    replaced
}

/// Whether a changed file is part of tch or torch-sys, where the repository has its own copy of one.
fn is_part_of_tch(path: &Path, root: &Path) -> bool {
    let mut folders = path.ancestors().take_while(|folder| folder.starts_with(root));
    let manifest = folders.find_map(|folder| files::read_text(&folder.join("Cargo.toml")).ok()?);
    let manifest: toml::Table = manifest.and_then(|text| text.parse().ok()).unwrap_or_default();
    matches!(manifest.get("package").and_then(|it| it.get("name")?.as_str()), Some("tch" | "torch-sys"))
}

struct Variable {
    /// As it is written, which stays the same when its crate moves.
    setting: toml::Value,
    /// In the work tree, if it is a path.
    value: OsString,
    is_path: bool,
    /// Whether it wins over the shell's.
    is_forced: bool,
}

/// That of one revision.
struct Runtime {
    /// The version and source of tch, and of torch-sys.
    tch: [Option<(String, Option<String>)>; 2],
    variables: BTreeMap<String, Variable>,
}

impl Runtime {
    fn read(package: &Path, root: &Path, text_of: ReadText) -> Result<Self> {
        let mut above = package.ancestors().take_while(|folder| folder.starts_with(root));
        let lock_file = above.find_map(|folder| text_of(&folder.join("Cargo.lock")).transpose()).transpose()?;
        let tch = ["tch", "torch-sys"].map(|package| locked(lock_file.as_ref()?, package));
        Ok(Self { tch, variables: Self::variables(package, root, text_of)? })
    }

    fn variables(package: &Path, root: &Path, text_of: ReadText) -> Result<BTreeMap<String, Variable>> {
        let mut variables = BTreeMap::new();
        let mut configurations = Vec::new();
        for path in configurations_read(package, root, &|path| !matches!(text_of(path), Ok(None))) {
            read_with_includes(&path, text_of, &mut Vec::new(), &mut configurations)?;
        }
        for (path, configuration) in configurations {
            for (name, setting) in configuration.get("env").and_then(|it| it.as_table()).into_iter().flatten() {
                let flag = |key| setting.get(key).and_then(toml::Value::as_bool) == Some(true);
                let text = setting.get("value").unwrap_or(setting).as_str().unwrap_or_default();
                let folder = path.ancestors().nth(2).filter(|_| flag("relative")).unwrap_or(Path::new(""));
                let variable = Variable {
                    setting: setting.clone(),
                    value: folder.join(text).into(),
                    is_path: flag("relative"),
                    is_forced: flag("force"),
                };
                variables.insert(name.clone(), variable);
            }
        }
        Ok(variables)
    }
}

/// Adds a configuration after those that it includes, which it overrides. `within` are the files that include it.
fn read_with_includes(
    path: &Path,
    text_of: ReadText,
    within: &mut Vec<PathBuf>,
    configurations: &mut Vec<(PathBuf, toml::Table)>,
) -> Result<()> {
    let configuration: toml::Table = text_of(path)?.and_then(|text| text.parse().ok()).unwrap_or_default();
    within.push(path.to_owned());
    for entry in configuration.get("include").and_then(|it| it.as_array()).into_iter().flatten() {
        let name = entry.get("path").unwrap_or(entry).as_str().unwrap_or_default();
        let included = files::normalised(&path.with_file_name("").join(name));
        if !within.contains(&included) {
            read_with_includes(&included, text_of, within, configurations)?;
        }
    }
    within.pop();
    configurations.push((path.to_owned(), configuration));
    Ok(())
}

/// Stands for the settings of `[env]` that a `build` could read. It gives away no value, since one can be a secret.
fn digest_of(variables: &BTreeMap<String, Variable>) -> String {
    let settings = variables.iter().filter(|(name, _)| !chooses_libtorch(name));
    let settings: Vec<_> = settings.map(|(name, it)| (name, it.setting.to_string())).collect();
    blake3::hash(format!("{settings:?}").as_bytes()).to_string()
}

/// That digest, for the work tree.
pub fn present_variables(package: &Path) -> Result<String> {
    let root = files::repository_root(package).unwrap_or(package);
    Runtime::variables(package, root, &files::read_text).map(|variables| digest_of(&variables))
}

fn chooses_libtorch(name: &str) -> bool {
    name.starts_with("LIBTORCH") || name.starts_with("CXX_")
}

/// Those of the base and of the work tree.
pub struct Runtimes {
    then: Runtime,
    now: Runtime,
    /// The libraries that the change replaces, each with the variable that names it and its name in the repository.
    libraries: Vec<(&'static str, String)>,
    /// The changed files of the repository's own copy of tch.
    edits_to_tch: Option<String>,
    /// The test's package at the base.
    pub old_package: PathBuf,
}

impl Runtimes {
    /// `package` is the test's, and `old_folder` holds the profile file at the base.
    pub fn read(revision: &Revision, package: &Path, old_folder: &Path) -> Result<Self> {
        let is_package = |folder: &&Path| {
            let manifest = revision.text(&folder.join("Cargo.toml")).ok().flatten();
            manifest.and_then(|text| text.parse::<toml::Table>().ok()).is_some_and(|it| it.contains_key("package"))
        };
        let old_package = [package].into_iter().chain(old_folder.ancestors()).find(is_package).unwrap_or(package);
        let changed = revision.changes.iter().map(|(path, _)| path);
        let edits_to_tch = revision.names_of(changed.filter(|path| is_part_of_tch(path, revision.root())));
        Ok(Self {
            then: Runtime::read(old_package, revision.root(), &|path| revision.text(path))?,
            now: Runtime::read(package, revision.root(), &files::read_text)?,
            libraries: replaced_libraries(revision).iter().map(|(name, it)| (*name, revision.name_of(it))).collect(),
            edits_to_tch: Some(edits_to_tch).filter(|names| !names.is_empty()),
            old_package: old_package.to_owned(),
        })
    }

    /// As `present_variables`, for the base.
    pub fn old_variables(&self) -> String {
        digest_of(&self.then.variables)
    }

    /// Whether the base's value of `variable` leads to another library than the work tree's does.
    pub fn replaces_library(&self, variable: &str) -> bool {
        self.libraries.iter().any(|(name, _)| *name == variable) || self.changed_variables().any(|it| it == variable)
    }

    /// Those that the same program can be started with.
    pub fn differences_of_loaded_libraries(&self) -> Vec<String> {
        let loaded = self.libraries.iter().filter(|(name, _)| !chooses_libtorch(name));
        loaded.map(|(_, file)| format!("runtime library: {file}")).collect()
    }

    fn tch_versions(&self) -> Option<(&str, &str)> {
        let mut pairs =
            self.then.tch.iter().zip(&self.now.tch).filter_map(|(then, now)| then.as_ref().zip(now.as_ref()));
        let (then, now) = pairs.find(|(then, now)| then != now)?;
        Some((&then.0, &now.0))
    }

    fn changed_variables(&self) -> impl Iterator<Item = &String> {
        let names: BTreeSet<&String> = self.then.variables.keys().chain(self.now.variables.keys()).collect();
        names.into_iter().filter(|name| {
            let [then, now] = [&self.then, &self.now].map(|side| side.variables.get(*name).map(|it| &it.setting));
            then != now
        })
    }

    /// Those for which the base needs a program of its own.
    pub fn differences(&self) -> Vec<String> {
        let tch = self.tch_versions().map(|(then, now)| {
            format!("tch: {then} → {now}{}", if then == now { ", from another source" } else { "" })
        });
        let libtorch = self.libraries.iter().filter(|(name, _)| chooses_libtorch(name));
        // Values can be secrets.
        tch.into_iter()
            .chain(self.edits_to_tch.iter().map(|names| format!("tch: {names}")))
            .chain(libtorch.map(|(_, file)| format!("runtime library: {file}")))
            .chain(self.changed_variables().map(|name| format!("{name}, in the [env] of Cargo's configuration")))
            .collect()
    }

    /// This process's, with what the base declares in place of what the work tree does, and with paths that lead
    /// into the checkout. Where libtorch is the same, so are its variables, or Cargo would compile tch again.
    pub fn old_environment(&self, revision: &Revision) -> Environment {
        let same_libtorch = self.tch_versions().is_none()
            && !self.changed_variables().any(|name| chooses_libtorch(name))
            && !self.libraries.iter().any(|(name, _)| chooses_libtorch(name));
        let is_of_a_tool = |name: &str| name == "CARGO" || TOOL_FOLDERS.contains(&name);
        let may_change = |name: &str| !(is_of_a_tool(name) || same_libtorch && chooses_libtorch(name));
        let mut environment = Environment::default();
        HOOK_VARIABLES.iter().for_each(|name| environment.set(name, None));
        for (name, variable) in self.now.variables.iter().filter(|(name, _)| may_change(name)) {
            if std::env::var_os(name).is_some_and(|value| value == variable.value) {
                environment.set(name, None);
            }
        }
        let moved = |path: PathBuf| revision.in_checkout(&path).ok().filter(|copy| copy.exists()).unwrap_or(path);
        for (name, _) in std::env::vars_os().filter(|(name, _)| may_change(&name.to_string_lossy())) {
            let paths: Vec<PathBuf> = environment.get(&name).iter().flat_map(std::env::split_paths).collect();
            if paths.iter().any(|path| path.starts_with(revision.root())) {
                environment.set_paths(name, paths.into_iter().map(moved));
            }
        }
        // Such a path may be relative, and its library may be one that the base lacks.
        for (variable, _) in &self.libraries {
            let paths = library_paths().filter(|(name, _)| name == variable).map(|(_, path)| path);
            let is_in_git = |path: &Path| revision.ignored_root(path).is_ok_and(|root| root.is_none());
            let copy = |path: PathBuf| revision.in_checkout(&path).ok().filter(|_| is_in_git(&path)).unwrap_or(path);
            if environment.get(variable).is_some() {
                environment.set_paths(variable, paths.map(copy));
            }
        }
        for (name, variable) in self.then.variables.iter().filter(|(name, _)| may_change(name)) {
            // A libtorch that the shell names suits the work tree's tch.
            if variable.is_forced || chooses_libtorch(name) || environment.get(name).is_none() {
                let copy = variable.is_path.then(|| revision.in_checkout(Path::new(&variable.value)).ok()).flatten();
                environment.set(name, Some(copy.map_or_else(|| variable.value.clone(), OsString::from)));
            }
        }
        // The script that fetches the base's own takes the CUDA build if this is one.
        environment.set("LATENCY_LIBTORCH_OF_WORK_TREE", std::env::var_os("LIBTORCH").filter(|_| !same_libtorch));
        environment
    }
}
