//! Makes a virtual environment that is like an existing one, except for some packages.
//!
//! The baseline's export runs in it when a change replaces Python packages. uv installs the packages that differ, and
//! every other file is a symbolic link. So PyTorch is not downloaded again for a change to transformers, and whatever
//! was installed by hand or from a private index is there too.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::installed::Python;
use super::pins::Pins;
use super::uv::Uv;
use crate::cache::Cache;
use crate::util::display::shell_quoted;

/// How the new environment differs from the existing one.
#[derive(Debug, Default)]
pub struct Overlay {
    /// Another version of Python, if one is needed. No compiled package would suit it, so nothing is linked then.
    pub interpreter: Option<String>,
    /// The releases to install.
    pub releases: Pins,
    /// The local folders and wheels to install.
    pub local: Vec<PathBuf>,
    /// The packages of the existing environment that the new one must not have.
    pub left_out: BTreeSet<String>,
}

impl Overlay {
    pub fn is_empty(&self) -> bool {
        self.interpreter.is_none()
            && self.releases.packages.is_empty()
            && self.local.is_empty()
            && self.left_out.is_empty()
    }

    /// Returns the folder of the environment, which is kept in the cache. uv takes its settings from the folder
    /// `project`, and `announce` is called if the environment has to be made.
    pub fn make(
        &self,
        existing: &Python,
        uv: &Uv,
        project: &Path,
        cache: &Cache,
        announce: &dyn Fn(),
    ) -> Result<PathBuf> {
        cache.entry("python", format!("{:?}", (self, existing)).as_bytes())?.folder("environment", |folder| {
            announce();
            let interpreter = self.interpreter.as_ref().map_or(existing.executable.clone(), PathBuf::from);
            uv.run("venv", &[&"--relocatable", &"--no-project", &"--python", &interpreter, &folder], project)?;
            let python = folder.join("bin/python");
            if !self.releases.packages.is_empty() {
                let pylock = folder.join("pylock.toml");
                fs::write(&pylock, self.releases.to_pylock())?;
                uv.run("pip install", &[&"--python", &python, &"--no-deps", &"-r", &pylock], project)?;
            }
            for path in &self.local {
                uv.run("pip install", &[&"--python", &python, &"--no-deps", path], project)?;
            }
            // The links come last, so that no installer can write through one.
            if self.interpreter.is_none() {
                self.link_files(existing, folder).context("cannot link the other packages")?;
                self.wrap_commands(existing, folder)?;
            }
            Ok(())
        })
    }

    /// Links each file of the existing environment's packages into the new one, unless it is left out or is there
    /// already.
    fn link_files(&self, existing: &Python, folder: &Path) -> Result<()> {
        let mut versions = folder.join("lib").read_dir()?;
        let own_site = versions.next().context("uv made no site-packages")??.path().join("site-packages");
        let left_out = self.left_out.iter().filter_map(|name| existing.packages.get(name));
        let left_out: HashSet<PathBuf> = left_out.flat_map(|package| package.files()).collect();
        for site in &existing.sites {
            for entry in WalkDir::new(site).follow_root_links(true).into_iter().flatten() {
                let name = entry.path().strip_prefix(site)?;
                let link = own_site.join(name);
                if !entry.file_type().is_dir()
                    && !left_out.contains(&source_of(name))
                    && link.symlink_metadata().is_err()
                {
                    fs::create_dir_all(link.with_file_name(""))?;
                    symlink(entry.path(), link)?;
                }
            }
        }
        Ok(())
    }

    /// Writes a wrapper for each command of the linked packages. A link would not do, since the first line of such a
    /// command names the Python that it was installed for.
    fn wrap_commands(&self, existing: &Python, folder: &Path) -> Result<()> {
        let linked = existing.packages.iter().filter(|(name, _)| !self.left_out.contains(*name));
        for name in linked.flat_map(|(_, package)| &package.scripts) {
            let original = existing.scripts.join(name);
            let wrapper = folder.join("bin").join(name);
            if original.is_file() && !wrapper.exists() {
                let quoted = shell_quoted(&original.to_string_lossy());
                fs::write(&wrapper, format!("#!/bin/sh\nexec \"${{0%/*}}/python\" {quoted} \"$@\"\n"))?;
                fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }
}

/// Returns the source of a compiled file in `__pycache__`, and any other file as it is.
fn source_of(file: &Path) -> PathBuf {
    let module = file.file_name().and_then(|name| name.to_str()?.split('.').next());
    match file.parent().filter(|folder| folder.ends_with("__pycache__")).zip(module) {
        Some((folder, module)) => folder.with_file_name(format!("{module}.py")),
        None => file.to_owned(),
    }
}
