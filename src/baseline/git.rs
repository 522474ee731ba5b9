//! Reads earlier revisions.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::files;

/// Runs git in a folder. Nothing here touches the work tree or the index.
pub struct Git(pub PathBuf);

impl Git {
    fn run(&self, arguments: &[&str], input: Stdio, output: Stdio) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        // CI jobs often set this to keep their checkout small.
        command.env_remove("GIT_LFS_SKIP_SMUDGE");
        let finished = command
            .arg("-C")
            .arg(&self.0)
            .args(arguments)
            .stdin(input)
            .stdout(output)
            .output()
            .context("cannot run git")?;
        ensure!(
            finished.status.success(),
            "`git {}` failed: {}",
            arguments[0],
            String::from_utf8_lossy(&finished.stderr).trim()
        );
        Ok(finished.stdout)
    }

    pub fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.run(arguments, Stdio::null(), Stdio::piped())
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim().to_owned())
    }

    pub fn merge_base(&self, revision: &str) -> Result<String> {
        let shallow = self.text(&["rev-parse", "--is-shallow-repository"])? == "true";
        self.text(&["merge-base", "--end-of-options", "HEAD", revision]).or_else(|_| {
            let remotes = self.text(&["remote"])?;
            let tracked = revision.split_once('/').filter(|(remote, _)| remotes.lines().any(|known| known == *remote));
            let what = tracked.map(|(remote, branch)| format!(" {remote} +{branch}:refs/remotes/{revision}")).unwrap_or_default();
            match shallow {
                true => bail!("this clone is too shallow to find the merge base with {revision}; run `git fetch --unshallow{what}`"),
                false => bail!("HEAD has no merge base with {revision}; check the name, or run `git fetch{what}`"),
            }
        })
    }

    /// The id of a file's content, through any symbolic links. `None` if the commit has nothing at that path.
    pub fn find(&self, commit: &str, path: &str) -> Result<Option<String>> {
        // Git follows links only for paths that it reads from its input.
        let mut question = tempfile::tempfile()?;
        writeln!(question, "{commit}:./{path}").and_then(|()| question.rewind())?;
        let answer = self.run(&["cat-file", "--batch-check", "--follow-symlinks"], question.into(), Stdio::piped())?;
        match String::from_utf8_lossy(&answer).split_whitespace().collect::<Vec<_>>()[..] {
            ["symlink", ..] => bail!("{path} is a link out of the repository"),
            ["dangling" | "loop" | "notdir", ..] => bail!("{path} leads to no file"),
            [.., "missing"] => Ok(None),
            [id, "blob", _] => Ok(Some(id.to_owned())),
            _ => bail!("{path} is not a file"),
        }
    }

    pub fn extract(&self, commit: &str, model: &Path, destination: &Path) -> Result<()> {
        let model = model.to_string_lossy();
        let content = self.find(commit, &model)?.context("it is not in that commit")?;
        self.run(&["cat-file", "blob", &content], Stdio::null(), File::create(destination)?.into())?;
        let mut head = Vec::new();
        File::open(destination)?.take(64).read_to_end(&mut head)?;
        if head.starts_with(files::LFS_POINTER) {
            let pointer = File::open(destination)?;
            fs::remove_file(destination)?;
            self.run(&["lfs", "smudge", "--", &model], pointer.into(), File::create(destination)?.into())
                .context("it is stored in Git LFS, which could not supply it")?;
        }
        Ok(())
    }
}
