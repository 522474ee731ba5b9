//! Finds the Cargo target that the running program was built from, and builds it again in the work tree.
//!
//! That gives a worker for another Cargo profile. It also tells which files went into the program, and provides the
//! compiled dependencies from which a build of another revision starts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cargo::{BuildRequest, Cargo};
use super::cargo_output::{CargoBuild, Member, Workspace};
use super::configuration::possible_configurations;
use super::features;
use super::fingerprint::{BuildRecord, PROFILE_FOLDER};
use super::program::Executable;

/// The Cargo target that the running program was built from.
pub struct OwnTarget {
    pub record: BuildRecord,
    pub workspace: Workspace,
    /// The index of the target's package among those of the workspace.
    member: usize,
}

impl OwnTarget {
    /// Identifies the running program. `profile` is only for the advice in the error.
    fn find(profile: &str) -> Result<Self> {
        let this = Executable::running()?.path;
        let record = BuildRecord::of(&this, PROFILE_FOLDER).with_context(|| {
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

    pub fn member(&self) -> &Member {
        &self.workspace.packages[self.member]
    }

    /// Returns Cargo's target folder. A build with `--target` lies one level down, in a folder named for the platform.
    pub fn target_folder(&self) -> &Path {
        let folder = self.record.build_folder.as_path();
        folder.parent().filter(|_| folder.ends_with(env!("LATENCY_BUILT_FOR"))).unwrap_or(folder)
    }

    /// Describes a build of this target into the folder that the running program came from.
    pub fn request<'a>(&'a self, profile: &'a str, features: &'a [String]) -> BuildRequest<'a> {
        let target_folder = self.target_folder();
        BuildRequest {
            package: self.member(),
            target: &self.record.target,
            features,
            profile,
            target_folder,
            names_platform: target_folder != self.record.build_folder,
        }
    }
}

/// The running program's target, as Cargo has just built it from the work tree.
pub struct OwnBuild {
    pub executable: Executable,
    /// The folder of the target's package.
    pub package: PathBuf,
    pub(super) target: OwnTarget,
    pub(super) built: CargoBuild,
}

impl OwnBuild {
    /// Builds it with the Cargo profile `profile`, and with the features that the running program has.
    pub(super) fn new(profile: &str, log: fn(&str)) -> Result<Self> {
        let target = OwnTarget::find(profile)?;
        let features = features::all(&target.record, target.member());
        let announcement = format!("building the worker with Cargo's `{profile}` profile; later runs reuse it");
        let built = Cargo::here().build(&target.request(profile, &features), &announcement, log)?;
        let package = target.member().manifest_path.parent().unwrap_or(Path::new("/")).canonicalize()?;
        Ok(Self { executable: built.executable.clone(), package, target, built })
    }

    /// Returns the files that the build read, and the folders of which it may have read anything.
    pub fn reads(&self) -> Vec<PathBuf> {
        let compiled = self.built.reads(&self.target.workspace.workspace_root);
        [compiled, possible_configurations(&self.package, Path::new("/"))].concat()
    }
}
