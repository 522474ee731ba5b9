//! Where the profile file, the reports and the cache are, unless a flag or a variable says otherwise. The first is in
//! the root of the user's package, and the others are in Cargo's target directory. The wheel has no Cargo, and
//! uses the same places beside the profile file.

use std::path::{Path, PathBuf};

use crate::backend::python::WHEEL;
use crate::cache::Cache;
use crate::util::files;

const PROFILE_FILE: &str = "profiles.toml";

pub fn default_profile_file() -> PathBuf {
    let package = || std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).unwrap_or_default();
    wheels_project().unwrap_or_else(package).join(PROFILE_FILE)
}

/// Returns the nearest folder of the repository that has a profile file, or else the working directory. It is `None`
/// unless this is the wheel.
pub fn wheels_project() -> Option<PathBuf> {
    WHEEL.get()?;
    let here = std::env::current_dir().ok()?;
    let root = files::repository_root(&here).unwrap_or(&here);
    let mut folders = here.ancestors().take_while(|folder| folder.starts_with(root));
    Some(folders.find(|folder| folder.join(PROFILE_FILE).exists()).unwrap_or(&here).to_owned())
}

pub fn default_report_folder(profile_file: &Path) -> PathBuf {
    target_folder(profile_file).unwrap_or("target".into()).join("latency")
}

/// Opens the cache of what is built for baselines. It lies beside the reports and not among them, since CI keeps the
/// one and uploads the other. Only if there is no target directory does it go under `fallback`.
pub fn cache(profile_file: &Path, fallback: &Path) -> anyhow::Result<Cache> {
    let folder =
        target_folder(profile_file).map_or_else(|| fallback.join("cache"), |target| target.join("latency-cache"));
    Cache::from_environment(&folder)
}

/// Finds the target directory above this executable. Cargo does not tell a running test where that is, but it leaves
/// files there that mark it.
fn target_folder(profile_file: &Path) -> Option<PathBuf> {
    if WHEEL.get().is_some() {
        return std::path::absolute(profile_file.with_file_name("target")).ok();
    }
    let executable = std::env::current_exe().unwrap_or_default();
    let folder_with = |marker: &str| executable.ancestors().find(|folder| folder.join(marker).exists());
    folder_with(".rustc_info.json").or_else(|| folder_with("CACHEDIR.TAG")).map(Path::to_owned)
}
