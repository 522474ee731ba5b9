//! Reads and changes the text files of a user's project.
//!
//! All the changes of one command are worked out before any is written, so a project that cannot take the gate is left
//! as it was. A file keeps the line ends that it had.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use latency_budget_core::util::files::write_atomically;
use toml_edit::DocumentMut;

/// Returns a file's text, which is empty if the file does not exist.
pub fn read(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    read(path)?.parse().with_context(|| format!("cannot parse {}", path.display()))
}

/// Returns `new` with the line ends that `old` uses.
pub fn with_line_ends_of(old: &str, new: &str) -> String {
    let unix = new.replace("\r\n", "\n");
    if old.contains("\r\n") { unix.replace('\n', "\r\n") } else { unix }
}

/// Changes to files that have not been written yet.
#[derive(Default)]
pub struct Edits {
    new_texts: Vec<(PathBuf, String)>,
}

impl Edits {
    /// Plans to write a file, unless it exists.
    pub fn create(&mut self, path: PathBuf, text: &str) {
        if !path.exists() {
            self.new_texts.push((path, text.to_owned()));
        }
    }

    /// Plans to write a file, unless it has this text already.
    pub fn update(&mut self, path: PathBuf, text: &str) -> Result<()> {
        let old = read(&path)?;
        if text.replace("\r\n", "\n") != old.replace("\r\n", "\n") {
            self.new_texts.push((path, with_line_ends_of(&old, text)));
        }
        Ok(())
    }

    /// Writes the files, and returns their paths. A script that begins with `#!` is made executable.
    pub fn apply(self) -> Result<Vec<PathBuf>> {
        let write = |(path, text): (PathBuf, String)| {
            write_atomically(&path, text.as_bytes())?;
            if text.starts_with("#!") {
                fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            }
            Ok(path)
        };
        self.new_texts.into_iter().map(write).collect()
    }
}
