//! What one traced run of a model shows: the layers that ran, the operators that they called, and the memory used. A
//! back end makes an `Inspection` in the worker and sends it to the controller. There it gives the counts, the layers
//! that a pattern matches, and the causes of a slowdown.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::compilation::Compilation;
use super::layers::{is_within, lineage};
use super::metric::{Metric, Subject};
use super::operand::{Arithmetic, Operand, Operator};
use super::source::SourceLine;
use super::structure::Structure;
use crate::quantity::Nanos;

/// Maps a layer to the other layers whose work its kernels do, or a kind of operator to the other kinds.
pub type Fusions = IndexMap<String, IndexSet<String>>;

/// One call of an operator.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// An index into `Inspection::operators`.
    pub operator: usize,
    /// The depth is zero if the model made the call itself, and one more for each operator that the call is nested in.
    pub depth: usize,
    /// An index into `Inspection::layers`.
    pub layer: usize,
    /// The earlier calls whose results this call read, as indices into `Inspection::calls`. Only calls at depth zero
    /// have them.
    pub producers: Vec<usize>,
    /// The line of the model's code that made the call.
    pub source: Option<SourceLine>,
}

/// A trainable tensor that an operator of Rust code read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WeightRead {
    /// The layer that read the tensor.
    pub layer: String,
    /// The layer that holds the tensor. It is `None` if the tensor is not among `Structure::parameters`.
    pub owner: Option<String>,
}

/// A weight that is an input of the model's graph, which a runtime therefore cannot prepare in advance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WeightInput {
    pub name: String,
    /// The layer that reads the weight.
    pub layer: String,
}

/// How the time of a layer, with its children's, divides between operators and the code around them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TimeSplit {
    pub in_operators: Nanos,
    pub own_code: Nanos,
}

/// A line of the user's Python, with the time that one layer spent on it outside operators and other layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LineTime {
    pub source: SourceLine,
    /// The code on the line, by which it is recognised in the baseline.
    pub text: String,
    /// Tracing inflates this, so it serves only to rank lines.
    pub time: Nanos,
}

/// What one traced run of a model shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    pub structure: Structure,
    /// The layers that ran and their containers, each with the number of times it was called.
    pub layers: IndexMap<String, u64>,
    /// The layers that ran only on other inputs of a mix. They are in `layers`, but `calls` has none of their calls.
    pub in_other_runs_only: Vec<String>,
    /// The distinct operators with their operands, which `calls` refers to by index.
    pub operators: Vec<Operator>,
    /// Every call of an operator, in the order in which the calls began.
    pub calls: Vec<Call>,
    /// The layers that were fused into others. A layer that is only ever fused is not in `layers`.
    pub fused_layers: Fusions,
    /// The kinds of operator that were fused into others. A kind that is only ever fused is not in `calls`.
    pub fused_kinds: Fusions,
    /// The layers that ran in the graph before it was optimised. Fusion may have left some of them with no kernel.
    pub before_fusing: Vec<String>,
    /// The weights that are inputs of the graph. Only ONNX models have them.
    pub weight_inputs: Vec<WeightInput>,
    /// For Rust code and for Python's stages, the line at which each layer is marked.
    pub marked_at: IndexMap<String, SourceLine>,
    /// A description of the run's inputs, for messages. It is `None` for code that makes its own inputs.
    pub inputs: Option<String>,
    /// The types and shapes that the run returned. It is `None` if the result holds no tensors to describe.
    pub outputs: Option<Operand>,
    /// The peak of the tensor memory that the run allocated, if the back end can see it.
    pub peak_bytes: Option<u64>,
    /// The batch size, which is the first dimension of the first input.
    pub items_per_run: Option<u64>,
    /// Whether other input values of the same shapes might make the model do other work.
    pub may_branch: bool,
    /// For Rust code, the trainable tensors that its operators read.
    pub weights_read: Vec<WeightRead>,
    /// For code whose operators can be seen, how each layer's time divides.
    pub time_splits: IndexMap<String, TimeSplit>,
    /// For Python code, the slowest lines of each layer.
    pub slowest_lines: IndexMap<String, Vec<LineTime>>,
    /// This is `None` unless the model uses `torch.compile`.
    pub compilation: Option<Compilation>,
}

impl Inspection {
    pub fn layer_names(&self) -> Vec<&str> {
        self.layers.keys().map(String::as_str).collect()
    }

    /// Returns the layers that hold parameters but were fused away, so that they have no kernel of their own. Only
    /// `params` can be budgeted on them.
    pub fn fused_layers_with_parameters(&self) -> Vec<&str> {
        let parameters = self.structure.parameters.iter();
        let holders: HashSet<&str> = parameters.flat_map(|parameter| lineage(&parameter.owner)).collect();
        let in_the_graph = self.before_fusing.iter().flat_map(|layer| lineage(layer)).unique();
        in_the_graph.filter(|layer| holders.contains(layer) && !self.layers.contains_key(*layer)).collect()
    }

    /// Returns whether the model has `subject` in a form on which `metric` can be budgeted.
    pub fn has_figure(&self, subject: &Subject, metric: Metric) -> bool {
        let is_a_holder =
            || matches!(subject, Subject::Layer(name) if self.fused_layers_with_parameters().contains(&&**name));
        self.has(subject) || (metric == Metric::Params && is_a_holder())
    }

    /// Returns the operators that the model called itself, each with the name of the layer that called it.
    pub fn outermost_calls(&self) -> impl Iterator<Item = (&str, &Operator)> {
        self.calls
            .iter()
            .filter(|call| call.depth == 0)
            .map(|call| (self.layer_of(call), &self.operators[call.operator]))
    }

    /// Returns whether `subject` ran. A pattern never did, since it stands for no particular layer.
    pub fn has(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Total => true,
            Subject::Layer(name) => self.layers.contains_key(name),
            Subject::Pattern(_) => false,
            Subject::Op(kind) => self.outermost_calls().any(|(_, operator)| operator.kind == *kind),
        }
    }

    /// Returns the layers whose kernels do the work of `layer`, or of any layer inside it.
    pub fn hosts_of(&self, layer: &str) -> Vec<&str> {
        let hosts = self.fused_layers.iter().filter(|(_, guests)| guests.iter().any(|guest| is_within(guest, layer)));
        hosts.map(|(host, _)| host.as_str()).collect()
    }

    /// Returns the class of `layer`, which is empty where the format does not keep it.
    pub fn type_of(&self, layer: &str) -> &str {
        self.structure.declared.get(layer).map_or("", String::as_str)
    }

    /// Returns the name of the layer that made `call`.
    pub fn layer_of(&self, call: &Call) -> &str {
        let (name, _) = self.layers.get_index(call.layer).expect("calls are made by layers that ran");
        name
    }

    /// Returns every source line that the inspection mentions, so that its file can be found in the repository.
    pub fn source_lines_mut(&mut self) -> impl Iterator<Item = &mut SourceLine> {
        let of_calls = self.calls.iter_mut().filter_map(|call| call.source.as_mut());
        let slowest = self.slowest_lines.values_mut().flatten().map(|line| &mut line.source);
        let events = self.compilation.iter_mut().flat_map(|it| it.graph_breaks.iter_mut().chain(&mut it.recompiles));
        of_calls.chain(self.marked_at.values_mut()).chain(slowest).chain(events.filter_map(|it| it.source.as_mut()))
    }

    /// Returns the line of code that best stands for each layer.
    ///
    /// That is the line at which Rust code marks the layer. Failing that, it is the line of the layer's own operator
    /// with the most MACs. A container that calls no operator itself gets the line of the first call inside it.
    pub fn layer_sources(&self) -> HashMap<&str, &SourceLine> {
        struct Choice<'a> {
            /// The MACs of the call, or `None` if one of the layer's children made it.
            own_macs: Option<u64>,
            source: &'a SourceLine,
        }
        let mut choices: HashMap<&str, Choice> = HashMap::new();
        for call in &self.calls {
            let Some(source) = &call.source else { continue };
            let macs = if let Arithmetic::Macs(macs) = self.operators[call.operator].arithmetic { macs } else { 0 };
            for (height, layer) in lineage(self.layer_of(call)).enumerate() {
                let own_macs = (height == 0).then_some(macs);
                let best = choices.entry(layer).or_insert(Choice { own_macs, source });
                if own_macs > best.own_macs {
                    *best = Choice { own_macs, source };
                }
            }
        }
        let marked = self.marked_at.iter().map(|(layer, source)| (layer.as_str(), source));
        choices.into_iter().map(|(layer, choice)| (layer, choice.source)).chain(marked).collect()
    }
}
