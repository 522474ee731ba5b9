//! Every link between the pages leads to a file and a heading that exist, and so does every page that the code, the
//! scripts and the templates name. Links to other sites are not followed.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Tag, TagEnd};
use regex_lite::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::support::manual::{is_markdown, pages, parse, text_until};
use crate::support::*;

/// The values of these attributes in a page's HTML. `names` is a regular expression.
fn html_attributes(events: &[Event], names: &str) -> Vec<String> {
    let attribute = Regex::new(&format!(r#"\b(?:{names})="([^"]*)""#)).unwrap();
    let html = events.iter().filter_map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Some(html),
        _ => None,
    });
    html.flat_map(|html| attribute.captures_iter(html)).map(|found| found[1].to_owned()).collect()
}

/// Where a page's links and images point.
fn links(page: &Path) -> Vec<String> {
    let events = parse(page);
    let in_markdown = events.iter().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    });
    in_markdown.chain(html_attributes(&events, "href|src")).collect()
}

/// The anchors that GitHub gives a page's headings, and those that its HTML sets.
fn anchors(page: &Path) -> Vec<String> {
    let events = parse(page);
    let mut anchors = html_attributes(&events, "id|name");
    let mut repeats = HashMap::new();
    let mut events = events.into_iter();
    while let Some(event) = events.next() {
        let Event::Start(Tag::Heading { level, .. }) = event else { continue };
        let mut anchor = text_until(TagEnd::Heading(level), &mut events).to_lowercase().replace(' ', "-");
        anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let earlier = repeats.entry(anchor.clone()).or_insert(0);
        anchors.push(if *earlier == 0 { anchor } else { format!("{anchor}-{earlier}") });
        *earlier += 1;
    }
    anchors
}

/// Whether a link in the file `from` leads somewhere. Its path, if it has one, is relative to `folder`.
fn resolves(link: &str, from: &Path, folder: &Path) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { from.to_owned() } else { folder.join(path) };
    target.exists() && (anchor.is_empty() || !is_markdown(&target) || anchors(&target).iter().any(|it| it == anchor))
}

fn broken_links(page: &Path) -> Vec<String> {
    let relative = links(page).into_iter().filter(|link| !link.contains("://") && !link.starts_with("mailto:"));
    relative.filter(|link| !resolves(link, page, page.parent().unwrap())).collect()
}

fn may_name_our_pages(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_hidden = name.starts_with('.') && ![".cargo", ".ci", ".config", ".github"].contains(&&*name);
    let is_generated = ["target", "zoo", "__pycache__"].contains(&&*name);
    // The adoption tests write projects that have pages of their own.
    let names_other_pages = entry.path().ends_with("tests/adoption");
    entry.depth() == 0 || !(is_hidden || is_generated || names_other_pages)
}

fn describe(file: &Path, link: &str) -> String {
    format!("{}: {link}", file.strip_prefix(root()).unwrap().display())
}

#[test]
fn every_relative_link_and_anchor_in_the_manual_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        broken.extend(broken_links(&page).iter().map(|link| describe(&page, link)));
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn every_page_that_a_source_file_names_exists() {
    let page_path = Regex::new(r"\bdocs/[\w/-]+\.md(#[\w-]+)?").unwrap();
    let mut named = 0;
    let mut broken = Vec::new();
    for entry in WalkDir::new(root()).sort_by_file_name().into_iter().filter_entry(may_name_our_pages) {
        let file = entry.unwrap().into_path();
        // A folder or a binary file has no text.
        let text = fs::read_to_string(&file).unwrap_or_default();
        let lines = text.lines().filter(|line| line.contains("docs/"));
        for found in lines.flat_map(|line| page_path.find_iter(line)) {
            named += 1;
            if !resolves(found.as_str(), &file, root()) {
                broken.push(describe(&file, found.as_str()));
            }
        }
    }
    assert!(broken.is_empty(), "these pages do not exist:\n{}", broken.join("\n"));
    assert!(named > 0);
}

#[test]
fn a_missing_file_or_heading_is_a_broken_link() {
    let project = Project::new("");
    project.write("guides/other.md", "# The `build` key, in CI\n## Limits\n## Limits\n");
    project.write(
        "page.md",
        "# Top\n[a](#top) [b](guides/other.md#the-build-key-in-ci) [c](guides/other.md#limits-1) [d](https://example.com)\n\
         `[e](in-code.md)` [f](#bottom) [g](guides/other.md#limits-2) ![h](gone.png) <img src=\"lost.png\">",
    );
    assert_eq!(broken_links(&project.path("page.md")), ["#bottom", "guides/other.md#limits-2", "gone.png", "lost.png"]);
}
