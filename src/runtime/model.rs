//! All that measuring needs of a back end.

use anyhow::Result;

use crate::model::{Inspection, LayerTree, Operator};

/// What a run keeps track of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    /// The model as its users run it.
    Plain = 0,
    /// The time of each layer.
    Layers = 1,
    /// Layers and operators.
    Operators = 2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// An index into `Model::operators`.
    Operator(usize),
    /// Anything, in a run that does not watch operators; the interpreter, in one that does.
    Other,
    /// Watching operators.
    Overhead,
}

/// A stretch of a probed run.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// An index into `Model::layers`.
    pub layer: usize,
    pub activity: Activity,
    pub nanos: f64,
    /// The part of `nanos` that the thread spent off its CPU.
    pub off_cpu_nanos: f64,
}

pub trait Model {
    /// Runs once and reports all that is not a time.
    fn inspect(&mut self) -> Result<Inspection>;

    /// Restores the inputs and readies the probe, outside the timer.
    fn prepare(&mut self, probe: Probe) -> Result<()>;

    /// Makes the run that was prepared. An accelerator may still be working when this returns.
    fn launch(&mut self) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    /// Ends a synchronised run. A plain one has no segments.
    fn finish(&mut self) -> Result<Vec<Segment>>;

    /// Returns an accelerator's cached memory.
    fn empty_cache(&self) -> Result<()>;

    fn is_asynchronous(&self) -> bool;

    fn supports(&self, probe: Probe) -> bool;

    /// The layers that have run so far.
    fn layers(&self) -> &LayerTree;

    /// The distinct operator calls seen so far.
    fn operators(&self) -> &[Operator];
}
