//! Asks git about a repository: its merge bases, its changed and ignored files, and the contents of a file at a commit.
//!
//! The harness finds a git baseline with these. Nothing here changes the user's work tree, index or references. Where a
//! shallow or partial clone lacks what is needed, the error gives the command that fetches it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::util::files;

/// The variables that git sets for a hook. They would point git at the hook's repository from any folder.
pub const HOOK_VARIABLES: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// These flags have git list a renamed file under both of its names, and a submodule whenever it differs.
const EVERY_PATH: [&str; 3] = ["-z", "--no-renames", "--ignore-submodules=none"];

/// Runs git commands in the given folder.
#[derive(Clone)]
pub struct Git(pub PathBuf);

/// How a file of the work tree differs from a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// Git tracks the file, and it was edited, added or removed.
    Tracked,
    /// Git neither tracks nor ignores the path, which may be a whole folder.
    Untracked,
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Splits the output of a command that was given `-z`.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Runs a command from `Git::command`, and returns what it printed.
pub fn finish(command: &mut Command) -> Result<Vec<u8>> {
    let finished = command.output().context("cannot run git")?;
    ensure!(finished.status.success(), "git failed: {}", String::from_utf8_lossy(&finished.stderr).trim());
    Ok(finished.stdout)
}

impl Git {
    /// Returns the folder that git runs in.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Returns a `Git` at the root of the repository that holds `folder`.
    pub fn at_root_of(folder: &Path) -> Result<Self> {
        Ok(Self(Self(folder.to_owned()).path(&["rev-parse", "--show-toplevel"])?))
    }

    /// Returns a command to which the caller can add more. `finish` runs it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        HOOK_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        // CI jobs often skip LFS files to keep their checkout small, but the base needs them. With optional locks, `git
        // status` would write to the index.
        command.env_remove("GIT_LFS_SKIP_SMUDGE").env("GIT_OPTIONAL_LOCKS", "0");
        command.arg("-C").arg(self.folder()).args(arguments);
        command
    }

    /// Runs git, and returns what it printed.
    pub fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        finish(&mut self.command(arguments))
    }

    /// Runs git, and returns what it printed as trimmed text.
    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim().to_owned())
    }

    /// Runs a git command that prints one path, and returns that path joined to the folder.
    pub fn path(&self, arguments: &[&str]) -> Result<PathBuf> {
        let line = self.bytes(arguments)?;
        Ok(self.folder().join(path_of(line.strip_suffix(b"\n").unwrap_or(&line))))
    }

    /// Returns the id of the commit that is checked out, or `None` before the first commit.
    pub fn head(&self) -> Option<String> {
        self.text(&["rev-parse", "--verify", "HEAD"]).ok()
    }

    /// Returns the merge base of HEAD and `revision`. If there is none, the error says what to fetch.
    pub fn merge_base(&self, revision: &str) -> Result<String> {
        let is_shallow = self.text(&["rev-parse", "--is-shallow-repository"])? == "true";
        if let Ok(commit) = self.text(&["merge-base", "--end-of-options", "HEAD", revision]) {
            return Ok(commit);
        }
        let remotes = self.text(&["remote"])?;
        let refspec = match revision.split_once('/') {
            Some((remote, branch)) if remotes.lines().contains(&remote) => {
                format!(" {remote} +{branch}:refs/remotes/{revision}")
            }
            _ => String::new(),
        };
        ensure!(
            !is_shallow,
            "this clone is too shallow to find the merge base with {revision}; run `git fetch --unshallow{refspec}`"
        );
        bail!("HEAD has no merge base with {revision}; check the name, or run `git fetch{refspec}`")
    }

    /// Whether a shallow clone's history stops between `base` and HEAD or `revision`, and so may hide a later merge
    /// base.
    pub fn is_cut_short(&self, revision: &str, base: &str) -> Result<bool> {
        let Ok(edges) = fs::read_to_string(self.path(&["rev-parse", "--git-path", "shallow"])?) else {
            return Ok(false);
        };
        if self.text(&["rev-list", "--no-walk", "--end-of-options", "HEAD", revision, "--"])?.contains(base) {
            return Ok(false);
        }
        let between = self.text(&["rev-list", "--end-of-options", "HEAD", revision, &format!("^{base}"), "--"])?;
        Ok(edges.lines().any(|edge| between.contains(edge)))
    }

    /// Whether git tracks a file. Outside a repository, it tracks none.
    pub fn tracks(&self, path: &Path) -> bool {
        finish(self.command(&["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]).arg(path)).is_ok()
    }

    /// Whether git ignores a file. A tracked file is never ignored, whatever the rules say.
    pub fn ignores(&self, path: &Path) -> bool {
        finish(self.command(&["check-ignore", "--"]).arg(path)).is_ok()
    }

    /// Runs a git command that lists paths with `-z`, and returns them joined to the folder.
    fn paths(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes(arguments)?).map(|path| files::normalised(&self.folder().join(path_of(path)))).collect())
    }

    /// Returns the files that git tracks, in submodules too, and the untracked files that it does not ignore.
    pub fn files_not_ignored(&self) -> Result<Vec<PathBuf>> {
        let untracked = self.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        Ok([self.paths(&["ls-files", "-z", "--recurse-submodules"])?, untracked].concat())
    }

    /// Returns the paths that git ignores. A folder stands for all that is in it.
    pub fn ignored_paths(&self) -> Result<Vec<PathBuf>> {
        self.paths(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
    }

    /// Returns the tracked text files that contain `word` as a whole word.
    pub fn files_containing(&self, word: &str) -> Result<Vec<PathBuf>> {
        let mut search =
            self.command(&["grep", "-z", "-I", "--files-with-matches", "--fixed-strings", "-w", "-e", word]);
        // The status of `git grep` is 1 if it finds nothing.
        let found = search.output().context("cannot run git")?;
        ensure!(matches!(found.status.code(), Some(0 | 1)), "git failed: {}", String::from_utf8_lossy(&found.stderr));
        Ok(fields(&found.stdout).map(|path| self.folder().join(path_of(path))).collect())
    }

    /// In a partial clone, `error` may come from a missing object, so this adds the command that fetches them all.
    pub fn with_fetch_advice(&self, error: anyhow::Error) -> anyhow::Error {
        let settings = self.text(&["config", "--get-regexp", r"^remote\..*\.promisor$"]).unwrap_or_default();
        match settings.lines().find_map(|line| line.strip_prefix("remote.")?.strip_suffix(".promisor true")) {
            Some(remote) => anyhow::anyhow!(
                "this partial clone lacks the base's files, and could not fetch them; \
                 run `git fetch --refetch --no-filter {remote}` where it can ({error:#})"
            ),
            None => error,
        }
    }

    /// Returns the paths that differ between two commits. This `Git` must be at the root of the repository.
    pub fn changes_between(&self, older: &str, newer: &str) -> Result<Vec<PathBuf>> {
        let listing = [&["diff-tree", "-r", "--name-only"], &EVERY_PATH[..], &[older, newer]].concat();
        self.paths(&listing).map_err(|error| self.with_fetch_advice(error))
    }

    /// Returns each path of the work tree that may differ from `commit`, except those that git ignores. This `Git` must
    /// be at the root of the repository.
    pub fn changes_since(&self, commit: &str) -> Result<Vec<(PathBuf, Change)>> {
        let committed = self.changes_between(commit, "HEAD")?.into_iter().map(|path| (path, Change::Tracked));
        let pending = finish(self.command(&["status", "--porcelain", "--untracked-files=normal"]).args(EVERY_PATH))?;
        let pending = fields(&pending).filter_map(|line| {
            let change = if line.starts_with(b"??") { Change::Untracked } else { Change::Tracked };
            Some((self.folder().join(path_of(line.get(3..)?)), change))
        });
        Ok(committed.chain(pending).unique_by(|(path, _)| path.clone()).collect())
    }

    /// Returns the path and the commit of each submodule that `commit` has.
    pub fn submodules(&self, commit: &str) -> Result<Vec<(PathBuf, String)>> {
        let tree = self.bytes(&["ls-tree", "-r", "-z", commit])?;
        let submodule = |line: &[u8]| {
            let mut parts = line.strip_prefix(b"160000 commit ")?.splitn(2, |byte| *byte == b'\t');
            let id = String::from_utf8_lossy(parts.next()?).into_owned();
            Some((path_of(parts.next()?), id))
        };
        Ok(fields(&tree).filter_map(submodule).collect())
    }

    /// Returns the id of a file's content at `commit`, following any symbolic links. Returns `None` if the commit has
    /// nothing at that path.
    pub fn find(&self, commit: &str, path: &Path) -> Result<Option<String>> {
        let path = path.display();
        // Git follows links only for paths that it reads from its input.
        let mut question = tempfile::tempfile()?;
        writeln!(question, "{commit}:./{path}").and_then(|()| question.rewind())?;
        let answer = finish(self.command(&["cat-file", "--batch-check", "--follow-symlinks"]).stdin(question));
        let answer = answer.map_err(|error| self.with_fetch_advice(error))?;
        match String::from_utf8_lossy(&answer).split_whitespace().collect::<Vec<_>>()[..] {
            ["symlink", ..] => bail!("{path} is a link out of the repository"),
            ["dangling" | "loop" | "notdir", ..] => bail!("{path} leads to no file"),
            // Git says the same of a file that the commit has and this clone lacks.
            [.., "missing"] => match self.bytes(&["--literal-pathspecs", "ls-tree", commit, "--", &path.to_string()]) {
                Ok(entry) if entry.is_empty() || entry.starts_with(b"160000") => Ok(None),
                _ => Err(self.with_fetch_advice(anyhow::anyhow!("git cannot read {path}"))),
            },
            [id, "blob", _] => Ok(Some(id.to_owned())),
            _ => bail!("{path} is not a file"),
        }
    }

    /// Writes a file to `destination` as a checkout of `commit` would have it. `content` is the id that `find` gave for
    /// `path`.
    pub fn extract(&self, commit: &str, content: &str, path: &Path, destination: &Path) -> Result<()> {
        // This applies the line ends and filters of a checkout. The filter of Git LFS is run separately below, since it
        // may not be configured.
        let without_lfs = ["filter.lfs.process=", "filter.lfs.smudge=", "filter.lfs.required=false"];
        let mut read = self.command(&without_lfs.map(|setting| ["-c", setting]).concat());
        // The attributes of a link are not those of the file that it leads to.
        match self.text(&["rev-parse", &format!("{commit}:./{}", path.display())]).is_ok_and(|id| id == content) {
            true => read.env("GIT_ATTR_SOURCE", commit).args(["cat-file", "--filters", "--path"]).arg(path),
            false => read.args(["cat-file", "blob"]),
        };
        finish(read.arg(content).stdout(File::create(destination)?))?;
        let mut head = Vec::new();
        File::open(destination)?.take(64).read_to_end(&mut head)?;
        if head.starts_with(files::LFS_POINTER) {
            let pointer = File::open(destination)?;
            fs::remove_file(destination)?;
            finish(self.command(&["lfs", "smudge", "--"]).arg(path).stdin(pointer).stdout(File::create(destination)?))
                .context("it is stored in Git LFS, which could not supply it")?;
        }
        Ok(())
    }
}
