//! How a model's layers and operators are seen.

use anyhow::Result;
use latency_budget_core::backend::{Instrumentation, Segment};
use latency_budget_core::model::{Inspection, LayerTree, Operator, Structure};

use super::feeding::Feeding;
use super::format::Format;
use super::value::Value;

/// All of it happens in inference mode, and none of it for a plain run.
pub trait Probes {
    /// The format's, with what inspection has found.
    fn structure(&self) -> &Structure;

    fn inspect(&mut self, feeding: &mut Feeding) -> Result<Inspection>;

    /// Call this before each `record`, outside the timer.
    fn prepare(&mut self, feeding: &Feeding) -> Result<()>;

    fn record(&self, probe: Instrumentation, run: &mut dyn FnMut() -> Result<Value>) -> Result<Value>;

    /// Of the last `record`, once the device has been synchronised.
    fn segments(&mut self, format: &dyn Format, probe: Instrumentation) -> Result<Vec<Segment>>;

    fn layers(&self) -> &LayerTree;

    fn operators(&self) -> &[Operator];
}
