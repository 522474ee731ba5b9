//! The names of Python packages.
//!
//! One package can be spelled in several ways, such as `ONNX_Runtime` and `onnx-runtime`. Requirements, lock files and
//! installed packages are therefore compared by a canonical name.

/// Returns a package's name in the one form that all its spellings share (PEP 503).
pub fn canonical_name(name: &str) -> String {
    let words: Vec<&str> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

/// Returns the canonical name of the package in a requirement such as `torch>=2.0`.
pub fn required_name(requirement: &str) -> String {
    let ends_the_name = |character: char| !character.is_alphanumeric() && !"-_.".contains(character);
    canonical_name(requirement.split(ends_the_name).next().unwrap_or_default())
}
