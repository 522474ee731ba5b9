//! The files that a build read, from what the compiler and the build scripts told Cargo.

use std::fs;
use std::path::{Path, PathBuf};

use super::cargo::{Artifact, Built, ScriptRun};
use crate::util::files;

impl Artifact {
    /// Whether its source is a folder that can change, and not a release or a commit.
    pub fn is_local(&self) -> bool {
        self.package_id.starts_with("path+")
    }

    pub fn package_folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// A binary's name has no hash to tell which list is its own, so this takes all that have its name.
    fn compiled_from(&self) -> Option<Vec<PathBuf>> {
        let (folder, name) = (self.filenames.first()?.parent()?, self.target.name.replace('-', "_"));
        let is_list = |path: &PathBuf| {
            let stem = path.file_name().and_then(|file| file.to_str()?.strip_suffix(".d"));
            stem.and_then(|stem| stem.split('-').next()) == Some(&name)
        };
        let beside = [folder.to_owned(), folder.join("deps")].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let lists = beside.map(|entry| entry.path()).filter(is_list).map(|path| fs::read_to_string(path).ok());
        let lists: Vec<String> = lists.collect::<Option<_>>()?;
        // It is a makefile, with an empty rule for each source.
        let rules = lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
        let sources: Vec<PathBuf> =
            rules.filter_map(|line| Some(line.strip_suffix(':')?.replace("\\ ", " ").into())).collect();
        (!sources.is_empty()).then_some(sources)
    }
}

/// `None` if it names nothing, which to Cargo means its whole package.
fn watched_by(script: &ScriptRun) -> Option<Vec<PathBuf>> {
    let printed = fs::read_to_string(script.out_dir.with_file_name("output")).ok()?;
    let instructions = printed.lines().filter_map(|line| Some(line.strip_prefix("cargo:")?.trim_start_matches(':')));
    let watched: Vec<PathBuf> =
        instructions.filter_map(|it| Some(it.strip_prefix("rerun-if-changed=")?.into())).collect();
    (!watched.is_empty()).then_some(watched)
}

impl Built {
    /// Files, and folders that may have been read whole. The compiler ran in `workspace`.
    pub fn reads(&self, workspace: &Path) -> Vec<PathBuf> {
        let vendored = self.artifacts.iter().filter(|artifact| artifact.is_vendored());
        let mut reads: Vec<PathBuf> = vendored.map(|artifact| artifact.package_folder().to_owned()).collect();
        for artifact in self.artifacts.iter().filter(|artifact| artifact.is_local()) {
            let package = artifact.package_folder();
            let whole = || vec![package.to_owned()];
            reads.push(artifact.manifest_path.clone());
            reads.extend(artifact.compiled_from().unwrap_or_else(whole).iter().map(|path| workspace.join(path)));
            for script in self.scripts.iter().filter(|script| script.package_id == artifact.package_id) {
                reads.extend(watched_by(script).unwrap_or_else(whole).iter().map(|path| package.join(path)));
            }
        }
        let through_links: Vec<PathBuf> = reads.iter().filter_map(|path| path.canonicalize().ok()).collect();
        reads.iter().map(|path| files::normalised(path)).chain(through_links).collect()
    }
}
