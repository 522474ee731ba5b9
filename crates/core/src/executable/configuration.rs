//! Finds Cargo's configuration files (`.cargo/config.toml`), and passes those of a checkout to Cargo on its command
//! line.
//!
//! The base must be built with its own configuration. Its checkout usually lies within the work tree, where Cargo would
//! also find the work tree's, so Cargo runs elsewhere and is given the files with `--config`.
//!
//! The crate `cargo-config2` does not do this job. It merges the files on disk into typed settings, whereas the harness
//! needs each file by itself, and also reads files that only git has. It would add about 4 CPU seconds to a first
//! build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::environment::Environment;

/// Returns the two possible files of each folder from `root` down to `package`, in the order in which Cargo tries them.
fn candidates(package: &Path, root: &Path) -> Vec<[PathBuf; 2]> {
    let folders: Vec<&Path> = package.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    folders.iter().rev().map(|folder| [".cargo/config", ".cargo/config.toml"].map(|name| folder.join(name))).collect()
}

/// Returns the path of every file that could apply to a package, whether or not it exists.
pub fn possible_configurations(package: &Path, root: &Path) -> Vec<PathBuf> {
    candidates(package, root).concat()
}

/// Returns the files that Cargo would read for a package, the outermost first.
pub fn configurations_read(package: &Path, root: &Path, exists: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    candidates(package, root).into_iter().filter_map(|pair| pair.into_iter().find(|path| exists(path))).collect()
}

/// Returns the values of `--config` that make Cargo treat `files` as if it had found them itself.
///
/// A file given with `--config` outranks variables such as `CARGO_PROFILE_DEV_LTO`, but one that Cargo finds does not.
/// So each variable that overrides a key of these files is repeated after them.
pub fn config_arguments(files: &[PathBuf], environment: &Environment) -> Vec<OsString> {
    let tables = files.iter().filter_map(|path| std::fs::read_to_string(path).ok()?.parse().ok());
    let overrides = tables.flat_map(|table| overrides(&table, &[], environment));
    files.iter().map(OsString::from).chain(overrides.map(OsString::from)).collect()
}

/// Returns `KEY=VALUE` for each key of `table` that a variable overrides. `within` holds the keys that lead to `table`.
fn overrides(table: &toml::Table, within: &[&str], environment: &Environment) -> Vec<String> {
    let of_entry = |(key, value): (&String, &toml::Value)| {
        let path = [within, &[key]].concat();
        let variable = format!("CARGO_{}", path.join("_").to_uppercase().replace(['-', '.'], "_"));
        match (value, environment.get(variable).and_then(|text| text.into_string().ok())) {
            (toml::Value::Table(inner), _) if key != "env" => overrides(inner, &path, environment),
            // Lists are joined, not replaced, and Cargo takes no token on its command line.
            (_, Some(text)) if !value.is_array() && key != "token" => {
                let is_bare = text.parse::<bool>().is_ok() || text.parse::<i64>().is_ok();
                let keys: Vec<String> = path.iter().map(|key| toml_edit::Key::new(*key).to_string()).collect();
                vec![format!("{}={}", keys.join("."), if is_bare { text } else { toml::Value::from(text).to_string() })]
            }
            _ => Vec::new(),
        }
    };
    table.iter().flat_map(of_entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_still_outranks_a_file() {
        let mut environment = Environment::default();
        for (name, value) in [("LTO", "false"), ("OPT_LEVEL", "s"), ("STRIP", "true")] {
            environment.set(format!("CARGO_PROFILE_OURS_{name}"), Some(value.into()));
        }
        let table = "[profile.ours]\nlto = 'thin'\nopt-level = 3\ndebug = 1".parse().unwrap();
        assert_eq!(overrides(&table, &[], &environment), ["profile.ours.lto=false", "profile.ours.opt-level=\"s\""]);
    }
}
