//! Lays `[defaults]`, a profile's table, and its `at` and `machine` tables over one another.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;

use super::ProfileSpec;
use super::budgets::{BudgetReader, Budgets};
use super::node::{Entry, find};
use super::routine::{self, RustKind};
use super::runs::RunsReader;
use super::scenario::Phase;
use super::settings::{Baseline, ModelSource, SETTINGS, Settings};
use super::source::{Problem, Source};
use super::sweep::{self, SweepPoint};
use crate::util::display::did_you_mean;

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
        const KEYS: &[&str] = &[
            "inputs",
            "input_shape",
            "mix",
            "generate",
            "carry",
            "load",
            "total",
            "layers",
            "ops",
            "sweep",
            "at",
            "machine",
        ];
        match self {
            Self::At => &KEYS[..9],
            Self::Defaults => &KEYS[..10],
            Self::Machine => &KEYS[..11],
            Self::Profile => KEYS,
        }
    }
}

type Table<'a> = (Level, &'a [Entry]);

/// What has become of a profile's variables.
#[derive(Default)]
struct Uses {
    /// Those that an input or a scenario names.
    used: Vec<String>,
    /// Those whose `at` tables change a setting.
    with_settings: Vec<String>,
    /// Those that have budgets of their own.
    budgeted: Vec<String>,
}

/// Which points of each sweep to resolve.
#[derive(Clone, Copy)]
pub enum Points {
    /// Enough to find the mistakes.
    Telling,
    All,
}

pub struct Resolver<'a> {
    pub source: &'a Source,
    pub folder: &'a Path,
    pub points: Points,
    pub registered: &'a [(&'a str, RustKind)],
    pub only_routines: bool,
    pub defaults: &'a [Entry],
    pub profiles: &'a [Entry],
    pub problems: Vec<Problem>,
    /// The first wording of each mistake in what runs are given. Other points would repeat it with their own figures.
    pub first_wordings: HashMap<Range<usize>, String>,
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
        let chosen = machines.iter().position(|entry| Some(entry.key.as_str()) == machine);
        let mut variants: Vec<_> =
            machines.iter().map(Some).chain([None]).map(|overrides| self.variant(profile, own, overrides)).collect();
        self.check_at_tables(own, variants.iter().flatten());
        let mut points = variants.swap_remove(chosen.unwrap_or(machines.len()));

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
        let earlier_problems = self.problems.len();
        let machine = self.table(machine);
        let sweep = [machine, own, self.defaults].into_iter().find_map(|table| find(table, "sweep"));
        let points = self.points_of(sweep, [own, machine]);
        let (mut uses, mut profiles) = (Uses::default(), Vec::new());
        for point in &points {
            let mut in_phase = |phase| {
                let tables = self.tables([own, machine], point, phase, &mut uses);
                self.point(profile, point, phase, &tables, &mut uses.used)
            };
            match in_phase(None) {
                whole if whole.scenario().generate.is_none() => profiles.push(whole),
                _ => profiles.extend(Phase::ALL.map(|phase| in_phase(Some(phase)))),
            }
        }
        // Each phase is a sweep of its own.
        profiles.sort_by_key(|profile| profile.scenario().phase());
        self.check_at_tables(machine, &profiles);

        let may_read_them = profiles
            .iter()
            .any(|point| self.may_be_routine(point.settings.model.as_ref()) || is_onnx_model(&point.settings));
        let is_sound = self.problems.len() == earlier_problems;
        let [used, with_settings, budgeted] =
            [uses.used, uses.with_settings, uses.budgeted].map(HashSet::<String>::from_iter);
        for point in &mut profiles {
            let drawn = point.scenario().mix.first().map(|mixed| mixed.values.clone()).unwrap_or_default();
            let unnamed = point.sweep.clone().into_iter().chain(drawn).filter(|(variable, _)| !used.contains(variable));
            let (may_be_dimensions, unused): (SweepPoint, SweepPoint) =
                unnamed.partition(|(variable, _)| with_settings.contains(variable));
            for idle in unused.keys().filter(|it| is_sound && !may_read_them && !budgeted.contains(*it)) {
                let message =
                    format!("`{idle}` changes nothing in `{}`: name it in a shape, like [\"{idle}\", 3]", profile.key);
                let mix = [machine, own, self.defaults].into_iter().find_map(|table| find(table, "mix"));
                let place = if point.sweep.contains_key(idle) { sweep } else { mix };
                self.problems.push(place.unwrap_or(profile).problem(message));
            }
            if let Some(ModelSource::Routine(call)) = &mut point.settings.model {
                call.must_read = unused.into_keys().collect();
            } else if is_onnx_model(&point.settings) {
                point.settings.setup.dimensions = unused;
                point.settings.setup.optional_dimensions = may_be_dimensions;
            }
        }
        profiles
    }

    fn points_of(&mut self, sweep: Option<&Entry>, tables: [&'a [Entry]; 2]) -> Vec<SweepPoint> {
        match (sweep::variables(sweep, sweep::Repeats::Refused), self.points) {
            (Ok(variables), Points::All) => sweep::product(&variables),
            (Ok(variables), Points::Telling) => {
                let at_tables = tables.into_iter().flat_map(|table| self.table(find(table, "at")));
                sweep::telling_points(&variables, &at_tables.map(|entry| entry.key.as_str()).collect::<Vec<_>>())
            }
            (Err(problem), _) => {
                self.problems.push(problem);
                Vec::new()
            }
        }
    }

    /// Those that apply to a point, in order.
    fn tables(
        &mut self,
        [own, machine]: [&'a [Entry]; 2],
        point: &SweepPoint,
        phase: Option<Phase>,
        uses: &mut Uses,
    ) -> Vec<Table<'a>> {
        let mut tables = vec![(Level::Defaults, self.defaults)];
        for (level, table) in [(Level::Profile, own), (Level::Machine, machine)] {
            tables.push((level, table));
            let at = self.table(find(table, "at"));
            if at.is_empty() {
                continue;
            }
            for (label, variables) in sweep::at_keys(point, phase) {
                if let Some(overrides) = find(at, &label) {
                    let overrides = self.table(Some(overrides));
                    // A calibration only scales the budgets, and changes nothing in how the model runs.
                    let only_budgets = overrides.iter().all(|it| is_budgets(&it.key) || it.key == "calibration");
                    if only_budgets { &mut uses.budgeted } else { &mut uses.with_settings }.extend(variables);
                    tables.push((Level::At, overrides));
                }
            }
        }
        tables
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

    fn check_at_tables<'p>(&mut self, table: &'a [Entry], points: impl IntoIterator<Item = &'p ProfileSpec>) {
        let at = self.table(find(table, "at"));
        if at.is_empty() {
            return;
        }
        let labels: IndexSet<String> = points.into_iter().flat_map(point_labels).collect();
        for entry in at.iter().filter(|entry| !labels.contains(&entry.key)) {
            let nearest = did_you_mean(&entry.key, labels.iter().map(String::as_str));
            self.problems.push(entry.problem(format!(
                "`{}` is not a value of the profile's `sweep`, or a phase of its `generate`{nearest}",
                entry.key
            )));
        }
    }

    fn point(
        &mut self,
        profile: &Entry,
        point: &SweepPoint,
        phase: Option<Phase>,
        tables: &[Table],
        used: &mut Vec<String>,
    ) -> ProfileSpec {
        let folder = self.folder;
        let mut settings = Settings::default();
        let mut budgets = Budgets::new();
        for (level, entry) in tables.iter().flat_map(|(level, table)| table.iter().map(|entry| (*level, entry))) {
            let key = entry.key.as_str();
            if let Some((_, read)) = SETTINGS.iter().find(|(known, _)| *known == key) {
                self.problems.extend(read(&mut settings, &entry.node, folder).err());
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

        let tables: Vec<&[Entry]> = tables.iter().map(|(_, table)| *table).collect();
        if let Some(ModelSource::Rust(name)) = settings.model.clone()
            && (self.only_routines || self.registered.contains(&(&name, RustKind::Routine)))
        {
            let has_draws = tables.iter().copied().flatten().any(|entry| matches!(&*entry.key, "mix" | "load"));
            self.problems.extend(routine::misplaced_settings(&tables, has_draws));
            settings = routine::settings(name, point, settings, has_draws);
        }
        let is_routine = matches!(settings.model, Some(ModelSource::Routine(_)));
        let reader = RunsReader { tables: &tables, folder, point, phase: phase.unwrap_or(Phase::Prefill), is_routine };
        if let Err(Problem { span, message }) = reader.read(&mut settings.setup, used) {
            let message = self.first_wordings.entry(span.clone()).or_insert(message).clone();
            self.problems.push(Problem { span, message });
        }
        if phase.is_some() && reader.in_force("generate").is_none() {
            self.problems.push(profile.problem("a phase cannot turn `generate` off; leave its budgets out instead"));
        }
        let label = sweep::label(point, phase);
        ProfileSpec {
            name: if label.is_empty() { profile.key.clone() } else { format!("{}::{label}", profile.key) },
            table: profile.key.clone(),
            sweep: point.clone(),
            line: self.source.line_of(profile.key_span.start),
            settings,
            budgets,
        }
    }
}

fn is_onnx_model(settings: &Settings) -> bool {
    settings.model.as_ref().and_then(ModelSource::file).is_some_and(crate::formats::onnx::is_onnx)
}

fn is_budgets(key: &str) -> bool {
    matches!(key, "total" | "layers" | "ops")
}

fn point_labels(profile: &ProfileSpec) -> impl Iterator<Item = String> + use<> {
    sweep::at_keys(&profile.sweep, profile.scenario().phase()).into_iter().map(|(key, _)| key)
}

fn misplaced(entry: &Entry, level: Level) -> Problem {
    if Level::Profile.keys().contains(&entry.key.as_str()) {
        entry.problem(format!("`{}` belongs directly under [profile.NAME]", entry.key))
    } else if crate::model::Metric::ALL.iter().any(|metric| metric.key() == entry.key) {
        entry.problem(format!("`{}` is a budget: put it under the profile's `total` or `layers`", entry.key))
    } else {
        entry.unknown(SETTINGS.iter().map(|(key, _)| *key).chain(level.keys().iter().copied()))
    }
}
