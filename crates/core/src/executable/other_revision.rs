//! Builds this program's target as another revision has it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::cargo::{Built, Cargo, Order};
use super::configuration::{as_if_found, configurations_read};
use super::{Environment, Executable, OwnTarget, features, harness_version, sharing};
use crate::cache::Entry;

/// A private checkout of the repository that holds this program's package.
pub struct OtherRevision<'a> {
    pub label: &'a str,
    pub repository: &'a Path,
    /// It ends with the whole path of `repository`, so that paths which lead out of it have somewhere to go.
    pub checkout: &'a Path,
    /// Within `checkout`.
    pub package: &'a Path,
    pub environment: Environment,
    /// Whether a file of the work tree is no revision's, and so is for both.
    pub is_only_local: &'a dyn Fn(&Path) -> bool,
    /// Whether anything in a folder of the work tree differs from it.
    pub has_changed: &'a dyn Fn(&Path) -> bool,
    /// Holds `checkout`, and takes the target folder.
    pub entry: &'a Entry,
}

impl OtherRevision<'_> {
    /// The checkout usually lies within the work tree, whose configuration Cargo would find from there. So it runs
    /// above the work tree, and is given the checkout's.
    fn cargo(&self, target_folder: &Path) -> Cargo {
        let in_work_tree = |path: &Path| self.repository.join(path.strip_prefix(self.checkout).unwrap_or(path));
        let exists = |path: &Path| path.is_file() || (self.is_only_local)(&in_work_tree(path));
        let files = configurations_read(self.package, self.checkout, &exists).into_iter();
        let files: Vec<_> = files.map(|path| if path.is_file() { path } else { in_work_tree(&path) }).collect();
        let environment = self.environment.clone().for_a_tool();
        let build_folder = format!("build.build-dir={}", toml_edit::Value::from(&*target_folder.to_string_lossy()));
        let settings = as_if_found(&files, &environment).into_iter().chain([build_folder.into()]);
        Cargo {
            folder: self.repository.parent().unwrap_or(self.repository).to_owned(),
            flags: settings.flat_map(|it| ["--config".into(), it]).collect(),
            environment,
        }
    }

    /// Lets a dependency at `../library` be found from the checkout too.
    fn link_neighbours(&self, own: &Built) {
        for package in own.artifacts.iter().filter(|it| it.is_local()).map(|artifact| artifact.package_folder()) {
            let neighbour = package.ancestors().take_while(|folder| !self.repository.starts_with(folder)).last();
            let Some(neighbour) = neighbour.filter(|_| !package.starts_with(self.repository)) else { continue };
            if let Some(from_root) = pathdiff::diff_paths(neighbour, self.repository) {
                // It is there already, or Cargo will say what it cannot find.
                let _ = std::os::unix::fs::symlink(neighbour, self.checkout.join(from_root));
            }
        }
    }

    /// An absolute path leads there, and so does one in a configuration that is only local.
    fn refuse_the_work_trees_code(&self, built: &Built, harness: &Path) -> Result<()> {
        let editable = built.artifacts.iter().filter(|it| it.is_local() || it.is_vendored());
        for package in editable.map(|artifact| artifact.package_folder()) {
            let is_the_work_trees = package.starts_with(self.repository)
                && !package.starts_with(self.checkout)
                && package != harness
                && !package.starts_with(harness.join("crates"));
            ensure!(
                !(is_the_work_trees && (self.has_changed)(package)),
                "it would have the work tree's {}, which has changed; give that path in a committed file, and relative to it",
                package.display()
            );
        }
        Ok(())
    }

    pub(super) fn build(&self, own: &OwnTarget, own_build: &Built, profile: &str, say: fn(&str)) -> Result<Executable> {
        let target_folder = self.entry.folder(format!("cargo-{profile}"), |folder| {
            sharing::copy_dependencies(own_build, self.repository, own.target_folder(), folder)
                .context("cannot copy the compiled dependencies")
        })?;
        let _changing = self.entry.lock()?;
        self.link_neighbours(own_build);
        let (cargo, manifest) = (self.cargo(&target_folder), self.package.join("Cargo.toml"));
        let workspace = cargo.workspace(Some(&manifest))?;
        let lock_file = workspace.workspace_root.join("Cargo.lock");
        if !lock_file.exists() {
            // Where git does not keep it, both sides get the same versions.
            fs::copy(own.workspace.workspace_root.join("Cargo.lock"), lock_file)?;
        }
        let harness = harness_version::folder_in(own_build)?;
        harness_version::align(&workspace, &own.workspace, self.checkout, harness)?;

        let member =
            workspace.packages.iter().find(|it| it.manifest_path == manifest).context("it has no such package")?;
        let order = Order { package: member, target_folder: &target_folder, ..own.order(profile, &[]) };
        let mut features = features::asked_for(&own.record, own.member(), member)?;
        features
            .extend(member.targets.iter().filter(|it| order.is_for(it)).flat_map(|it| it.required_features.clone()));
        let announcement = format!("building the worker of {}; later runs reuse it", self.label);
        let built = cargo.build(&Order { features: &features, ..order }, announcement, say)?;
        self.refuse_the_work_trees_code(&built, harness)?;

        let here = std::env::current_dir()?;
        let folder = here.strip_prefix(self.repository).map_or(here.clone(), |within| self.checkout.join(within));
        let mut environment = self.environment.clone().for_another_build();
        environment.set("CARGO_MANIFEST_DIR", Some(self.package.into()));
        let folder = if folder.is_dir() { folder } else { self.package.to_owned() };
        Ok(Executable { folder: Some(folder), environment, ..built.executable })
    }
}
