//! Gives each run its inputs, whatever the back end: from a mix, from the run before, or as a step of a generation.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::carry::Carry;
use super::generation::Generation;
use super::stage::UntimedRunner;
use crate::backend::{Model, Ports};
use crate::model::{Arguments, Evaluation, Inspection};
use crate::profile::Setup;
use crate::protocol::{InputChoice, InputSchedule, InputTicket};

/// How one run leads to the next.
enum Flow {
    Independent,
    Carried(Carry),
    Generated(Box<Generation>),
}

pub struct InputDriver {
    pub stage: UntimedRunner,
    pub schedule: InputSchedule,
    flow: Flow,
    /// For each variant, the first that has the same shapes.
    pub alike: Vec<usize>,
    /// The variant of a run that is dealt no ticket.
    pub usual: usize,
}

impl InputDriver {
    pub fn new(setup: &Setup, mut stage: UntimedRunner) -> Result<Self> {
        let flow = match &setup.scenario {
            scenario if scenario.generate.is_some() => {
                Flow::Generated(Box::new(Generation::new(setup, &mut stage).context("cannot `generate`")?))
            }
            scenario if scenario.has_state() => Flow::Carried(Carry::new(&scenario.carry, stage.ports()?)?),
            _ => Flow::Independent,
        };
        let prompt = |variant| if let Flow::Generated(it) = &flow { it.prompt_length(variant) } else { 0 };
        let shapes =
            stage.model.shapes().into_iter().enumerate().map(|(variant, it)| (it, prompt(variant))).collect_vec();
        let alike = shapes.iter().filter_map(|own| shapes.iter().position(|other| other == own)).collect();
        Ok(Self { stage, schedule: InputSchedule::of(setup), flow, alike, usual: shapes.len() - 1 })
    }

    /// One variant of each.
    pub fn shapes(&self) -> Vec<usize> {
        self.alike.iter().copied().unique().collect()
    }

    /// Without a ticket, a generation goes on where it is.
    pub fn read(&self, ticket: Option<InputTicket>) -> InputChoice {
        let step = if let Flow::Generated(generation) = &self.flow { generation.next_step() } else { 0 };
        ticket.map_or(InputChoice { variant: self.usual, step }, |ticket| self.schedule.read(ticket))
    }

    /// Sets the inputs of the next run, outside the timer. Exactly one run must follow.
    pub fn set_input(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        if let Flow::Generated(generation) = &mut self.flow {
            return generation.set_input(&mut self.stage, input, draw).context("cannot `generate`");
        }
        self.stage.model.choose(input.variant)?;
        self.stage.model.draw_inputs(draw)?;
        if let Flow::Carried(carry) = &mut self.flow { carry.apply(self.stage.ports()?) } else { Ok(()) }
    }

    pub fn run_untimed(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        self.set_input(input, draw).and_then(|()| self.stage.run())
    }

    /// The run that is inspected and watched: a generation's last step, whose cache is the longest, or the first that carries a state.
    pub fn rewind_to_inspected(&mut self) -> Result<InputChoice> {
        if let Flow::Carried(_) = self.flow {
            self.stage.ports()?.reset()?;
        }
        Ok(InputChoice { variant: self.usual, step: self.schedule.steps - 1 })
    }

    pub fn inspect(&mut self, variant: usize) -> Result<Inspection> {
        self.usual = variant;
        if let Flow::Carried(_) = self.flow {
            // A profile that only counts must hear of a wrong `carry` too.
            (0..2).try_for_each(|_| self.run_untimed(InputChoice { variant, step: 0 }, 0))?;
        }
        let input = self.rewind_to_inspected()?;
        self.set_input(input, 0)?;
        let mut inspection = self.stage.model.inspect()?;
        if let Flow::Generated(generation) = &mut self.flow {
            generation.interrupt();
            inspection.items_per_run = Some(generation.tokens_in_a_run(variant));
        }
        (self.stage.heartbeat)().map(|()| inspection)
    }

    /// `variant` may be beyond this side's, if `inputs` are given.
    pub fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation> {
        let variant = variant.min(self.alike.len() - 1);
        if let Flow::Generated(generation) = &mut self.flow {
            return generation.evaluate(&mut self.stage, variant, inputs).context("cannot `generate`");
        }
        self.stage.model.choose(variant)?;
        self.stage.model.evaluate(inputs)
    }
}
