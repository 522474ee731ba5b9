//! A tree of sources in which `build` commands run: the work tree, or a checkout of another revision.
//!
//! A checkout has only the files that are in git. For ignored files that are meant for both sides, such as downloaded
//! weights, it falls back on the work tree. This file also tells a tree's sources from the folders that tools generate
//! in it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use crate::cache::{CACHE_TAG, IN_USE};
use crate::executable::Environment;
use crate::python::Python;
use crate::util::files;

/// The variables that name a folder of tools or caches, which a CI job may put within the work tree.
pub const TOOL_FOLDERS: [&str; 8] =
    ["HOME", "CARGO_HOME", "RUSTUP_HOME", "TMPDIR", "XDG_CACHE_HOME", "CARGO_TARGET_DIR", "HF_HOME", "TORCH_HOME"];

/// The variables and the Python that commands get in one tree. Making them can take minutes at another revision, so
/// each is asked for only when it is needed.
pub trait BuildTools {
    /// Returns the variables that a command runs with.
    fn environment(&self) -> Result<Environment>;

    /// Describes the Python on the `PATH` of those variables.
    fn python(&self) -> Result<Rc<Python>>;

    /// Makes `python` look again, after a command that may have installed packages.
    fn forget_python(&self);
}

/// The files of the work tree that a checkout of another revision may use too.
#[derive(Clone, Copy)]
pub struct SharedFiles<'a> {
    /// The root of the work tree.
    pub work_tree: &'a Path,
    /// This says whether a path of the work tree is one that git ignores, and that is meant for both sides.
    pub may_share: &'a dyn Fn(&Path) -> bool,
}

/// The work tree or a checkout, with what a command needs in order to run there.
pub struct SourceTree<'a> {
    pub root: &'a Path,
    /// A digest of the variables that this revision sets in Cargo's configuration, which any command may read.
    pub variables_digest: String,
    pub tools: &'a dyn BuildTools,
    /// What a checkout may take from the work tree. It is `None` for the work tree itself.
    pub shared: Option<SharedFiles<'a>>,
}

/// Whether `path` belongs to a tool, as a virtual environment or a cache does. Such a path differs between checkouts,
/// and is no source.
pub fn is_generated(path: &Path) -> bool {
    [".git", "__pycache__"].iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|extension| extension == "egg-info")
        || [CACHE_TAG, IN_USE, "pyvenv.cfg", "conda-meta"].iter().any(|marker| path.join(marker).exists())
        || TOOL_FOLDERS.iter().filter_map(std::env::var_os).any(|folder| path == folder)
}

/// Whether `path` lies in `root`, and in no generated folder there.
pub fn is_source_of(root: &Path, path: &Path) -> bool {
    path.starts_with(root) && !path.ancestors().take_while(|folder| *folder != root).any(is_generated)
}

/// Returns the names in a folder, without those that tools generate.
fn names_in(folder: &Path) -> impl Iterator<Item = OsString> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| !is_generated(&entry.path())).map(|entry| entry.file_name())
}

impl SourceTree<'_> {
    /// Returns the work tree's path for a path of this checkout.
    fn in_work_tree(&self, path: &Path, shared: SharedFiles) -> Option<PathBuf> {
        Some(files::normalised(&shared.work_tree.join(pathdiff::diff_paths(path, self.root)?)))
    }

    /// Returns `path`, or the work tree's file if this checkout lacks it and may use that one.
    pub fn locate(&self, path: &Path) -> PathBuf {
        if let Some(shared) = self.shared
            && !path.exists()
            && let Some(other) = self.in_work_tree(path, shared).filter(|other| other.exists())
            // A path that leads out of the repository means the same file from either tree.
            && (!other.starts_with(shared.work_tree) || (shared.may_share)(&other))
        {
            return other;
        }
        path.to_owned()
    }

    /// Returns the names in a folder, together with those that the work tree would share.
    pub fn listing(&self, folder: &Path) -> BTreeSet<OsString> {
        let mut names: BTreeSet<OsString> = names_in(folder).collect();
        if let Some(shared) = self.shared
            && let Some(other) = self.in_work_tree(folder, shared)
        {
            names.extend(names_in(&other).filter(|name| (shared.may_share)(&other.join(name))));
        }
        names
    }
}

/// Computes the digests of files, and remembers them. The files must not change while this lives.
#[derive(Default)]
pub struct Digests {
    known: RefCell<HashMap<PathBuf, Option<String>>>,
}

impl Digests {
    /// Returns `None` unless `path` is a file that can be read.
    pub fn of(&self, path: &Path) -> Option<String> {
        let read = || path.is_file().then(|| files::digest(path).ok()).flatten().map(|digest| digest.to_string());
        self.known.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }
}
