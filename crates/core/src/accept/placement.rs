//! Puts a new `accepted` entry into the text of the profile file, at a place where it merges cleanly.
//!
//! Git cannot merge two changes that both add lines at one place, as they would if entries always went at the end. But
//! an entry can stand between any two tables. So it goes to a place that conflicts with no other branch of this clone,
//! and beside its own profile if it can. A hash picks among equal places, to spread out the entries of branches that this
//! clone lacks.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, Table};

use super::entry_text::NewEntry;
use crate::profile::{self, Source};
use crate::record::with_line_ends_of;
use crate::util::git::Git;
use crate::util::hash::hash;

/// Only this many of the most recent branches are looked at.
const BRANCHES_SEARCHED: &str = "--count=100";

/// The text of the profile file with a new entry in it.
pub struct Inserted {
    pub text: String,
    /// Whether the entry conflicts with another branch, because every place does.
    pub conflicts: bool,
}

/// `text` is that of `source`, or an edited form of it.
pub fn insert(source: &Source, machine: Option<&str>, text: &str, entry: &NewEntry) -> Result<Inserted> {
    let copies_of_the_entry = |text: &str| {
        let specs = profile::parse_without_the_harness(&Source::decode(&source.path, text.as_bytes()).ok()?, machine);
        let entries = specs.into_iter().find(|spec| spec.table == entry.table)?.settings.accepted;
        Some(entries.iter().filter(|it| it.reason == entry.reason && it.amounts == entry.amounts).count())
    };
    let expected = copies_of_the_entry(text).map(|copies| copies + 1);
    let reads_back = |edited: &String| expected.is_some() && copies_of_the_entry(edited) == expected;

    let mut places = places_between_tables(text, entry.table)?;
    places.sort_by_key(|place| (!place.is_beside_the_profile, hash((entry.reason, entry.time, place.offset))));
    let edits = || places.iter().map(|place| inserted_at(text, place.offset, &entry.text())).filter(reads_back);
    let branches = OtherBranches::of(source);
    let conflicts_so_far = branches.conflicts_with(text);
    let conflicts = |edited: &str| branches.conflicts_with(edited) > conflicts_so_far;
    let best = edits().find(|edited| !conflicts(edited)).or_else(|| edits().next());
    let text = best.or_else(|| appended_inline(text, entry).filter(reads_back)).with_context(|| {
        format!("an entry for `{}` does not fit into {}, which is unchanged", entry.table, source.path.display())
    })?;
    Ok(Inserted { conflicts: conflicts(&text), text })
}

/// A place at which a table can be added without taking any key or comment from another.
struct Place {
    offset: usize,
    /// Whether the table before it or after it belongs to the entry's profile.
    is_beside_the_profile: bool,
}

/// Returns the place above each table, and the end of the file.
fn places_between_tables(text: &str, profile: &str) -> Result<Vec<Place>> {
    let document = Document::parse(text)?;
    let own_tables =
        document.get("profile").and_then(|profiles| profiles.get(profile)).map(headers_in).unwrap_or_default();
    let headers = headers_in(document.as_item()).into_iter().sorted().map(Some);
    let place = |(previous, next): (Option<usize>, Option<usize>)| Place {
        offset: next.map_or(text.len(), |header| above_its_comment(text, header)),
        is_beside_the_profile: [previous, next].iter().flatten().any(|header| own_tables.contains(header)),
    };
    Ok([None].into_iter().chain(headers).chain([None]).tuple_windows().map(place).collect())
}

/// Returns the offset of the `[header]` of `item` and of each table within it.
fn headers_in(item: &Item) -> Vec<usize> {
    let tables = item.as_table().into_iter().chain(item.as_array_of_tables().into_iter().flatten());
    let of_table = |table: &Table| {
        let own = table.span().filter(|_| table.position().is_some_and(|it| it > 0) && !table.is_implicit());
        own.map(|span| span.start).into_iter().chain(table.iter().flat_map(|(_, it)| headers_in(it))).collect_vec()
    };
    tables.flat_map(of_table).collect()
}

/// Returns the start of the lines of comment that stand directly above a header, or else of the header's own line.
fn above_its_comment(text: &str, header: usize) -> usize {
    let line_start = text[..header].trim_end_matches([' ', '\t']).len();
    // A directive such as `#:schema` has to stay at the top of the file.
    let is_a_comment = |line: &&str| line.trim_start().starts_with('#') && !line.starts_with("#:");
    line_start - text[..line_start].split_inclusive('\n').rev().take_while(is_a_comment).map(str::len).sum::<usize>()
}

/// Adds `lines` at `offset`, with a blank line on each side and the file's own line ends.
fn inserted_at(text: &str, offset: usize, lines: &str) -> String {
    let (before, after) = text.split_at(offset);
    let line_ends_before = before[before.trim_end().len()..].matches('\n').count();
    let start = if before.is_empty() { "" } else { &"\n\n"[line_ends_before.min(2)..] };
    let end = if after.is_empty() { "\n" } else { "\n\n" };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    [before, &[start, lines, end].concat().replace('\n', line_end), after].concat()
}

/// Adds the entry to an inline array, for a profile that is written so that no header can add to it.
fn appended_inline(text: &str, entry: &NewEntry) -> Option<String> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse().ok()?;
    let profile = document.get_mut("profile")?.get_mut(entry.table)?.as_table_like_mut()?;
    let entries = profile.entry("accepted").or_insert(Item::Value(Array::new().into())).as_array_mut()?;
    entries.push(InlineTable::from_iter(entry.fields()));
    Some(with_line_ends_of(text, &document.to_string()))
}

/// The branches that have edited the profile file, and that are not merged into this one.
struct OtherBranches {
    git: Git,
    /// The file as each branch found it, and as it left it.
    versions: Vec<[String; 2]>,
}

impl OtherBranches {
    /// Outside a repository there are none.
    fn of(source: &Source) -> Self {
        let git = Git(source.folder());
        let name = source.path.file_name().unwrap_or_default().to_string_lossy();
        let text_at = |commit: &str| {
            let bytes = git.bytes(&["cat-file", "blob", &format!("{commit}:./{name}")]).ok()?;
            Some(Source::decode(&source.path, &bytes).ok()?.text)
        };
        let versions = |tip: &String| Some([text_at(&git.text(&["merge-base", "HEAD", tip]).ok()?)?, text_at(tip)?]);
        let newest = ["--no-merged=HEAD", "--sort=-committerdate", BRANCHES_SEARCHED, "--format=%(objectname)"];
        let tips =
            git.lines(&[&["for-each-ref"], &newest[..], &["refs/heads", "refs/remotes"]].concat()).unwrap_or_default();
        let versions = tips.iter().filter_map(versions).filter(|[found, left]| found != left).unique().collect();
        Self { git, versions }
    }

    /// Counts the conflicts that merging `text` with each of the branches would have.
    fn conflicts_with(&self, text: &str) -> i32 {
        let Ok(folder) = tempfile::tempdir() else { return 0 };
        self.versions.iter().filter_map(|[found, left]| self.merge(folder.path(), [text, found, left])).sum()
    }

    /// Has git merge three texts in `folder`. Its exit status is the number of conflicts.
    fn merge(&self, folder: &Path, texts: [&str; 3]) -> Option<i32> {
        let paths = ["ours", "base", "theirs"].map(|name| folder.join(name));
        for (path, text) in paths.iter().zip(texts) {
            // A checkout may have other line ends than the repository.
            std::fs::write(path, text.replace("\r\n", "\n")).ok()?;
        }
        self.git.command(&["merge-file", "--stdout"]).args(paths).output().ok()?.status.code()
    }
}
