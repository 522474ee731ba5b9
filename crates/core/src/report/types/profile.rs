//! The measurements of one profile in `report.json`: how it was run, the figures of the whole model, and the lists of
//! its layers, operators and runs. There is one `Profile` for each point of a sweep.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::comparison::{Comparison, KnownDrift};
use super::environment::Machine;
use super::latency::Latency;
use super::layers::{Layer, Op, Span};
use super::record::records;
use super::runs::{Contention, Histogram, Run};
use super::scenarios::{ByInput, ByPosition, CountedRun, Load};

records! {
    /// One model at one point of its sweep.
    pub struct Profile {
        /// The profile's name with its sweep point, such as `alexnet::batch_8`.
        pub name: String,
        /// The value of each sweep variable.
        pub sweep: IndexMap<String, i64>,
        /// The phase of a generation, which is `prefill` or `decode`.
        pub phase: Option<String>,
        /// The model's format: `torchscript`, `export`, `aotinductor`, `onnx`, `rust`, `routine` or `python`.
        pub format: Option<String>,
        /// The reason why the model's layers cannot be timed, if they cannot.
        pub layers_untimed: Option<String>,
        /// The runtime that ran an ONNX model, such as `ONNX Runtime 1.32.0`.
        pub runtime: Option<String>,
        /// The Cargo profile that the workers were built with. It is absent if they were the test as it was built.
        pub cargo_profile: Option<String>,
        /// In a merged report, the machine that measured this profile, if that is not the report's `machine`.
        pub machine: Option<Machine>,
        /// The device that the model ran on.
        pub device: String,
        /// The number of threads for each operator.
        pub threads: usize,
        /// The allocator that the runs had: `system`, `steady`, or `auto` if a comparison kept its freed memory.
        pub allocator: String,
        /// The number of uninstrumented runs that the total's time comes from.
        pub samples: usize,
        /// The number of worker processes that made those runs.
        pub processes: Option<usize>,
        /// The factor by which calibration multiplied the time limits.
        pub scale: f64,
        /// The calibration workload's time.
        pub calibration_ns: Option<f64>,
        /// The figures of the whole model.
        pub total: Total,
        /// The total time for each value of the `mix`, and for each of the `files`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub by_input: Vec<ByInput>,
        /// The total time for each step of a generation, or for each few steps of a long one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub by_position: Vec<ByPosition>,
        /// If runs differ in their work, the run that the counts, the shapes and all of `ops` describe.
        pub counted_run: Option<CountedRun>,
        /// What became of the requests, under a `load`.
        pub load: Option<Load>,
        /// The sum of the layers' self times, as a median over the instrumented runs.
        pub layer_sum_ns: Option<f64>,
        /// The cost of instrumentation: the median ratio of an instrumented run to the uninstrumented one beside it,
        /// less one.
        pub probe_cost: Option<f64>,
        /// Every layer that ran, each before its children.
        pub layers: Vec<Layer>,
        /// Every kind of operator that the model called. If there is a `counted_run`, their times too are from that
        /// run.
        pub ops: Vec<Op>,
        /// For a routine that calls operators, the median of its time outside those operators.
        pub own_code_ns: Option<f64>,
        /// The types and shapes that the model returned.
        pub outputs: Option<String>,
        /// How long the model took to load.
        pub load_ns: Option<f64>,
        /// How long the first process took to warm up.
        pub warmup_ns: Option<f64>,
        /// How busy the machine was.
        pub contention: Option<Contention>,
        /// On an accelerator, what a loop without synchronisation would measure.
        pub unsynchronised_ns: Option<Latency>,
        /// The comparison with the baseline.
        pub baseline: Option<Comparison>,
        /// Where the baseline came from, if it was not run because it has the same model, settings and code.
        pub same_as: Option<String>,
        /// The comparison with the last release, for the `drift` budgets.
        pub drift: Option<Comparison>,
        /// The latest drift that is known, if this run did not measure it because the change leaves the model alone.
        pub known_drift: Option<KnownDrift>,
        /// If a case can be accepted and `CI` is not set, the BLAKE3 hash of each file that the model is known to read. The paths are relative
        /// to the profile file.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub files_read: BTreeMap<String, String>,
        /// The distribution of the times of all the runs that the total comes from.
        pub histogram: Option<Histogram>,
        /// The warm-up and the uninstrumented runs, in order. Of more than a thousand runs, a thousand are picked at
        /// random.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub runs: Vec<Run>,
        /// The layers and operators of one run, in the order in which they began.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub spans: Vec<Span>,
        /// Reasons to doubt the figures.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub warnings: Vec<String>,
    }

    /// The figures of a whole model.
    pub struct Total {
        /// The wall time of a run, less any known waits for a CPU.
        pub latency_ns: Option<Latency>,
        /// The median of the model's time outside its layers.
        pub self_ns: Option<f64>,
        /// The wall time of a run, with nothing subtracted.
        pub wall_ns: Option<Latency>,
        /// The items a second, at the median time or under load at the `sustained_rate`. With a `phase`, an item is a
        /// token.
        pub throughput: Option<f64>,
        /// The time of the first call after loading.
        pub first_run_ns: Option<f64>,
        /// The multiply-accumulates of one run.
        pub macs: Option<u64>,
        /// The floating-point operations of one run, which are twice the MACs.
        pub flops: Option<u64>,
        /// The number of parameters. A tied parameter is counted once.
        pub params: Option<u64>,
        /// The peak of the tensor memory that one run allocates.
        pub memory_bytes: Option<u64>,
        /// The peak resident memory of a worker that holds the model alone, if a budget asked for it.
        pub resident_bytes: Option<u64>,
        /// The memory that one run keeps for good, if a budget asked for it.
        pub growth_bytes: Option<u64>,
        /// The median time from the file to a model that is ready, if a budget asked for it.
        pub load_time_ns: Option<f64>,
    }

}
