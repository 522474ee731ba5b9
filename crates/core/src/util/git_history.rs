//! Asks git about a repository's branches, tags and commits: which branch is the default, which tags are the newest, and
//! which commits lie between two others. Like `git.rs`, this changes nothing.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::git::Git;

/// Only this many of the most recently tagged commits can be the last release.
const LATEST_TAGS: usize = 10;

/// Returns as much of a commit's id as messages show.
pub fn short_id(commit: &str) -> &str {
    commit.get(..9).unwrap_or(commit)
}

impl Git {
    /// Runs git, and returns the lines that it printed.
    pub fn lines(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(self.text(arguments)?.lines().map(str::to_owned).collect())
    }

    /// Returns the id of the commit that `revision` names.
    pub fn commit(&self, revision: &str) -> Result<String> {
        self.text(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
            .map_err(|_| anyhow!("this clone has no commit `{revision}`; check the name, or run `git fetch --tags`"))
    }

    /// Returns the branch that is checked out, or `None` if HEAD is detached.
    pub fn current_branch(&self) -> Option<String> {
        self.text(&["symbolic-ref", "--short", "HEAD"]).ok()
    }

    /// Returns whether this clone is shallow, and its history stops at `commit`.
    pub fn history_stops_at(&self, commit: &str) -> Result<bool> {
        let edges = std::fs::read_to_string(self.path(&["rev-parse", "--git-path", "shallow"])?);
        Ok(edges.is_ok_and(|edges| edges.contains(commit)))
    }

    /// Returns the latest tags in the history of HEAD that match a pattern. Those with the fewest commits since them come
    /// first, so a fix to an old release does not count as newer than the release after it.
    pub fn nearest_tags(&self, pattern: &str) -> Result<Vec<String>> {
        let only_tags = format!("--decorate-refs=refs/tags/{pattern}");
        let log =
            ["log", "--no-show-signature", "--date-order", "--decorate=short", &only_tags, "--format=%D", "HEAD", "--"];
        // The line of a commit with several tags reads "tag: a, tag: b", and one of them is enough.
        let first_tag = |line: &str| Some(line.split(", ").find_map(|name| name.strip_prefix("tag: "))?.to_owned());
        let commits_since = |tag: &String| {
            let count = self.text(&["rev-list", "--count", &format!("refs/tags/{tag}..HEAD"), "--"]);
            count.ok().and_then(|count| count.parse().ok()).unwrap_or(usize::MAX)
        };
        Ok(self
            .text(&log)?
            .lines()
            .filter_map(first_tag)
            .take(LATEST_TAGS)
            .sorted_by_cached_key(commits_since)
            .collect())
    }

    /// Returns `main` for a remote's branch such as `origin/main`, and any other name as it is.
    pub fn without_remote<'a>(&self, branch: &'a str) -> &'a str {
        let is_of_a_remote = self.commit(&format!("refs/remotes/{branch}")).is_ok();
        branch.split_once('/').filter(|_| is_of_a_remote).map_or(branch, |(_, name)| name)
    }

    /// Returns `first`, and then the commits up to `last` along the line of first parents, on which a merge stands for all
    /// that it brought in.
    pub fn commits_from(&self, first: &str, last: &str) -> Result<Vec<String>> {
        let line = self.lines(&["rev-list", "--first-parent", "--reverse", last, &format!("^{first}"), "--"])?;
        let descendants = self.lines(&["rev-list", "--ancestry-path", last, &format!("^{first}"), "--"])?;
        let descendants: HashSet<String> = descendants.into_iter().collect();
        Ok([first.to_owned()].into_iter().chain(line.into_iter().filter(|it| descendants.contains(it))).collect())
    }

    /// Returns the first line of a commit's message.
    pub fn subject(&self, commit: &str) -> Result<String> {
        self.text(&["log", "--no-show-signature", "--max-count=1", "--format=%s", commit, "--"])
    }

    /// Returns the commit on the line of first parents that last edited a line, given as `FILE:LINE`, as `commit` has it.
    pub fn commit_that_edited(&self, line: &str, commit: &str) -> Option<String> {
        let (file, number) = line.rsplit_once(':')?;
        let blame =
            self.text(&["blame", "--porcelain", "--first-parent", &format!("-L{number},{number}"), commit, "--", file]);
        Some(blame.ok()?.split(' ').next()?.to_owned())
    }

    /// Guesses the branch that pull requests go into. Returns `None` outside a repository.
    ///
    /// A remote's branch is preferred, since a CI job has that and may have no local ones.
    pub fn default_branch(&self) -> Option<String> {
        const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];
        let remotes = self.text(&["remote"]).ok()?;
        let mut guesses = Vec::new();
        if let Some(remote) = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next()) {
            guesses.extend(self.text(&["symbolic-ref", "--short", &format!("refs/remotes/{remote}/HEAD")]));
            guesses.extend(USUAL_NAMES.map(|branch| format!("{remote}/{branch}")));
        }
        let remote_branches = self.text(&["for-each-ref", "--format=%(refname:short)", "refs/remotes"]).ok();
        guesses.extend(remote_branches.filter(|branches| branches.lines().count() == 1));
        guesses.extend(USUAL_NAMES.map(str::to_owned));

        let exists = |branch: &String| self.text(&["rev-parse", "--verify", branch]).is_ok();
        guesses.into_iter().find(exists).or_else(|| self.current_branch())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_branch_is_the_remotes_own_and_then_a_usual_one() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git(folder.path().to_owned());
        assert_eq!(git.default_branch(), None);
        for (command, expected) in [
            ("init -b master", "master"),
            (
                "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --allow-empty -m first",
                "master",
            ),
            ("checkout -b work", "master"),
            ("remote add upstream nowhere", "master"),
            ("update-ref refs/remotes/upstream/stable HEAD", "upstream/stable"),
            ("update-ref refs/remotes/upstream/main HEAD", "upstream/main"),
            ("update-ref refs/remotes/upstream/develop HEAD", "upstream/main"),
            ("remote set-head upstream develop", "upstream/develop"),
        ] {
            git.text(&command.split(' ').collect::<Vec<_>>()).unwrap();
            assert_eq!(git.default_branch().as_deref(), Some(expected), "after {command}");
        }
    }
}
