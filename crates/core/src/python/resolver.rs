//! Has uv work out the exact packages that a declaration stands for.
//!
//! A requirements file may leave versions open, and names no indirect dependencies. Each kind of declaration is
//! therefore turned into a `pylock.toml`, which is kept in the cache.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use toml::Table;

use super::declarations::{Declaration, DeclarationKind, project_of};
use super::installed::Python;
use super::lock_files::{flags_to_avoid_conflicts, poetry_requirements};
use super::pins::Pins;
use super::uv::Uv;
use crate::cache::Cache;

/// Resolves declarations to pins.
pub struct PinResolver<'a> {
    pub uv: &'a Uv,
    /// The user's Python. Where a requirement leaves a choice, the release that is installed there is preferred.
    pub python: &'a Python,
    pub cache: &'a Cache,
}

impl PinResolver<'_> {
    /// Resolves `declaration`, which lies on disk at `file`. For the packages in `afresh`, the installed release is not
    /// preferred.
    pub fn pins(&self, declaration: &Declaration, file: &Path, afresh: &BTreeSet<String>) -> Result<Pins> {
        let folder = file.with_file_name("");
        if declaration.kind == DeclarationKind::Pylock {
            return Pins::parse(&declaration.text, &folder);
        }
        let preferred = self.installed_pins(afresh).to_pylock();
        let key = format!("{:?}", (file, &declaration.text, &preferred, &self.python.version));
        let resolved = self.cache.entry("pins", key.as_bytes())?.folder("resolved", |scratch| {
            let output = scratch.join("pylock.toml");
            // uv keeps the versions that it finds in its output file, where it can.
            fs::write(&output, &preferred)?;
            self.write_pylock(declaration, file, &output)?;
            Ok(fs::write(&output, Pins::parse(&fs::read_to_string(&output)?, scratch)?.to_pylock())?)
        })?;
        Pins::parse(&fs::read_to_string(resolved.join("pylock.toml"))?, &resolved)
    }

    /// Returns the installed packages as pins, without those in `except`.
    fn installed_pins(&self, except: &BTreeSet<String>) -> Pins {
        let mut pins = Pins::default();
        for (name, package) in self.python.packages.iter().filter(|(name, _)| !except.contains(*name)) {
            let fields = [("name", name), ("version", &package.version)];
            let entry = Table::from_iter(fields.map(|(key, value)| (key.to_owned(), value.as_str().into())));
            pins.packages.insert(name.clone(), vec![entry]);
        }
        pins
    }

    /// Runs the uv command that turns this kind of declaration into the `pylock.toml` at `output`.
    fn write_pylock(&self, declaration: &Declaration, file: &Path, output: &Path) -> Result<()> {
        // pip is run from the project's folder, and takes a relative requirement from there.
        let folder = project_of(file);
        let compile = |input: &Path, more: &[&dyn AsRef<OsStr>]| {
            // Like pip, uv is to look for the best release in all the indexes that the file names.
            let flags: [&dyn AsRef<OsStr>; 6] =
                [&input, &"-o", &output, &"--python", &self.python.executable, &"--index-strategy=unsafe-best-match"];
            self.uv.run("pip compile", &[&flags, more].concat(), folder)
        };
        let as_requirements = |lines: &str| {
            let path = output.with_file_name("requirements.txt");
            fs::write(&path, lines).map(|()| path)
        };
        match declaration.kind {
            DeclarationKind::Requirements => compile(file, &[]),
            DeclarationKind::Project => compile(&as_requirements(&declaration.text)?, &[]),
            DeclarationKind::PoetryLock => {
                compile(&as_requirements(&poetry_requirements(&declaration.text, folder)?)?, &[&"--no-deps"])
            }
            DeclarationKind::UvLock => {
                let everything = ["--frozen", "--all-packages", "--all-extras", "--all-groups"].map(str::to_owned);
                let flags = everything.into_iter().chain(flags_to_avoid_conflicts(declaration, self.python)?);
                let flags = flags.collect_vec();
                let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![&"-o", &output];
                arguments.extend(flags.iter().map(|flag| flag as &dyn AsRef<OsStr>));
                self.uv.run("export", &arguments, folder)
            }
            DeclarationKind::Pylock | DeclarationKind::Interpreter | DeclarationKind::OtherTool => {
                bail!("uv cannot resolve {}", file.display())
            }
        }
    }
}
