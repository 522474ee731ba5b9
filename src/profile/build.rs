//! `build`: the command that makes a profile's files.

use std::path::{Path, PathBuf};

use super::node::{Node, Read, find};

#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    pub command: String,
    /// Patterns, from the profile file's folder.
    pub sources: Vec<String>,
    /// What it makes besides the `model`.
    pub outputs: Vec<PathBuf>,
}

impl Build {
    pub(super) fn read(node: &Node, folder: &Path) -> Read<Self> {
        let table = node.table_of(&["command", "sources", "outputs"])?;
        let field = |key: &str| find(table, key).map(|entry| &entry.node);
        let needed = |key: &str| {
            field(key).ok_or_else(|| {
                node.problem(format!(
                    "`build` needs `{key}`, as in {{ command = \"python3 export.py\", sources = [\"export.py\"] }}"
                ))
            })
        };
        let (command, sources) = (needed("command")?, needed("sources")?);
        if command.text()?.trim().is_empty() {
            return Err(command.expected("a shell command"));
        }
        if sources.array()?.is_empty() {
            return Err(sources.problem("with no sources, no change could ever make the model again"));
        }
        Ok(Self {
            command: command.text()?.to_owned(),
            sources: sources.each(pattern)?,
            outputs: field("outputs").map_or(Ok(Vec::new()), |outputs| outputs.each(|item| item.path(folder)))?,
        })
    }
}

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
