//! Writes a commit's files into a private folder, and leaves the repository that has them as it is.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::util::git::{Git, finish};

/// What would run the user's programs, write beside the user's index, or leave files out.
const TURNED_OFF: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "submodule.recurse=false",
];

/// `folder` becomes a repository of its own, so that a script which asks git for the root is not sent to the work tree.
pub fn write(source: &Git, commit: &str, folder: &Path) -> Result<()> {
    let (copy, own) = (Git(folder.to_owned()), folder.join(".git"));
    let format = source.text(&["rev-parse", "--show-object-format"])?;
    // With reftable, git would not read the HEAD below.
    finish(copy.command(&["init", "--template=", "--object-format", &format]).env("GIT_DEFAULT_REF_FORMAT", "files"))?;
    let objects = source.path(&["rev-parse", "--git-path", "objects"])?;
    fs::write(own.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
    fs::write(own.join("HEAD"), format!("{commit}\n"))?;
    let shallow = source.path(&["rev-parse", "--git-path", "shallow"])?;
    if shallow.exists() {
        fs::copy(shallow, own.join("shallow"))?;
    }

    // The source does the writing, since it has the filters, the store and the credentials that Git LFS needs.
    let mut read = source.command(&TURNED_OFF.map(|setting| ["-c", setting]).concat());
    if source.bytes(&["lfs", "version"]).is_ok() {
        // Also where it was installed with `--skip-smudge`, or not at all.
        read.args(["-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true"]);
    }
    read.env("GIT_INDEX_FILE", own.join("index")).env("GIT_DIR", source.path(&["rev-parse", "--absolute-git-dir"])?);
    finish(read.arg("--work-tree").arg(folder).args(["read-tree", "--reset", "-u", commit]))
        .map_err(|error| source.with_fetch_advice(error))?;

    for (path, commit) in source.submodules(commit)? {
        write_submodule(source, &copy, &path, &commit).with_context(|| format!("the submodule {}", path.display()))?;
    }
    Ok(())
}

fn write_submodule(source: &Git, copy: &Git, path: &Path, commit: &str) -> Result<()> {
    let at_hand = Git(source.0.join(path));
    if at_hand.0.join(".git").exists() && at_hand.bytes(&["cat-file", "-e", &format!("{commit}^{{commit}}")]).is_ok() {
        return write(&at_hand, commit, &copy.0.join(path));
    }
    // The work tree does without it.
    if at_hand.0.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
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
