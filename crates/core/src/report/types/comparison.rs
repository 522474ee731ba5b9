//! The part of `report.json` that compares the candidate with its baseline. It has the change in the total time, and
//! the culprits: the layers that became slower or faster, each with its cause and its work before and after.

use super::record::records;

records! {
    /// The comparison of the candidate with its baseline.
    pub struct Comparison {
        /// Where the baseline came from.
        pub source: String,
        /// Descriptions of the settings, inputs and files in which the candidate and the baseline differ.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub differences: Vec<String>,
        /// The change in the whole model's time.
        pub total: Change,
        /// The confidence interval of the total's `slowdown`, if a budget asked for it.
        pub interval: Option<Interval>,
        /// How far the outputs lie apart, if a budget asked for it and a number can express it.
        pub output_error: Option<f64>,
        /// The baseline's format and counts.
        pub baseline_model: Option<BaselineModel>,
        /// The number of uninstrumented pairs of runs that the comparison comes from.
        pub pairs: Option<usize>,
        /// The number of pairs of worker processes that made those runs.
        pub processes: Option<usize>,
        /// Whether the candidate and the baseline shared a CPU in time slices. Times from such runs are scaled to the
        /// candidate's whole runs.
        #[serde(default)]
        pub sliced: bool,
        /// Whether the changes are those of the mean, and not of the typical call. The mean is used where it says more.
        #[serde(default)]
        pub is_mean: bool,
        /// A stall that comes once in this many calls would have been timed. A rarer one may have been missed.
        pub rarest_stall: Option<usize>,
        /// The layers that ran only in the candidate.
        pub added_layers: Vec<String>,
        /// The layers that ran only in the baseline.
        pub removed_layers: Vec<String>,
        /// The layers that added most to the total, by their self time. The name "" stands for the model's own code.
        pub ranking: Vec<Culprit>,
        /// The layers that clearly changed, with those that changed alike joined into one entry. The slower ones come
        /// first, as in a failure's message.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub changes: Vec<Culprit>,
        /// The time that the total added beyond the sum of `changes`.
        pub unassigned_ns: Option<f64>,
    }

    /// A drift that an earlier run measured.
    pub struct KnownDrift {
        /// The commit that was measured, which is in this run's history.
        pub commit: String,
        /// The release that it was compared with.
        pub source: String,
        /// That commit's time divided by the release's, less one.
        pub slowdown: f64,
        /// Whether a `drift` budget failed in that run.
        pub failed: bool,
    }

    /// The paired comparison of the time of the whole model, or of one layer.
    pub struct Change {
        /// The baseline's median time, or its mean if the comparison `is_mean`.
        pub baseline_ns: f64,
        /// The candidate's time divided by the baseline's, less one.
        pub slowdown: f64,
        /// The candidate's time less the baseline's.
        pub added_ns: f64,
    }

    /// A confidence interval. An end is absent if there were too few runs to bound it.
    pub struct Interval {
        /// The profile's `confidence`.
        pub confidence: f64,
        /// The lower end.
        pub lower: Option<f64>,
        /// The upper end.
        pub upper: Option<f64>,
    }

    /// The format and the counts of the baseline.
    pub struct BaselineModel {
        /// The baseline's format, in the same words as a profile's `format`.
        pub format: String,
        /// The multiply-accumulates of one run.
        pub macs: Option<u64>,
        /// The number of parameters.
        pub params: Option<u64>,
        /// The peak of the tensor memory that one run allocates.
        pub memory_bytes: Option<u64>,
    }

    /// A layer whose time differs from the baseline's, or several with one cause.
    pub struct Culprit {
        /// The layer's name, or a pattern if there are several layers.
        pub name: String,
        /// The layers' names, if there are several.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub layers: Vec<String>,
        /// The median of the paired differences in self time, or their mean if the comparison `is_mean`.
        pub added_ns: f64,
        /// A description of what changed. The first release's reports have none.
        pub cause: Option<String>,
        /// The `FILE:LINE` of that change.
        pub source: Option<String>,
        /// The layer's work in the baseline, without its children's.
        pub before: Option<Work>,
        /// The layer's work in the candidate, without its children's.
        pub after: Option<Work>,
        /// The work before and after, for each kind of operator that the layer calls.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub ops: Vec<OpChange>,
    }

    /// One kind of operator within a culprit.
    pub struct OpChange {
        /// The kind of operator, such as `conv2d`.
        pub kind: String,
        /// The operator's work in the baseline.
        pub before: Option<Work>,
        /// The operator's work in the candidate.
        pub after: Option<Work>,
    }

    /// What a layer or a kind of operator does in one run.
    pub struct Work {
        /// The time that the work takes.
        pub time_ns: Option<f64>,
        /// The number of calls.
        pub calls: u64,
        /// The number of multiply-accumulates.
        pub macs: Option<u64>,
        /// The shape of each tensor argument of the slowest operator.
        pub input_shapes: Vec<Vec<i64>>,
        /// The type of that operator's first tensor argument.
        pub dtype: Option<String>,
        /// The memory layout of that argument: `contiguous`, `channels-last`, `transposed`, `strided` or `sparse or
        /// blocked`.
        pub layout: Option<String>,
    }

}
