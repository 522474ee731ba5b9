//! The Cargo project around the working directory, and edits to its files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use latency_budget_core::util::files::write_atomically;
use toml_edit::DocumentMut;

use crate::dependency::Backends;

pub struct Project {
    /// Holds the manifest, or will.
    pub package: PathBuf,
    pub workspace: PathBuf,
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// What a Cargo command prints, or its error.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}

impl Project {
    /// The nearest package within the repository, or else `folder` itself.
    pub fn around(folder: &Path) -> Result<Self> {
        let boundary = folder.ancestors().find(|it| it.join("Cargo.toml").exists() || it.join(".git").exists());
        let Some(package) = boundary.filter(|it| it.join("Cargo.toml").exists()) else {
            return Ok(Self { package: folder.to_owned(), workspace: folder.to_owned() });
        };
        let located = output_of(
            cargo().args(["locate-project", "--workspace", "--message-format", "plain"]).current_dir(package),
        )?;
        let manifest = PathBuf::from(located.trim_end_matches('\n'));
        Ok(Self { package: package.to_owned(), workspace: manifest.parent().unwrap_or(package).to_owned() })
    }

    /// `None` unless it depends on latency-budget.
    pub fn backends(&self) -> Option<Backends> {
        let manifest = |folder: &PathBuf| read_toml(&folder.join("Cargo.toml")).ok();
        Backends::of_package(&manifest(&self.package)?, &manifest(&self.workspace)?)
    }

    /// The Cargo configuration files that apply within the workspace, nearest first.
    pub fn configurations(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.package.ancestors().take_while(|folder| folder.starts_with(&self.workspace));
        folders
            .flat_map(|folder| [".cargo/config", ".cargo/config.toml"].map(|name| folder.join(name)))
            .filter(|path| path.is_file())
    }
}

/// The file's text, which is empty if it does not exist.
pub fn read(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    read(path)?.parse().with_context(|| format!("cannot parse {}", path.display()))
}

/// `new` with the line ends that `old` uses.
pub fn with_line_ends_of(old: &str, new: &str) -> String {
    let unix = new.replace("\r\n", "\n");
    if old.contains("\r\n") { unix.replace('\n', "\r\n") } else { unix }
}

/// Changes to files, which are all worked out before any is made.
#[derive(Default)]
pub struct Edits(Vec<(PathBuf, String)>);

impl Edits {
    pub fn create(&mut self, path: PathBuf, text: &str) {
        if !path.exists() {
            self.0.push((path, text.to_owned()));
        }
    }

    pub fn update(&mut self, path: PathBuf, text: &str) -> Result<()> {
        let old = read(&path)?;
        if text.replace("\r\n", "\n") != old.replace("\r\n", "\n") {
            self.0.push((path, with_line_ends_of(&old, text)));
        }
        Ok(())
    }

    /// Returns the files that changed.
    pub fn apply(self) -> Result<Vec<PathBuf>> {
        let write = |(path, text): (PathBuf, String)| {
            write_atomically(&path, text.as_bytes())?;
            if text.starts_with("#!") {
                fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            }
            Ok(path)
        };
        self.0.into_iter().map(write).collect()
    }
}
