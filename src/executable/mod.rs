//! The program that a worker runs: this one, or its own Cargo target built with another profile.

mod cargo;
mod fingerprint;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow};

use fingerprint::BuildRecord;

/// The folder of the Cargo profile that this was built with: `debug`, `release` or its own name.
const BUILT_IN: &str = env!("LATENCY_BUILT_IN");
const LIBRARY_PATH: &str = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

#[derive(Clone, Debug)]
pub struct Executable {
    path: PathBuf,
    /// Its own shared libraries, which come before those that Cargo gave this process.
    library_folders: Vec<PathBuf>,
}

impl Executable {
    fn this_one() -> Result<Self> {
        Ok(Self { path: std::env::current_exe().context("cannot find this program")?, library_folders: Vec::new() })
    }

    #[cfg(test)]
    pub fn at(path: PathBuf) -> Self {
        Self { path, library_folders: Vec::new() }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        if !self.library_folders.is_empty() {
            let inherited = std::env::var_os(LIBRARY_PATH);
            let folders = self.library_folders.iter().cloned().chain(inherited.iter().flat_map(std::env::split_paths));
            command.envs(std::env::join_paths(folders).map(|folders| (LIBRARY_PATH, folders)));
        }
        command
    }
}

/// Builds each Cargo profile's executable at most once.
pub struct Executables {
    /// Takes the lines that show a build's progress.
    say: fn(&str),
    built: RefCell<HashMap<String, Result<Executable, String>>>,
}

impl Executables {
    pub fn new(say: fn(&str)) -> Self {
        Self { say, built: RefCell::default() }
    }

    /// `None` is as this program was built.
    pub fn get(&self, cargo_profile: Option<&str>) -> Result<Executable> {
        let Some(profile) = cargo_profile else { return Executable::this_one() };
        let mut built = self.built.borrow_mut();
        let result =
            built.entry(profile.to_owned()).or_insert_with(|| self.build(profile).map_err(|it| format!("{it:#}")));
        result.clone().map_err(|cause| anyhow!("cannot build the worker with Cargo's `{profile}` profile: {cause}"))
    }

    fn build(&self, profile: &str) -> Result<Executable> {
        let this = Executable::this_one()?;
        // `bench` shares its folder with `release`, so there only Cargo knows which this is.
        let may_be_this = match profile {
            "dev" | "test" if BUILT_IN == "debug" => return Ok(this),
            "release" | "bench" => BUILT_IN == "release" && env!("LATENCY_OPT_LEVEL") != "0",
            custom if custom == BUILT_IN => return Ok(this),
            _ => false,
        };
        match BuildRecord::of(&this.path, BUILT_IN) {
            Some(record) => cargo::build(&record, profile, self.say),
            None if may_be_this => Ok(this),
            None => Err(anyhow!(
                "{} is not where Cargo built it. Run it through Cargo, or build it with `--profile {profile}` before moving it",
                this.path.display()
            )),
        }
    }
}
