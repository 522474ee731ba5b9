//! Decides where a project gets `latency-budget` from: a git repository, a folder or a registry.
//!
//! Flags can say so. By default the library comes from where this tool was installed from, so that the two are the same
//! release.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Value};

use crate::edits::read_toml;

/// The package that projects depend on.
pub const PACKAGE: &str = "latency-budget";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The flags that say where to get the library. With none of them, it comes from where this tool did.
#[derive(clap::Args)]
#[command(next_help_heading = "Where to get latency-budget [default: where this tool came from]")]
pub struct Origin {
    /// From a git repository
    #[arg(long, value_name = "URL", conflicts_with_all = ["path", "registry_version"])]
    git: Option<String>,
    /// With --git: at this revision
    #[arg(long, requires = "git")]
    rev: Option<String>,
    /// From a folder
    #[arg(long, value_name = "DIR", conflicts_with = "registry_version")]
    path: Option<PathBuf>,
    /// From Cargo's default registry
    #[arg(long, value_name = "VERSION")]
    registry_version: Option<String>,
}

fn git(url: &str, rev: Option<&str>) -> Value {
    InlineTable::from_iter([("git", url)].into_iter().chain(rev.map(|rev| ("rev", rev)))).into()
}

fn folder(path: &Path) -> Result<Value> {
    let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
    Ok(InlineTable::from_iter([("path", path.to_string_lossy().as_ref())]).into())
}

impl Origin {
    pub fn is_given(&self) -> bool {
        self.git.is_some() || self.path.is_some() || self.registry_version.is_some()
    }

    /// Returns the value of the dependency's entry in a manifest.
    pub fn dependency(&self) -> Result<Value> {
        match self {
            Self { git: Some(url), rev, .. } => Ok(git(url, rev.as_deref())),
            Self { path: Some(path), .. } => folder(path),
            Self { registry_version: Some(version), .. } => Ok(version.into()),
            _ => like_this_tool(installed_from().as_deref()),
        }
    }
}

/// Returns the source that `cargo install` noted for this tool, beside its `bin` folder: `git+URL#COMMIT`, `path+URL`
/// or a registry.
fn installed_from() -> Option<String> {
    let notes = std::env::current_exe().ok()?.parent()?.with_file_name(".crates.toml");
    let notes: DocumentMut = std::fs::read_to_string(notes).ok()?.parse().ok()?;
    let source = |(package, _): (&str, _)| {
        Some(package.strip_prefix("cargo-latency ")?.split_once('(')?.1.strip_suffix(')')?.to_owned())
    };
    notes.get("v1")?.as_table()?.iter().find_map(source)
}

/// Returns the entry that takes the library from `source`, which is what `installed_from` gave.
fn like_this_tool(source: Option<&str>) -> Result<Value> {
    match source.and_then(|source| source.split_once('+')) {
        Some(("git", location)) => {
            let url = location.split(['?', '#']).next().unwrap_or(location);
            Ok(git(url, location.rsplit_once('#').map(|(_, commit)| commit)))
        }
        Some(("registry" | "sparse", _)) => Ok(VERSION.into()),
        _ => {
            // In a checkout the library's folder is the parent of this package's. Among unpacked crates it is a
            // sibling.
            let parent = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
            let candidates = [parent.join(format!("{PACKAGE}-{VERSION}")), parent];
            let library = candidates.iter().find(|folder| holds_the_library(folder));
            folder(library.context(
                "the source that this tool was built from is gone; pass --git, --path or --registry-version",
            )?)
        }
    }
}

fn holds_the_library(folder: &Path) -> bool {
    let name_in = |manifest: DocumentMut| Some(manifest.get("package")?.get("name")?.as_str()?.to_owned());
    read_toml(&folder.join("Cargo.toml")).ok().and_then(name_in).is_some_and(|name| name == PACKAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dependency_comes_from_where_the_tool_did() {
        let dependency = |source| like_this_tool(Some(source)).unwrap().to_string();
        assert_eq!(
            dependency("git+file:///srv/lb?branch=main#abc123"),
            r#"{ git = "file:///srv/lb", rev = "abc123" }"#
        );
        assert_eq!(dependency("registry+https://example.com/index"), format!("\"{VERSION}\""));
        assert!(dependency("path+file:///anywhere").starts_with("{ path = "));
    }
}
