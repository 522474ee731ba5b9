//! The environment variables that a child process is started with.
//!
//! Cargo gives a test many variables that describe its build. They would mislead Python, a second Cargo or the worker
//! of another revision, so each of those gets an environment from which they have been removed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::fingerprint::PROFILE_FOLDER;

/// The variable in which Cargo tells a test where its shared libraries are.
pub const LIBRARY_PATH: &str = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
/// The prefixes of the variables in which Cargo tells a test about the products of its build.
const BUILD_VARIABLES: [&str; 2] = ["CARGO_BIN_EXE_", "OUT_DIR"];
/// The prefixes of the variables in which Cargo tells a test about its package.
const PACKAGE_VARIABLES: [&str; 2] = ["CARGO_PKG_", "CARGO_MANIFEST_"];

/// A child's variables, kept as changes to those of this process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment {
    /// A value of `None` removes the variable.
    changes: BTreeMap<OsString, Option<OsString>>,
}

impl Environment {
    /// Returns the variables as the user's shell had them, before Cargo added its own.
    pub fn of_the_shell() -> Self {
        Self::default().for_a_tool()
    }

    /// Removes the paths of the libraries and programs that were built with this test. The test's libtorch would break
    /// Python's, for example.
    pub fn for_another_build(mut self) -> Self {
        self.remove_all(&BUILD_VARIABLES);
        let program = std::env::current_exe().unwrap_or_default();
        let profile_folder = program.ancestors().skip(1).find(|folder| folder.ends_with(PROFILE_FOLDER));
        if let Some((folders, profile_folder)) = self.get(LIBRARY_PATH).zip(profile_folder) {
            let is_built_here = |folder: &PathBuf| {
                folder.ancestors().any(|above| above.canonicalize().is_ok_and(|real| real == profile_folder))
            };
            self.set_paths(LIBRARY_PATH, std::env::split_paths(&folders).filter(|folder| !is_built_here(folder)));
        }
        self
    }

    /// Removes everything that Cargo set for the test. Build scripts that watch those variables would otherwise run
    /// again, both now and in the user's next build.
    pub fn for_a_tool(mut self) -> Self {
        self.remove_all(&PACKAGE_VARIABLES);
        self.for_another_build()
    }

    fn remove_all(&mut self, prefixes: &[&str]) {
        let names = std::env::vars_os().map(|(name, _)| name);
        let matching = names.filter(|name| prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)));
        self.changes.extend(matching.map(|name| (name, None)));
    }

    /// Returns the value that the child would see.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        self.changes.get(name.as_ref()).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    /// Sets a variable, or removes it if `value` is `None`.
    pub fn set(&mut self, name: impl Into<OsString>, value: Option<OsString>) {
        self.changes.insert(name.into(), value);
    }

    /// Sets a search path such as `PATH`, or removes it if there are no `paths`.
    pub fn set_paths(&mut self, name: impl Into<OsString>, paths: impl IntoIterator<Item = PathBuf>) {
        if let Ok(joined) = std::env::join_paths(paths) {
            self.set(name, Some(joined).filter(|joined| !joined.is_empty()));
        }
    }

    /// Puts `folders` at the front of a search path.
    pub fn prepend<'a>(&mut self, name: &str, folders: impl IntoIterator<Item = &'a Path>) {
        let rest = self.get(name);
        let folders = itertools::Itertools::unique(folders.into_iter()).map(Path::to_owned);
        self.set_paths(name, folders.chain(rest.iter().flat_map(std::env::split_paths)));
    }

    /// Yields each variable that is set or removed, with its new value.
    pub fn changes(&self) -> impl Iterator<Item = (&OsString, Option<&OsString>)> {
        self.changes.iter().map(|(name, value)| (name, value.as_ref()))
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}
