//! Where the tests find the repository's files.

use std::path::{Path, PathBuf};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A committed model or input, which a script in scripts/export made.
pub fn fixture(name: &str) -> PathBuf {
    root().join("tests/end-to-end/fixtures").join(name)
}
