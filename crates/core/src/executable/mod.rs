//! The program that a worker runs: this one, or its own Cargo target built with another profile or at another revision.

mod cargo;
mod configuration;
mod environment;
mod features;
mod fingerprint;
mod harness_version;
mod other_revision;
mod reads;
mod sharing;
mod vendored;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};

pub use configuration::{configurations, configurations_read};
pub use environment::Environment;
pub use harness_version::{SOURCE as HARNESS_SOURCE, locked};
pub use other_revision::OtherRevision;

use crate::util::once::Once;
use cargo::{Built, Cargo, Member, Order, Workspace};
use fingerprint::BuildRecord;

/// The folder of the Cargo profile that this was built with: `debug`, `release` or its own name.
const BUILT_IN: &str = env!("LATENCY_BUILT_IN");

#[derive(Clone, Debug, PartialEq)]
pub struct Executable {
    path: PathBuf,
    /// Its own shared libraries, which come before those that Cargo gave this process.
    library_folders: Vec<PathBuf>,
    /// Where it runs, if not here.
    folder: Option<PathBuf>,
    environment: Environment,
}

impl Executable {
    fn this_one() -> Result<Self> {
        std::env::current_exe().map(Self::at).context("cannot find this program")
    }

    pub fn at(path: PathBuf) -> Self {
        Self { path, library_folders: Vec::new(), folder: None, environment: Environment::default() }
    }

    pub fn with_environment(self, environment: Environment) -> Self {
        Self { environment, ..self }
    }

    pub fn command(&self) -> Command {
        let (mut command, mut environment) = (Command::new(&self.path), self.environment.clone());
        environment.prepend(environment::LIBRARY_PATH, self.library_folders.iter().map(PathBuf::as_path));
        environment.apply(&mut command);
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        command
    }
}

/// The Cargo target that this program is.
struct OwnTarget {
    record: BuildRecord,
    workspace: Workspace,
    /// An index into the workspace's packages.
    member: usize,
}

impl OwnTarget {
    fn find(profile: &str) -> Result<Self> {
        let this = Executable::this_one()?.path;
        let record = BuildRecord::of(&this, BUILT_IN).with_context(|| {
            format!(
                "{} is not where Cargo built it. Run it through Cargo, or build it with `--profile {profile}` before moving it",
                this.display()
            )
        })?;
        let missing = || format!("the workspace here has no package `{}`; run the test through Cargo", record.package);
        let workspace = Cargo::here().workspace(None)?;
        let member =
            workspace.packages.iter().position(|member| member.name == record.package).with_context(missing)?;
        Ok(Self { record, workspace, member })
    }

    fn member(&self) -> &Member {
        &self.workspace.packages[self.member]
    }

    fn target_folder(&self) -> &Path {
        let folder = self.record.build_folder.as_path();
        folder.parent().filter(|_| folder.ends_with(env!("LATENCY_BUILT_FOR"))).unwrap_or(folder)
    }

    fn order<'a>(&'a self, profile: &'a str, features: &'a [String]) -> Order<'a> {
        let (package, target_folder) = (self.member(), self.target_folder());
        let names_platform = target_folder != self.record.build_folder;
        Order { package, target: &self.record.target, features, profile, target_folder, names_platform }
    }
}

/// This program's target as Cargo builds it now.
pub struct OwnBuild {
    pub executable: Executable,
    pub package: PathBuf,
    target: OwnTarget,
    built: Built,
}

impl OwnBuild {
    /// Files, and folders that may have been read whole.
    pub fn reads(&self) -> Vec<PathBuf> {
        let compiled = self.built.reads(&self.target.workspace.workspace_root);
        [compiled, configurations(&self.package, Path::new("/"))].concat()
    }
}

/// Builds each executable at most once.
pub struct Executables {
    /// Takes the lines that show a build's progress.
    say: fn(&str),
    own: Once<String, Rc<OwnBuild>>,
    of_other_revisions: Once<(PathBuf, String), Executable>,
}

/// `None` is as this program was built.
fn profile_named(cargo_profile: Option<&str>) -> &str {
    cargo_profile.unwrap_or(if BUILT_IN == "debug" { "test" } else { BUILT_IN })
}

impl Executables {
    pub fn new(say: fn(&str)) -> Self {
        Self { say, own: Once::default(), of_other_revisions: Once::default() }
    }

    /// It is this program wherever that will do.
    pub fn get(&self, cargo_profile: Option<&str>) -> Result<Executable> {
        let this = Executable::this_one()?;
        let is_this = match profile_named(cargo_profile) {
            _ if cargo_profile.is_none() => true,
            "dev" | "test" => BUILT_IN == "debug",
            // These two share a folder, so only Cargo knows which this is, unless it has been moved.
            "release" | "bench" => {
                BUILT_IN == "release"
                    && env!("LATENCY_OPT_LEVEL") != "0"
                    && BuildRecord::of(&this.path, BUILT_IN).is_none()
            }
            custom => custom == BUILT_IN,
        };
        if is_this { Ok(this) } else { Ok(self.own_build(cargo_profile)?.executable.clone()) }
    }

    pub fn own_build(&self, cargo_profile: Option<&str>) -> Result<Rc<OwnBuild>> {
        let profile = profile_named(cargo_profile);
        let build = || {
            let target = OwnTarget::find(profile)?;
            let features = features::all(&target.record, target.member());
            let announcement = format!("building the worker with Cargo's `{profile}` profile; later runs reuse it");
            let built = Cargo::here().build(&target.order(profile, &features), announcement, self.say)?;
            let package = target.member().manifest_path.parent().unwrap_or(Path::new("/")).canonicalize()?;
            Ok(Rc::new(OwnBuild { executable: built.executable.clone(), package, target, built }))
        };
        self.own
            .get(profile.to_owned(), build)
            .with_context(|| format!("cannot build the worker with Cargo's `{profile}` profile"))
    }

    pub fn of_other_revision(
        &self,
        revision: &OtherRevision,
        own: &OwnBuild,
        cargo_profile: Option<&str>,
    ) -> Result<Executable> {
        let profile = profile_named(cargo_profile);
        let key = (revision.package.to_owned(), profile.to_owned());
        self.of_other_revisions.get(key, || revision.build(&own.target, &own.built, profile, self.say))
    }
}
