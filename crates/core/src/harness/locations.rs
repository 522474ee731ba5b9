//! Where the profile file, the reports and the cache are, unless a flag or a variable says otherwise. The first is in
//! the root of the user's package, and the others are in Cargo's target directory.

use std::path::{Path, PathBuf};

use crate::cache::Cache;

pub fn default_profile_file() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).unwrap_or_default().join("profiles.toml")
}

pub fn default_report_folder() -> PathBuf {
    target_folder().unwrap_or("target".into()).join("latency")
}

/// Opens the cache of what is built for baselines. It lies beside the reports and not among them, since CI keeps the
/// one and uploads the other. Only if there is no target directory does it go under `fallback`.
pub fn cache(fallback: &Path) -> anyhow::Result<Cache> {
    let folder = target_folder().map_or_else(|| fallback.join("cache"), |target| target.join("latency-cache"));
    Cache::from_environment(&folder)
}

/// Finds the target directory above this executable. Cargo does not tell a running test where that is, but it leaves
/// files there that mark it.
fn target_folder() -> Option<PathBuf> {
    let executable = std::env::current_exe().unwrap_or_default();
    let folder_with = |marker: &str| executable.ancestors().find(|folder| folder.join(marker).exists());
    folder_with(".rustc_info.json").or_else(|| folder_with("CACHEDIR.TAG")).map(Path::to_owned)
}
