//! Which ONNX Runtime is used, and the fetch of its makers' wheel into the user's cache.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use etcetera::BaseStrategy;

use crate::backend::INSTALL_WHEELS;

/// Names the user's own library, as it does for `ort`.
pub const VARIABLE: &str = "ORT_DYLIB_PATH";
const VERSION: &str = "1.32.0";

/// The file that ONNX Runtime is loaded from.
pub struct Library {
    /// A bare name is for the system to find.
    pub path: PathBuf,
    /// Whether it is ours to fetch, and so runs on the CPU only.
    pub is_fetched: bool,
}

fn file_name() -> String {
    match cfg!(target_os = "macos") {
        true => format!("libonnxruntime.{VERSION}.dylib"),
        false => format!("libonnxruntime.so.{VERSION}"),
    }
}

impl Library {
    /// It may not be there yet.
    pub fn chosen() -> Result<Self> {
        if let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
            return Ok(Self { path: path.into(), is_fetched: false });
        }
        let cache = etcetera::choose_base_strategy().context("cannot find the cache folder")?.cache_dir();
        let folder = cache.join(format!("latency-budget/onnxruntime-{VERSION}-{ARCH}"));
        Ok(Self { path: folder.join(file_name()), is_fetched: true })
    }

    /// Does nothing if it is there, or is the user's own. It appears whole or not at all.
    pub fn fetch(&self, say: fn(&str)) -> Result<()> {
        if !self.is_fetched || self.path.exists() {
            return Ok(());
        }
        let folder = self.path.parent().context("the cache has no folder")?;
        say(&format!("fetching ONNX Runtime {VERSION} into {}, once", folder.display()));
        self.fetch_into(folder).map_err(|cause| {
            anyhow!(
                "could not fetch ONNX Runtime {VERSION} into {}: {cause:#}\n  \
                 Check that pip or uv reaches its index and that the disk has room, \
                 or set {VARIABLE} to your own libonnxruntime",
                folder.display()
            )
        })
    }

    fn fetch_into(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let lock = File::create(folder.join("fetch.lock"))?;
        lock.lock()?;
        if self.path.exists() {
            return Ok(());
        }
        let scratch = folder.join("fetch.partial");
        let _ = fs::remove_dir_all(&scratch);
        fs::create_dir(&scratch)?;
        let fetched = install(&scratch, lock.try_clone()?).and_then(|library| Ok(fs::rename(library, &self.path)?));
        let _ = fs::remove_dir_all(&scratch);
        fetched
    }
}

/// The installer inherits the lock as its input: if it outlives this process, the next fetch waits for it.
fn install(scratch: &Path, lock: File) -> Result<PathBuf> {
    let (script, wheel) = (scratch.join("install_wheels.py"), scratch.join("wheel"));
    fs::write(&script, INSTALL_WHEELS)?;
    let mut installer = Command::new("python3");
    installer.arg(&script).arg(&wheel).args(["--no-deps", &format!("onnxruntime=={VERSION}")]);
    let finished = installer.env("TMPDIR", scratch).stdin(lock).output();
    let finished = finished.context("cannot run python3, which fetches it")?;
    ensure!(finished.status.success(), "the installer failed: {}", String::from_utf8_lossy(&finished.stderr).trim());
    let library = wheel.join("onnxruntime/capi").join(file_name());
    File::open(&library).and_then(|file| file.sync_all()).context("the wheel has no library for this platform")?;
    Ok(library)
}
