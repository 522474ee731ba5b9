//! The shape of `report.json`. Fields may be added, and none is ever removed or changed.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::record::{Nullable, records};
use super::scenarios::{ByInput, ByPosition, CountedRun, Load};
use crate::model::Subject;

records! {
    /// Everything that one run of the harness found.
    ///
    /// Times are in nanoseconds, and shares and slowdowns are fractions. What was not measured is absent.
    pub struct Report {
        /// The version of this format.
        pub version: u32,
        /// Where it was measured.
        pub machine: Machine,
        /// The profile file, relative to the root of its repository where it has one.
        pub file: Option<String>,
        /// What was measured, and when.
        pub provenance: Option<Provenance>,
        /// Which part of a split run this is.
        pub shard: Option<Shard>,
        /// One for each sweep point of each profile that loaded and ran.
        pub profiles: Vec<Profile>,
        /// One for each subject and metric.
        pub cases: Vec<Case>,
    }

    /// A machine and the software on it.
    pub struct Machine {
        /// What `--machine` named.
        pub label: Nullable<String>,
        /// The processor's model.
        pub cpu: String,
        /// The version of libtorch, or empty in a build without it.
        pub torch: String,
        /// The CPUs that the quota allows.
        pub cpus: Option<usize>,
        /// The operating system and architecture.
        pub os: Option<String>,
        /// The version of latency-budget.
        pub harness: Option<String>,
    }

    /// The state of the repository when a run began.
    pub struct Provenance {
        /// HEAD, where the profile file is in a repository that has one.
        pub commit: Option<String>,
        /// Whether a tracked file differed from that commit.
        pub dirty: Option<bool>,
        /// In UTC, as in RFC 3339.
        pub time: String,
        /// The BLAKE3 hash of the profile file's text, with Unix line ends.
        pub profiles_hash: Option<String>,
    }

    /// `--shard K/N`.
    pub struct Shard {
        /// K, from 1.
        pub index: usize,
        /// N.
        pub count: usize,
    }

    /// One model at one point of its sweep.
    pub struct Profile {
        /// With its sweep point: `alexnet::batch_8`.
        pub name: String,
        /// The value of each sweep variable.
        pub sweep: IndexMap<String, i64>,
        /// Under `generate`, `prefill` or `decode`.
        pub phase: Option<String>,
        /// `torchscript`, `export`, `aotinductor`, `onnx`, `rust` or `routine`.
        pub format: Option<String>,
        /// For an ONNX model, what ran it: `ONNX Runtime 1.32.0`.
        pub runtime: Option<String>,
        /// The Cargo profile of its workers, unless they were the test as it was built.
        pub cargo_profile: Option<String>,
        /// In a merged report, where it was measured if not on the report's `machine`.
        pub machine: Option<Machine>,
        /// The device that it ran on.
        pub device: String,
        /// Threads for each operator.
        pub threads: usize,
        /// `steady` or `system`.
        pub allocator: String,
        /// The uninstrumented runs behind the total.
        pub samples: usize,
        /// The worker processes that took them.
        pub processes: Option<usize>,
        /// What calibration multiplied the time limits by.
        pub scale: f64,
        /// The calibration workload's time.
        pub calibration_ns: Option<f64>,
        /// The whole model.
        pub total: Total,
        /// The total for each value of the `mix`, and for each of the `files`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub by_input: Vec<ByInput>,
        /// The total for each step of a generation, or for each few of a long one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub by_position: Vec<ByPosition>,
        /// Where runs differ in their work, the one that the counts, the shapes and all of `ops` describe.
        pub counted_run: Option<CountedRun>,
        /// The callers and their queue.
        pub load: Option<Load>,
        /// The median, over the instrumented runs, of the summed self times.
        pub layer_sum_ns: Option<f64>,
        /// What probing adds to a run: the median of the paired ratios, less one.
        pub probe_cost: Option<f64>,
        /// Every layer that ran, each before its children.
        pub layers: Vec<Layer>,
        /// Every kind of operator that the model called. With a `counted_run`, the times too are of that run.
        pub ops: Vec<Op>,
        /// For a routine that calls operators, the median of its time outside them.
        pub own_code_ns: Option<f64>,
        /// What the model returned: types and shapes.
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
        /// The baseline, if it had the same model, settings and code, and so was not run.
        pub same_as: Option<String>,
        /// The times of all the runs behind the total.
        pub histogram: Option<Histogram>,
        /// The uninstrumented runs in order, or a thousand of them that are picked at random, and the warm-up.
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
        /// Wall time, less known waits for a CPU.
        pub latency_ns: Option<Latency>,
        /// The median of its time outside its layers.
        pub self_ns: Option<f64>,
        /// Raw wall time.
        pub wall_ns: Option<Latency>,
        /// Items a second: at the median, or under load those of its `sustained_rate`. With a `phase`, an item is a token.
        pub throughput: Option<f64>,
        /// The first call after loading.
        pub first_run_ns: Option<f64>,
        /// Multiply-accumulates.
        pub macs: Option<u64>,
        /// Twice the MACs.
        pub flops: Option<u64>,
        /// Parameters, a tied one counted once.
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

    /// Statistics of a time. A percentile beyond p95 is absent unless there are runs beyond it, or the total has a budget on it.
    pub struct Latency {
        /// The median.
        pub p50: f64,
        /// The 90th percentile.
        pub p90: Option<f64>,
        /// The 95th percentile.
        pub p95: Option<f64>,
        /// The 99th percentile.
        pub p99: Option<f64>,
        /// The 99.9th percentile.
        pub p99_9: Option<f64>,
        /// The mean.
        pub mean: Option<f64>,
        /// The fastest run.
        pub min: Option<f64>,
        /// The slowest run.
        pub max: Option<f64>,
    }

    /// A layer with its children, over all of its calls in one run.
    pub struct Layer {
        /// As Python's `named_modules()` gives it.
        pub name: String,
        /// Its class, or empty where the format does not keep it.
        pub r#type: String,
        /// `FILE:LINE` of its code, where the format keeps it. A file in the repository is relative to its root.
        pub source: Option<String>,
        /// What the baseline calls it, if not by the same name.
        pub baseline_name: Option<String>,
        /// The other layers whose work its own kernels do, in whole or in part.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub fused_with: Vec<String>,
        /// Zero for a container that is never called itself.
        pub calls: u64,
        /// Its time, over all the inputs, as a budget on it is judged.
        pub latency_ns: Option<Latency>,
        /// The median of its time in the profile's `counted_run`, which its `macs` and `output_shape` are from.
        pub counted_run_ns: Option<f64>,
        /// The median of its time without its children's.
        pub self_ns: Option<f64>,
        /// The nine times that cut its runs into ten equal groups.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub deciles_ns: Vec<f64>,
        /// Its part of the model's time.
        pub share: Option<f64>,
        /// Multiply-accumulates.
        pub macs: Option<u64>,
        /// Parameters.
        pub params: Option<u64>,
        /// The shape that its last operator returned.
        pub output_shape: Option<Vec<i64>>,
        /// How it compares with the same layer of the baseline.
        pub change: Option<Change>,
    }

    /// All the calls of one kind of operator in one run.
    pub struct Op {
        /// What a person would call it: `conv2d`, `attention`.
        pub kind: String,
        /// The number of calls.
        pub calls: u64,
        /// Their time.
        pub latency_ns: Option<Latency>,
        /// Their multiply-accumulates.
        pub macs: Option<u64>,
        /// The same calls, with the equal ones merged.
        #[serde(default)]
        pub shapes: Vec<OpCalls>,
    }

    /// The calls of one operator on the same shapes.
    pub struct OpCalls {
        /// Its runtime's name for it: `aten::conv2d`, `ConvInteger`.
        pub name: String,
        /// The shape of each tensor argument.
        pub input_shapes: Vec<Vec<i64>>,
        /// The number of calls.
        pub calls: u64,
        /// Their part of the time of the layers that made them.
        pub time_ns: Option<f64>,
    }

    /// A paired comparison of one subject.
    pub struct Change {
        /// The baseline's median, or its mean where the comparison `is_mean`.
        pub baseline_ns: f64,
        /// The model's over that, less one.
        pub slowdown: f64,
        /// The model's less the baseline's.
        pub added_ns: f64,
    }

    /// A model against its baseline.
    pub struct Comparison {
        /// Where the baseline came from.
        pub source: String,
        /// The settings, inputs and files in which the two differ, for people.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub differences: Vec<String>,
        /// The totals.
        pub total: Change,
        /// The interval of their `slowdown`, if a budget asked for it.
        pub interval: Option<Interval>,
        /// How far the outputs lie apart, if a budget asked for it and a figure can say it.
        pub output_error: Option<f64>,
        /// The baseline's format and counts.
        pub baseline_model: Option<BaselineModel>,
        /// The uninstrumented pairs of runs behind them.
        pub pairs: Option<usize>,
        /// The pairs of worker processes that took those.
        pub processes: Option<usize>,
        /// Whether the sides shared a CPU in slices. Times from such runs are scaled to the model's whole ones.
        #[serde(default)]
        pub sliced: bool,
        /// Whether its changes are those of the mean, and not of the typical call. They are where the mean says more.
        #[serde(default)]
        pub is_mean: bool,
        /// A stall that comes once in this many calls would have been timed. A rarer one may have been missed.
        pub rarest_stall: Option<usize>,
        /// The layers that ran in the model alone.
        pub added_layers: Vec<String>,
        /// The layers that ran in the baseline alone.
        pub removed_layers: Vec<String>,
        /// The layers that added most to the total, by their self time. "" is the model's own code.
        pub ranking: Vec<Culprit>,
        /// The layers that clearly changed, equal ones joined. The slower come first, as in a failure's message.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub changes: Vec<Culprit>,
        /// What the total added beyond the sum of `changes`.
        pub unassigned_ns: Option<f64>,
    }

    /// Where a figure lies. An end that too few runs leave open is absent.
    pub struct Interval {
        /// The profile's `confidence`.
        pub confidence: f64,
        /// The lower end.
        pub lower: Option<f64>,
        /// The upper end.
        pub upper: Option<f64>,
    }

    /// What a baseline is, beside its time.
    pub struct BaselineModel {
        /// As for a profile.
        pub format: String,
        /// Multiply-accumulates.
        pub macs: Option<u64>,
        /// Parameters.
        pub params: Option<u64>,
        /// The peak of the tensor memory that one run allocates.
        pub memory_bytes: Option<u64>,
    }

    /// A layer whose time differs from the baseline's, or several with one cause.
    pub struct Culprit {
        /// The layer, or a pattern for several.
        pub name: String,
        /// The layers, if there are several.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub layers: Vec<String>,
        /// The median of the paired differences in its self time, or their mean where the comparison `is_mean`.
        pub added_ns: f64,
        /// What changed, for people.
        #[serde(default)]
        pub cause: String,
        /// `FILE:LINE` of that change.
        pub source: Option<String>,
        /// In the baseline, without its children.
        pub before: Option<Work>,
        /// In the model.
        pub after: Option<Work>,
        /// The same for each kind of operator that it calls.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub ops: Vec<OpChange>,
    }

    /// One kind of operator within a culprit.
    pub struct OpChange {
        /// As for `Op`.
        pub kind: String,
        /// In the baseline.
        pub before: Option<Work>,
        /// In the model.
        pub after: Option<Work>,
    }

    /// What a layer or a kind of operator does in one run.
    pub struct Work {
        /// Its time.
        pub time_ns: Option<f64>,
        /// Its calls.
        pub calls: u64,
        /// Its multiply-accumulates.
        pub macs: Option<u64>,
        /// The shape of each tensor argument of its slowest operator.
        pub input_shapes: Vec<Vec<i64>>,
        /// The type of the first.
        pub dtype: Option<String>,
        /// And its order in memory: `contiguous`, `channels-last`, `transposed`, `strided` or `sparse or blocked`.
        pub layout: Option<String>,
    }

    /// Waiting for a CPU, summed over the uninstrumented runs.
    pub struct Contention {
        /// Involuntary context switches.
        pub preemptions: u64,
        /// Time spent waiting.
        pub waited_ns: f64,
        /// Time for which the cgroup was throttled.
        pub throttled_ns: f64,
        /// Runs left out of the figures, because the effect of their wait could not be told. A pass counts them.
        pub disturbed_runs: usize,
        /// What the system keeps no account of, so that it counts as the model's time.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub unaccounted: Vec<String>,
    }

    /// One uninstrumented run.
    pub struct Run {
        /// The worker that made it, from 0.
        pub process: usize,
        /// Its time.
        pub time_ns: f64,
        /// Whether it was part of warm-up.
        pub warmup: bool,
        /// Whether it waited noticeably for a CPU.
        pub disturbed: bool,
        /// Whether the total leaves it out, because the effect of that wait could not be told.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub left_out: bool,
    }

    /// How many runs took how long, in bins of equal width.
    pub struct Histogram {
        /// Where the first bin begins.
        pub from_ns: f64,
        /// Where the last bin ends. It has any slower runs too.
        pub to_ns: f64,
        /// The runs in each bin.
        pub runs: Vec<usize>,
    }

    /// One call of a layer or an operator.
    pub struct Span {
        /// The layer's name, or the operator's kind.
        pub name: String,
        /// Whether it is an operator.
        pub operator: bool,
        /// From the start of the run.
        pub start_ns: f64,
        /// Its length.
        pub duration_ns: f64,
    }

    /// One budget, and what became of it.
    pub struct Case {
        /// `resnet18::layer::conv1::p50`.
        pub name: String,
        /// What its budget is on.
        pub(crate) subject: Option<Subject>,
        /// What its budget limits: `p50`, `macs`.
        pub(crate) metric: Option<String>,
        /// The outcome.
        pub verdict: Verdict,
        /// Of the figures below: `ns`, `fraction`, `macs`, `flops`, `params`, `bytes` or `items/s`.
        pub unit: Option<String>,
        /// As applied, after calibration.
        pub limit: Option<f64>,
        /// What was measured.
        pub estimate: Option<f64>,
        /// The lower end of the interval.
        pub lower: Option<f64>,
        /// The upper end of the interval.
        pub upper: Option<f64>,
        /// The explanation, as printed.
        pub message: String,
        /// The name of the profile that it belongs to.
        pub profile: Option<String>,
        /// That profile's `phase`. With one, the items of `items/s` are tokens.
        pub phase: Option<String>,
        /// The budget's line in the profile file.
        pub line: Option<usize>,
        /// What its first culprit did, if it fails and has a baseline.
        pub cause: Option<String>,
        /// The same for all the cases in this report that fail for one cause. It means nothing else.
        pub cause_id: Option<String>,
        /// `FILE:LINE` of the cause, if the file is in the repository.
        pub source: Option<String>,
        /// Whether it fails the run. For an inconclusive case, that depends on the profile.
        #[serde(default)]
        pub failed: bool,
    }
}

/// The outcome of a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Within its limit.
    Pass,
    /// Beyond its limit.
    Fail,
    /// The time ran out with the limit still inside the interval.
    Inconclusive,
    /// Not measured, for a reason that the profile allows.
    Skipped,
    /// Could not be measured.
    #[default]
    Error,
}
