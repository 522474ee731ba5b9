//! Reads what one point's runs are given: its inputs and its scenario, whose numbers can name variables.

use std::path::Path;

use super::inputs::InputReader;
use super::node::{Entry, Read, find};
use super::scenario::{self, Generate, Mixed, NumberReader, Phase, Scenario};
use super::settings::Setup;
use super::sweep::SweepPoint;

pub struct RunsReader<'a> {
    /// In the order in which they apply.
    pub tables: &'a [&'a [Entry]],
    pub folder: &'a Path,
    pub point: &'a SweepPoint,
    pub phase: Phase,
    /// It makes its own inputs and keeps its own state, whatever `[defaults]` has for the file's models.
    pub is_routine: bool,
}

impl<'a> RunsReader<'a> {
    pub fn in_force(&self, key: &str) -> Option<&'a Entry> {
        self.tables.iter().rev().find_map(|table| find(table, key)).filter(|entry| !entry.node.is_false())
    }

    /// Adds the variables that are named to `used`.
    pub fn read(&self, setup: &mut Setup, used: &mut Vec<String>) -> Read<()> {
        let inputs = self.tables.iter().rev().find_map(|it| find(it, "inputs").or_else(|| find(it, "input_shape")));
        let [inputs, generate, carry] =
            [inputs, self.in_force("generate"), self.in_force("carry")].map(|it| it.filter(|_| !self.is_routine));
        // So that its phases exist, and their tables are no further mistake, even if it cannot be read.
        setup.scenario.generate = generate.map(|_| Generate { prompt: 1, tokens: 1, phase: self.phase });
        let (mut mix, mut bytes, least_size) = (Vec::new(), 0.0, i64::from(carry.is_none()));
        for (values, weight) in scenario::combinations(self.in_force("mix"), self.point)? {
            let point = &self.point.clone().into_iter().chain(values.clone()).collect();
            let generate = generate.map(|it| NumberReader { used }.generate(&it.node, self.point, point, self.phase));
            let mut reader = InputReader { folder: self.folder, point, used, least_size, bytes: &mut bytes };
            let inputs = inputs.map(|entry| reader.read(entry)).transpose()?;
            mix.push(Mixed { values, weight, inputs, generate: generate.transpose()? });
        }
        let (load, Mixed { inputs, generate, .. }) = (self.in_force("load"), mix[0].clone());
        mix.retain(|mixed| !mixed.values.is_empty());
        let carry = carry.map(|it| scenario::carry(&it.node)).transpose()?.unwrap_or_default();
        let read_load = load.map(|it| NumberReader { used }.load(&it.node, self.point)).transpose()?;
        setup.inputs = inputs;
        setup.scenario = Scenario { mix, generate, carry, load: read_load, ..Scenario::default() };
        load.zip(setup.scenario.conflict()).map_or(Ok(()), |(load, conflict)| Err(load.problem(conflict)))
    }
}
