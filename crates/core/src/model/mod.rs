//! What is known of a model, in terms that no back end owns.

mod capabilities;
pub mod fingerprint;
mod fold;
mod layers;
mod metric;
mod operand;
mod pairing;
mod sides;
mod source;
mod values;

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use capabilities::{Availability, Capabilities, ModelKind, Visibility};
pub use fold::{pattern_of, skeleton};
pub use layers::{LayerTree, is_within, lineage, parent_of};
pub use metric::{Metric, Subject};
pub use operand::{Arithmetic, Layout, Operand, Operator, TensorType};
pub use pairing::Pairing;
pub use sides::{Role, Sides};
pub use source::SourceLine;
pub use values::{Arguments, Detail, Deviation, Evaluation, Values};

use crate::quantity::Nanos;

/// The `Structure::format` of an AOTInductor package.
pub const PACKAGE_FORMAT: &str = "aotinductor";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parameter {
    /// The layer that holds it.
    pub owner: String,
    /// Tied parameters share this.
    pub identity: usize,
    pub elements: u64,
    /// A hash of a few of its values, by which it is known under another name.
    pub fingerprint: Option<u64>,
}

/// What a model says of itself without running. The whole model is the layer named "".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Structure {
    pub format: String,
    /// Its name and version, where it is chosen when the model runs.
    pub runtime: Option<String>,
    /// Every layer with its type, which is empty where the format does not keep it.
    pub declared: IndexMap<String, String>,
    pub kind: ModelKind,
    pub parameters: Vec<Parameter>,
    pub capabilities: Capabilities,
    pub warnings: Vec<String>,
}

/// For each layer or kind of operator, the others whose work its kernels do.
pub type Fusions = IndexMap<String, IndexSet<String>>;

/// One call of an operator.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// An index into `Inspection::operators`.
    pub operator: usize,
    /// Zero if the model made the call, and one more for each operator between the two.
    pub depth: usize,
    /// An index into `Inspection::layers`.
    pub layer: usize,
    /// For an outermost call, the earlier ones whose results it read, as indices into `Inspection::calls`.
    pub producers: Vec<usize>,
    pub source: Option<SourceLine>,
}

/// A trainable tensor that an operator of Rust code read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WeightRead {
    pub layer: String,
    /// The layer that holds it, unless it is none of `Structure::parameters`.
    pub owner: Option<String>,
}

/// A weight that is an input of the model's graph, which a runtime therefore cannot prepare in advance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WeightInput {
    pub name: String,
    /// The layer that reads it.
    pub layer: String,
}

/// How a layer's time, with its children's, divides.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TimeSplit {
    pub in_operators: Nanos,
    pub own_code: Nanos,
}

/// What one traced run shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    pub structure: Structure,
    /// The layers that ran and their containers, each with the number of times it was called.
    pub layers: IndexMap<String, u64>,
    /// Those of them that ran only on other inputs of a mix, so that `calls` has none of theirs.
    pub in_other_runs_only: Vec<String>,
    pub operators: Vec<Operator>,
    /// In the order in which they began.
    pub calls: Vec<Call>,
    /// One that is only ever fused is not among `layers`, or the kinds of `calls`.
    pub fused_layers: Fusions,
    pub fused_kinds: Fusions,
    /// Layers that ran in the graph, of which some may have been left with no kernel.
    pub before_fusing: Vec<String>,
    /// Only ONNX has these.
    pub weight_inputs: Vec<WeightInput>,
    /// Where Rust code marks each of its layers.
    pub marked_at: IndexMap<String, SourceLine>,
    /// For people. `None` for code that makes its own.
    pub inputs: Option<String>,
    /// `None` where they are not tensors to describe.
    pub outputs: Option<Operand>,
    pub peak_bytes: Option<u64>,
    /// The first dimension of the first input.
    pub items_per_run: Option<u64>,
    /// Whether other values of the same shapes might do other work.
    pub may_branch: bool,
    /// For Rust code.
    pub weights_read: Vec<WeightRead>,
    /// For each layer of Rust code whose operators can be seen.
    pub time_splits: IndexMap<String, TimeSplit>,
}

impl Inspection {
    pub fn layer_names(&self) -> Vec<&str> {
        self.layers.keys().map(String::as_str).collect()
    }

    /// Those that hold parameters and have no kernel. Only `params` can be budgeted on them.
    pub fn fused_holders(&self) -> Vec<&str> {
        let holders: HashSet<&str> = self.structure.parameters.iter().flat_map(|it| lineage(&it.owner)).collect();
        let fused = self.before_fusing.iter().flat_map(|layer| lineage(layer)).unique();
        fused.filter(|layer| holders.contains(layer) && !self.layers.contains_key(*layer)).collect()
    }

    pub fn has_figure(&self, subject: &Subject, metric: Metric) -> bool {
        let is_a_holder = || matches!(subject, Subject::Layer(name) if self.fused_holders().contains(&&**name));
        self.has(subject) || (metric == Metric::Params && is_a_holder())
    }

    /// The operators that the model called itself, each with the layer that did.
    pub fn outermost_calls(&self) -> impl Iterator<Item = (&str, &Operator)> {
        self.calls
            .iter()
            .filter(|call| call.depth == 0)
            .map(|call| (self.layer_of(call), &self.operators[call.operator]))
    }

    pub fn has(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Total => true,
            Subject::Layer(name) => self.layers.contains_key(name),
            Subject::Pattern(_) => false,
            Subject::Op(kind) => self.outermost_calls().any(|(_, operator)| operator.kind == *kind),
        }
    }

    /// The layers whose kernels do the work of `layer`, or of any within it.
    pub fn hosts_of(&self, layer: &str) -> Vec<&str> {
        let hosts = self.fused_layers.iter().filter(|(_, guests)| guests.iter().any(|guest| is_within(guest, layer)));
        hosts.map(|(host, _)| host.as_str()).collect()
    }

    /// Empty where the format does not keep it.
    pub fn type_of(&self, layer: &str) -> &str {
        self.structure.declared.get(layer).map_or("", String::as_str)
    }

    pub fn layer_of(&self, call: &Call) -> &str {
        self.layers.get_index(call.layer).expect("calls are made by layers that ran").0
    }
}
