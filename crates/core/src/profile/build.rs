//! Reads the keys `build` and `environment`. `build` is the command that makes a profile's model, such as an export
//! script, and `environment` is the command that installs the Python packages for it. This file only describes those
//! commands, and the harness runs them when it prepares the candidate and the baseline.

use std::path::{Path, PathBuf};

use super::node::{Node, Read, find};

/// The command that makes a profile's files.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    /// A shell command.
    pub command: String,
    /// Patterns for files that count as read even if the command is not seen to open them. They are relative to the
    /// profile file's folder.
    pub sources: Vec<String>,
    /// The files that the command makes besides the `model`.
    pub outputs: Vec<PathBuf>,
}

/// The command with which a checkout gets its Python packages.
#[derive(Clone, Debug, PartialEq)]
pub struct PythonEnvironment {
    pub command: String,
    /// Patterns for the files that declare the packages, relative to the profile file's folder.
    pub sources: Vec<String>,
    /// The interpreter that the command makes, relative to the profile file's folder.
    pub python: PathBuf,
}

fn command(node: &Node) -> Read<String> {
    if node.text()?.trim().is_empty() { Err(node.expected("a shell command")) } else { Ok(node.text()?.to_owned()) }
}

impl Build {
    pub(super) fn read(node: &Node, folder: &Path) -> Read<Self> {
        let table = node.table_of(&["command", "sources", "outputs"])?;
        let field = |key: &str| find(table, key).map(|entry| &entry.node);
        let missing = || node.problem("`build` needs `command`, as in { command = \"python3 export.py\" }");
        Ok(Self {
            command: command(field("command").ok_or_else(missing)?)?,
            sources: field("sources").map_or(Ok(Vec::new()), |sources| sources.each(pattern))?,
            outputs: field("outputs").map_or(Ok(Vec::new()), |outputs| outputs.each(|item| item.path(folder)))?,
        })
    }
}

impl PythonEnvironment {
    /// A whole `environment`, for messages to show.
    pub const EXAMPLE: &str =
        r#"{ command = "pixi install", sources = ["pixi.lock"], python = ".pixi/envs/default/bin/python" }"#;

    pub(super) fn read(node: &Node) -> Read<Self> {
        let table = node.table_of(&["command", "sources", "python"])?;
        let needed = |key: &str| {
            let missing = || node.problem(format!("`environment` needs `{key}`, as in {}", Self::EXAMPLE));
            find(table, key).map(|entry| &entry.node).ok_or_else(missing)
        };
        let command = command(needed("command")?)?;
        let sources = needed("sources")?;
        let python = needed("python")?;
        if sources.array()?.is_empty() {
            return Err(sources.problem("with no sources, no change could ever give the base other packages"));
        }
        if python.relative_path()?.is_absolute() {
            return Err(python.expected("a path from this file's folder, so that each checkout has its own"));
        }
        Ok(Self { command, sources: sources.each(pattern)?, python: python.relative_path()? })
    }
}

/// Reads a glob pattern, which must be relative.
fn pattern(node: &Node) -> Read<String> {
    let path = node.relative_path()?;
    if path.is_absolute() {
        return Err(node.expected("a path from this file's folder"));
    }
    let pattern = path.to_string_lossy().into_owned();
    match glob::Pattern::new(&pattern) {
        Ok(_) => Ok(pattern),
        Err(error) => Err(node.problem(format!("this is not a pattern: {}", error.msg))),
    }
}
