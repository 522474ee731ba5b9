//! The native libraries that environment variables choose for a worker, such as libtorch and ONNX Runtime.
//!
//! If such a library lies in the repository and a change replaces it, the baseline must be started with its own copy.
//! If git ignores it, the harness must check that one copy is fair to both sides.

use std::path::{Path, PathBuf};

use super::revision::Revision;
use crate::util::files;

/// The variable that names the user's own ONNX Runtime.
pub const ONNX_LIBRARY: &str = "ORT_DYLIB_PATH";

/// The variables that name libraries which a worker loads, or folders of them.
const LIBRARY_VARIABLES: [&str; 7] = [
    ONNX_LIBRARY,
    "LIBTORCH",
    "LIBTORCH_LIB",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "DYLD_INSERT_LIBRARIES",
];

/// The link that the harness's scripts make to the libtorch which they fetched for the locked tch.
pub const FETCHED_LIBTORCH: &str = ".cargo/libtorch";

/// A library, or a folder of libraries, and the variable that leads to it.
pub struct LibraryPath {
    pub variable: &'static str,
    pub path: PathBuf,
}

/// Whether a variable decides which libtorch a build links. The `CXX_` ones name the script that fetches it.
pub fn chooses_libtorch(variable: &str) -> bool {
    variable.starts_with("LIBTORCH") || variable.starts_with("CXX_")
}

/// Returns each path in this process's library variables, made absolute.
pub fn library_paths() -> impl Iterator<Item = LibraryPath> {
    LIBRARY_VARIABLES.into_iter().flat_map(|variable| {
        let paths: Vec<PathBuf> = std::env::var_os(variable).iter().flat_map(std::env::split_paths).collect();
        let paths = paths.into_iter().flat_map(std::path::absolute);
        paths.map(move |path| LibraryPath { variable, path: files::normalised(&path) })
    })
}

/// Returns the tracked files that have changed since `revision` and that a library variable leads to.
pub fn replaced_libraries(revision: &Revision) -> Vec<LibraryPath> {
    let mut replaced = Vec::new();
    for LibraryPath { variable, path } in library_paths() {
        let mut spellings = vec![path.canonicalize().unwrap_or_else(|_| path.clone()), path];
        spellings.retain(|named| named.starts_with(revision.root()));
        let changed =
            revision.tracked_changes().filter(|changed| spellings.iter().any(|named| affects(changed, named)));
        replaced.extend(changed.map(|changed| LibraryPath { variable, path: changed.clone() }));
    }
    replaced
}

/// Whether a `changed` path may replace a library at or below the path that a variable has `named`.
///
/// Git lists a changed submodule as one folder, which may lie above or below that path.
fn affects(changed: &Path, named: &Path) -> bool {
    let name = changed.file_name().unwrap_or_default().to_string_lossy();
    let is_library = name.split('.').skip(1).any(|part| ["so", "dylib", "a"].contains(&part));
    named.starts_with(changed) || changed.starts_with(named) && (is_library || changed.is_dir())
}
