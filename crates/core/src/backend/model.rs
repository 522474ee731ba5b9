//! The trait [`Model`], which is all that a worker knows of a loaded model. A back end implements it, and the worker
//! does the timing. [`Caller`] is its counterpart for profiles with `load`, where several threads call one model.

use anyhow::Result;

use super::instrumentation::{Instrumentation, Segment};
use super::ports::Ports;
use crate::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure};
use crate::profile::Contents;
use crate::quantity::Nanos;

/// A loaded model, together with its inputs.
///
/// # One timed run
///
/// | Step | Methods | Timed |
/// |---|---|---|
/// | Select the inputs | `choose`, `draw_inputs` | No |
/// | Get ready | `prepare` | No |
/// | Run | `launch`, and on an accelerator `synchronize` | Yes |
/// | Collect the layers' times, and free the outputs | `finish` | No |
///
/// Whatever is not the model's own work therefore belongs in `prepare` or in `finish`.
///
/// # Variants and draws
///
/// A *variant* is one of the sets of inputs that a profile asks for, as listed by `Setup::variants`. There is only one
/// unless the profile has a `mix` or several input files. A *draw* is a number that selects the values of the generated
/// inputs within a variant.
pub trait Model {
    // What the model is made of.

    /// Returns what is known without running the model, including what this back end can measure of it.
    fn structure(&self) -> &Structure;

    /// Runs the model once, untimed, and returns all that is not a time: its layers, its operator calls and its
    /// outputs' shapes. Counts such as MACs are made from this.
    fn inspect(&mut self) -> Result<Inspection>;

    /// Runs the model once, untimed, and returns its inputs and outputs, so that the candidate's outputs can be
    /// compared with the baseline's. `inputs` are those that the other of the two ran on, if it has run first.
    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation>;

    /// Returns the layers that have run so far. A [`Segment`] refers to one by its index, so the list may only grow.
    fn layers(&self) -> &LayerTree;

    /// Returns the distinct operator calls that have been seen so far. This list too may only grow.
    fn operators(&self) -> &[Operator];

    /// Returns whether the model can make runs with this instrumentation.
    fn supports(&self, instrumentation: Instrumentation) -> bool {
        match instrumentation {
            Instrumentation::Plain => true,
            Instrumentation::Layers => self.structure().capabilities.layers.are_timed(),
            Instrumentation::Operators => self.structure().capabilities.operators.are_timed(),
        }
    }

    // Its inputs.

    /// Gives the following runs the inputs of this variant. A model starts with variant 0.
    fn choose_variant(&mut self, variant: usize) -> Result<()>;

    /// Gives the generated inputs other values from the next run on, so that no cache of results can answer it. The
    /// same draw always gives the same values, and draw 0 gives those that `inspect` uses.
    fn draw_inputs(&mut self, _draw: u64) -> Result<()> {
        Ok(())
    }

    /// Returns a text for each variant, which is equal for two variants if their inputs have the same shapes. The
    /// worker uses it to warm each shape up.
    fn variant_shapes(&self) -> Vec<String>;

    /// Returns what was chosen for the inputs that the profile leaves open, if choosing took a trial run. Later workers
    /// get it in `Setup::found_contents`, and skip that run.
    fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        None
    }

    /// Returns access to single inputs and outputs, by which one run's outputs can feed the next. Code that makes its
    /// own inputs returns `None`.
    fn ports(&mut self) -> Option<&mut dyn Ports> {
        None
    }

    // A timed run.

    /// Gets ready for one run, outside the timer. It restores any input that the last run changed, and sets the
    /// instrumentation up.
    fn prepare(&mut self, instrumentation: Instrumentation) -> Result<()>;

    /// Makes the run that was prepared. An accelerator may still be working when this returns.
    fn launch(&mut self) -> Result<()>;

    /// Ends a run whose work is complete, outside the timer. It frees the outputs, and returns the run's segments in
    /// order. A plain run has none.
    fn finish(&mut self) -> Result<Vec<Segment>>;

    /// Returns how many runs with each instrumentation the runtime needs to compile the model or to size its buffers.
    /// The warm-up makes at least that many.
    fn compiling_runs(&self) -> usize {
        0
    }

    /// Returns `count` callers, which all share this model's weights. The error says why the model cannot be shared.
    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>>;

    // Accelerators. The defaults are right for a model that runs on the CPU.

    /// Returns whether a device does the work, so that the calling thread's CPU time says nothing about a run.
    fn is_asynchronous(&self) -> bool {
        false
    }

    /// Waits until the device has done all the work that was launched.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Queues a request for the device to record its own clock when it gets this far.
    fn record_timestamp(&self, _: RunBoundary) -> Result<()> {
        Ok(())
    }

    /// Returns the time between the two timestamps of a synchronised run, if the device has a clock to tell it.
    fn time_on_device(&self) -> Result<Option<Nanos>> {
        Ok(None)
    }

    /// Gives the memory that the runtime has cached back to the device.
    fn empty_cache(&self) -> Result<()> {
        Ok(())
    }
}

/// The end of a run at which a device records a timestamp.
#[derive(Clone, Copy, PartialEq)]
pub enum RunBoundary {
    Start,
    End,
}

/// What one thread needs to call a model that it shares with other threads. It has its own inputs and buffers, and its
/// runs are never instrumented.
pub trait Caller {
    /// Sets the inputs of the next run, outside the timer. [`Model`] explains variants and draws.
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()>;

    /// Makes the run, and returns only when its result is complete.
    fn launch(&mut self) -> Result<()>;

    /// Frees the result, outside the timer.
    fn finish(&mut self) -> Result<()>;
}
