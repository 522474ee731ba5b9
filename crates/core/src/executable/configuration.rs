//! Cargo's configuration files, and the flags that have it read them from elsewhere.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Environment;

/// For each folder from `root` down to `package`, the two files in the order that Cargo tries them.
fn candidates(package: &Path, root: &Path) -> Vec<[PathBuf; 2]> {
    let folders: Vec<&Path> = package.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    folders.iter().rev().map(|folder| [".cargo/config", ".cargo/config.toml"].map(|name| folder.join(name))).collect()
}

/// All that could apply to a package, whether or not they exist.
pub fn configurations(package: &Path, root: &Path) -> Vec<PathBuf> {
    candidates(package, root).concat()
}

/// Those that do, outermost first.
pub fn configurations_read(package: &Path, root: &Path, exists: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    candidates(package, root).into_iter().filter_map(|pair| pair.into_iter().find(|path| exists(path))).collect()
}

/// A file that is given with `--config` outranks Cargo's variables, which outrank one that it finds. So each variable
/// for a key of these files follows them.
pub fn as_if_found(files: &[PathBuf], environment: &Environment) -> Vec<OsString> {
    let tables = files.iter().filter_map(|path| std::fs::read_to_string(path).ok()?.parse().ok());
    let overrides = tables.flat_map(|table| overrides(&table, &[], environment));
    files.iter().map(OsString::from).chain(overrides.map(OsString::from)).collect()
}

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

#[test]
fn a_variable_still_outranks_a_file() {
    let mut environment = Environment::default();
    for (name, value) in [("LTO", "false"), ("OPT_LEVEL", "s"), ("STRIP", "true")] {
        environment.set(format!("CARGO_PROFILE_OURS_{name}"), Some(value.into()));
    }
    let table = "[profile.ours]\nlto = 'thin'\nopt-level = 3\ndebug = 1".parse().unwrap();
    assert_eq!(overrides(&table, &[], &environment), ["profile.ours.lto=false", "profile.ours.opt-level=\"s\""]);
}
