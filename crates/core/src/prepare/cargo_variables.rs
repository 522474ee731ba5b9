//! Reads the environment variables that a revision sets in the `[env]` table of `.cargo/config.toml`.
//!
//! Cargo gives these to the test, and so to every worker and `build` command. They can change a model's speed, as
//! `OMP_NUM_THREADS` does. The baseline must therefore get those of the base, and a cached export is valid only under
//! the same ones.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::library_paths::chooses_libtorch;
use crate::executable::configurations_read;
use crate::python::declarations::ReadText;
use crate::util::files;

/// One entry of `[env]`.
pub struct Variable {
    /// The entry as it is written, which stays the same when its crate moves to another folder.
    pub setting: toml::Value,
    /// Its value. A relative path has been resolved within the work tree.
    pub value: OsString,
    /// Whether it has `relative = true`.
    pub is_path: bool,
    /// Whether it has `force = true`, and so wins over the shell's value.
    pub is_forced: bool,
}

/// The `[env]` that applies to one package at one revision.
pub struct CargoVariables {
    pub by_name: BTreeMap<String, Variable>,
}

impl CargoVariables {
    pub fn in_work_tree(package: &Path) -> Result<Self> {
        Self::read(package, files::repository_root(package).unwrap_or(package), &files::read_text)
    }

    /// Merges the configuration files from the folder `root` down to `package`, as `text_of` gives them.
    pub fn read(package: &Path, root: &Path, text_of: ReadText) -> Result<Self> {
        let mut configurations = Vec::new();
        for path in configurations_read(package, root, &|path| !matches!(text_of(path), Ok(None))) {
            read_with_includes(&path, text_of, &mut Vec::new(), &mut configurations)?;
        }
        let mut by_name = BTreeMap::new();
        for (path, configuration) in configurations {
            for (name, setting) in configuration.get("env").and_then(toml::Value::as_table).into_iter().flatten() {
                by_name.insert(name.clone(), Variable::new(setting, &path));
            }
        }
        Ok(Self { by_name })
    }

    /// Returns a digest of the entries that a `build` command could depend on, for the key of its cached results. The
    /// values themselves are not stored, since one can be a secret.
    pub fn digest(&self) -> String {
        let relevant = self.by_name.iter().filter(|(name, _)| !chooses_libtorch(name));
        let settings: Vec<_> = relevant.map(|(name, variable)| (name, variable.setting.to_string())).collect();
        blake3::hash(format!("{settings:?}").as_bytes()).to_string()
    }
}

impl Variable {
    /// Reads an entry of the configuration `file`. A relative path starts from the folder that holds `.cargo`.
    fn new(setting: &toml::Value, file: &Path) -> Self {
        let flag = |key| setting.get(key).and_then(toml::Value::as_bool) == Some(true);
        let is_path = flag("relative");
        let text = setting.get("value").unwrap_or(setting).as_str().unwrap_or_default();
        let folder = file.ancestors().nth(2).filter(|_| is_path).unwrap_or(Path::new(""));
        Self { setting: setting.clone(), value: folder.join(text).into(), is_path, is_forced: flag("force") }
    }
}

/// Adds a configuration file to `configurations`, after the files that it includes, which it overrides. `within` holds
/// the files that include this one, so that a loop ends.
fn read_with_includes(
    path: &Path,
    text_of: ReadText,
    within: &mut Vec<PathBuf>,
    configurations: &mut Vec<(PathBuf, toml::Table)>,
) -> Result<()> {
    let configuration: toml::Table = text_of(path)?.and_then(|text| text.parse().ok()).unwrap_or_default();
    within.push(path.to_owned());
    for entry in configuration.get("include").and_then(|value| value.as_array()).into_iter().flatten() {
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
