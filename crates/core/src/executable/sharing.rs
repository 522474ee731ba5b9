//! Gives a new target folder the dependencies that another has compiled.
//!
//! One folder cannot serve two checkouts. Cargo gives a workspace's own crates the same names wherever it lies, so
//! each would overwrite the other's, and take them for fresh by their times.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::cargo::{Artifact, Built};

/// The hash by which Cargo tells builds apart, if a file or folder is named with one.
fn hash_in(path: &Path) -> Option<&str> {
    let last = path.file_name()?.to_str()?.split('.').next()?.rsplit('-').next()?;
    (last.len() == 16 && last.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(last)
}

/// Copies all but the packages within `repository`. Cargo compiles again whatever does not suit it.
pub fn copy_dependencies(built: &Built, repository: &Path, from: &Path, to: &Path) -> Result<()> {
    let is_the_repositorys =
        |it: &Artifact| (it.is_local() || it.is_vendored()) && it.manifest_path.starts_with(repository);
    let shared = || built.artifacts.iter().filter(|it| !is_the_repositorys(it));
    let packages: HashSet<&str> = shared().map(|artifact| artifact.package_id.as_str()).collect();
    let scripts = built.scripts.iter().filter(|script| packages.contains(script.package_id.as_str()));
    let products = shared().flat_map(|artifact| &artifact.filenames).chain(scripts.map(|script| &script.out_dir));
    let products: Vec<&Path> = products.filter_map(|path| path.strip_prefix(from).ok()).collect();
    let hashes: HashSet<&str> = products.iter().filter_map(|path| path.ancestors().find_map(hash_in)).collect();

    let mut by_folder: HashMap<PathBuf, Vec<PathBuf>> = HashMap::new();
    for top in products.iter().filter_map(|path| path.iter().next()).collect::<HashSet<_>>() {
        let mut walk = WalkDir::new(from.join(top)).into_iter();
        while let Some(Ok(entry)) = walk.next() {
            let Some(hash) = hash_in(entry.path()) else { continue };
            if hashes.contains(hash) {
                let folder = entry.path().parent().unwrap_or(from).strip_prefix(from)?;
                by_folder.entry(to.join(folder)).or_default().push(entry.path().to_owned());
            }
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        }
    }
    for (folder, paths) in by_folder {
        fs::create_dir_all(&folder)?;
        // Cargo goes by their times, which `-p` keeps.
        let copied = Command::new("cp").arg("-pPR").args(paths).arg(folder).output()?;
        ensure!(copied.status.success(), "{}", String::from_utf8_lossy(&copied.stderr).trim());
    }
    Ok(())
}
