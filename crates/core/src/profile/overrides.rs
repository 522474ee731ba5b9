//! Turns one profile's table into a `ProfileSpec` for each point of its sweep. Each point starts from `[defaults]`, and
//! then takes the profile's own table, its `at` tables, the table of the chosen machine, and that machine's `at`
//! tables. A later table overrides an earlier one key by key. Mistakes are collected and do not stop the reading, so
//! that the user sees all of them at once.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;

use super::accepted::Accepted;
use super::budgets::{BudgetReader, Budgets};
use super::level::{BUDGET_KEYS, Level};
use super::model_source::ModelSource;
use super::node::{Entry, find};
use super::phase::Phase;
use super::python;
use super::routine::{self, RustKind};
use super::runs::RunsReader;
use super::setting_keys::SETTINGS;
use super::settings::{Baseline, Settings};
use super::source::{Problem, Source};
use super::spec::ProfileSpec;
use super::sweep::{self, SweepPoint};
use super::variable_uses::{VariableUses, is_onnx_model};
use crate::util::display::did_you_mean;

/// A table that applies to a point, with the kind of table that it is.
type Table<'a> = (Level, &'a [Entry]);

/// A profile's tables for one machine.
#[derive(Clone, Copy)]
struct ProfileTables<'a> {
    /// The profile's entry under `[profile]`, whose key is its name.
    profile: &'a Entry,
    /// The contents of that entry.
    own: &'a [Entry],
    /// The profile's table for the machine, which is empty if there is none.
    machine: &'a [Entry],
}

/// Which points of each sweep to resolve.
#[derive(Clone, Copy)]
pub enum Points {
    /// Only as many points are resolved as it takes to find every mistake.
    Representative,
    All,
}

/// Resolves the profiles of one file, and collects the mistakes that it meets.
pub struct Resolver<'a> {
    pub source: &'a Source,
    /// The folder that the file's paths are relative to.
    pub folder: &'a Path,
    pub points: Points,
    /// The Rust models and routines that the test's `main` registered, by name.
    pub registered: &'a [(&'a str, RustKind)],
    /// Whether to take every Rust name for a routine's.
    pub only_routines: bool,
    /// The entries of `[defaults]`.
    pub defaults: &'a [Entry],
    /// The entries of `[profile]`, one for each profile.
    pub profiles: &'a [Entry],
    pub problems: Vec<Problem>,
    /// The first wording of each mistake in the inputs or the scenario, by its place. Other points would otherwise
    /// repeat the mistake with their own figures.
    pub first_wordings: HashMap<Range<usize>, String>,
    /// Every `--machine` label that the file has mentioned so far.
    pub machines: Vec<String>,
}

impl<'a> Resolver<'a> {
    /// Returns the contents of a table. They are empty if `entry` is absent, or is not a table, which is noted as a
    /// problem.
    pub fn table(&mut self, entry: Option<&'a Entry>) -> &'a [Entry] {
        entry.map_or(Ok(&[][..]), |entry| entry.node.table()).unwrap_or_else(|problem| {
            self.problems.push(problem);
            &[]
        })
    }

    /// Returns the sweep points of `profile` on `machine`. The profile's tables for other machines are checked too.
    pub fn resolve(&mut self, profile: &'a Entry, machine: Option<&str>) -> Vec<ProfileSpec> {
        if profile.key.trim().is_empty() || profile.key.contains("::") || profile.key.contains(char::is_control) {
            self.problems
                .push(profile.problem("a profile's name cannot be empty, or hold `::` or a control character"));
        }
        let own = self.table(Some(profile));
        let machines = self.table(find(own, "machine"));
        self.machines.extend(machines.iter().map(|entry| entry.key.clone()));
        let chosen = machines.iter().position(|entry| Some(entry.key.as_str()) == machine);
        // The last of these is for a machine that has no table of its own.
        let mut by_machine: Vec<Vec<ProfileSpec>> = Vec::new();
        for overrides in machines.iter().map(Some).chain([None]) {
            by_machine.push(self.resolve_for_machine(profile, own, overrides));
        }
        self.check_at_tables(own, by_machine.iter().flatten());
        let mut points = by_machine.swap_remove(chosen.unwrap_or(machines.len()));

        let names_this_machine =
            |labels: &Vec<String>| machine.is_some_and(|machine| labels.iter().any(|label| label == machine));
        points.retain(|point| point.settings.machines.as_ref().is_none_or(names_this_machine));
        let is_about_the_model = |problem: &Problem| {
            own.iter().any(|entry| entry.key == "model" && entry.node.span.contains(&problem.span.start))
        };
        if points.iter().any(|point| point.settings.model.is_none()) && !self.problems.iter().any(is_about_the_model) {
            self.problems.push(profile.problem(format!("profile `{}` needs a `model`", profile.key)));
        }
        points
    }

    /// Returns the sweep points of `profile`, whose contents are `own`, with the overrides of one of its `machine`
    /// tables.
    fn resolve_for_machine(
        &mut self,
        profile: &'a Entry,
        own: &'a [Entry],
        machine: Option<&'a Entry>,
    ) -> Vec<ProfileSpec> {
        let earlier_problems = self.problems.len();
        let tables = ProfileTables { profile, own, machine: self.table(machine) };
        let mut uses = VariableUses::default();
        let mut specs = Vec::new();
        for point in &self.sweep_points(tables) {
            let mut in_phase = |phase| {
                let applicable = self.applicable_tables(tables, point, phase, &mut uses);
                self.resolve_point(profile, point, phase, &applicable, &mut uses.named)
            };
            match in_phase(None) {
                whole if whole.scenario().generate.is_none() => specs.push(whole),
                _ => specs.extend(Phase::ALL.map(|phase| in_phase(Some(phase)))),
            }
        }
        // The points of one phase stay together, since each phase is shown as a sweep of its own.
        specs.sort_by_key(|spec| spec.scenario().phase());
        self.check_at_tables(tables.machine, &specs);

        // Another mistake may have hidden the use of a variable, and some models read variables themselves.
        let all_uses_are_known = self.problems.len() == earlier_problems
            && !specs
                .iter()
                .any(|spec| self.may_read_variables(spec.settings.model.as_ref()) || is_onnx_model(&spec.settings));
        for (unnamed, spec) in uses.unnamed_in(&specs).into_iter().zip(&mut specs) {
            if all_uses_are_known {
                for variable in unnamed.unused.keys().filter(|variable| !uses.budgeted.contains(*variable)) {
                    self.refuse_unused(variable, &spec.sweep, tables);
                }
            }
            unnamed.pass_to_the_model(&mut spec.settings);
        }
        specs
    }

    /// Returns the entry for `key` in the machine's table, or else in the profile's, or else in `[defaults]`.
    fn entry_in_force(&self, key: &str, tables: ProfileTables<'a>) -> Option<&'a Entry> {
        [tables.machine, tables.own, self.defaults].into_iter().find_map(|table| find(table, key))
    }

    /// Notes that `variable`, which is of the sweep's `point` or of the `mix`, has no effect.
    fn refuse_unused(&mut self, variable: &str, point: &SweepPoint, tables: ProfileTables<'a>) {
        let name = &tables.profile.key;
        let message = format!("`{variable}` changes nothing in `{name}`: name it in a shape, like [\"{variable}\", 3]");
        let declared_at = self.entry_in_force(if point.contains_key(variable) { "sweep" } else { "mix" }, tables);
        self.problems.push(declared_at.unwrap_or(tables.profile).problem(message));
    }

    /// Returns the points of the profile's sweep that are to be resolved. A profile without a sweep has one empty
    /// point.
    fn sweep_points(&mut self, tables: ProfileTables<'a>) -> Vec<SweepPoint> {
        match (sweep::variables(self.entry_in_force("sweep", tables), sweep::Repeats::Refused), self.points) {
            (Ok(variables), Points::All) => sweep::product(&variables),
            (Ok(variables), Points::Representative) => {
                let at_tables =
                    [tables.own, tables.machine].into_iter().flat_map(|table| self.table(find(table, "at")));
                sweep::representative_points(&variables, &at_tables.map(|entry| entry.key.as_str()).collect::<Vec<_>>())
            }
            (Err(problem), _) => {
                self.problems.push(problem);
                Vec::new()
            }
        }
    }

    /// Returns the tables that apply to `point` in `phase`, in the order in which they apply. The variables that `at`
    /// tables refer to are noted in `uses`.
    fn applicable_tables(
        &mut self,
        ProfileTables { own, machine, .. }: ProfileTables<'a>,
        point: &SweepPoint,
        phase: Option<Phase>,
        uses: &mut VariableUses,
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
                    let is_for_budgets =
                        |entry: &Entry| BUDGET_KEYS.contains(&&*entry.key) || entry.key == "calibration";
                    if overrides.iter().all(is_for_budgets) {
                        uses.budgeted.extend(variables);
                    } else {
                        uses.with_settings.extend(variables);
                    }
                    tables.push((Level::At, overrides));
                }
            }
        }
        tables
    }

    /// Returns whether `model` is in Python or is a routine. A name that is not registered at all counts as a routine,
    /// because it gets a better error when its profile is loaded.
    fn may_read_variables(&self, model: Option<&ModelSource>) -> bool {
        match model {
            Some(ModelSource::Rust(name)) => !self.registered.contains(&(name, RustKind::Model)),
            model => model.is_some_and(|model| model.point().is_some()),
        }
    }

    /// Notes a problem unless the file has the profile `name`, which may end in a point of its sweep.
    fn check_is_a_profile(&mut self, name: &str, entry: &Entry) {
        let table = name.split("::").next().unwrap_or_default();
        if find(self.profiles, table).is_none() {
            let nearest = did_you_mean(table, self.profiles.iter().map(|profile| profile.key.as_str()));
            self.problems.push(entry.node.problem(format!("this file has no profile `{table}`{nearest}")));
        }
    }

    /// Notes a problem for each key under the `at` of `table` that applies to none of `points`.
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

    /// Reads the plain settings and the budgets from `tables`, each of which overrides those before it.
    fn read_settings_and_budgets(&mut self, tables: &[Table]) -> (Settings, Budgets) {
        let mut settings = Settings::default();
        let mut budgets = Budgets::new();
        for (level, entry) in tables.iter().flat_map(|(level, table)| table.iter().map(|entry| (*level, entry))) {
            let key = entry.key.as_str();
            if let Some((_, read)) = SETTINGS.iter().find(|(known, _)| *known == key) {
                self.problems.extend(read(&mut settings, &entry.node, self.folder).err());
                match (key, &settings.baseline) {
                    ("machines", _) => self.machines.extend(settings.machines.iter().flatten().cloned()),
                    ("baseline", Some(Baseline::Profile(name))) => self.check_is_a_profile(name, entry),
                    _ => {}
                }
            } else if BUDGET_KEYS.contains(&key) {
                BudgetReader { source: self.source, budgets: &mut budgets, problems: &mut self.problems }.read(entry);
            } else if key == "accepted" && level == Level::Profile {
                match Accepted::read_all(&entry.node, self.source) {
                    Ok(accepted) => settings.accepted = accepted,
                    Err(problem) => self.problems.push(problem),
                }
            } else if !level.keys().any(|allowed| allowed == key) {
                self.problems.push(level.refuse(entry));
            }
        }
        (settings, budgets)
    }

    /// Reads one point of `profile` from the `tables` that apply to it. The variables that its inputs and its scenario
    /// name are added to `used`.
    fn resolve_point(
        &mut self,
        profile: &Entry,
        point: &SweepPoint,
        phase: Option<Phase>,
        tables: &[Table],
        used: &mut Vec<String>,
    ) -> ProfileSpec {
        let folder = self.folder;
        let (mut settings, budgets) = self.read_settings_and_budgets(tables);
        let tables: Vec<&[Entry]> = tables.iter().map(|(_, table)| *table).collect();
        if let Some(ModelSource::Rust(name)) = settings.model.clone()
            && (self.only_routines || self.registered.contains(&(&name, RustKind::Routine)))
        {
            self.problems.extend(routine::misplaced_settings(&tables));
            settings = routine::settings(name, point, settings, &tables);
        }
        if let Some(ModelSource::Python(call)) = settings.model.clone() {
            self.problems.extend(python::misplaced_settings(&tables));
            settings = python::settings(call, point, settings, &tables);
        }
        let reader = RunsReader {
            tables: &tables,
            folder,
            point,
            phase: phase.unwrap_or(Phase::Prefill),
            makes_its_inputs: matches!(settings.model, Some(ModelSource::Routine(_))),
            keeps_its_state: matches!(settings.model, Some(ModelSource::Routine(_) | ModelSource::Python(_))),
        };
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

/// Returns the keys under `at` that would apply to `profile`.
fn point_labels(profile: &ProfileSpec) -> impl Iterator<Item = String> + use<> {
    sweep::at_keys(&profile.sweep, profile.scenario().phase()).into_iter().map(|(key, _)| key)
}
