//! What `torch.compile` did with a Python model, besides compiling it once: where it broke the graph, and when it
//! compiled again. The budgets `graph_breaks` and `recompiles` limit how often those happen.

use serde::{Deserialize, Serialize};

use super::metric::Metric;
use super::source::SourceLine;

/// One graph break, or one compilation after the first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompilerEvent {
    /// PyTorch's own words for why it happened.
    pub reason: String,
    pub source: Option<SourceLine>,
    /// The layers that run that line, where that is known.
    #[serde(default)]
    pub layers: Vec<String>,
}

/// All the events of a worker so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Compilation {
    /// There is one for each line of code at which a graph ends early.
    pub graph_breaks: Vec<CompilerEvent>,
    pub recompiles: Vec<CompilerEvent>,
}

impl Compilation {
    /// Returns the events that `metric` counts.
    pub fn events(&self, metric: Metric) -> &[CompilerEvent] {
        match metric {
            Metric::GraphBreaks => &self.graph_breaks,
            Metric::Recompiles => &self.recompiles,
            _ => &[],
        }
    }

    pub fn event_count(&self) -> usize {
        self.graph_breaks.len() + self.recompiles.len()
    }
}
