//! Python environments: what a repository declares, what an interpreter has installed, and how to make an
//! environment for another revision.

pub mod declarations;
mod installed;
pub mod overlay;
pub mod pins;
mod uv;

pub use installed::{Package, Python};
pub use uv::Uv;

/// A package's name in the one form that all its spellings share (PEP 503).
pub fn canonical_name(name: &str) -> String {
    let words: Vec<&str> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}
