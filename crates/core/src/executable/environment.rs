//! The variables that a process is started with, as changes to this one's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LIBRARY_PATH: &str = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
/// What Cargo sets for a test, to the products of its build and to its package.
const OF_THIS_BUILD: [&str; 2] = ["CARGO_BIN_EXE_", "OUT_DIR"];
const OF_THIS_PACKAGE: [&str; 2] = ["CARGO_PKG_", "CARGO_MANIFEST_"];

/// `None` removes a variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment(BTreeMap<OsString, Option<OsString>>);

impl Environment {
    pub fn of_the_shell() -> Self {
        Self::default().for_a_tool()
    }

    /// Without the libraries and programs that were built with this test. Its libtorch would break Python's.
    pub fn for_another_build(mut self) -> Self {
        self.remove_all(&OF_THIS_BUILD);
        let program = std::env::current_exe().unwrap_or_default();
        let built_in = program.ancestors().skip(1).find(|folder| folder.ends_with(super::BUILT_IN));
        if let Some((folders, built_in)) = self.get(LIBRARY_PATH).zip(built_in) {
            let is_built_here =
                |folder: &PathBuf| folder.ancestors().any(|it| it.canonicalize().is_ok_and(|it| it == built_in));
            self.set_paths(LIBRARY_PATH, std::env::split_paths(&folders).filter(|folder| !is_built_here(folder)));
        }
        self
    }

    /// Without anything that Cargo set for the test. Build scripts that watch those would rerun, here and in the
    /// user's next build.
    pub fn for_a_tool(mut self) -> Self {
        self.remove_all(&OF_THIS_PACKAGE);
        self.for_another_build()
    }

    fn remove_all(&mut self, prefixes: &[&str]) {
        let names = std::env::vars_os().map(|(name, _)| name);
        let matching = names.filter(|name| prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)));
        self.0.extend(matching.map(|name| (name, None)));
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        self.0.get(name.as_ref()).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: Option<OsString>) {
        self.0.insert(name.into(), value);
    }

    pub fn set_paths(&mut self, name: impl Into<OsString>, paths: impl IntoIterator<Item = PathBuf>) {
        if let Ok(joined) = std::env::join_paths(paths) {
            self.set(name, Some(joined).filter(|it| !it.is_empty()));
        }
    }

    /// Puts `folders` at the front of a search path.
    pub fn prepend<'a>(&mut self, name: &str, folders: impl IntoIterator<Item = &'a Path>) {
        let rest = self.get(name);
        let folders = itertools::Itertools::unique(folders.into_iter()).map(Path::to_owned);
        self.set_paths(name, folders.chain(rest.iter().flat_map(std::env::split_paths)));
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}
