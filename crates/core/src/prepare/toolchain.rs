//! The Rust toolchain that each side's `rust-toolchain.toml` asks for.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::revision::Revision;
use crate::executable::Environment;
use crate::python::declarations::ReadText;
use crate::util::files;

const FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

/// The name that rustup knows it by. `None` is rustup's default.
fn declared(package: &Path, root: &Path, text_of: ReadText) -> Result<Option<String>> {
    let folders = package.ancestors().take_while(|folder| folder.starts_with(root));
    for path in folders.flat_map(|folder| FILES.map(|name| folder.join(name))) {
        let Some(text) = text_of(&path)? else { continue };
        // The older form of the file holds only the name.
        let Ok(table) = text.parse::<toml::Table>() else { return Ok(Some(text.trim().to_owned())) };
        let field = |key| table.get("toolchain")?.get(key)?.as_str();
        return Ok(field("channel").or(field("path")).map(str::to_owned));
    }
    Ok(None)
}

/// Where rustup has a toolchain's `program`.
fn locate(toolchain: Option<&str>, program: &str) -> Result<PathBuf> {
    let mut rustup = Command::new("rustup");
    // No `rust-toolchain.toml` lies above the root folder.
    rustup.args(["which", program]).current_dir("/").env_remove("RUSTUP_TOOLCHAIN");
    let finished =
        rustup.envs(toolchain.map(|name| ("RUSTUP_TOOLCHAIN", name))).output().context("cannot run rustup")?;
    let name = toolchain.unwrap_or("stable");
    ensure!(finished.status.success(), "rustup does not have {name}; run `rustup toolchain install {name}`");
    Ok(String::from_utf8_lossy(&finished.stdout).trim().into())
}

pub struct ToolchainChange {
    then: Option<String>,
    now: Option<String>,
}

impl ToolchainChange {
    /// `None` if both sides ask for the same.
    pub fn find(revision: &Revision, old_package: &Path, package: &Path) -> Result<Option<Self>> {
        let then = declared(old_package, revision.root(), &|path| revision.text(path))?;
        let now = declared(package, revision.root(), &files::read_text)?;
        Ok((then != now).then_some(Self { then, now }))
    }

    pub fn describe(&self) -> String {
        let [then, now] = [&self.then, &self.now].map(|name| name.as_deref().unwrap_or("rustup's default"));
        format!("Rust toolchain: {then} → {now}")
    }

    /// Has Cargo build with the base's.
    pub fn apply_to(&self, environment: &mut Environment) -> Result<()> {
        let (running, wanted) = (std::env::var_os("CARGO"), locate(self.now.as_deref(), "cargo")?);
        ensure!(
            running.is_none_or(|running| files::is_same_file(running.as_ref(), &wanted)),
            "this test was not built by {}, so the change would not be measured; let rustup choose the toolchain",
            wanted.display()
        );
        environment.set("RUSTUP_TOOLCHAIN", self.then.clone().map(Into::into));
        environment.set("CARGO", Some(locate(self.then.as_deref(), "cargo")?.into()));
        environment.set("RUSTC", Some(locate(self.then.as_deref(), "rustc")?.into()));
        Ok(())
    }
}
