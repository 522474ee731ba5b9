//! Dependencies whose sources lie in the repository, as `cargo vendor` leaves them.
//!
//! Cargo takes a release to be unchangeable, and does not compile one again when its vendored copy is edited.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::cargo::{Artifact, Built};
use crate::util::files;

impl Artifact {
    pub fn is_vendored(&self) -> bool {
        !self.is_local() && self.package_folder().join(".cargo-checksum.json").exists()
    }

    /// Holds the digest of the sources that it was compiled from. Cargo's own name for it ends in a hash.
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

/// The ids of the packages that were compiled from other sources than they have now.
pub fn stale_packages(built: &Built) -> Result<Vec<String>> {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let mut stale = Vec::new();
    for artifact in built.artifacts.iter().filter(|it| it.is_vendored()) {
        let (Some(stamp), package) = (artifact.stamp(), artifact.package_folder()) else { continue };
        let (digest, compiled_at) = (digest_of_sources(package)?, modified(&artifact.filenames[0]));
        // Without a stamp from after it was compiled, only the times can tell.
        let is_current = match fs::read_to_string(&stamp).ok().filter(|_| modified(&stamp) >= compiled_at) {
            Some(stamped) => stamped == digest,
            None => !artifact.fresh || source_files(package).all(|path| modified(&path) <= compiled_at),
        };
        if is_current { fs::write(stamp, digest)? } else { stale.push(artifact.package_id.clone()) }
    }
    Ok(stale)
}
