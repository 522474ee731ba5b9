//! Reads the version of a libtorch on disk, and the version that a project's tch needs, for `cargo latency doctor`.
//!
//! This is the only Rust code that does either. The harness itself asks the shim for the version that it was compiled
//! against. The scripts in `.cargo/` read the same files as this code, but cannot call it, since they run before any
//! Rust has been compiled.

use std::path::Path;

use latency_budget_core::executable::{Workspace, output_of};

use crate::edits::read;
use crate::project::{Project, cargo};

/// The headers that define `TORCH_VERSION`, in newer and in older releases of PyTorch.
const VERSION_HEADERS: [&str; 2] =
    ["include/torch/headeronly/version.h", "include/torch/csrc/api/include/torch/version.h"];
/// The build script of torch-sys has this just before the version that it needs, and states that nowhere else.
const BEFORE_NEEDED_VERSION: &str = "const TORCH_VERSION: &str = \"";

/// The release of tch in a project's lock file, and the release of PyTorch that it needs.
pub struct Needed {
    pub tch: String,
    pub torch: String,
}

/// Returns the version of the libtorch in a folder, or `None` if the folder has none.
pub fn installed_in(libtorch: &Path) -> Option<String> {
    let text: String = VERSION_HEADERS.iter().filter_map(|header| read(&libtorch.join(header)).ok()).collect();
    text.split('"').find(|part| part.starts_with(|first: char| first.is_ascii_digit())).map(str::to_owned)
}

/// Returns `None` if the project has no tch, or Cargo cannot list its dependencies.
pub fn needed_by(project: &Project) -> Option<Needed> {
    let metadata =
        output_of(cargo().args(["metadata", "--locked", "--format-version", "1"]).current_dir(&project.package));
    let workspace: Workspace = serde_json::from_str(&metadata.ok()?).ok()?;
    let bindings = workspace.packages.into_iter().find(|package| package.name == "torch-sys")?;
    let script = read(&bindings.manifest_path.with_file_name("build.rs")).ok()?;
    let (_, rest) = script.split_once(BEFORE_NEEDED_VERSION)?;
    Some(Needed { tch: bindings.version, torch: rest.split('"').next()?.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templates::LIBTORCH_SCRIPTS;

    #[test]
    fn the_compiler_wrapper_looks_for_versions_in_the_same_places() {
        let (_, wrapper) = LIBTORCH_SCRIPTS.iter().find(|(path, _)| path.ends_with("cxx-with-libtorch")).unwrap();
        for place in VERSION_HEADERS.into_iter().chain([BEFORE_NEEDED_VERSION]) {
            assert!(wrapper.contains(place), "{place}");
        }
    }
}
