//! Chooses the shared library of ONNX Runtime, and fetches it if it is missing. The user can name their own with
//! `ORT_DYLIB_PATH`. Otherwise the library is taken from the official Python wheel of the release that the profile asks
//! for, and kept in the user's cache.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use latency_budget_core::profile::OnnxSettings;
use latency_budget_core::util::wheels;

/// The environment variable that names the user's own library, as it does for the crate `ort`.
pub const LIBRARY_VARIABLE: &str = "ORT_DYLIB_PATH";

/// The file that ONNX Runtime is loaded from.
pub struct Library {
    /// The path of the file. If it is a bare name, the system's loader searches for it.
    pub path: PathBuf,
    /// The release, if the harness fetches this library. Such a library runs on the CPU only. This is `None` for the
    /// user's own.
    pub fetched: Option<String>,
}

fn file_name(version: &str) -> String {
    match cfg!(target_os = "macos") {
        true => format!("libonnxruntime.{version}.dylib"),
        false => format!("libonnxruntime.so.{version}"),
    }
}

/// Finds the library in an unpacked wheel. It is searched for, since the version in its name is not always the wheel's.
fn library_in(wheel: &Path) -> Result<PathBuf> {
    let mut files = wheel.join("onnxruntime/capi").read_dir()?.flatten();
    let library = files.find(|file| file.file_name().to_string_lossy().starts_with("libonnxruntime."));
    Ok(library.context("its wheel has no shared library; set `onnx.version` to 1.20 or later")?.path())
}

impl Library {
    /// Returns the library for a profile that asks for no release. It may not have been fetched yet.
    pub fn chosen() -> Result<Self> {
        Self::for_settings(&OnnxSettings::default())
    }

    /// Returns the user's own library if they have named one, and otherwise that of the profile's release.
    pub(crate) fn for_settings(settings: &OnnxSettings) -> Result<Self> {
        if let Some(path) = std::env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()) {
            return Ok(Self { path: path.into(), fetched: None });
        }
        Self::of_release(settings.release())
    }

    /// Returns the library that is fetched for a release, such as `1.22.0`.
    pub fn of_release(release: &str) -> Result<Self> {
        let path = wheels::folder("onnxruntime", release)?.join(file_name(release));
        Ok(Self { path, fetched: Some(release.to_owned()) })
    }

    /// Downloads the library, unless it is there already or is the user's own. `say` prints a line of progress.
    pub fn fetch(&self, say: fn(&str)) -> Result<()> {
        let Some(release) = self.fetched.as_ref().filter(|_| !self.path.exists()) else { return Ok(()) };
        let folder = self.path.parent().unwrap_or(&self.path).display();
        say(&format!("fetching ONNX Runtime {release} into {folder}, once"));
        wheels::fetch(&format!("onnxruntime=={release}"), &self.path, library_in).map_err(|cause| {
            anyhow!(
                "could not fetch ONNX Runtime {release} into {folder}: {cause:#}\n  \
                 Check that pip or uv reaches its index and that the disk has room, \
                 or set {LIBRARY_VARIABLE} to your own libonnxruntime"
            )
        })
    }
}
