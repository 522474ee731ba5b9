//! Makes a checkout of another revision depend on the release of the harness that is running.
//!
//! The controller talks to the workers of both sides, so they must speak its protocol, and their times are comparable
//! only if they use the same timer. If the base depends on another release, the manifests in its private checkout are
//! edited to take the harness from the folder that the work tree's was compiled from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, Item, TableLike, value};

use super::cargo_output::{CargoBuild, Workspace};
use super::lock_file::LockedPackage;
use crate::protocol;
use crate::util::files;

/// The package that users depend on.
const MAIN_PACKAGE: &str = "latency-budget";
/// All the packages of the harness. The main one requires exactly its own version of the others.
const PACKAGES: [&str; 4] = [MAIN_PACKAGE, "latency-budget-core", "latency-budget-onnx", "latency-budget-python"];
/// The keys with which a dependency says where it comes from.
const SOURCE_KEYS: [&str; 8] = ["version", "registry", "registry-index", "git", "rev", "branch", "tag", "path"];

/// The folder that this crate was compiled from. Cargo gives each release and each commit a folder of its own.
pub const HARNESS_SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// The source of the harness that went into one build.
pub struct Harness {
    /// The folder of each package, by name. That of a back end is missing if its feature is off.
    folders: BTreeMap<&'static str, PathBuf>,
    is_vendored: bool,
}

impl Harness {
    pub fn in_build(build: &CargoBuild) -> Self {
        let mut harness = Self { folders: BTreeMap::new(), is_vendored: false };
        for artifact in build.artifacts.iter().filter(|artifact| artifact.target.kind == ["lib"]) {
            if let Some(name) = PACKAGES.into_iter().find(|name| name.replace('-', "_") == artifact.target.name) {
                harness.folders.insert(name, artifact.package_folder().to_owned());
                harness.is_vendored |= artifact.is_vendored();
            }
        }
        harness
    }

    /// Whether `folder` is that of one of the harness's packages.
    pub fn has_package(&self, folder: &Path) -> bool {
        self.folders.values().any(|own| own == folder)
    }

    /// Makes the workspace `other`, which lies in the private `checkout`, depend on this harness, unless the one that
    /// it has will do. `own` is the work tree's workspace, and `scratch` is a folder outside both that may be written.
    pub fn impose_on(&self, other: &Workspace, own: &Workspace, checkout: &Path, scratch: &Path) -> Result<()> {
        // A member cannot be replaced, since it may be the very code that is being compared.
        if let Some(member) = other.packages.iter().find(|member| member.name == MAIN_PACKAGE) {
            ensure!(
                speaks_this_protocol(&member.manifest_path.with_file_name("")),
                "its workspace holds another release of {MAIN_PACKAGE}, \
                 whose workers do not speak `{MAIN_PACKAGE} protocol {}`",
                protocol::VERSION
            );
            return Ok(());
        }
        if locked_release(other) == locked_release(own) && self.accepts_paths_in(other, checkout) {
            return Ok(());
        }
        let folders = if self.is_vendored { self.link_vendored_packages(scratch)? } else { self.folders.clone() };
        let root = other.workspace_root.join("Cargo.toml");
        for manifest in other.packages.iter().map(|member| &member.manifest_path).chain([&root]) {
            write_with_paths(manifest, manifest, &folders)?;
        }
        Ok(())
    }

    /// Whether each `path` by which `other` depends on the harness leads to this one, or to a copy in the checkout
    /// that speaks the same protocol. A lock file does not tell two folders apart.
    fn accepts_paths_in(&self, other: &Workspace, checkout: &Path) -> bool {
        let is_this_one = |path: &Path| self.folders.values().any(|own| files::is_same_file(own, path));
        let is_compatible_copy = |path: &Path| {
            path.canonicalize().is_ok_and(|real| real.starts_with(checkout) && speaks_this_protocol(&real))
        };
        let dependencies = other.packages.iter().flat_map(|member| &member.dependencies);
        dependencies
            .filter(|dependency| dependency.name == MAIN_PACKAGE)
            .filter_map(|dependency| dependency.path.as_deref())
            .all(|path| is_this_one(path) || is_compatible_copy(path))
    }

    /// Makes a folder in `scratch` for each package, with links to its files and a manifest that names the other
    /// packages by path. Returns those folders.
    ///
    /// Vendored packages find each other through the vendor folder, and the base's own has another release.
    fn link_vendored_packages(&self, scratch: &Path) -> Result<BTreeMap<&'static str, PathBuf>> {
        let linked: BTreeMap<_, _> = self.folders.keys().map(|name| (*name, scratch.join(name))).collect();
        for (name, original) in &self.folders {
            let folder = &linked[name];
            write_with_paths(&original.join("Cargo.toml"), &folder.join("Cargo.toml"), &linked)?;
            for entry in original.read_dir()?.flatten() {
                let link = folder.join(entry.file_name());
                if link.symlink_metadata().is_err() {
                    std::os::unix::fs::symlink(entry.path(), link)?;
                }
            }
        }
        Ok(linked)
    }
}

fn locked_release(workspace: &Workspace) -> Option<LockedPackage> {
    LockedPackage::find(&fs::read_to_string(workspace.workspace_root.join("Cargo.lock")).ok()?, MAIN_PACKAGE)
}

/// Whether the main package in `folder` declares the running protocol in `[package.metadata.latency-budget]`.
fn speaks_this_protocol(folder: &Path) -> bool {
    let declared = || {
        let manifest: toml::Table = fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()?;
        manifest.get("package")?.get("metadata")?.get(MAIN_PACKAGE)?.get("protocol")?.as_integer()
    };
    declared() == Some(protocol::VERSION.into())
}

/// Writes the manifest `from` to `to`, with each dependency on one of `folders` taken from that folder.
fn write_with_paths(from: &Path, to: &Path, folders: &BTreeMap<&str, PathBuf>) -> Result<()> {
    let edited = with_paths(&fs::read_to_string(from)?, folders);
    let edited = edited.with_context(|| format!("cannot parse {}", from.display()))?;
    if !fs::read_to_string(to).is_ok_and(|present| present == edited) {
        // The file may be a link out of the checkout, which must not be written through.
        if to.is_symlink() {
            fs::remove_file(to)?;
        }
        files::write_atomically(to, edited.as_bytes())?;
    }
    Ok(())
}

fn with_paths(manifest: &str, folders: &BTreeMap<&str, PathBuf>) -> Result<String> {
    let mut manifest: DocumentMut = manifest.parse()?;
    set_paths_within(manifest.as_table_mut(), folders);
    Ok(manifest.to_string())
}

/// Finds every table of dependencies, however deep it lies under `target` or `workspace`, and sets the paths in it.
fn set_paths_within(table: &mut dyn TableLike, folders: &BTreeMap<&str, PathBuf>) {
    for (key, item) in table.iter_mut() {
        match item.as_table_like_mut() {
            Some(dependencies) if key.ends_with("dependencies") => set_paths(dependencies, folders),
            Some(inner) => set_paths_within(inner, folders),
            None => {}
        }
    }
}

/// Replaces the source of each of the harness's packages, and keeps its features and other keys.
fn set_paths(dependencies: &mut dyn TableLike, folders: &BTreeMap<&str, PathBuf>) {
    for (key, item) in dependencies.iter_mut() {
        let package = item.get("package").and_then(Item::as_str).unwrap_or(&key);
        let Some(folder) = folders.get(package) else { continue };
        if item.is_str() {
            *item = value(toml_edit::InlineTable::new());
        }
        // An inherited dependency follows the entry in the workspace's root manifest.
        if let Some(dependency) = item.as_table_like_mut().filter(|keys| !keys.contains_key("workspace")) {
            for key in SOURCE_KEYS {
                dependency.remove(key);
            }
            dependency.insert("path", value(&*folder.to_string_lossy()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use super::*;
    use crate::executable::cargo::{Cargo, output_of};
    use crate::executable::environment::Environment;

    #[test]
    fn the_main_manifest_declares_the_running_protocol() {
        let root = Path::new(HARNESS_SOURCE).join("../..");
        assert!(speaks_this_protocol(&root), "set `protocol = {}` in the root Cargo.toml", protocol::VERSION);
    }

    #[test]
    fn every_way_to_depend_on_the_harness_gets_its_path_and_keeps_its_features() {
        let manifest = "[dependencies]\nserde = '1'\nlatency-budget = '0.1'\n\
            [dev-dependencies]\nlatency-budget.workspace = true\n\
            [target.'cfg(unix)'.dev-dependencies.gate]\npackage = 'latency-budget'\ngit = 'URL'\nrev = 'abc'\n\
            [workspace.dependencies]\nlatency-budget = { version = '0.1', features = ['tracing'] }\n";
        let expected = "[dependencies]\nserde = '1'\nlatency-budget.path = '/here'\n\
            [dev-dependencies]\nlatency-budget.workspace = true\n\
            [target.'cfg(unix)'.dev-dependencies.gate]\npackage = 'latency-budget'\npath = '/here'\n\
            [workspace.dependencies]\nlatency-budget = { path = '/here', features = ['tracing'] }\n";
        let folders = BTreeMap::from([(MAIN_PACKAGE, "/here".into())]);
        let after = with_paths(manifest, &folders).unwrap();
        assert_eq!(after.parse::<toml::Table>().unwrap(), expected.parse::<toml::Table>().unwrap());
        assert_eq!(with_paths(&after, &folders).unwrap(), after);
    }

    /// A folder with empty stand-ins for the packages of the harness, and a base in `checkout` that depends on one.
    struct Packages(tempfile::TempDir);

    impl Packages {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap())
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().canonicalize().unwrap().join(name)
        }

        fn add(&self, folder: &str, name: &str, rest: &str) {
            let manifest = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n{rest}");
            files::write_atomically(&self.path(folder).join("Cargo.toml"), manifest.as_bytes()).unwrap();
            files::write_atomically(&self.path(folder).join("src/lib.rs"), b"").unwrap();
        }

        /// Gives the base a copy of the harness in one crate. `workspace` is the content of the base's `[workspace]`.
        fn add_base(&self, workspace: &str, metadata: &str) {
            let dependency = "[dependencies]\nlatency-budget.path = 'old'";
            self.add("checkout", "gate", &format!("[workspace]\n{workspace}\n{dependency}"));
            self.add("checkout/old", MAIN_PACKAGE, metadata);
        }

        /// Adds the running harness, whose main package depends on its core by `source`.
        fn add_harness(&self, source: &str, is_vendored: bool) -> Harness {
            self.add("main", MAIN_PACKAGE, &format!("[dependencies.latency-budget-core]\n{source}"));
            self.add("core", "latency-budget-core", "");
            let folders = [(MAIN_PACKAGE, self.path("main")), ("latency-budget-core", self.path("core"))];
            Harness { folders: folders.into(), is_vendored }
        }

        /// Imposes `harness` on the base, and returns the tree of the dependencies that Cargo then resolves.
        fn resolve_with(&self, harness: &Harness) -> Result<String> {
            let flags = vec![OsString::from("--offline")];
            let cargo = Cargo { folder: self.path("checkout"), environment: Environment::of_the_shell(), flags };
            let base = cargo.workspace(None)?;
            harness.impose_on(&base, &base, &self.path("checkout"), &self.path("scratch"))?;
            output_of(&mut cargo.command("tree"))
        }
    }

    #[test]
    fn a_base_with_a_release_in_one_crate_is_moved_to_this_one() {
        let packages = Packages::new();
        packages.add_base("exclude = ['old']", "");
        let tree = packages.resolve_with(&packages.add_harness("path = '../core'", false)).unwrap();
        assert!(tree.contains("latency-budget-core") && !tree.contains("checkout/old"), "{tree}");
    }

    #[test]
    fn a_vendored_harness_brings_its_other_packages_along() {
        // `cargo vendor` leaves the first in a release, and the second in a commit.
        for source in ["version = '=0.1.0'", "version = '=0.1.0'\npath = 'crates/core'"] {
            let packages = Packages::new();
            packages.add_base("exclude = ['old']", "");
            let harness = packages.add_harness(source, true);
            let tree = packages.resolve_with(&harness).unwrap();
            assert!(tree.contains("scratch/latency-budget-core"), "{tree}");
            assert_eq!(packages.resolve_with(&harness).unwrap(), tree);
        }
    }

    #[test]
    fn a_copy_in_the_base_is_kept_if_it_speaks_this_protocol() {
        for workspace in ["exclude = ['old']", "members = ['old']"] {
            let packages = Packages::new();
            packages.add_base(workspace, &format!("metadata.latency-budget.protocol = {}", protocol::VERSION));
            let tree = packages.resolve_with(&packages.add_harness("path = '../core'", false)).unwrap();
            assert!(tree.contains("checkout/old"), "{tree}");
        }
    }

    #[test]
    fn a_member_with_another_protocol_is_refused() {
        let packages = Packages::new();
        packages.add_base("members = ['old']", "metadata.latency-budget.protocol = 1");
        let error = packages.resolve_with(&packages.add_harness("path = '../core'", false)).unwrap_err();
        assert!(error.to_string().contains("holds another release"), "{error}");
    }
}
