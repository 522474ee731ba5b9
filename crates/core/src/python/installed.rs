//! Describes the Python on a `PATH`, and the packages that it has installed.
//!
//! The script `describe.py` gathers the facts. They tell whether a cached export was made with the same packages, and
//! how the baseline's packages differ from the candidate's.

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

/// The Python on the `PATH`, as a word for the shell.
pub const INTERPRETER: &str = r#""$(command -v python3 || echo python)""#;

/// One interpreter with its packages. The default value stands for a machine without Python.
#[derive(Debug, Default, Deserialize)]
pub struct Python {
    pub executable: PathBuf,
    pub version: String,
    /// The folder that holds the commands of its packages.
    pub scripts: PathBuf,
    /// Its sites, which are the folders that packages are installed in, such as `site-packages`.
    pub sites: Vec<PathBuf>,
    /// Every folder of `sys.path`.
    pub search_path: Vec<PathBuf>,
    /// Its packages, by canonical name.
    pub packages: BTreeMap<String, Package>,
}

/// One installed package.
#[derive(Debug, Deserialize)]
pub struct Package {
    pub version: String,
    /// Its `.dist-info` folder.
    pub metadata: PathBuf,
    /// The names of its files and folders that lie directly in a site.
    pub top_level: Vec<String>,
    /// A hash of its version and its files, which is the same wherever it is installed.
    pub fingerprint: String,
    /// The names of its commands.
    pub scripts: Vec<String>,
    /// Whether it can be loaded by code that never names it, through an entry point or a `.pth` file.
    pub is_plugin: bool,
    /// The local folder that it was copied from, if it was installed from one and is not editable.
    pub source_folder: Option<PathBuf>,
}

impl Python {
    /// Describes the Python that a shell in `folder` would run. If there is none, the result has no packages.
    pub fn on_the_path(environment: &Environment, folder: &Path) -> Result<Self> {
        const NOT_FOUND: i32 = 127;
        let scratch = tempfile::tempdir()?;
        let script = scratch.path().join("describe.py");
        fs::write(&script, include_str!("describe.py"))?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!(r#"exec {INTERPRETER} -B "$0""#)]).arg(script).current_dir(folder);
        environment.apply(&mut shell);
        let finished = shell.output().context("cannot start a shell")?;
        if finished.status.code() == Some(NOT_FOUND) {
            return Ok(Self::default());
        }
        let errors = String::from_utf8_lossy(&finished.stderr);
        ensure!(finished.status.success(), "cannot list the packages of the Python on the PATH: {}", errors.trim());
        Ok(serde_json::from_str(String::from_utf8_lossy(&finished.stdout).lines().last().unwrap_or_default())?)
    }

    /// Returns the packages that own a file or folder directly within a site, which may be their `.dist-info` folder.
    pub fn owners<'a>(&'a self, top_level: &'a str) -> impl Iterator<Item = (&'a String, &'a Package)> {
        let owns = move |package: &Package| {
            package.top_level.iter().any(|name| name == top_level) || package.metadata.ends_with(top_level)
        };
        self.packages.iter().filter(move |(_, package)| owns(package))
    }

    /// Returns a hash of the contents of a file or folder directly within a site. It is empty if no site has that name.
    pub fn fingerprint(&self, top_level: &str) -> String {
        let Some(path) = self.sites.iter().map(|site| site.join(top_level)).find(|path| path.exists()) else {
            return String::new();
        };
        match self.owners(top_level).map(|(_, package)| &package.fingerprint).join(" ") {
            no_owner if no_owner.is_empty() => fingerprint_of_files(&path),
            fingerprints => fingerprints,
        }
    }

    /// Returns the names of the packages that can be loaded by code that never names them.
    pub fn plugins(&self) -> BTreeSet<String> {
        self.packages.iter().filter(|(_, package)| package.is_plugin).map(|(name, _)| name.clone()).collect()
    }
}

/// Hashes the files of a module that no package owns, such as one that was put in a site by hand.
fn fingerprint_of_files(path: &Path) -> String {
    let walk =
        WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != "__pycache__");
    let digests = walk.flatten().filter_map(|entry| files::digest(entry.path()).ok());
    blake3::hash(digests.map(|digest| digest.to_string()).join("").as_bytes()).to_string()
}

impl Package {
    /// Returns the files that the package's installer wrote, relative to its site.
    pub fn files(&self) -> Vec<PathBuf> {
        let record =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_path(self.metadata.join("RECORD"));
        let rows = record.into_iter().flat_map(|reader| reader.into_records()).flatten();
        rows.filter_map(|row| row.get(0).map(PathBuf::from)).collect()
    }
}
