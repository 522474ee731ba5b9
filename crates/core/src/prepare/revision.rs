//! The merge base, and its files. Paths are given as the work tree has them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::checkout;
use super::counterpart::OldFile;
use super::runtime::Runtimes;
use crate::cache::{Cache, Entry};
use crate::executable::HARNESS_SOURCE;
use crate::profile::{self, Source};
use crate::python::declarations::{self, Declaration};
use crate::util::display::abridged;
use crate::util::files;
use crate::util::git::{Change, Git};
use crate::util::once::Once;

/// No tool may take a checkout for a part of the work tree. pytest and mypy pass by a hidden folder, and Cargo looks
/// no higher than `target/package` for a workspace.
const CHECKOUT: &str = ".checkout/target/package";

pub struct Revision {
    /// At the root of the work tree.
    pub git: Git,
    pub commit: String,
    pub label: String,
    /// Whether it is the commit that the work tree has, unedited.
    pub is_head: bool,
    pub changes: Vec<(PathBuf, Change)>,
    pub entry: Entry,
    pub(super) profile_files: Once<(), Rc<Vec<OldFile>>>,
    /// By the folder of the profile file at the base.
    pub(super) runtimes: Once<PathBuf, Rc<Runtimes>>,
    /// By the ignored path that they name.
    pub(super) files_that_name: Once<PathBuf, Rc<Vec<PathBuf>>>,
    ignored: Once<(), Rc<Vec<PathBuf>>>,
    checkout: Once<(), PathBuf>,
}

impl Revision {
    /// `None` before the first commit.
    pub fn merge_base(folder: &Path, name: &str, cache: &Cache) -> Result<Option<Self>> {
        let git = Git::around(folder)?;
        if git.head().is_none() {
            return Ok(None);
        }
        let commit = git.merge_base(name)?;
        ensure!(
            !git.is_cut_short(name, &commit)?,
            "this clone is too shallow to be sure of the merge base with {name}; run `git fetch --unshallow`"
        );
        let changes = git.changes_since(&commit)?;
        let is_head = git.head().as_ref() == Some(&commit) && changes.iter().all(|(_, it)| *it == Change::Untracked);
        let itself = if is_head { ", this same commit" } else { "" };
        // What a checkout holds depends on the submodules that are in use, and its manifests may be pointed at this harness.
        let mut submodules = if git.0.join(".gitmodules").exists() { git.submodules(&commit)? } else { Vec::new() };
        submodules.retain(|(path, _)| git.0.join(path).join(".git").exists());
        Ok(Some(Self {
            label: format!("{name} (merge base {}{itself})", &commit[..commit.len().min(9)]),
            is_head,
            changes,
            entry: cache.entry("base", format!("{:?}", (&git.0, &commit, submodules, HARNESS_SOURCE)).as_bytes())?,
            profile_files: Once::default(),
            runtimes: Once::default(),
            files_that_name: Once::default(),
            ignored: Once::default(),
            checkout: Once::default(),
            git,
            commit,
        }))
    }

    pub fn root(&self) -> &Path {
        &self.git.0
    }

    /// `None` if `path` is outside the repository.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        files::normalised(path).strip_prefix(self.root()).ok().map(Path::to_owned)
    }

    /// Whether `path`, or a folder that holds it, is among the changes.
    pub fn has_changed(&self, path: &Path) -> bool {
        self.changes.iter().any(|(changed, _)| path.starts_with(changed))
    }

    /// The files that were edited, added or removed, without those that git does not track.
    pub fn tracked_changes(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes.iter().filter(|(_, change)| *change == Change::Tracked).map(|(path, _)| path)
    }

    /// For people.
    pub fn name_of(&self, path: &Path) -> String {
        self.relative(path).unwrap_or_else(|| path.to_owned()).display().to_string()
    }

    pub fn names_of<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
        abridged(paths.into_iter().map(|path| self.name_of(path)))
    }

    /// A copy of a file, or `None` if git did not have it. A whole checkout could hold far more than is needed.
    pub fn file(&self, path: &Path) -> Result<Option<PathBuf>> {
        let Some(relative) = self.relative(path) else { return Ok(None) };
        let content = match self.git.find(&self.commit, &relative) {
            Ok(Some(content)) => content,
            not_found if !self.may_be_in_a_submodule(&relative, not_found.is_err())? => return not_found.map(|_| None),
            _ => return Ok(Some(self.checkout()?.join(relative)).filter(|path| path.is_file())),
        };
        let name = relative.file_name().unwrap_or_default();
        // One content can have several names, and an input is read by its extension.
        let folder = self.entry.folder(Path::new(&content).join(name), |folder| {
            self.git.extract(&self.commit, &content, &relative, &folder.join(name))
        })?;
        Ok(Some(folder.join(name)))
    }

    fn may_be_in_a_submodule(&self, relative: &Path, through_a_link: bool) -> Result<bool> {
        let has_any = self.git.find(&self.commit, Path::new(".gitmodules"))?.is_some();
        Ok(has_any
            && self.git.submodules(&self.commit)?.iter().any(|(path, _)| through_a_link || relative.starts_with(path)))
    }

    /// `None` if it had no such file. One that the change leaves alone, or that git ignores, is the work tree's.
    pub fn text(&self, path: &Path) -> Result<Option<String>> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !(self.has_changed(path) || self.has_changed(&real)) {
            return files::read_text(path);
        }
        self.file(path)?.map_or(Ok(None), |copy| files::read_text(&copy))
    }

    /// The base's and then the work tree's, in each of `folders` and above them.
    pub fn python_declarations(&self, folders: &[PathBuf]) -> Result<[Vec<Declaration>; 2]> {
        let paths = declarations::paths(folders, self.root(), self.changes.iter().map(|(path, _)| path));
        Ok([declarations::read(&paths, &|path| self.text(path))?, declarations::read(&paths, &files::read_text)?])
    }

    /// Whether the work tree or the base has profiles in this file.
    pub fn is_profile_file(&self, path: &Path) -> bool {
        let has_profiles = |path: &Path| Source::read(path).is_ok_and(|it| profile::names(&it).is_some());
        has_profiles(path) || self.file(path).is_ok_and(|copy| copy.is_some_and(|copy| has_profiles(&copy)))
    }

    /// The paths of the work tree that git ignores. A folder stands for all that is in it.
    pub fn ignored(&self) -> Result<Rc<Vec<PathBuf>>> {
        self.ignored.get((), || self.git.ignored_paths().map(Rc::new))
    }

    /// The one of those that is `path` or holds it.
    pub fn ignored_root(&self, path: &Path) -> Result<Option<PathBuf>> {
        let path = files::normalised(path);
        Ok(self.ignored()?.iter().find(|root| path.starts_with(root)).cloned())
    }

    /// Whether a file is this machine's and no revision's, as downloaded weights are.
    pub fn is_only_local(&self, path: &Path) -> bool {
        path.is_file() && self.git.ignores(path) && matches!(self.file(path), Ok(None))
    }

    /// The root of a checkout of it all.
    pub fn checkout(&self) -> Result<PathBuf> {
        let write = || {
            let name = Path::new(CHECKOUT).join(self.root().strip_prefix("/")?);
            self.entry.folder(name, |folder| checkout::write(&self.git, &self.commit, folder))
        };
        self.checkout.get((), write).context("cannot check it out")
    }

    pub fn in_checkout(&self, path: &Path) -> Result<PathBuf> {
        let relative = self.relative(path).with_context(|| format!("{} is outside the repository", path.display()))?;
        Ok(self.checkout()?.components().chain(relative.components()).collect())
    }

    /// The reverse of `in_checkout`.
    pub fn in_work_tree(&self, copy: &Path) -> PathBuf {
        let relative =
            self.checkout.known(&()).and_then(|checkout| copy.strip_prefix(checkout).map(Path::to_owned).ok());
        relative.map_or_else(|| copy.to_owned(), |relative| files::normalised(&self.root().join(relative)))
    }

    /// As `in_checkout`, for a file that is to be written. No link may lead from there out of the checkout.
    pub fn place_to_write(&self, path: &Path) -> Result<PathBuf> {
        let (checkout, copy) = (self.checkout()?, self.in_checkout(path)?);
        let folder = copy.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        ensure!(
            folder.is_some_and(|it| it.starts_with(checkout)),
            "{} is behind a link out of the repository",
            self.name_of(path)
        );
        Ok(copy)
    }
}
