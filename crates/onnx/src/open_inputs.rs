//! Chooses the values of the inputs that a profile leaves open, by what the graph does with them.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use latency_budget_core::backend::purposes::{self, Choice, Findings, OpenInput};
use latency_budget_core::profile::{Contents, Input, Setup};

use super::inputs::{self, Slot};
use super::probes::Source;
use super::runtime::Feeds;
use super::survey::name_in_a_profile;
use super::timing::Profiler;
use super::uses::{SeenShapes, steps};

const FUNCTIONS: &str = "its own functions, which cannot be followed";

/// What the graph does with each of its inputs.
pub struct Purposes<'a> {
    source: &'a Source,
    slots: &'a [Slot<'a>],
    findings: Vec<Findings>,
}

/// An open input, with the position of its slot.
type Placed = (usize, OpenInput);

fn with_contents(inputs: &[Input], open: &[Placed], contents: &[Contents]) -> Vec<Input> {
    let mut inputs = inputs.to_vec();
    for ((slot, _), chosen) in open.iter().zip(contents) {
        if let Input::Generated { contents, .. } = &mut inputs[*slot] {
            *contents = *chosen;
        }
    }
    inputs
}

impl<'a> Purposes<'a> {
    pub fn of(source: &'a Source, slots: &'a [Slot<'a>]) -> Self {
        Self::with_shapes(source, slots, &SeenShapes::new())
    }

    fn with_shapes(source: &'a Source, slots: &'a [Slot<'a>], seen: &SeenShapes) -> Self {
        let steps = steps(&source.graph, seen);
        let follow = |slot: &Slot| source.graph.find(slot.name, "").map(|tensor| Findings::of(tensor, &steps));
        Self { source, slots, findings: slots.iter().map(|slot| follow(slot).unwrap_or_default()).collect() }
    }

    /// For each input, the first operator that makes its values a branch, a count or a shape.
    pub fn steering(&self) -> Vec<Option<String>> {
        self.findings.iter().map(|findings| findings.steers.clone()).collect()
    }

    /// `inputs` has what is known of each slot. A state that is carried is the model's own after the first run.
    fn open(&self, inputs: &[Option<&Input>], setup: &Setup) -> Vec<Placed> {
        let open = self.slots.iter().zip(inputs).enumerate().filter_map(|(position, (slot, input))| {
            let sizes = match input {
                Some(Input::Generated { shape, contents: Contents::Random, .. }) => {
                    shape.iter().copied().map(Some).collect()
                }
                None => slot.sizes(),
                Some(_) => return None,
            };
            let (name, dtype) = (slot.name.to_owned(), slot.dtype()?);
            Some((position, OpenInput { name, is_passed_by_name: true, dtype, needs_dtype: false, sizes }))
        });
        open.filter(|(position, input)| !setup.scenario.carries(*position, &input.name)).collect()
    }

    fn choices(&self, open: &[Placed]) -> Vec<Choice> {
        let choose = |(slot, input): &Placed| match purposes::choose(input, &self.findings[*slot]) {
            Choice::Values(Contents::Random) if self.source.graph.calls_functions => {
                purposes::choose_unseen(input, FUNCTIONS)
            }
            choice => choice,
        };
        open.iter().map(choose).collect()
    }

    /// Asks for the values that no run could tell. It needs no sizes, which a file of real values will bring.
    pub fn ask_early(&self, setup: &Setup) -> Result<()> {
        let Some(given) = inputs::given(self.slots, setup).filter(|_| setup.scenario.generate.is_none()) else {
            return Ok(());
        };
        let open = self.open(&given, setup);
        let choices = self.choices(&open);
        let asked = open.iter().map(|(_, input)| input).zip(&choices);
        purposes::ask(asked.filter(|(_, choice)| matches!(choice, Choice::Ask { .. })))
    }

    /// Gives the open ones of `inputs` their values. Returns those, if it took a trial run to find them.
    pub fn settle(
        &self,
        inputs: &mut Vec<Input>,
        setup: &Setup,
        known: Option<&Vec<Contents>>,
    ) -> Result<Option<Vec<Contents>>> {
        let open = self.open(&inputs.iter().map(Some).collect_vec(), setup);
        let mut choices =
            known.map_or_else(|| self.choices(&open), |known| known.iter().copied().map(Choice::Values).collect());
        let needs_trial = choices.iter().any(|choice| matches!(choice, Choice::NeedsSizes { .. }));
        // If the trial fails, the sizes stay unknown, and the input is asked for.
        if needs_trial && let Ok(seen) = self.shapes_in_a_run(&with_contents(inputs, &open, &Choice::so_far(&choices)))
        {
            choices = Self::with_shapes(self.source, self.slots, &seen).choices(&open);
        }
        purposes::ask(open.iter().map(|(_, input)| input).zip(&choices))?;
        let contents = Choice::so_far(&choices);
        *inputs = with_contents(inputs, &open, &contents);
        Ok(needs_trial.then_some(contents))
    }

    fn shapes_in_a_run(&self, inputs: &[Input]) -> Result<SeenShapes> {
        let Source { graph, path, options, .. } = self.source;
        let feeds = Feeds::new(&inputs::make(self.slots, inputs, 0)?, &graph.outputs)?;
        let profile = Profiler::once(path, &options.unoptimised(), &feeds)?;
        let events: HashMap<&str, _> = profile.events.iter().rev().map(|event| (event.name.as_str(), event)).collect();
        let mut seen = SeenShapes::new();
        for node in &graph.nodes {
            let name = name_in_a_profile(node);
            // An event lists only tensors, so with any other input it is not known which is which.
            if let Some(event) = events.get(&*name).filter(|event| event.inputs.len() == node.reads().count()) {
                let shapes = node.reads().zip(&event.inputs);
                seen.extend(shapes.filter_map(|(tensor, operand)| Some((tensor, operand.shape()?.to_vec()))));
            }
        }
        Ok(seen)
    }
}
