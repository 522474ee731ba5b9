//! Reads the Markdown pages that users read.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use super::root;

/// The README, the changelog and every page under docs/.
pub fn pages() -> Vec<PathBuf> {
    let in_docs = WalkDir::new(root().join("docs")).sort_by_file_name().into_iter();
    let in_docs = in_docs.map(|entry| entry.unwrap().into_path()).filter(|path| is_markdown(path));
    ["README.md", "CHANGELOG.md"].map(|name| root().join(name)).into_iter().chain(in_docs).collect()
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// Parses a page, given by an absolute path or by one from the repository's root.
pub fn parse(page: impl AsRef<Path>) -> Vec<Event<'static>> {
    let path = root().join(page);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    Parser::new_ext(&text, Options::ENABLE_TABLES).map(Event::into_static).collect()
}

/// The text of each of a page's fenced code blocks in this language.
pub fn code_blocks(page: impl AsRef<Path>, language: &str) -> Vec<String> {
    let mut events = parse(page).into_iter();
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) if &*name == language) {
            blocks.push(text_until(TagEnd::CodeBlock, &mut events));
        }
    }
    blocks
}

/// Takes the events up to the `end` of an element, and returns their text without its markup.
pub fn text_until(end: TagEnd, events: &mut impl Iterator<Item = Event<'static>>) -> String {
    let text_of = |event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    };
    events.take_while(|event| *event != Event::End(end)).filter_map(text_of).collect()
}
