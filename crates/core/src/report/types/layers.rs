//! The parts of `report.json` that break a model down: its layers, its operators, and the timeline of one run. The
//! layer tree, the tables of operators and the trace export are drawn from these.

use super::comparison::Change;
use super::latency::Latency;
use super::record::records;

records! {
    /// A layer with its children, over all of its calls in one run.
    pub struct Layer {
        /// The layer's dotted name, as Python's `named_modules()` gives it.
        pub name: String,
        /// The layer's class, which is empty where the format does not keep it.
        pub r#type: String,
        /// The `FILE:LINE` of the layer's code, where the format keeps it. A file in the repository is relative to its
        /// root.
        pub source: Option<String>,
        /// The layer's name in the baseline, if that is different.
        pub baseline_name: Option<String>,
        /// The other layers whose work this layer's kernels do, in whole or in part.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub fused_with: Vec<String>,
        /// The number of calls in one run, which is zero for a container that is never called itself.
        pub calls: u64,
        /// The layer's time over all the inputs, by which a budget on it is judged.
        pub latency_ns: Option<Latency>,
        /// The layer's median time in the profile's `counted_run`, which its `macs` and `output_shape` are from.
        pub counted_run_ns: Option<f64>,
        /// The median of the layer's time without its children's.
        pub self_ns: Option<f64>,
        /// The nine times that divide the layer's runs into ten equal groups.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub deciles_ns: Vec<f64>,
        /// The layer's part of the model's time.
        pub share: Option<f64>,
        /// The layer's multiply-accumulates in one run.
        pub macs: Option<u64>,
        /// The number of the layer's parameters.
        pub params: Option<u64>,
        /// The shape that the layer's last operator returned.
        pub output_shape: Option<Vec<i64>>,
        /// How the layer's time compares with that of the same layer in the baseline.
        pub change: Option<Change>,
    }

    /// All the calls of one kind of operator in one run.
    pub struct Op {
        /// The name that budgets use for the operator, such as `conv2d` or `attention`.
        pub kind: String,
        /// The number of calls.
        pub calls: u64,
        /// The time of all those calls together.
        pub latency_ns: Option<Latency>,
        /// The multiply-accumulates of all those calls together.
        pub macs: Option<u64>,
        /// The same calls, grouped by operator and input shapes.
        #[serde(default)]
        pub shapes: Vec<OpCalls>,
    }

    /// The calls of one operator on the same shapes.
    pub struct OpCalls {
        /// The runtime's name for the operator, such as `aten::conv2d` or `ConvInteger`.
        pub name: String,
        /// The shape of each tensor argument.
        pub input_shapes: Vec<Vec<i64>>,
        /// The number of calls.
        pub calls: u64,
        /// The calls' part of the time of the layers that made them.
        pub time_ns: Option<f64>,
    }

    /// One call of a layer or an operator.
    pub struct Span {
        /// The layer's name, or the operator's kind.
        pub name: String,
        /// Whether the call is of an operator, and not of a layer.
        pub operator: bool,
        /// When the call began, from the start of the run.
        pub start_ns: f64,
        /// How long the call took.
        pub duration_ns: f64,
    }

}
