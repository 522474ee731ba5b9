//! A set of Python packages, each pinned to an exact release.
//!
//! It is read from and written to `pylock.toml`, the standard lock file, which uv can produce from every kind of
//! declaration and can install from. Comparing the pins of two revisions tells which packages a change replaces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};

use super::declarations::locked_packages;
use super::names::canonical_name;

/// The contents of a `pylock.toml`.
#[derive(Clone, Debug, Default)]
pub struct Pins {
    /// The entries of each package, by canonical name. A package has several if its release depends on the platform.
    pub packages: BTreeMap<String, Vec<Table>>,
}

/// Returns a field of a lock file's entry, if it is a string.
pub fn text_field<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}

/// Makes each `path` within an entry absolute, so that the entry can be copied to a file in another folder.
fn make_paths_absolute(value: &mut Value, folder: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| make_paths_absolute(item, folder)),
        Value::Table(table) => {
            table.iter_mut().for_each(|(_, item)| make_paths_absolute(item, folder));
            if let Some(Value::String(path)) = table.get_mut("path") {
                *path = crate::util::files::normalised(&folder.join(&*path)).to_string_lossy().into_owned();
            }
        }
        _ => {}
    }
}

impl Pins {
    /// Reads a `pylock.toml` that lies in `folder`. A package that is a local folder has no release, and is left out.
    pub(super) fn parse(pylock: &str, folder: &Path) -> Result<Self> {
        let mut pins = Self::default();
        for mut entry in locked_packages(pylock)?.into_iter().filter(|entry| !entry.contains_key("directory")) {
            entry.iter_mut().for_each(|(_, value)| make_paths_absolute(value, folder));
            pins.packages
                .entry(canonical_name(text_field(&entry, "name").unwrap_or_default()))
                .or_default()
                .push(entry);
        }
        Ok(pins)
    }

    pub fn to_pylock(&self) -> String {
        let packages: Vec<Table> = self.packages.values().flatten().cloned().collect();
        let head = [("lock-version", "1.0".into()), ("created-by", "latency-budget".into())];
        let fields = head.into_iter().chain([("packages", Value::from(packages))]);
        Table::from_iter(fields.map(|(key, value)| (key.to_owned(), value))).to_string()
    }

    pub fn versions(&self, name: &str) -> impl Iterator<Item = &str> {
        self.packages.get(name).into_iter().flatten().filter_map(|entry| text_field(entry, "version"))
    }

    /// Returns a description of each pinned release of a package, for comparing. Two commits or archives with the same
    /// version get different descriptions.
    pub fn releases(&self, name: &str) -> BTreeSet<String> {
        let release = |entry: &Table| {
            let origin = [("vcs", "commit-id"), ("archive", "url")].map(|(table, key)| entry.get(table)?.get(key));
            format!("{:?}", (text_field(entry, "version"), text_field(entry, "marker"), origin))
        };
        self.packages.get(name).into_iter().flatten().map(release).collect()
    }

    /// Adds the packages of `other` that are not pinned here yet.
    pub fn add(&mut self, other: Self) {
        for (name, entries) in other.packages {
            self.packages.entry(name).or_insert(entries);
        }
    }
}
