//! Copies the work tree's compiled dependencies into the target folder of another revision, so that they are not
//! compiled twice.
//!
//! The two cannot simply share one target folder. Cargo gives a workspace's own crates the same file names wherever the
//! workspace lies, so each build would overwrite the other's, and take them for up to date by their times.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::cargo_output::{Artifact, CargoBuild};

/// Returns the hash by which Cargo tells builds apart, if the name of a file or folder ends with one.
fn hash_in(path: &Path) -> Option<&str> {
    let last = path.file_name()?.to_str()?.split('.').next()?.rsplit('-').next()?;
    (last.len() == 16 && last.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(last)
}

/// Copies the products of `built` from the target folder `from` to `to`, except those of the packages within
/// `repository`. Cargo compiles again whatever does not suit the other revision.
pub fn copy_dependencies(built: &CargoBuild, repository: &Path, from: &Path, to: &Path) -> Result<()> {
    let products = products_to_copy(built, repository);
    let products: Vec<&Path> = products.iter().filter_map(|path| path.strip_prefix(from).ok()).collect();
    for (folder, paths) in paths_of_same_builds(&products, from)? {
        let destination = to.join(folder);
        fs::create_dir_all(&destination)?;
        // Cargo judges these files by their modification times, which `-p` keeps.
        let copied = Command::new("cp").arg("-pPR").args(paths).arg(destination).output()?;
        ensure!(copied.status.success(), "{}", String::from_utf8_lossy(&copied.stderr).trim());
    }
    Ok(())
}

/// Returns the libraries, and the output folders of the build scripts, of the packages outside `repository`.
fn products_to_copy<'a>(built: &'a CargoBuild, repository: &Path) -> Vec<&'a PathBuf> {
    let is_in_repository = |artifact: &Artifact| {
        (artifact.is_local() || artifact.is_vendored()) && artifact.manifest_path.starts_with(repository)
    };
    let outside = || built.artifacts.iter().filter(|artifact| !is_in_repository(artifact));
    let packages: HashSet<&str> = outside().map(|artifact| artifact.package_id.as_str()).collect();
    let scripts = built.scripts.iter().filter(|script| packages.contains(script.package_id.as_str()));
    outside().flat_map(|artifact| &artifact.filenames).chain(scripts.map(|script| &script.out_dir)).collect()
}

/// Finds every file and folder that has the hash of one of `products`, which includes their fingerprints. The result
/// is grouped by parent folder. Both those folders and `products` are relative to `target_folder`.
fn paths_of_same_builds(products: &[&Path], target_folder: &Path) -> Result<HashMap<PathBuf, Vec<PathBuf>>> {
    let hashes: HashSet<&str> = products.iter().filter_map(|path| path.ancestors().find_map(hash_in)).collect();
    let top_folders: HashSet<_> = products.iter().filter_map(|path| path.iter().next()).collect();
    let mut by_folder: HashMap<PathBuf, Vec<PathBuf>> = HashMap::new();
    for top in top_folders {
        let mut walk = WalkDir::new(target_folder.join(top)).into_iter();
        while let Some(Ok(entry)) = walk.next() {
            let Some(hash) = hash_in(entry.path()) else { continue };
            if hashes.contains(hash) {
                let folder = entry.path().parent().unwrap_or(target_folder).strip_prefix(target_folder)?;
                by_folder.entry(folder.to_owned()).or_default().push(entry.path().to_owned());
            }
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        }
    }
    Ok(by_folder)
}
