//! Chooses the values of an ONNX model's open inputs, which are those that have neither a `range` nor a `fill`.
//!
//! The rules are in the core's `backend::purposes`, and this file applies them to the graph. The graph alone shows most
//! of what an input is for. A trial run is made only to learn the size of a table or a sequence that the graph computes.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use latency_budget_core::backend::purposes::{self, Choice, Findings, OpenInput};
use latency_budget_core::profile::{Contents, Input, Setup};

use super::declared::DeclaredInput;
use super::uses::{SeenShapes, tensor_uses};
use super::{arrays, matching};
use crate::kernels::profiler_name;
use crate::model_file::ModelFile;
use crate::runtime::Feeds;
use crate::timing::Profiler;

/// The question for the user gives this as what hides the operators, in a file that defines functions.
const FUNCTIONS: &str = "its own functions, which cannot be followed";

/// What the graph does with each of its inputs.
pub struct InputPurposes<'a> {
    source: &'a ModelFile,
    declared: &'a [DeclaredInput<'a>],
    /// There is one entry for each of `declared`.
    findings: Vec<Findings>,
}

/// An open input, with its position among all the inputs of the graph.
struct PlacedInput {
    position: usize,
    input: OpenInput,
}

/// Gives each of the `open` ones among `inputs` the values of its choice.
fn apply_choices(inputs: &mut [Input], open: &[PlacedInput], choices: &[Choice]) {
    for (placed, choice) in open.iter().zip(choices) {
        if let Input::Generated { contents, .. } = &mut inputs[placed.position] {
            *contents = choice.contents();
        }
    }
}

impl<'a> InputPurposes<'a> {
    /// Follows each input through the graph, without running it.
    pub fn of(source: &'a ModelFile, declared: &'a [DeclaredInput<'a>]) -> Self {
        Self::with_shapes(source, declared, &SeenShapes::new())
    }

    fn with_shapes(source: &'a ModelFile, declared: &'a [DeclaredInput<'a>], seen: &SeenShapes) -> Self {
        let uses = tensor_uses(&source.graph, seen);
        let follow = |input: &DeclaredInput| match source.graph.find(input.name, "") {
            Some(tensor) => Findings::of(tensor, &uses),
            None => Findings::default(),
        };
        Self { source, declared, findings: declared.iter().map(follow).collect() }
    }

    /// Returns, for each input, the first operator that turns its values into a branch, a count or a shape.
    pub fn steering_operators(&self) -> Vec<Option<String>> {
        self.findings.iter().map(|findings| findings.steers.clone()).collect()
    }

    /// Returns the open inputs. `given` has what is known of each declared input, and one that is left out is open.
    fn open_inputs(&self, given: &[Option<&Input>], setup: &Setup) -> Vec<PlacedInput> {
        let mut open = Vec::new();
        for (position, (declared, given)) in self.declared.iter().zip(given).enumerate() {
            let sizes = match given {
                Some(Input::Generated { shape, contents: Contents::Random, .. }) => {
                    shape.iter().copied().map(Some).collect()
                }
                None => declared.sizes(),
                Some(_) => continue,
            };
            // A carried state is not open, since the model itself gives its values after the first run.
            if !setup.scenario.carries(position, declared.name) {
                let name = declared.name.to_owned();
                let input =
                    OpenInput { name, is_passed_by_name: true, dtype: declared.dtype, needs_dtype: false, sizes };
                open.push(PlacedInput { position, input });
            }
        }
        open
    }

    fn choices(&self, open: &[PlacedInput]) -> Vec<Choice> {
        let choose =
            |PlacedInput { position, input }: &PlacedInput| match purposes::choose(input, &self.findings[*position]) {
                Choice::Values(Contents::Random) if self.source.graph.calls_functions => {
                    purposes::choose_without_operators(input, FUNCTIONS)
                }
                choice => choice,
            };
        open.iter().map(choose).collect()
    }

    /// Fails with the question for the user if an input needs values that not even a trial run could find. This works
    /// before the inputs' sizes are known.
    pub fn ask_early(&self, setup: &Setup) -> Result<()> {
        let given = matching::given_by_profile(self.declared, setup);
        let Some(given) = given.filter(|_| setup.scenario.generate.is_none()) else { return Ok(()) };
        let open = self.open_inputs(&given, setup);
        let choices = self.choices(&open);
        let with_choices = open.iter().map(|placed| &placed.input).zip(&choices);
        purposes::ask_for_missing_values(with_choices.filter(|(_, choice)| matches!(choice, Choice::Ask { .. })))
    }

    /// Gives the open ones among `inputs` their values, which are `found_earlier` if another worker has found them.
    /// Returns the values if it took a trial run to choose them.
    pub fn choose_values(
        &self,
        inputs: &mut [Input],
        setup: &Setup,
        found_earlier: Option<&[Contents]>,
    ) -> Result<Option<Vec<Contents>>> {
        let open = self.open_inputs(&inputs.iter().map(Some).collect_vec(), setup);
        let mut choices = match found_earlier {
            Some(found) => found.iter().copied().map(Choice::Values).collect(),
            None => self.choices(&open),
        };
        apply_choices(inputs, &open, &choices);
        let needs_trial = choices.iter().any(|choice| matches!(choice, Choice::NeedsSizes { .. }));
        // If the trial run fails, the sizes stay unknown, and the user is asked for the input.
        if needs_trial && let Ok(seen) = self.shapes_in_a_trial_run(inputs) {
            choices = Self::with_shapes(self.source, self.declared, &seen).choices(&open);
            apply_choices(inputs, &open, &choices);
        }
        purposes::ask_for_missing_values(open.iter().map(|placed| &placed.input).zip(&choices))?;
        Ok(needs_trial.then(|| choices.iter().map(Choice::contents).collect()))
    }

    /// Runs the unoptimised graph once under the runtime's profiler, which lists the shapes of each node's inputs.
    fn shapes_in_a_trial_run(&self, inputs: &[Input]) -> Result<SeenShapes> {
        let ModelFile { graph, path, options, .. } = self.source;
        let feeds = Feeds::new(&arrays::make(self.declared, inputs, 0)?, &graph.outputs)?;
        let profile = Profiler::profile_a_new_session(path, &options.unoptimised(), &feeds)?;
        let events: HashMap<&str, _> = profile.events.iter().rev().map(|event| (event.name.as_str(), event)).collect();
        let mut seen = SeenShapes::new();
        for node in &graph.nodes {
            let name = profiler_name(node);
            // An event lists only tensors, so its list cannot be matched to a node that has any other kind of input.
            if let Some(event) = events.get(&*name).filter(|event| event.inputs.len() == node.reads().count()) {
                let shapes = node.reads().zip(&event.inputs);
                seen.extend(shapes.filter_map(|(tensor, operand)| Some((tensor, operand.shape()?.to_vec()))));
            }
        }
        Ok(seen)
    }
}
