//! The kinds of run that a worker can ask of a model, and the form in which a back end reports where a run's time went.
//! An instrumented run is cut into consecutive segments, each of which belongs to one layer. The worker adds the
//! segments up to get the times of layers and operators.

use serde::{Deserialize, Serialize};

use crate::quantity::Nanos;

/// What a run times besides its total.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Instrumentation {
    /// The model runs as its users run it, and nothing within it is timed.
    Plain = 0,
    /// The run times each layer.
    Layers = 1,
    /// The run times each layer and each operator.
    Operators = 2,
}

impl Instrumentation {
    pub(crate) const ALL: [Self; 3] = [Self::Plain, Self::Layers, Self::Operators];
}

/// What the thread was doing during a [`Segment`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// It ran the operator that has this index in `Model::operators`.
    Operator(usize),
    /// It did the model's work between two operators. In a run that does not time operators, this is all the work.
    Other,
    /// It did the harness's own work of timing operators.
    Overhead,
    /// This stands for all the time that a runtime's own profiler added to the run. Such a segment comes last, and the
    /// worker subtracts it from the run's time.
    Profiler,
}

/// A part of an instrumented run that belongs to one layer and one activity.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// The index in `Model::layers` of the innermost layer that was running.
    pub layer: usize,
    pub activity: Activity,
    /// The segment's length by the wall clock.
    pub time: Nanos,
    /// The part of `time` that the thread spent off its CPU.
    pub off_cpu: Nanos,
}
