//! Notices when a vendored dependency, which `cargo vendor` copied into the repository, has been edited.
//!
//! Cargo takes a release to be unchangeable, and does not compile one again after such an edit. The worker would then
//! run the old code. So the harness keeps a digest of the sources beside each compiled library.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::cargo_output::{Artifact, CargoBuild};
use crate::util::files;

impl Artifact {
    /// Returns the path of the file that holds the digest of the sources from which this artifact was compiled.
    fn stamp(&self) -> Option<PathBuf> {
        Some(self.filenames.first()?.with_extension("vendored"))
    }
}

fn source_files(package: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(package).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

fn digest_of_sources(package: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for path in source_files(package) {
        hasher
            .update(path.strip_prefix(package)?.as_os_str().as_encoded_bytes())
            .update(files::digest(&path)?.as_bytes());
    }
    Ok(hasher.finalize().to_string())
}

/// Returns the ids of the vendored packages whose sources have changed since they were compiled. The stamps of the
/// others are brought up to date.
pub fn stale_packages(built: &CargoBuild) -> Result<Vec<String>> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let mut stale = Vec::new();
    for artifact in built.artifacts.iter().filter(|artifact| artifact.is_vendored()) {
        let Some(stamp) = artifact.stamp() else { continue };
        let package = artifact.package_folder();
        let digest = digest_of_sources(package)?;
        let compiled_at = modified(&artifact.filenames[0]);
        // If no stamp was written after the package was compiled, only the files' times can tell.
        let is_current = match fs::read_to_string(&stamp).ok().filter(|_| modified(&stamp) >= compiled_at) {
            Some(stamped) => stamped == digest,
            None => !artifact.fresh || source_files(package).all(|path| modified(&path) <= compiled_at),
        };
        if is_current { fs::write(stamp, digest)? } else { stale.push(artifact.package_id.clone()) }
    }
    Ok(stale)
}
