//! Reads what the runs of one sweep point are given: the inputs, and the scenario of `mix`, `generate`, `carry` and
//! `load`. These keys are read together because they depend on one another. Their numbers can name variables, and each
//! combination of a `mix` has inputs of its own.

use std::path::Path;

use super::inputs::InputReader;
use super::node::{Entry, Read, find};
use super::phase::Phase;
use super::scenario::{Generate, MixEntry, Scenario};
use super::scenario_keys::{self, NumberReader};
use super::setup::Setup;
use super::sweep::SweepPoint;

/// Reads the inputs and the scenario of one point.
pub struct RunsReader<'a> {
    /// The tables that apply to the point, each of which overrides those before it.
    pub tables: &'a [&'a [Entry]],
    pub folder: &'a Path,
    pub point: &'a SweepPoint,
    /// The phase that is measured, if the profile has `generate`.
    pub phase: Phase,
    /// Whether the model ignores `inputs`, as a routine does, whatever `[defaults]` says.
    pub makes_its_inputs: bool,
    /// Whether it ignores `generate` and `carry`, as routines and Python models do.
    pub keeps_its_state: bool,
}

impl<'a> RunsReader<'a> {
    /// Returns the last entry for `key`, unless that turns the key off with `false`.
    pub fn in_force(&self, key: &str) -> Option<&'a Entry> {
        self.tables.iter().rev().find_map(|table| find(table, key)).filter(|entry| !entry.node.is_false())
    }

    /// Returns the same as `in_force`, for `generate` or `carry`.
    fn in_force_for_a_model(&self, key: &str) -> Option<&'a Entry> {
        self.in_force(key).filter(|_| !self.keeps_its_state)
    }

    /// Sets the `inputs` and the `scenario` of `setup`, and adds the variables that they name to `used`.
    pub fn read(&self, setup: &mut Setup, used: &mut Vec<String>) -> Read<()> {
        // The phases must exist even if `generate` cannot be read, or their `at` tables would be further mistakes.
        setup.scenario.generate =
            self.in_force_for_a_model("generate").map(|_| Generate { prompt: 1, tokens: 1, phase: self.phase });

        let mut mix = self.read_mix(used)?;
        let MixEntry { inputs, generate, .. } = mix.first().expect("there is always a combination").clone();
        mix.retain(|mixed| !mixed.values.is_empty());
        let carry = self.in_force_for_a_model("carry").map(|entry| scenario_keys::carry(&entry.node)).transpose()?;
        let load_entry = self.in_force("load");
        let load = load_entry.map(|entry| NumberReader { used }.load(&entry.node, self.point)).transpose()?;
        setup.inputs = inputs;
        setup.scenario = Scenario { mix, generate, carry: carry.unwrap_or_default(), load, ..Scenario::default() };
        match load_entry.zip(setup.scenario.conflict()) {
            Some((entry, conflict)) => Err(entry.problem(conflict)),
            None => Ok(()),
        }
    }

    /// Reads the inputs and `generate` for each combination of the `mix`. Without a `mix` there is one combination,
    /// which has no values.
    fn read_mix(&self, used: &mut Vec<String>) -> Read<Vec<MixEntry>> {
        let mut last_first = self.tables.iter().rev();
        let inputs = last_first.find_map(|table| find(table, "inputs").or_else(|| find(table, "input_shape")));
        let inputs = inputs.filter(|_| !self.makes_its_inputs);
        let generate = self.in_force_for_a_model("generate");
        // A state that is carried from run to run may start empty.
        let least_size = if self.in_force_for_a_model("carry").is_some() { 0 } else { 1 };
        let mut bytes = 0.0;
        let mut mix = Vec::new();
        for (values, weight) in scenario_keys::combinations(self.in_force("mix"), self.point)? {
            let point = &self.point.clone().into_iter().chain(values.clone()).collect();
            let generate =
                generate.map(|entry| NumberReader { used }.generate(&entry.node, self.point, point, self.phase));
            let mut reader =
                InputReader { folder: self.folder, point, used_variables: used, least_size, bytes_so_far: &mut bytes };
            let inputs = inputs.map(|entry| reader.read(entry)).transpose()?;
            mix.push(MixEntry { values, weight, inputs, generate: generate.transpose()? });
        }
        Ok(mix)
    }
}
