//! The trait by which the layers and operators of a libtorch model are seen and timed.
//!
//! There are two implementations. `operator_instrumenter` serves every model whose operators go through libtorch's
//! dispatcher. `compiled` has the other, for an AOTInductor package, which runs fused kernels instead.

use anyhow::Result;
use latency_budget_core::backend::{Instrumentation, Segment};
use latency_budget_core::model::{Inspection, LayerTree, Operator, Structure};

use super::format::Format;
use super::inputs::ModelWithInputs;
use super::value::Value;

/// Inspects a model and records its instrumented runs. A plain run uses none of this, and all of it is called in
/// inference mode.
pub trait Instrumenter {
    /// Returns the format's structure, corrected by what inspection has found.
    fn structure(&self) -> &Structure;

    /// Runs the model once, and reports all that is not a time.
    fn inspect(&mut self, model: &mut ModelWithInputs) -> Result<Inspection>;

    /// Gets ready for the next `record`, outside the timer.
    fn prepare(&mut self, model: &ModelWithInputs) -> Result<()>;

    /// Calls `run` inside the timer, and records the times of what `instrumentation` asks for.
    fn record(&self, instrumentation: Instrumentation, run: &mut dyn FnMut() -> Result<Value>) -> Result<Value>;

    /// Returns the segments of the last `record`. The device must have been synchronised.
    fn segments(&mut self, format: &dyn Format, instrumentation: Instrumentation) -> Result<Vec<Segment>>;

    /// Returns the layers that have run so far.
    fn layers(&self) -> &LayerTree;

    /// Returns the distinct operator calls that have been seen so far.
    fn operators(&self) -> &[Operator];
}
