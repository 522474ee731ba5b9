//! Notices a change to `rust-toolchain.toml`, so that the Rust code of the merge base is built with the toolchain that
//! it names itself.
//!
//! A new compiler can make code slower, and that would not show if it built both the candidate and the baseline.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::revision::Revision;
use crate::executable::Environment;
use crate::python::declarations::ReadText;
use crate::util::files;

/// The names that rustup looks for, in its order.
const FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

/// Returns the name of the toolchain that a revision asks for, or `None` if it leaves that to rustup's default.
fn declared_toolchain(package: &Path, root: &Path, text_of: ReadText) -> Result<Option<String>> {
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

/// Returns the path of a toolchain's `program`, such as `cargo`.
fn locate(toolchain: Option<&str>, program: &str) -> Result<PathBuf> {
    let mut rustup = Command::new("rustup");
    // In the root folder, rustup finds no `rust-toolchain.toml` to follow.
    rustup.args(["which", program]).current_dir("/").env_remove("RUSTUP_TOOLCHAIN");
    let finished =
        rustup.envs(toolchain.map(|name| ("RUSTUP_TOOLCHAIN", name))).output().context("cannot run rustup")?;
    let name = toolchain.unwrap_or("stable");
    ensure!(finished.status.success(), "rustup does not have {name}; run `rustup toolchain install {name}`");
    Ok(String::from_utf8_lossy(&finished.stdout).trim().into())
}

/// The toolchains of the base and of the work tree, which differ. `None` is rustup's default.
pub struct ToolchainChange {
    old: Option<String>,
    new: Option<String>,
}

impl ToolchainChange {
    /// Returns `None` if both sides ask for the same toolchain. `old_package` is the test's package at the base.
    pub fn find(revision: &Revision, old_package: &Path, package: &Path) -> Result<Option<Self>> {
        let old = declared_toolchain(old_package, revision.root(), &|path| revision.text(path))?;
        let new = declared_toolchain(package, revision.root(), &files::read_text)?;
        Ok((old != new).then_some(Self { old, new }))
    }

    /// Returns the text that a failure shows for this change, on its line `differs`.
    pub fn describe(&self) -> String {
        let name = |toolchain: &Option<String>| toolchain.clone().unwrap_or_else(|| "rustup's default".to_owned());
        format!("Rust toolchain: {} → {}", name(&self.old), name(&self.new))
    }

    /// Sets the variables that make Cargo build with the base's toolchain. It fails if the running test was not built
    /// with the work tree's.
    pub fn apply_to(&self, environment: &mut Environment) -> Result<()> {
        let running = std::env::var_os("CARGO");
        let wanted = locate(self.new.as_deref(), "cargo")?;
        ensure!(
            running.is_none_or(|running| files::is_same_file(running.as_ref(), &wanted)),
            "this test was not built by {}, so the change would not be measured; let rustup choose the toolchain",
            wanted.display()
        );
        environment.set("RUSTUP_TOOLCHAIN", self.old.clone().map(Into::into));
        environment.set("CARGO", Some(locate(self.old.as_deref(), "cargo")?.into()));
        environment.set("RUSTC", Some(locate(self.old.as_deref(), "rustc")?.into()));
        Ok(())
    }
}
