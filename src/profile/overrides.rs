//! Lays `[defaults]`, a profile's table, and its `at` and `machine` tables over one another.

use super::ProfileSpec;
use super::budgets::{BudgetReader, Budgets};
use super::inputs::InputReader;
use super::node::{Entry, find};
use super::routine::{self, RustKind};
use super::settings::{Baseline, ModelSource, SETTINGS, Settings};
use super::source::{Problem, Source};
use super::sweep::{self, SweepPoint};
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
    pub registered: &'a [(&'a str, RustKind)],
    pub only_routines: bool,
    pub defaults: &'a [Entry],
    pub profiles: &'a [Entry],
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
    pub fn resolve(&mut self, profile: &'a Entry, machine: Option<&str>) -> Vec<ProfileSpec> {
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

    fn variant(&mut self, profile: &'a Entry, own: &'a [Entry], machine: Option<&'a Entry>) -> Vec<ProfileSpec> {
        let machine = self.table(machine);
        let sweep = [machine, own, self.defaults].into_iter().find_map(|table| find(table, "sweep"));
        let points = sweep::points(sweep).unwrap_or_else(|problem| {
            self.problems.push(problem);
            Vec::new()
        });
        // The variables that change how the model runs, and those that have budgets of their own.
        let (mut used, mut budgeted) = (Vec::new(), Vec::new());
        let mut profiles = Vec::new();
        for point in &points {
            let mut tables = vec![(Level::Defaults, self.defaults)];
            for (level, table) in [(Level::Profile, own), (Level::Machine, machine)] {
                tables.push((level, table));
                let at = self.table(find(table, "at"));
                for (label, variables) in sweep::at_keys(point) {
                    if let Some(overrides) = find(at, &label) {
                        let overrides = self.table(Some(overrides));
                        let only_budgets = overrides.iter().all(|entry| is_budgets(&entry.key));
                        if only_budgets { &mut budgeted } else { &mut used }.extend(variables);
                        tables.push((Level::At, overrides));
                    }
                }
            }
            profiles.push(self.point(profile, point, &tables, &mut used));
        }
        self.check_at_tables(machine, &points.iter().flat_map(point_labels).collect::<Vec<_>>());
        let unused: Vec<String> = points
            .iter()
            .take(1)
            .flat_map(SweepPoint::keys)
            .filter(|variable| !used.contains(variable))
            .cloned()
            .collect();
        for point in &mut profiles {
            if let Some(ModelSource::Routine(call)) = &mut point.settings.model {
                call.must_read.clone_from(&unused);
            } else if is_onnx_model(&point.settings) {
                let variables = point.sweep.iter().filter(|(variable, _)| unused.contains(variable));
                point.settings.setup.dimensions = variables.map(|(variable, size)| (variable.clone(), *size)).collect();
            }
        }
        let may_read_them = profiles
            .iter()
            .any(|point| self.may_be_routine(point.settings.model.as_ref()) || is_onnx_model(&point.settings));
        if let Some(sweep) = sweep.filter(|_| self.problems.is_empty() && !may_read_them) {
            for idle in unused.iter().filter(|variable| !budgeted.contains(variable)) {
                let message =
                    format!("`{idle}` changes nothing in `{}`: name it in a shape, like [\"{idle}\", 3]", profile.key);
                self.problems.push(sweep.problem(message));
            }
        }
        profiles
    }

    /// A name that is not registered at all gets a better error when its profile is loaded.
    fn may_be_routine(&self, model: Option<&ModelSource>) -> bool {
        match model {
            Some(ModelSource::Rust(name)) => !self.registered.contains(&(name, RustKind::Model)),
            model => matches!(model, Some(ModelSource::Routine(_))),
        }
    }

    /// `name` may go on to a point of its sweep.
    fn check_is_a_profile(&mut self, name: &str, entry: &Entry) {
        let table = name.split("::").next().unwrap_or_default();
        if find(self.profiles, table).is_none() {
            let nearest = did_you_mean(table, self.profiles.iter().map(|profile| profile.key.as_str()));
            self.problems.push(entry.node.problem(format!("this file has no profile `{table}`{nearest}")));
        }
    }

    fn check_at_tables(&mut self, table: &'a [Entry], labels: &[String]) {
        for entry in self.table(find(table, "at")).iter().filter(|entry| !labels.contains(&entry.key)) {
            let nearest = did_you_mean(&entry.key, labels.iter().map(String::as_str));
            self.problems
                .push(entry.problem(format!("`{}` is not a value of the profile's `sweep`{nearest}", entry.key)));
        }
    }

    fn point(&mut self, profile: &Entry, point: &SweepPoint, tables: &[Table], used: &mut Vec<String>) -> ProfileSpec {
        let folder = self.source.folder();
        let mut settings = Settings::default();
        let mut budgets = Budgets::new();
        for (level, entry) in tables.iter().flat_map(|(level, table)| table.iter().map(|entry| (*level, entry))) {
            let key = entry.key.as_str();
            if let Some((_, read)) = SETTINGS.iter().find(|(known, _)| *known == key) {
                self.problems.extend(read(&mut settings, &entry.node, &folder).err());
                match (key, &settings.baseline) {
                    ("machines", _) => self.machines.extend(settings.machines.iter().flatten().cloned()),
                    ("baseline", Some(Baseline::Profile(name))) => self.check_is_a_profile(name, entry),
                    _ => {}
                }
            } else if is_budgets(key) {
                BudgetReader { source: self.source, budgets: &mut budgets, problems: &mut self.problems }.read(entry);
            } else if !level.keys().contains(&key) {
                self.problems.push(misplaced(entry, level));
            }
        }

        if let Some(ModelSource::Rust(name)) = settings.model.clone()
            && (self.only_routines || self.registered.contains(&(&name, RustKind::Routine)))
        {
            self.problems
                .extend(routine::misplaced_settings(&tables.iter().map(|(_, table)| *table).collect::<Vec<_>>()));
            settings = routine::settings(name, point, settings);
        } else {
            let inputs =
                tables.iter().rev().find_map(|(_, table)| find(table, "inputs").or_else(|| find(table, "input_shape")));
            let mut reader = InputReader { folder: &folder, point, used: Vec::new() };
            match inputs.map(|entry| reader.read(entry)).transpose() {
                Ok(inputs) => settings.setup.inputs = inputs,
                Err(problem) => self.problems.push(problem),
            }
            used.append(&mut reader.used);
        }

        ProfileSpec {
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

fn is_onnx_model(settings: &Settings) -> bool {
    settings.model.as_ref().and_then(ModelSource::file).is_some_and(crate::model::onnx_file::is_onnx)
}

fn is_budgets(key: &str) -> bool {
    matches!(key, "total" | "layers" | "ops")
}

fn point_labels(point: &SweepPoint) -> impl Iterator<Item = String> {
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
