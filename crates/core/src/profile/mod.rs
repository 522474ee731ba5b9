//! From `profiles.toml` to typed profiles.

mod budgets;
mod build;
mod calibration;
mod dtype;
mod inputs;
mod layout;
mod listed;
mod node;
mod onnx;
mod overrides;
mod pattern;
mod routine;
mod runs;
mod scenario;
#[cfg(test)]
mod schema;
mod settings;
mod source;
mod sweep;
#[cfg(test)]
mod sweep_mistakes;
#[cfg(test)]
mod tests;
pub mod units;
mod variants;

use std::collections::HashMap;

use anyhow::{Result, bail};

pub use budgets::{Budgets, Limit};
pub use build::{Build, PythonEnvironment};
pub use calibration::{Calibration, Workload};
pub use dtype::DType;
pub use inputs::{Contents, Input, MAX_INPUT_BYTES, NamedInput};
pub use onnx::{OnnxSettings, Optimization, onnx_release};
pub use pattern::{Pattern, is_pattern};
pub use routine::RustKind;
pub use scenario::{Generate, Load, Mixed, Phase, PortName, Scenario};
pub use settings::{
    Allocator, Baseline, DeviceChoice, EarlierName, Fallback, ModelSource, RoutineCall, Settings, Setup, allowed_cpus,
};
pub use source::Source;
pub use sweep::SweepPoint;
pub use variants::Variant;

use crate::util::display::{did_you_mean, plural};
use overrides::{Points, Resolver};

const SECTIONS: [&str; 2] = ["profile", "defaults"];

/// One point of a profile's sweep, with every override applied.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileSpec {
    /// With the sweep point and the phase: `alexnet::batch_8`.
    pub name: String,
    /// Its name in the file: `alexnet`.
    pub table: String,
    pub sweep: SweepPoint,
    pub line: usize,
    pub settings: Settings,
    pub budgets: Budgets,
}

impl ProfileSpec {
    pub fn scenario(&self) -> &Scenario {
        &self.settings.setup.scenario
    }

    /// Its name after the table's, which is also the key under `at` that is for it alone.
    pub fn label(&self) -> String {
        sweep::label(&self.sweep, self.scenario().phase())
    }

    pub fn model(&self) -> &ModelSource {
        self.settings.model.as_ref().expect("a file that leaves a profile without a model is refused")
    }
}

/// Whether `--machine` may name a label that the file does not.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum NewMachine {
    #[default]
    Refuse,
    Allow,
}

/// What a file's meaning depends on besides its text.
#[derive(Clone, Copy, Default)]
pub struct ParseOptions<'a> {
    pub machine: Option<&'a str>,
    pub new_machine: NewMachine,
    /// The names in the test's `main`.
    pub registered: &'a [(&'a str, RustKind)],
    /// Reads the profile of this name alone, whatever is wrong with the others.
    pub only: Option<&'a str>,
    /// For another revision, whose `main` is not at hand: takes every Rust name for a routine's.
    pub only_routines: bool,
}

/// The name of every profile, whatever else is wrong with them. `None` if it is not a profile file.
pub fn names(source: &Source) -> Option<Vec<String>> {
    let root = node::parse(&source.text).ok()?;
    let profiles = node::find(&root, "profile")?.node.table().ok()?;
    let is_ours = root.iter().all(|entry| SECTIONS.contains(&entry.key.as_str()));
    is_ours.then(|| profiles.iter().map(|entry| entry.key.clone()).collect())
}

/// The profiles that exist on the machine, or every mistake in the file.
pub fn parse(source: &Source, options: ParseOptions) -> Result<Vec<ProfileSpec>> {
    let ParseOptions { machine, new_machine, registered, only, only_routines } = options;
    let path = source.path.display();
    let refuse = |problems: &[source::Problem]| {
        anyhow::anyhow!("{path} has {}\n\n{}", plural(problems.len(), "error"), source.render(problems))
    };
    let root = node::parse(&source.text).map_err(|problems| refuse(&problems))?;
    let folder = &source.folder();
    let mut resolver = Resolver {
        source,
        folder,
        points: Points::Telling,
        registered,
        only_routines,
        defaults: &[],
        profiles: &[],
        problems: Vec::new(),
        first_wordings: HashMap::new(),
        machines: Vec::new(),
    };
    let unknown = root.iter().filter(|entry| !SECTIONS.contains(&entry.key.as_str()));
    resolver.problems.extend(unknown.map(|entry| entry.unknown(SECTIONS)));
    resolver.defaults = resolver.table(node::find(&root, "defaults"));
    let tables = resolver.table(node::find(&root, "profile"));
    resolver.profiles = tables;
    let resolve = |resolver: &mut Resolver| {
        let tables = resolver.profiles;
        let wanted = tables.iter().filter(|table| only.is_none_or(|only| table.key == only));
        let profiles: Vec<ProfileSpec> = wanted.flat_map(|table| resolver.resolve(table, machine)).collect();
        let problems = &mut resolver.problems;
        problems.sort_by(|a, b| (a.span.start, &a.message).cmp(&(b.span.start, &b.message)));
        problems.dedup();
        if problems.is_empty() { Ok(profiles) } else { Err(refuse(problems)) }
    };
    // Sweeps can have many thousands of points between them, which a file with a mistake need not wait for.
    resolve(&mut resolver)?;
    if tables.is_empty() {
        bail!("{path} has no profiles; add a [profile.NAME] table with a `model`");
    }
    let labels = resolver.machines.iter().map(String::as_str);
    if let Some(machine) =
        machine.filter(|machine| new_machine == NewMachine::Refuse && !labels.clone().any(|label| label == *machine))
    {
        bail!("{path} never mentions the machine `{machine}`{}", did_you_mean(machine, labels));
    }
    resolver.points = Points::All;
    resolve(&mut resolver)
}
