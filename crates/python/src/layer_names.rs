//! Gives each layer of a Python model its name and a number.
//!
//! A module is called what `named_modules` calls it, and a stage is named within the layer that opens it. A module that
//! runs within a stage is named within that too, because a layer's time must include all that runs in it.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use latency_budget_core::model::{SourceLine, is_within};

/// The number of the whole model.
pub const ROOT: usize = 0;

/// A stage that is open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stage {
    pub layer: usize,
    /// The module whose code opened it, by the number that it has outside any stage.
    pub opened_by: usize,
}

/// Every layer that has been met in this process.
pub struct LayerNames {
    names: IndexSet<String>,
    /// The layer that a module is within a stage.
    in_stages: HashMap<(Stage, usize), usize>,
    /// The line at which each stage was first opened.
    pub stage_lines: IndexMap<usize, SourceLine>,
}

fn joined(outer: &str, inner: &str) -> String {
    if outer.is_empty() || inner.is_empty() { format!("{outer}{inner}") } else { format!("{outer}.{inner}") }
}

/// Returns what is left of `name` within `container`, or `None` if it is not in there.
fn rest_within<'a>(name: &'a str, container: &str) -> Option<&'a str> {
    is_within(name, container).then(|| name[container.len()..].trim_start_matches('.'))
}

impl Default for LayerNames {
    fn default() -> Self {
        Self { names: IndexSet::from([String::new()]), in_stages: HashMap::new(), stage_lines: IndexMap::new() }
    }
}

impl LayerNames {
    pub fn name(&self, layer: usize) -> &str {
        &self.names[layer]
    }

    pub fn number(&mut self, name: String) -> usize {
        self.names.insert_full(name).0
    }

    /// Returns the number of the stage `name` within the layer `outer`.
    pub fn stage(&mut self, outer: usize, name: &str, line: impl FnOnce() -> SourceLine) -> usize {
        let layer = self.number(joined(self.name(outer), name));
        self.stage_lines.entry(layer).or_insert_with(line);
        layer
    }

    /// Returns the number that `module` has when it runs within `stage`.
    pub fn module_within(&mut self, stage: Stage, module: usize) -> usize {
        if let Some(known) = self.in_stages.get(&(stage, module)) {
            return *known;
        }
        let own_name = self.name(module);
        let rest = rest_within(own_name, self.name(stage.opened_by)).unwrap_or(own_name);
        let layer = self.number(joined(self.name(stage.layer), rest));
        self.in_stages.insert((stage, module), layer);
        layer
    }

    /// Returns the names that the module `name` has within stages, because it or a module around it ran in one.
    pub fn names_in_stages(&self, name: &str) -> IndexSet<String> {
        let alias = |(&(_, module), &layer): (&(Stage, usize), &usize)| {
            Some(joined(self.name(layer), rest_within(name, self.name(module))?))
        };
        let mut names: IndexSet<String> = self.in_stages.iter().filter_map(alias).collect();
        names.sort();
        names
    }
}
