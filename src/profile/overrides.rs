//! Lays `[defaults]`, a profile's table, and its `at` and `machine` tables over one another.

use super::Profile;
use super::budgets::{BudgetReader, Budgets};
use super::inputs::InputReader;
use super::node::{Entry, find};
use super::settings::{SETTINGS, Settings};
use super::source::{Problem, Source};
use super::sweep::{self, Point};
use crate::display::did_you_mean;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Defaults,
    Profile,
    Machine,
    At,
}

impl Level {
    /// The keys that it allows besides those of `SETTINGS`.
    pub fn keys(self) -> &'static [&'static str] {
        const KEYS: &[&str] = &["inputs", "input_shape", "total", "layers", "ops", "sweep", "at", "machine"];
        match self {
            Self::At => &KEYS[..5],
            Self::Defaults => &KEYS[..6],
            Self::Machine => &KEYS[..7],
            Self::Profile => KEYS,
        }
    }
}

type Table<'a> = (Level, &'a [Entry]);

pub struct Resolver<'a> {
    pub source: &'a Source,
    pub defaults: &'a [Entry],
    pub problems: Vec<Problem>,
    /// Every `--machine` label that the file has mentioned so far.
    pub machines: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub fn table(&mut self, entry: Option<&'a Entry>) -> &'a [Entry] {
        entry.map_or(Ok(&[][..]), |entry| entry.node.table()).unwrap_or_else(|problem| {
            self.problems.push(problem);
            &[]
        })
    }

    /// The sweep points of `profile` on `machine`. Its tables for other machines are checked too.
    pub fn resolve(&mut self, profile: &'a Entry, machine: Option<&str>) -> Vec<Profile> {
        if profile.key.trim().is_empty() || profile.key.contains("::") || profile.key.contains(char::is_control) {
            self.problems
                .push(profile.problem("a profile's name cannot be empty, or hold `::` or a control character"));
        }
        let own = self.table(Some(profile));
        let machines = self.table(find(own, "machine"));
        self.machines.extend(machines.iter().map(|entry| entry.key.clone()));
        let chosen = machines.iter().find(|entry| Some(entry.key.as_str()) == machine);
        let mut points = Vec::new();
        let mut labels = Vec::new();
        for overrides in machines.iter().map(Some).chain([None]) {
            let variant = self.variant(profile, own, overrides);
            labels.extend(variant.iter().flat_map(|profile| point_labels(&profile.sweep)));
            if overrides.map(|entry| &entry.key) == chosen.map(|entry| &entry.key) {
                points = variant;
            }
        }
        self.check_at_tables(own, &labels);

        let exists = |labels: &Vec<String>| machine.is_some_and(|machine| labels.iter().any(|label| label == machine));
        points.retain(|point| point.settings.machines.as_ref().is_none_or(exists));
        let misread = |problem: &Problem| {
            own.iter().any(|entry| entry.key == "model" && entry.node.span.contains(&problem.span.start))
        };
        if points.iter().any(|point| point.settings.model.is_none()) && !self.problems.iter().any(misread) {
            self.problems.push(profile.problem(format!("profile `{}` needs a `model`", profile.key)));
        }
        points
    }

    fn variant(&mut self, profile: &'a Entry, own: &'a [Entry], machine: Option<&'a Entry>) -> Vec<Profile> {
        let machine = self.table(machine);
        let sweep = [machine, own, self.defaults].into_iter().find_map(|table| find(table, "sweep"));
        let points = sweep::points(sweep).unwrap_or_else(|problem| {
            self.problems.push(problem);
            Vec::new()
        });
        let mut used = Vec::new();
        let mut profiles = Vec::new();
        for point in &points {
            let mut tables = vec![(Level::Defaults, self.defaults)];
            for (level, table) in [(Level::Profile, own), (Level::Machine, machine)] {
                tables.push((level, table));
                let at = self.table(find(table, "at"));
                for (label, variables) in sweep::at_keys(point) {
                    if let Some(overrides) = find(at, &label) {
                        used.extend(variables);
                        tables.push((Level::At, self.table(Some(overrides))));
                    }
                }
            }
            profiles.push(self.point(profile, point, &tables, &mut used));
        }
        self.check_at_tables(machine, &points.iter().flat_map(point_labels).collect::<Vec<_>>());
        if let (Some(sweep), Some(first), true) = (sweep, points.first(), self.problems.is_empty()) {
            for idle in first.keys().filter(|variable| !used.contains(variable)) {
                let message =
                    format!("`{idle}` changes nothing in `{}`: name it in a shape, like [\"{idle}\", 3]", profile.key);
                self.problems.push(sweep.problem(message));
            }
        }
        profiles
    }

    fn check_at_tables(&mut self, table: &'a [Entry], labels: &[String]) {
        for entry in self.table(find(table, "at")).iter().filter(|entry| !labels.contains(&entry.key)) {
            let nearest = did_you_mean(&entry.key, labels.iter().map(String::as_str));
            self.problems
                .push(entry.problem(format!("`{}` is not a value of the profile's `sweep`{nearest}", entry.key)));
        }
    }

    fn point(&mut self, profile: &Entry, point: &Point, tables: &[Table], used: &mut Vec<String>) -> Profile {
        let folder = self.source.folder();
        let mut settings = Settings::default();
        let mut budgets = Budgets::new();
        for (level, entry) in tables.iter().flat_map(|(level, table)| table.iter().map(|entry| (*level, entry))) {
            let key = entry.key.as_str();
            if let Some((_, read)) = SETTINGS.iter().find(|(known, _)| *known == key) {
                self.problems.extend(read(&mut settings, &entry.node, &folder).err());
                if key == "machines" {
                    self.machines.extend(settings.machines.iter().flatten().cloned());
                }
            } else if matches!(key, "total" | "layers" | "ops") {
                BudgetReader { source: self.source, budgets: &mut budgets, problems: &mut self.problems }.read(entry);
            } else if !level.keys().contains(&key) {
                self.problems.push(misplaced(entry, level));
            }
        }

        let inputs =
            tables.iter().rev().find_map(|(_, table)| find(table, "inputs").or_else(|| find(table, "input_shape")));
        let mut reader = InputReader { folder: &folder, point, used: Vec::new() };
        match inputs.map(|entry| reader.read(entry)).transpose() {
            Ok(inputs) => settings.setup.inputs = inputs,
            Err(problem) => self.problems.push(problem),
        }
        used.append(&mut reader.used);

        Profile {
            name: if point.is_empty() {
                profile.key.clone()
            } else {
                format!("{}::{}", profile.key, sweep::label(point))
            },
            table: profile.key.clone(),
            sweep: point.clone(),
            line: self.source.line_of(profile.key_span.start),
            settings,
            budgets,
        }
    }
}

fn point_labels(point: &Point) -> impl Iterator<Item = String> {
    sweep::at_keys(point).into_iter().map(|(key, _)| key)
}

fn misplaced(entry: &Entry, level: Level) -> Problem {
    if Level::Profile.keys().contains(&entry.key.as_str()) {
        entry.problem(format!("`{}` belongs directly under [profile.NAME]", entry.key))
    } else if super::Metric::ALL.iter().any(|metric| metric.key() == entry.key) {
        entry.problem(format!("`{}` is a budget: put it under the profile's `total` or `layers`", entry.key))
    } else {
        entry.unknown(SETTINGS.iter().map(|(key, _)| *key).chain(level.keys().iter().copied()))
    }
}
