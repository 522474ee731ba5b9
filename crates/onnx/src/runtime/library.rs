//! Which ONNX Runtime is used, and the fetch of its makers' wheel into the user's cache.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use latency_budget_core::profile::OnnxSettings;
use latency_budget_core::util::wheels;

/// Names the user's own library, as it does for `ort`.
pub const VARIABLE: &str = "ORT_DYLIB_PATH";

/// The file that ONNX Runtime is loaded from.
pub struct Library {
    /// A bare name is for the system to find.
    pub path: PathBuf,
    /// Its release, if it is ours to fetch. It then runs on the CPU only.
    pub fetched: Option<String>,
}

fn file_name(version: &str) -> String {
    match cfg!(target_os = "macos") {
        true => format!("libonnxruntime.{version}.dylib"),
        false => format!("libonnxruntime.so.{version}"),
    }
}

/// The version in the library's name is not always the wheel's.
fn library_in(wheel: &Path) -> Result<PathBuf> {
    let mut files = wheel.join("onnxruntime/capi").read_dir()?.flatten();
    let library = files.find(|file| file.file_name().to_string_lossy().starts_with("libonnxruntime."));
    Ok(library.context("its wheel has no shared library; set `onnx.version` to 1.20 or later")?.path())
}

impl Library {
    /// The one for a profile that asks for no release. It may not be there yet.
    pub fn chosen() -> Result<Self> {
        Self::for_settings(&OnnxSettings::default())
    }

    pub(crate) fn for_settings(settings: &OnnxSettings) -> Result<Self> {
        if let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
            return Ok(Self { path: path.into(), fetched: None });
        }
        Self::of_release(settings.release())
    }

    /// The one that is fetched for a release, such as `1.22.0`.
    pub fn of_release(release: &str) -> Result<Self> {
        let path = wheels::folder("onnxruntime", release)?.join(file_name(release));
        Ok(Self { path, fetched: Some(release.to_owned()) })
    }

    /// Does nothing if it is there, or is the user's own.
    pub fn fetch(&self, say: fn(&str)) -> Result<()> {
        let Some(release) = self.fetched.as_ref().filter(|_| !self.path.exists()) else { return Ok(()) };
        let folder = self.path.parent().unwrap_or(&self.path).display();
        say(&format!("fetching ONNX Runtime {release} into {folder}, once"));
        wheels::fetch(&format!("onnxruntime=={release}"), &self.path, library_in).map_err(|cause| {
            anyhow!(
                "could not fetch ONNX Runtime {release} into {folder}: {cause:#}\n  \
                 Check that pip or uv reaches its index and that the disk has room, \
                 or set {VARIABLE} to your own libonnxruntime"
            )
        })
    }
}
