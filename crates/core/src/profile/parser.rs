//! The entry points for reading a profile file. `parse` returns every profile that exists on this machine, or one error
//! that lists every mistake in the file with its line. `overrides.rs` does the work for each profile.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow, bail};

use super::node::{self, Entry};
use super::overrides::{Points, Resolver};
use super::routine::RustKind;
use super::source::{Problem, Source};
use super::spec::ProfileSpec;
use crate::util::display::{did_you_mean, plural};

/// The keys that a profile file may have at its top level.
const SECTIONS: [&str; 2] = ["profile", "defaults"];

/// Whether `--machine` may name a label that the file never mentions.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum NewMachine {
    #[default]
    Refuse,
    Allow,
}

/// What a file's meaning depends on besides its text.
#[derive(Clone, Copy, Default)]
pub struct ParseOptions<'a> {
    /// The label that `--machine` gave.
    pub machine: Option<&'a str>,
    pub new_machine: NewMachine,
    /// The Rust models and routines that the test's `main` registered, by name.
    pub registered: &'a [(&'a str, RustKind)],
    /// If this is set, only the profile of this name is read, whatever is wrong with the others.
    pub only: Option<&'a str>,
    /// Whether to take every Rust name for a routine's. That is needed for another revision, whose `main` is not at
    /// hand.
    pub only_routines: bool,
}

/// Returns the name of every profile, whatever else is wrong with them, or `None` if this is not a profile file.
pub fn names(source: &Source) -> Option<Vec<String>> {
    let root = node::parse(&source.text).ok()?;
    let profiles = node::find(&root, "profile")?.node.table().ok()?;
    let is_ours = root.iter().all(|entry| SECTIONS.contains(&entry.key.as_str()));
    is_ours.then(|| profiles.iter().map(|entry| entry.key.clone()).collect())
}

/// Returns every `--machine` label that the file mentions, whatever is wrong with it.
pub fn machine_labels(source: &Source) -> Vec<String> {
    fn labels_in(entries: &[Entry]) -> Vec<String> {
        let of_entry = |entry: &Entry| match (entry.key.as_str(), entry.node.table()) {
            ("machine", Ok(machines)) => machines.iter().map(|machine| machine.key.clone()).collect(),
            (_, Ok(table)) => labels_in(table),
            ("machines", _) => entry.node.each(|label| label.text().map(str::to_owned)).unwrap_or_default(),
            _ => Vec::new(),
        };
        entries.iter().flat_map(of_entry).collect()
    }
    node::parse(&source.text).map(|root| labels_in(&root)).unwrap_or_default()
}

/// Returns the profiles that exist on the machine, or an error that lists every mistake in the file.
pub fn parse(source: &Source, options: ParseOptions) -> Result<Vec<ProfileSpec>> {
    let root = node::parse(&source.text).map_err(|problems| error_listing(&problems, source))?;
    let mut resolver = Resolver {
        source,
        folder: &source.folder(),
        points: Points::Representative,
        registered: options.registered,
        only_routines: options.only_routines,
        defaults: &[],
        profiles: &[],
        problems: Vec::new(),
        first_wordings: HashMap::new(),
        machines: Vec::new(),
    };
    let unknown = root.iter().filter(|entry| !SECTIONS.contains(&entry.key.as_str()));
    resolver.problems.extend(unknown.map(|entry| entry.unknown(SECTIONS)));
    resolver.defaults = resolver.table(node::find(&root, "defaults"));
    resolver.profiles = resolver.table(node::find(&root, "profile"));

    // Sweeps can have many thousands of points between them. A first pass over a few of those finds any mistakes
    // quickly.
    resolve_profiles(&mut resolver, options)?;
    let path = source.path.display();
    if resolver.profiles.is_empty() {
        bail!("{path} has no profiles; add a [profile.NAME] table with a `model`");
    }
    if let Some(machine) = options.machine
        && options.new_machine == NewMachine::Refuse
        && !resolver.machines.iter().any(|label| label == machine)
    {
        let nearest = did_you_mean(machine, resolver.machines.iter().map(String::as_str));
        bail!("{path} never mentions the machine `{machine}`{nearest}");
    }
    resolver.points = Points::All;
    resolve_profiles(&mut resolver, options)
}

/// Returns every profile that can be read without knowing which Rust names are routines, as only a test's own `main`
/// does. If the file cannot be read as a whole, each profile is tried alone, and those with mistakes are left out.
pub fn parse_without_the_harness(source: &Source, machine: Option<&str>) -> Vec<ProfileSpec> {
    let options = ParseOptions { machine, new_machine: NewMachine::Allow, ..ParseOptions::default() };
    let alone = |name: &String| {
        let options = ParseOptions { only: Some(name), ..options };
        parse(source, options).or_else(|_| parse(source, ParseOptions { only_routines: true, ..options }))
    };
    parse(source, options).unwrap_or_else(|_| names(source).iter().flatten().flat_map(alone).flatten().collect())
}

/// Resolves each wanted profile, and fails if the resolver has met any problem so far.
fn resolve_profiles(resolver: &mut Resolver, options: ParseOptions) -> Result<Vec<ProfileSpec>> {
    let tables = resolver.profiles;
    let wanted = tables.iter().filter(|table| options.only.is_none_or(|only| table.key == only));
    let profiles = wanted.flat_map(|table| resolver.resolve(table, options.machine)).collect();
    let problems = &mut resolver.problems;
    problems.sort_by(|a, b| (a.span.start, &a.message).cmp(&(b.span.start, &b.message)));
    problems.dedup();
    if problems.is_empty() { Ok(profiles) } else { Err(error_listing(problems, resolver.source)) }
}

fn error_listing(problems: &[Problem], source: &Source) -> Error {
    anyhow!("{} has {}\n\n{}", source.path.display(), plural(problems.len(), "error"), source.render(problems))
}
