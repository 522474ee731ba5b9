//! Builds the running test's target from a checkout of another revision, to be the baseline's worker.
//!
//! The build uses that revision's own code, lock file and Cargo configuration. It has a target folder of its own in the
//! cache, which starts as a copy of the work tree's compiled dependencies, so only what differs is compiled.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::cargo::{BuildRequest, Cargo};
use super::cargo_output::{CargoBuild, Workspace};
use super::compiled_dependencies::copy_dependencies;
use super::configuration::{config_arguments, configurations_read};
use super::environment::Environment;
use super::features;
use super::harness_release::Harness;
use super::own_build::OwnBuild;
use super::program::Executable;
use crate::cache::Entry;

/// A private checkout of the repository that holds this program's package.
pub struct OtherRevision<'a> {
    /// The revision's name in messages.
    pub label: &'a str,
    /// The root of the work tree.
    pub repository: &'a Path,
    /// The root of the checkout. It ends with the whole path of `repository`, so that a relative path which leads out
    /// of the checkout still lies within the cache.
    pub checkout: &'a Path,
    /// The folder of the test's package within `checkout`.
    pub package: &'a Path,
    pub environment: Environment,
    /// This says whether a file of the work tree belongs to no revision, and so applies to both sides.
    pub is_only_local: &'a dyn Fn(&Path) -> bool,
    /// This says whether anything in a folder of the work tree differs from the revision.
    pub has_changed: &'a dyn Fn(&Path) -> bool,
    /// The cache entry that holds `checkout`, and in which the target folder is made.
    pub entry: &'a Entry,
}

impl OtherRevision<'_> {
    /// Sets Cargo up for the checkout. That usually lies within the work tree, whose configuration Cargo would find
    /// from there. So Cargo runs above the work tree, and is given the checkout's configuration files as flags.
    fn cargo(&self, target_folder: &Path) -> Cargo {
        let in_work_tree = |path: &Path| self.repository.join(path.strip_prefix(self.checkout).unwrap_or(path));
        let exists = |path: &Path| path.is_file() || (self.is_only_local)(&in_work_tree(path));
        let files = configurations_read(self.package, self.checkout, &exists).into_iter();
        let files: Vec<_> = files.map(|path| if path.is_file() { path } else { in_work_tree(&path) }).collect();
        let environment = self.environment.clone().for_a_tool();
        let build_folder = format!("build.build-dir={}", toml_edit::Value::from(&*target_folder.to_string_lossy()));
        let settings = config_arguments(&files, &environment).into_iter().chain([build_folder.into()]);
        Cargo {
            folder: self.repository.parent().unwrap_or(self.repository).to_owned(),
            flags: settings.flat_map(|setting| ["--config".into(), setting]).collect(),
            environment,
        }
    }

    /// Makes links beside the checkout, so that a path dependency outside the repository, such as `../library`, is
    /// found from there too.
    fn link_neighbours(&self, own: &CargoBuild) {
        for package in
            own.artifacts.iter().filter(|artifact| artifact.is_local()).map(|artifact| artifact.package_folder())
        {
            let neighbour = package.ancestors().take_while(|folder| !self.repository.starts_with(folder)).last();
            let Some(neighbour) = neighbour.filter(|_| !package.starts_with(self.repository)) else { continue };
            if let Some(from_root) = pathdiff::diff_paths(neighbour, self.repository) {
                // If this fails, either the link is there already or Cargo will say what it cannot find.
                let _ = std::os::unix::fs::symlink(neighbour, self.checkout.join(from_root));
            }
        }
    }

    /// Fails if the build compiled a changed package of the work tree, since the change would then be on both sides.
    /// An absolute path can lead there, and so can a path in a configuration that git ignores.
    fn refuse_the_work_trees_code(&self, built: &CargoBuild) -> Result<()> {
        // The harness itself is meant to be the same on both sides.
        let harness = Harness::in_build(built);
        let editable = built.artifacts.iter().filter(|artifact| artifact.is_local() || artifact.is_vendored());
        for package in editable.map(|artifact| artifact.package_folder()) {
            let is_the_work_trees = package.starts_with(self.repository) && !package.starts_with(self.checkout);
            ensure!(
                !(is_the_work_trees && !harness.has_package(package) && (self.has_changed)(package)),
                "it would have the work tree's {}, which has changed; give that path in a committed file, and relative to it",
                package.display()
            );
        }
        Ok(())
    }

    /// Builds the revision's program with the Cargo profile `profile`. `own` is the work tree's build of it.
    pub(super) fn build(&self, own: &OwnBuild, profile: &str, log: fn(&str)) -> Result<Executable> {
        let target_folder = self.entry.folder(format!("cargo-{profile}"), |folder| {
            copy_dependencies(&own.built, self.repository, own.target.target_folder(), folder)
                .context("cannot copy the compiled dependencies")
        })?;
        let _lock = self.entry.lock()?;
        self.link_neighbours(&own.built);
        let cargo = self.cargo(&target_folder);
        let manifest = self.package.join("Cargo.toml");
        let workspace = cargo.workspace(Some(&manifest))?;
        self.prepare_dependencies(&workspace, own)?;

        let member = workspace.packages.iter().find(|member| member.manifest_path == manifest);
        let member = member.context("it has no such package")?;
        let request =
            BuildRequest { package: member, target_folder: &target_folder, ..own.target.request(profile, &[]) };
        let mut features = features::asked_for(&own.target.record, own.target.member(), member)?;
        for target in member.targets.iter().filter(|target| request.is_for(target)) {
            features.extend(target.required_features.clone());
        }
        let announcement = format!("building the worker of {}; later runs reuse it", self.label);
        let built = cargo.build(&BuildRequest { features: &features, ..request }, &announcement, log)?;
        self.refuse_the_work_trees_code(&built)?;
        self.running_in_checkout(built.executable)
    }

    /// Gives the checkout's workspace a lock file and the running release of the harness.
    fn prepare_dependencies(&self, workspace: &Workspace, own: &OwnBuild) -> Result<()> {
        let lock_file = workspace.workspace_root.join("Cargo.lock");
        if !lock_file.exists() {
            // If git does not keep the lock file, both sides get the same versions.
            fs::copy(own.target.workspace.workspace_root.join("Cargo.lock"), lock_file)?;
        }
        let scratch = self.entry.path.join("harness");
        Harness::in_build(&own.built).impose_on(workspace, &own.target.workspace, self.checkout, &scratch)
    }

    /// Has a program run in the checkout's copy of the working directory, so that it opens that revision's files.
    fn running_in_checkout(&self, executable: Executable) -> Result<Executable> {
        let here = std::env::current_dir()?;
        let folder = here.strip_prefix(self.repository).map_or(here.clone(), |within| self.checkout.join(within));
        let folder = if folder.is_dir() { folder } else { self.package.to_owned() };
        let mut environment = self.environment.clone().for_another_build();
        environment.set("CARGO_MANIFEST_DIR", Some(self.package.into()));
        Ok(Executable { folder: Some(folder), environment, ..executable })
    }
}
