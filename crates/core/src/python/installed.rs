//! The Python on a `PATH`, and the packages that it has.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use walkdir::WalkDir;

use crate::executable::Environment;
use crate::util::files;

#[derive(Debug, Default, Deserialize)]
pub struct Python {
    pub executable: PathBuf,
    pub version: String,
    /// The folder of its packages' commands.
    pub scripts: PathBuf,
    /// The folders that packages are installed in, such as `site-packages`.
    pub sites: Vec<PathBuf>,
    /// All of `sys.path`.
    pub search_path: Vec<PathBuf>,
    /// By their canonical names.
    pub packages: BTreeMap<String, Package>,
}

#[derive(Debug, Deserialize)]
pub struct Package {
    pub version: String,
    /// Its `.dist-info` folder.
    pub metadata: PathBuf,
    /// The names of its files and folders that lie directly in a site.
    pub top_level: Vec<String>,
    /// It is the same wherever the same files are installed.
    pub fingerprint: String,
    /// The names of its commands.
    pub scripts: Vec<String>,
    /// Whether it can be loaded by code that never names it, through an entry point or a `.pth` file.
    pub is_plugin: bool,
    /// The local folder that it was copied from.
    pub source_folder: Option<PathBuf>,
}

impl Python {
    /// The one that a shell in `folder` would run. Where there is none, the result has no packages.
    pub fn on_the_path(environment: &Environment, folder: &Path) -> Result<Self> {
        const NOT_FOUND: i32 = 127;
        let scratch = tempfile::tempdir()?;
        let script = scratch.path().join("describe.py");
        fs::write(&script, include_str!("describe.py"))?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"exec "$(command -v python3 || echo python)" -B "$0""#]).arg(script).current_dir(folder);
        environment.apply(&mut shell);
        let finished = shell.output().context("cannot start a shell")?;
        if finished.status.code() == Some(NOT_FOUND) {
            return Ok(Self::default());
        }
        let errors = String::from_utf8_lossy(&finished.stderr);
        ensure!(finished.status.success(), "cannot list the packages of the Python on the PATH: {}", errors.trim());
        Ok(serde_json::from_str(String::from_utf8_lossy(&finished.stdout).lines().last().unwrap_or_default())?)
    }

    /// The packages that own a top-level name of a site, which may be that of their metadata.
    pub fn owners<'a>(&'a self, top_level: &'a str) -> impl Iterator<Item = (&'a String, &'a Package)> {
        let owns = move |package: &Package| {
            package.top_level.iter().any(|it| it == top_level) || package.metadata.ends_with(top_level)
        };
        self.packages.iter().filter(move |(_, package)| owns(package))
    }

    /// Stands for the contents of a top-level name of its sites. It is empty if there is no such name.
    pub fn fingerprint(&self, top_level: &str) -> String {
        let Some(path) = self.sites.iter().map(|site| site.join(top_level)).find(|path| path.exists()) else {
            return String::new();
        };
        match self.owners(top_level).map(|(_, package)| &package.fingerprint).join(" ") {
            no_owner if no_owner.is_empty() => fingerprint_of_files(&path),
            fingerprints => fingerprints,
        }
    }

    pub fn plugins(&self) -> BTreeSet<String> {
        self.packages.iter().filter(|(_, package)| package.is_plugin).map(|(name, _)| name.clone()).collect()
    }
}

/// For a module that was put in a site by hand.
fn fingerprint_of_files(path: &Path) -> String {
    let walk = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|it| it.file_name() != "__pycache__");
    let digests = walk.flatten().filter_map(|entry| files::digest(entry.path()).ok());
    blake3::hash(digests.map(|digest| digest.to_string()).join("").as_bytes()).to_string()
}

impl Package {
    /// The files that its installer wrote, each from its site.
    pub fn files(&self) -> Vec<PathBuf> {
        let record =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_path(self.metadata.join("RECORD"));
        let rows = record.into_iter().flat_map(|reader| reader.into_records()).flatten();
        rows.filter_map(|row| row.get(0).map(PathBuf::from)).collect()
    }
}
