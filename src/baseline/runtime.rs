//! What Cargo gives a worker besides its code: the locked tch, and the `[env]` of its configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::revision::Revision;
use crate::executable::{Environment, configurations_read, locked};
use crate::git::HOOK_VARIABLES;

/// These hold tools and caches, even where a job has put them within the work tree.
const NEVER_MOVED: [&str; 7] =
    ["HOME", "CARGO_HOME", "RUSTUP_HOME", "TMPDIR", "XDG_CACHE_HOME", "CARGO", "CARGO_TARGET_DIR"];
const TOOLCHAIN_FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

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
    fn read(package: &Path, root: &Path, text_of: &dyn Fn(&Path) -> Option<String>) -> Self {
        let mut above = package.ancestors().take_while(|folder| folder.starts_with(root));
        let lock_file = above.find_map(|folder| text_of(&folder.join("Cargo.lock")));
        let mut variables = BTreeMap::new();
        for path in configurations_read(package, root, &|path| text_of(path).is_some()) {
            let configuration: toml::Table = text_of(&path).and_then(|text| text.parse().ok()).unwrap_or_default();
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
        Self { tch: ["tch", "torch-sys"].map(|package| locked(lock_file.as_ref()?, package)), variables }
    }
}

fn chooses_libtorch(name: &str) -> bool {
    name.starts_with("LIBTORCH") || name.starts_with("CXX_")
}

/// Those of the base and of the work tree.
pub struct Runtimes {
    then: Runtime,
    now: Runtime,
    /// The test's package at the base.
    pub old_package: PathBuf,
}

impl Runtimes {
    /// `package` is the test's, and `old_folder` holds the profile file at the base.
    pub fn read(revision: &Revision, package: &Path, old_folder: &Path) -> Self {
        let is_package = |folder: &&Path| {
            let manifest = revision.text(&folder.join("Cargo.toml")).and_then(|text| text.parse::<toml::Table>().ok());
            manifest.is_some_and(|manifest| manifest.contains_key("package"))
        };
        let old_package = [package].into_iter().chain(old_folder.ancestors()).find(is_package).unwrap_or(package);
        let local_configuration = |path: &Path| {
            let is_for_both = path.with_file_name("").ends_with(".cargo") && revision.is_only_local(path);
            fs::read_to_string(path).ok().filter(|_| is_for_both)
        };
        Self {
            then: Runtime::read(old_package, revision.root(), &|path| {
                revision.text(path).or_else(|| local_configuration(path))
            }),
            now: Runtime::read(package, revision.root(), &|path| fs::read_to_string(path).ok()),
            old_package: old_package.to_owned(),
        }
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

    pub fn differences(&self) -> Vec<String> {
        let tch = self.tch_versions().map(|(then, now)| {
            format!("tch: {then} → {now}{}", if then == now { ", from another source" } else { "" })
        });
        // Values can be secrets.
        tch.into_iter()
            .chain(self.changed_variables().map(|name| format!("{name}, in the [env] of Cargo's configuration")))
            .collect()
    }

    /// This process's, with what the base declares in place of what the work tree does, and with paths that lead
    /// into the checkout. Where libtorch is the same, so are its variables, or Cargo would compile tch again.
    pub fn old_environment(&self, revision: &Revision) -> Environment {
        let same_libtorch =
            self.tch_versions().is_none() && !self.changed_variables().any(|name| chooses_libtorch(name));
        let may_change = |name: &str| !(NEVER_MOVED.contains(&name) || same_libtorch && chooses_libtorch(name));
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

pub fn toolchain_warning(revision: &Revision) -> Option<String> {
    let (path, _) =
        revision.changes.iter().find(|(path, _)| TOOLCHAIN_FILES.iter().any(|name| path.ends_with(name)))?;
    Some(format!("{} has changed, but both sides are built with this compiler", revision.name_of(path)))
}
