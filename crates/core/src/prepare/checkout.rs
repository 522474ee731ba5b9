//! Writes the files of a commit into a private folder in the cache, with its submodules and Git LFS files.
//!
//! The base's export script and Rust code are built there. Unlike `git worktree`, this leaves no trace in the user's
//! repository, and runs none of its hooks.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::util::git::{Git, finish};

/// These turn off the settings that would run the user's programs, write beside the user's index, or leave files out.
const SAFE_SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "submodule.recurse=false",
];

/// Writes `commit` of the repository `source` into `folder`.
///
/// The folder becomes a repository of its own, which borrows the objects of `source`. A script that asks git for the
/// root is thus not sent to the work tree.
pub fn write(source: &Git, commit: &str, folder: &Path) -> Result<()> {
    let copy = Git(folder.to_owned());
    let git_folder = folder.join(".git");
    let format = source.text(&["rev-parse", "--show-object-format"])?;
    // In the reftable format, git would not read the HEAD file that is written below.
    finish(copy.command(&["init", "--template=", "--object-format", &format]).env("GIT_DEFAULT_REF_FORMAT", "files"))?;
    let objects = source.path(&["rev-parse", "--git-path", "objects"])?;
    fs::write(git_folder.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
    fs::write(git_folder.join("HEAD"), format!("{commit}\n"))?;
    let shallow = source.path(&["rev-parse", "--git-path", "shallow"])?;
    if shallow.exists() {
        fs::copy(shallow, git_folder.join("shallow"))?;
    }

    // The source repository writes the files, since it has the filters, the store and the credentials that Git LFS
    // needs.
    let mut read_tree = source.command(&SAFE_SETTINGS.map(|setting| ["-c", setting]).concat());
    if source.bytes(&["lfs", "version"]).is_ok() {
        // This fetches the files even if Git LFS was set up with `--skip-smudge`, or was never set up.
        read_tree.args(["-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true"]);
    }
    read_tree
        .env("GIT_INDEX_FILE", git_folder.join("index"))
        .env("GIT_DIR", source.path(&["rev-parse", "--absolute-git-dir"])?);
    finish(read_tree.arg("--work-tree").arg(folder).args(["read-tree", "--reset", "-u", commit]))
        .map_err(|error| source.with_fetch_advice(error))?;

    for (path, commit) in source.submodules(commit)? {
        write_submodule(source, &copy, &path, &commit).with_context(|| format!("the submodule {}", path.display()))?;
    }
    Ok(())
}

/// Writes a submodule from the work tree's clone of it if that has `commit`, and otherwise fetches it.
fn write_submodule(source: &Git, copy: &Git, path: &Path, commit: &str) -> Result<()> {
    let local_clone = Git(source.folder().join(path));
    if local_clone.folder().join(".git").exists()
        && local_clone.bytes(&["cat-file", "-e", &format!("{commit}^{{commit}}")]).is_ok()
    {
        return write(&local_clone, commit, &copy.folder().join(path));
    }
    // The work tree has not initialised this submodule, so the base does without it too.
    if local_clone.folder().read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Ok(());
    }
    let addresses = source.text(&["config", "--get-regexp", r"^(remote|submodule)\..*\.url$"]).unwrap_or_default();
    for (key, address) in addresses.lines().filter_map(|line| line.split_once(' ')) {
        copy.bytes(&["config", key, address])?;
    }
    finish(copy.command(&["submodule", "update", "--init", "--recursive", "--checkout", "--"]).arg(path))
        .map(drop)
        .with_context(|| format!("its commit {commit} is not here, and cannot be fetched"))
}
