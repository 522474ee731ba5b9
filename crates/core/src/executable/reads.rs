//! Lists the files that went into a Cargo build, from what the compiler and the build scripts told Cargo.
//!
//! If a change touches none of them, the base would compile to the same program, and need not be built.

use std::fs;
use std::path::{Path, PathBuf};

use super::cargo_output::{Artifact, CargoBuild, ScriptRun};
use crate::util::files;

impl Artifact {
    /// Returns the source files from the compiler's `.d` file, or `None` if that cannot be read. A binary's name has no
    /// hash to tell which `.d` file is its own, so all with its name are taken.
    fn compiled_from(&self) -> Option<Vec<PathBuf>> {
        let folder = self.filenames.first()?.parent()?;
        let name = self.target.name.replace('-', "_");
        let is_dependency_file = |path: &PathBuf| {
            let stem = path.file_name().and_then(|file| file.to_str()?.strip_suffix(".d"));
            stem.and_then(|stem| stem.split('-').next()) == Some(&name)
        };
        let beside = [folder.to_owned(), folder.join("deps")].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let dependency_files =
            beside.map(|entry| entry.path()).filter(is_dependency_file).map(|path| fs::read_to_string(path).ok());
        let dependency_files: Vec<String> = dependency_files.collect::<Option<_>>()?;
        // A `.d` file is a makefile, with an empty rule for each source.
        let rules = dependency_files.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#'));
        let sources: Vec<PathBuf> =
            rules.filter_map(|line| Some(line.strip_suffix(':')?.replace("\\ ", " ").into())).collect();
        (!sources.is_empty()).then_some(sources)
    }
}

/// Returns the paths that a build script gave as `rerun-if-changed`. If it gave none, Cargo watches its whole package,
/// and this returns `None`.
fn watched_by(script: &ScriptRun) -> Option<Vec<PathBuf>> {
    let printed = fs::read_to_string(script.out_dir.with_file_name("output")).ok()?;
    let instructions = printed.lines().filter_map(|line| Some(line.strip_prefix("cargo:")?.trim_start_matches(':')));
    let watched: Vec<PathBuf> =
        instructions.filter_map(|instruction| Some(instruction.strip_prefix("rerun-if-changed=")?.into())).collect();
    (!watched.is_empty()).then_some(watched)
}

impl CargoBuild {
    /// Returns the files that the build read, and the folders of which it may have read anything. `workspace` is the
    /// folder that the compiler ran in.
    pub fn reads(&self, workspace: &Path) -> Vec<PathBuf> {
        let vendored = self.artifacts.iter().filter(|artifact| artifact.is_vendored());
        let mut reads: Vec<PathBuf> = vendored.map(|artifact| artifact.package_folder().to_owned()).collect();
        for artifact in self.artifacts.iter().filter(|artifact| artifact.is_local()) {
            let package = artifact.package_folder();
            let whole_package = || vec![package.to_owned()];
            reads.push(artifact.manifest_path.clone());
            reads
                .extend(artifact.compiled_from().unwrap_or_else(whole_package).iter().map(|path| workspace.join(path)));
            for script in self.scripts.iter().filter(|script| script.package_id == artifact.package_id) {
                reads.extend(watched_by(script).unwrap_or_else(whole_package).iter().map(|path| package.join(path)));
            }
        }
        let through_links: Vec<PathBuf> = reads.iter().filter_map(|path| path.canonicalize().ok()).collect();
        reads.iter().map(|path| files::normalised(path)).chain(through_links).collect()
    }
}
