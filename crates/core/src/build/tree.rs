//! A place where builds run: the work tree, or a checkout of another revision.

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

/// Variables that name a folder of tools or caches, which a CI job may put within the work tree.
pub const TOOL_FOLDERS: [&str; 8] =
    ["HOME", "CARGO_HOME", "RUSTUP_HOME", "TMPDIR", "XDG_CACHE_HOME", "CARGO_TARGET_DIR", "HF_HOME", "TORCH_HOME"];

/// Making these can take minutes at another revision, so each is asked for only when it is needed.
pub trait Tools {
    /// The variables that a command runs with.
    fn environment(&self) -> Result<Environment>;

    /// The Python on that `PATH`.
    fn python(&self) -> Result<Rc<Python>>;

    /// Has `python` look again, after a command that may have installed packages.
    fn forget_python(&self);
}

/// The work tree, as a checkout of another revision sees it.
#[derive(Clone, Copy)]
pub struct Lender<'a> {
    pub root: &'a Path,
    /// Whether a path of the work tree is one that git ignores, and that is for both sides.
    pub lends: &'a dyn Fn(&Path) -> bool,
}

pub struct Tree<'a> {
    pub root: &'a Path,
    /// Stands for the variables that the revision itself sets, which any command may read.
    pub variables: String,
    pub tools: &'a dyn Tools,
    /// `None` for the work tree itself.
    pub lender: Option<Lender<'a>>,
}

/// Whether `path` is a folder or file of some tool's, which differs between checkouts and is nobody's source.
pub fn is_generated(path: &Path) -> bool {
    [".git", "__pycache__"].iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|it| it == "egg-info")
        || [CACHE_TAG, IN_USE, "pyvenv.cfg", "conda-meta"].iter().any(|marker| path.join(marker).exists())
        || TOOL_FOLDERS.iter().filter_map(std::env::var_os).any(|folder| path == folder)
}

/// Whether `path` lies in `root`, and in no generated folder there.
pub fn is_source_of(root: &Path, path: &Path) -> bool {
    path.starts_with(root) && !path.ancestors().take_while(|it| *it != root).any(is_generated)
}

fn names_in(folder: &Path) -> impl Iterator<Item = OsString> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| !is_generated(&entry.path())).map(|entry| entry.file_name())
}

impl Tree<'_> {
    /// Where the work tree has what a checkout has at `path`.
    fn in_the_lender(&self, path: &Path) -> Option<(PathBuf, Lender<'_>)> {
        let lender = self.lender?;
        Some((files::normalised(&lender.root.join(pathdiff::diff_paths(path, self.root)?)), lender))
    }

    /// `path`, or the work tree's file if that stands in for it.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let stand_in = self.in_the_lender(path).filter(|(other, lender)| {
            !path.exists() && other.exists() && (!other.starts_with(lender.root) || (lender.lends)(other))
        });
        stand_in.map_or_else(|| path.to_owned(), |(other, _)| other)
    }

    /// The names in a folder, with those that the work tree would lend.
    pub fn listing(&self, folder: &Path) -> BTreeSet<OsString> {
        let lent = self.in_the_lender(folder).into_iter().flat_map(|(other, lender)| {
            names_in(&other).filter(|name| (lender.lends)(&other.join(name))).collect::<Vec<_>>()
        });
        names_in(folder).chain(lent).collect()
    }
}

/// The digests of files that are not expected to change while this lives.
#[derive(Default)]
pub struct Digests(RefCell<HashMap<PathBuf, Option<String>>>);

impl Digests {
    /// `None` unless it is a file that can be read.
    pub fn of(&self, path: &Path) -> Option<String> {
        let read = || path.is_file().then(|| files::digest(path).ok()).flatten().map(|digest| digest.to_string());
        self.0.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }
}
