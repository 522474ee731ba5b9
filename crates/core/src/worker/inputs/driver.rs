//! Sets the inputs of a model's next run, for whichever of `mix`, `carry` and `generate` its profile has.
//!
//! The rest of the worker only says which input it wants. The driver makes any untimed runs that must come first.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::carry::Carry;
use super::generation::Generation;
use super::runner::UntimedRunner;
use crate::model::{Arguments, Evaluation, Inspection};
use crate::profile::Setup;
use crate::protocol::{InputChoice, InputSchedule, InputTicket};

/// How one run leads to the next.
enum Flow {
    Independent,
    Carried(Carry),
    Generated(Box<Generation>),
}

/// Owns the model, and feeds it.
pub struct InputDriver {
    pub runner: UntimedRunner,
    pub schedule: InputSchedule,
    flow: Flow,
    /// For each variant of the inputs, this is the index of the first variant that has the same shapes.
    pub alike: Vec<usize>,
    /// A run that has no ticket gets this variant.
    pub usual: usize,
}

impl InputDriver {
    pub fn new(setup: &Setup, mut runner: UntimedRunner) -> Result<Self> {
        let flow = match &setup.scenario {
            scenario if scenario.generate.is_some() => {
                Flow::Generated(Box::new(Generation::new(setup, &mut runner).context("cannot `generate`")?))
            }
            scenario if scenario.has_state() => Flow::Carried(Carry::new(&scenario.carry, runner.ports()?)?),
            _ => Flow::Independent,
        };
        let prompt = |variant| if let Flow::Generated(it) = &flow { it.prompt_length(variant) } else { 0 };
        let shapes = runner
            .model
            .variant_shapes()
            .into_iter()
            .enumerate()
            .map(|(variant, it)| (it, prompt(variant)))
            .collect_vec();
        let alike = shapes.iter().filter_map(|own| shapes.iter().position(|other| other == own)).collect();
        Ok(Self { runner, schedule: InputSchedule::of(setup), flow, alike, usual: shapes.len() - 1 })
    }

    /// Lists one variant for each distinct set of shapes.
    pub fn shapes(&self) -> Vec<usize> {
        self.alike.iter().copied().unique().collect()
    }

    /// Chooses the input for a ticket. Without one it is the usual input, and a generation goes on where it is.
    pub fn input_for(&self, ticket: Option<InputTicket>) -> InputChoice {
        let step = if let Flow::Generated(generation) = &self.flow { generation.next_step() } else { 0 };
        ticket.map_or(InputChoice { variant: self.usual, step }, |ticket| self.schedule.read(ticket))
    }

    /// Sets the inputs of the next run, outside the timer. Exactly one run must follow.
    pub fn set_input(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        if let Flow::Generated(generation) = &mut self.flow {
            return generation.set_input(&mut self.runner, input, draw).context("cannot `generate`");
        }
        self.runner.model.choose_variant(input.variant)?;
        self.runner.model.draw_inputs(draw)?;
        if let Flow::Carried(carry) = &mut self.flow { carry.apply(self.runner.ports()?) } else { Ok(()) }
    }

    pub fn run_untimed(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        self.set_input(input, draw).and_then(|()| self.runner.run())
    }

    /// Goes back to the run that is inspected, and returns its input. That is a generation's last step, whose cache is
    /// the longest, or the first run that carries a state.
    pub fn rewind_to_inspected(&mut self) -> Result<InputChoice> {
        if let Flow::Carried(_) = self.flow {
            self.runner.ports()?.reset()?;
        }
        Ok(InputChoice { variant: self.usual, step: self.schedule.steps - 1 })
    }

    /// Makes one traced run on `variant`, which becomes the usual one.
    pub fn inspect(&mut self, variant: usize) -> Result<Inspection> {
        self.usual = variant;
        if let Flow::Carried(_) = self.flow {
            // A profile that only counts must hear of a wrong `carry` too.
            (0..2).try_for_each(|_| self.run_untimed(InputChoice { variant, step: 0 }, 0))?;
        }
        let input = self.rewind_to_inspected()?;
        self.set_input(input, 0)?;
        let mut inspection = self.runner.model.inspect()?;
        if let Flow::Generated(generation) = &mut self.flow {
            generation.interrupt();
            inspection.items_per_run = Some(generation.tokens_in_a_run(variant));
        }
        (self.runner.heartbeat)().map(|()| inspection)
    }

    /// Returns the outputs of one run. `variant` may be beyond this side's own variants if `inputs` are given.
    pub fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation> {
        let variant = variant.min(self.alike.len() - 1);
        if let Flow::Generated(generation) = &mut self.flow {
            return generation.evaluate(&mut self.runner, variant, inputs).context("cannot `generate`");
        }
        self.runner.model.choose_variant(variant)?;
        self.runner.model.evaluate(inputs)
    }
}
