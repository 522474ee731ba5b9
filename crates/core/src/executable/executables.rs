//! Chooses or builds the program for each worker, and remembers it for the rest of the run.
//!
//! The running test program is used wherever it was built with the Cargo profile that is asked for. Otherwise Cargo
//! builds the same target again, in the work tree or in a checkout of another revision.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::fingerprint::{BuildRecord, PROFILE_FOLDER};
use super::other_revision::OtherRevision;
use super::own_build::OwnBuild;
use super::program::Executable;
use crate::backend::python::WHEEL;
use crate::util::memo::Memo;

/// The workers' programs. Each is built at most once in a run.
pub struct Executables {
    /// This function prints the lines that show a build's progress.
    log: fn(&str),
    /// The builds of the work tree, by Cargo profile.
    own: Memo<String, Rc<OwnBuild>>,
    /// The programs of other revisions, by package folder and Cargo profile.
    of_other_revisions: Memo<(PathBuf, String), Executable>,
}

/// Returns the name of the Cargo profile to build with. `None` asks for the one that built the running program.
fn profile_named(cargo_profile: Option<&str>) -> &str {
    cargo_profile.unwrap_or(if PROFILE_FOLDER == "debug" { "test" } else { PROFILE_FOLDER })
}

impl Executables {
    pub fn new(log: fn(&str)) -> Self {
        Self { log, own: Memo::default(), of_other_revisions: Memo::default() }
    }

    /// Returns the work tree's program for a Cargo profile. That is the running program wherever it will do.
    pub fn get(&self, cargo_profile: Option<&str>) -> Result<Executable> {
        let running = Executable::running()?;
        let is_running_program = match profile_named(cargo_profile) {
            // The wheel has no Cargo to ask, and no Rust code of the user's.
            _ if cargo_profile.is_none() || WHEEL.get().is_some() => true,
            "dev" | "test" => PROFILE_FOLDER == "debug",
            // These two profiles share a folder, so only Cargo knows which of them built this program. It is asked
            // unless the program has been moved, as to a machine without Cargo.
            "release" | "bench" => {
                PROFILE_FOLDER == "release"
                    && env!("LATENCY_OPT_LEVEL") != "0"
                    && BuildRecord::of(&running.path, PROFILE_FOLDER).is_none()
            }
            custom => custom == PROFILE_FOLDER,
        };
        if is_running_program { Ok(running) } else { Ok(self.own_build(cargo_profile)?.executable.clone()) }
    }

    /// Has Cargo build the running program's target in the work tree, or confirm that it is up to date.
    pub fn own_build(&self, cargo_profile: Option<&str>) -> Result<Rc<OwnBuild>> {
        let profile = profile_named(cargo_profile);
        self.own
            .get(profile.to_owned(), || OwnBuild::new(profile, self.log).map(Rc::new))
            .with_context(|| format!("cannot build the worker with Cargo's `{profile}` profile"))
    }

    /// Returns what the work tree's build with this Cargo profile read, if this run has asked Cargo for that build.
    pub fn known_reads(&self, cargo_profile: Option<&str>) -> Vec<PathBuf> {
        self.own.known(&profile_named(cargo_profile).to_owned()).map(|own| own.reads()).unwrap_or_default()
    }

    /// Forgets the programs of other revisions, so that Cargo is asked for each again when it is next needed.
    pub fn forget_other_revisions(&self) {
        self.of_other_revisions.forget();
    }

    /// Returns the same target as `revision` has it. The build starts from the compiled dependencies of `own`.
    pub fn of_other_revision(
        &self,
        revision: &OtherRevision,
        own: &OwnBuild,
        cargo_profile: Option<&str>,
    ) -> Result<Executable> {
        let profile = profile_named(cargo_profile);
        let key = (revision.package.to_owned(), profile.to_owned());
        self.of_other_revisions.get(key, || revision.build(own, profile, self.log))
    }
}
