//! All that measuring needs of a loaded model.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Ports;
use crate::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure};
use crate::profile::Contents;
use crate::quantity::Nanos;

/// What a run keeps track of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Instrumentation {
    /// The model as its users run it.
    Plain = 0,
    /// The time of each layer.
    Layers = 1,
    /// Layers and operators.
    Operators = 2,
}

impl Instrumentation {
    pub(crate) const ALL: [Self; 3] = [Self::Plain, Self::Layers, Self::Operators];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// An index into `Model::operators`.
    Operator(usize),
    /// Anything, in a run that does not watch operators; what lies between them, in one that does.
    Other,
    /// Watching operators.
    Overhead,
    /// All that a runtime's own profiler added to a run. It comes last, and the timer takes it off.
    Profiler,
}

/// A stretch of an instrumented run.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// An index into `Model::layers`.
    pub layer: usize,
    pub activity: Activity,
    pub time: Nanos,
    /// The part of `time` that the thread spent off its CPU.
    pub off_cpu: Nanos,
}

/// One of several threads that run one loaded model. It has its own inputs and buffers.
pub trait Caller {
    /// `variant` and `draw` are as for a `Model`.
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()>;

    /// Returns once the result is there.
    fn launch(&mut self) -> Result<()>;

    /// Frees the result, outside the timer.
    fn finish(&mut self) -> Result<()>;
}

/// In the work of one run.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Start,
    End,
}

pub trait Model {
    /// Gives the runs from now on the inputs of one of `Setup::variants`. At first they have the first.
    fn choose(&mut self, variant: usize) -> Result<()>;

    /// For each variant, the shapes of its inputs, or anything else that is equal where those are.
    fn shapes(&self) -> Vec<String>;

    /// For `Setup::found_contents`, if loading took a trial run to find them.
    fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        None
    }

    /// `None` for code that makes its own inputs.
    fn ports(&mut self) -> Option<&mut dyn Ports> {
        None
    }

    /// They all share this model's weights. The error says why they cannot.
    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>>;

    /// Runs once and reports all that is not a time.
    fn inspect(&mut self) -> Result<Inspection>;

    /// Runs once, on another side's inputs if they are given.
    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation>;

    /// Gives the generated inputs other values from the next run on, so that no cache of results can
    /// answer it. One draw always gives the same values, and 0 gives those that `inspect` has.
    fn draw_inputs(&mut self, _draw: u64) -> Result<()> {
        Ok(())
    }

    /// Restores the inputs and readies the probe, outside the timer.
    fn prepare(&mut self, probe: Instrumentation) -> Result<()>;

    /// Makes the run that was prepared. An accelerator may still be working when this returns.
    fn launch(&mut self) -> Result<()>;

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Has an accelerator note the time when it gets this far.
    fn stamp(&self, _: Moment) -> Result<()> {
        Ok(())
    }

    /// Between the two stamps of a synchronised run, if the device has a clock to tell.
    fn time_on_device(&self) -> Result<Option<Nanos>> {
        Ok(None)
    }

    /// Ends a synchronised run. A plain one has no segments.
    fn finish(&mut self) -> Result<Vec<Segment>>;

    /// Returns an accelerator's cached memory.
    fn empty_cache(&self) -> Result<()> {
        Ok(())
    }

    /// The first runs of each probe, in which the runtime compiles it.
    fn compiling_runs(&self) -> usize {
        0
    }

    fn is_asynchronous(&self) -> bool {
        false
    }

    fn structure(&self) -> &Structure;

    fn supports(&self, probe: Instrumentation) -> bool {
        match probe {
            Instrumentation::Plain => true,
            Instrumentation::Layers => self.structure().capabilities.layers.are_timed(),
            Instrumentation::Operators => self.structure().capabilities.operators.are_timed(),
        }
    }

    /// The layers that have run so far.
    fn layers(&self) -> &LayerTree;

    /// The distinct operator calls seen so far.
    fn operators(&self) -> &[Operator];
}
