//! An earlier commit, such as the merge base with a git branch: what has changed since it, and its versions of the repository's files.
//!
//! Single files are extracted from git on demand, and a whole checkout is made only when something must be built. Both
//! are kept in the cache. Unless a method says otherwise, it takes and returns the paths that files have in the work
//! tree.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::checkout;
use crate::cache::{Cache, Entry};
use crate::executable::HARNESS_SOURCE;
use crate::model::Sides;
use crate::profile::{self, Source};
use crate::python::declarations::{self, Declaration};
use crate::util::display::abridged;
use crate::util::files;
use crate::util::git::{Change, Git};
use crate::util::git_history::short_id;
use crate::util::memo::Memo;

/// Where a checkout lies within its cache entry. The cache is usually within the work tree, and no tool may take the
/// checkout for a part of that. pytest and mypy skip a hidden folder, and Cargo looks no higher than `target/package`
/// for a workspace.
pub const CHECKOUT: &str = ".checkout/target/package";

/// One earlier commit, seen from the work tree.
pub struct Revision {
    /// This runs git at the root of the work tree.
    pub git: Git,
    pub commit: String,
    /// The revision's name in messages.
    pub label: String,
    /// Whether the work tree is this same commit, with no edits to tracked files.
    pub is_head: bool,
    /// The paths that differ between the commit and the work tree.
    pub changes: Vec<(PathBuf, Change)>,
    /// The cache entry for this revision's files, checkout and builds.
    pub entry: Entry,
    /// The tracked files that mention each ignored path, which `ignored_files.rs` looks up once.
    pub(super) files_that_mention: Memo<PathBuf, Rc<Vec<PathBuf>>>,
    ignored: Memo<(), Rc<Vec<PathBuf>>>,
    checkout: Memo<(), PathBuf>,
}

impl Revision {
    /// Finds the merge base of HEAD and the branch `name`, in the repository around `folder`. Returns `None` before the
    /// first commit.
    pub fn merge_base(folder: &Path, name: &str, cache: &Cache) -> Result<Option<Self>> {
        let git = Git::at_root_of(folder)?;
        if git.head().is_none() {
            return Ok(None);
        }
        let commit = git.merge_base(name)?;
        ensure!(
            !git.is_cut_short(name, &commit)?,
            "this clone is too shallow to be sure of the merge base with {name}; run `git fetch --unshallow`"
        );
        let mut revision = Self::at(git, commit, String::new(), cache)?;
        let itself = if revision.is_head { ", this same commit" } else { "" };
        revision.label = format!("{name} (merge base {}{itself})", short_id(&revision.commit));
        Ok(Some(revision))
    }

    /// `git` is at the root of the work tree, and `commit` is a full id.
    pub fn at(git: Git, commit: String, label: String, cache: &Cache) -> Result<Self> {
        let changes = git.changes_since(&commit)?;
        let is_head =
            git.head().as_ref() == Some(&commit) && changes.iter().all(|(_, change)| *change == Change::Untracked);
        // The key of the cache entry has all that a checkout's contents depend on. That includes the submodules in use,
        // and this harness, at which its manifests may be pointed.
        let mut submodules =
            if git.folder().join(".gitmodules").exists() { git.submodules(&commit)? } else { Vec::new() };
        submodules.retain(|(path, _)| git.folder().join(path).join(".git").exists());
        Ok(Self {
            label,
            is_head,
            changes,
            entry: cache
                .entry("base", format!("{:?}", (git.folder(), &commit, submodules, HARNESS_SOURCE)).as_bytes())?,
            files_that_mention: Memo::default(),
            ignored: Memo::default(),
            checkout: Memo::default(),
            git,
            commit,
        })
    }

    /// Returns the root of the work tree.
    pub fn root(&self) -> &Path {
        self.git.folder()
    }

    /// Returns `path` relative to the root, or `None` if it is outside the repository.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        files::normalised(path).strip_prefix(self.root()).ok().map(Path::to_owned)
    }

    /// Returns every path that differs from the commit, tracked or not.
    pub fn changed_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes.iter().map(|(path, _)| path)
    }

    /// Whether `path`, or a folder that holds it, is among the changes.
    pub fn has_changed(&self, path: &Path) -> bool {
        self.changed_paths().any(|changed| path.starts_with(changed))
    }

    /// Returns the tracked files that were edited, added or removed.
    pub fn tracked_changes(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes.iter().filter(|(_, change)| *change == Change::Tracked).map(|(path, _)| path)
    }

    /// Returns a path as messages give it, which is relative to the root where it can be.
    pub fn name_of(&self, path: &Path) -> String {
        self.relative(path).unwrap_or_else(|| path.to_owned()).display().to_string()
    }

    /// Lists paths for a message.
    pub fn names_of<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
        abridged(paths.into_iter().map(|path| self.name_of(path)))
    }

    /// Returns the path of a copy of this revision's file, or `None` if git did not have it.
    ///
    /// Only that file is extracted, since a whole checkout could be far larger. A file in a submodule does need one.
    pub fn file(&self, path: &Path) -> Result<Option<PathBuf>> {
        let Some(relative) = self.relative(path) else { return Ok(None) };
        let found = self.git.find(&self.commit, &relative);
        if let Ok(Some(content)) = &found {
            return self.extract(content, &relative).map(Some);
        }
        // Git fails to follow a link into a submodule, so after an error the file may be in any of them.
        if self.submodule_paths()?.iter().any(|submodule| found.is_err() || relative.starts_with(submodule)) {
            return Ok(Some(self.checkout()?.join(relative)).filter(|copy| copy.is_file()));
        }
        found.map(|_| None)
    }

    /// Writes a file with the id `content` into the cache, unless it is there, and returns its path.
    fn extract(&self, content: &str, relative: &Path) -> Result<PathBuf> {
        // The copy keeps its name, since an input is read by its extension, and one content can have several names.
        let name = relative.file_name().unwrap_or_default();
        let folder = self.entry.folder(Path::new(content).join(name), |folder| {
            self.git.extract(&self.commit, content, relative, &folder.join(name))
        })?;
        Ok(folder.join(name))
    }

    /// Returns the paths of this revision's submodules, relative to the root.
    fn submodule_paths(&self) -> Result<Vec<PathBuf>> {
        if self.git.find(&self.commit, Path::new(".gitmodules"))?.is_none() {
            return Ok(Vec::new());
        }
        Ok(self.git.submodules(&self.commit)?.into_iter().map(|(path, _)| path).collect())
    }

    /// Returns the text that a file had at this revision, or `None` if it did not exist. A file that the change leaves
    /// alone, or that git ignores, is read from the work tree.
    pub fn text(&self, path: &Path) -> Result<Option<String>> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !(self.has_changed(path) || self.has_changed(&real)) {
            return files::read_text(path);
        }
        self.file(path)?.map_or(Ok(None), |copy| files::read_text(&copy))
    }

    /// Reads the files that declare Python packages in each of `folders` and above them, as each side has them.
    pub fn python_declarations(&self, folders: &[PathBuf]) -> Result<Sides<Vec<Declaration>>> {
        let paths = declarations::paths(folders, self.root(), self.changed_paths());
        Ok(Sides {
            baseline: declarations::read(&paths, &|path| self.text(path))?,
            candidate: declarations::read(&paths, &files::read_text)?,
        })
    }

    /// Whether the work tree or the base has profiles in this file.
    pub fn is_profile_file(&self, path: &Path) -> bool {
        let has_profiles = |path: &Path| Source::read(path).is_ok_and(|source| profile::names(&source).is_some());
        has_profiles(path) || self.file(path).is_ok_and(|copy| copy.is_some_and(|copy| has_profiles(&copy)))
    }

    /// Returns the paths of the work tree that git ignores. A folder stands for all that is in it.
    pub fn ignored(&self) -> Result<Rc<Vec<PathBuf>>> {
        self.ignored.get((), || self.git.ignored_paths().map(Rc::new))
    }

    /// Returns the ignored path that is `path` or holds it, if there is one.
    pub fn ignored_root(&self, path: &Path) -> Result<Option<PathBuf>> {
        let path = files::normalised(path);
        Ok(self.ignored()?.iter().find(|root| path.starts_with(root)).cloned())
    }

    /// Whether a file exists on this machine and in no revision, as downloaded weights do.
    pub fn is_only_local(&self, path: &Path) -> bool {
        path.is_file() && self.git.ignores(path) && matches!(self.file(path), Ok(None))
    }

    /// Returns the root of a private checkout of the whole revision, after making it if need be.
    pub fn checkout(&self) -> Result<PathBuf> {
        let write = || {
            let name = Path::new(CHECKOUT).join(self.root().strip_prefix("/")?);
            self.entry.folder(name, |folder| checkout::write(&self.git, &self.commit, folder))
        };
        self.checkout.get((), write).context("cannot check it out")
    }

    /// Returns the path that corresponds to `path` in the checkout.
    pub fn in_checkout(&self, path: &Path) -> Result<PathBuf> {
        let relative = self.relative(path).with_context(|| format!("{} is outside the repository", path.display()))?;
        Ok(self.checkout()?.components().chain(relative.components()).collect())
    }

    /// Returns the work tree's path for a path in the checkout, and any other path as it is.
    pub fn in_work_tree(&self, copy: &Path) -> PathBuf {
        let relative =
            self.checkout.known(&()).and_then(|checkout| copy.strip_prefix(checkout).map(Path::to_owned).ok());
        relative.map_or_else(|| copy.to_owned(), |relative| files::normalised(&self.root().join(relative)))
    }

    /// Does what `in_checkout` does, for a file that is to be written. It fails if a link leads from there out of the
    /// checkout, since writing would then change the user's files.
    pub fn place_to_write(&self, path: &Path) -> Result<PathBuf> {
        let checkout = self.checkout()?;
        let copy = self.in_checkout(path)?;
        let folder = copy.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        ensure!(
            folder.is_some_and(|folder| folder.starts_with(checkout)),
            "{} is behind a link out of the repository",
            self.name_of(path)
        );
        Ok(copy)
    }
}
