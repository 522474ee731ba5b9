//! Finds the files that a glob pattern in a profile matches. The walk enters only the folders in which a match is
//! possible. It follows symbolic links, unless they lead nowhere or in a circle.

use std::path::{Path, PathBuf};

use anyhow::Result;
use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use super::files::normalised;

/// A glob pattern for absolute paths, in which `*` does not match a `/` and `**` matches any number of folders.
pub struct Glob {
    whole: Pattern,
    /// The pattern of each component of `whole`.
    parts: Vec<Pattern>,
    /// The longest leading path that has no wildcard, which is where a walk starts.
    start: PathBuf,
    options: MatchOptions,
}

fn has_wildcard(part: &str) -> bool {
    part.contains(['*', '?', '['])
}

/// Returns the one name that a component matches, or `None` if it has a wildcard. `Pattern::escape` writes a `*` in a
/// folder's name as `[*]`, which is no wildcard.
fn literal(part: &str) -> Option<String> {
    let escaped = regex_lite::Regex::new(r"\[([*?\[\]])\]").expect("it is valid");
    (!has_wildcard(&escaped.replace_all(part, ""))).then(|| escaped.replace_all(part, "$1").into_owned())
}

/// Returns whether `entry` is a symbolic link to a folder that contains it.
fn leads_to_a_folder_above(entry: &DirEntry) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    let target_and_folder = || real(entry.path()).zip(entry.path().parent().and_then(real));
    entry.path_is_symlink() && target_and_folder().is_some_and(|(target, folder)| folder.starts_with(target))
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self> {
        let pattern = normalised(Path::new(pattern));
        let parts = || pattern.iter().map(|part| part.to_string_lossy());
        Ok(Self {
            whole: Pattern::new(&pattern.to_string_lossy())?,
            parts: parts().map(|part| Pattern::new(&part)).collect::<Result<_, _>>()?,
            start: parts().map_while(|part| literal(&part)).collect(),
            options: MatchOptions { require_literal_separator: true, ..MatchOptions::new() },
        })
    }

    /// Makes a glob from a pattern that is relative to `folder`. Wildcards in the folder's own name are taken
    /// literally.
    pub fn within(folder: &Path, pattern: &str) -> Result<Self> {
        Self::new(&format!("{}/{pattern}", Pattern::escape(&folder.to_string_lossy())))
    }

    /// Makes the wildcards match no name that begins with a dot.
    pub fn without_hidden_files(mut self) -> Self {
        self.options.require_literal_leading_dot = true;
        self
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.whole.matches_path_with(path, self.options)
    }

    /// Returns whether the pattern matches `path` or a folder that holds it.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.matches(ancestor))
    }

    /// Returns whether `folder` agrees with the start of the pattern, so that something within it could match.
    fn may_match_below(&self, folder: &Path) -> bool {
        let mut pairs = self.parts.iter().zip(folder).take_while(|(part, _)| part.as_str() != "**");
        pairs.all(|(part, name)| part.matches_with(&name.to_string_lossy(), self.options))
    }

    /// Returns the files that the pattern `covers`. `is_left_out` can exclude any file or folder whose name the pattern
    /// does not spell out.
    pub fn files(&self, is_left_out: impl Fn(&Path) -> bool) -> impl Iterator<Item = Result<PathBuf>> {
        let is_wanted = move |entry: &DirEntry| {
            entry.depth() == 0
                || self.may_match_below(entry.path()) && !is_left_out(entry.path()) && !leads_to_a_folder_above(entry)
        };
        let walk = WalkDir::new(&self.start).follow_links(true).into_iter().filter_entry(is_wanted);
        walk.filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && self.covers(entry.path())).then(|| Ok(entry.into_path())),
            Err(error) if error.loop_ancestor().is_some() || error.path().is_some_and(|path| !path.exists()) => None,
            Err(error) => Some(Err(error.into())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_that_dangle_or_circle_are_passed_by_and_others_are_followed() {
        let root = tempfile::Builder::new().prefix("a[1]*").tempdir().unwrap();
        for file in ["top/a.sh", "top/sub/b.sh", "top/sub/c.txt", "other/d.sh"] {
            crate::util::files::write_atomically(&root.path().join(file), b"").unwrap();
        }
        let links =
            [("sub/up", ".."), ("sub/again", "../.."), ("gone", "nowhere"), ("own", "own"), ("aside", "../other")];
        for (link, target) in links {
            std::os::unix::fs::symlink(target, root.path().join("top").join(link)).unwrap();
        }
        let top = root.path().join("top");
        let found = |pattern: &str| {
            let glob = Glob::within(&top, pattern).unwrap();
            let names =
                glob.files(|_| false).map(|file| file.unwrap().strip_prefix(&top).unwrap().display().to_string());
            itertools::Itertools::sorted(names).collect::<Vec<_>>()
        };
        assert_eq!(found("**/*.sh"), ["a.sh", "aside/d.sh", "sub/b.sh"]);
        assert_eq!(found("**"), ["a.sh", "aside/d.sh", "sub/b.sh", "sub/c.txt"]);
        assert_eq!(found("./s?b"), ["sub/b.sh", "sub/c.txt"]);
        assert!(found("missing/*").is_empty());
    }
}
