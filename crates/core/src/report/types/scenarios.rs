//! The parts of `report.json` that a profile has only under a `mix`, `files`, `generate` or `load`. They break the
//! total time down by input or by position in the text, or say what became of the requests.

use super::latency::Latency;
use super::record::records;

records! {
    /// The runs that had one value of a variable.
    pub struct ByInput {
        /// The name of a variable of the `mix`, or `file`.
        pub variable: String,
        /// The variable's value, or the file's path.
        pub value: String,
        /// The number of runs that had this value.
        pub runs: usize,
        /// The whole model's time in those runs.
        pub latency_ns: Latency,
        /// The median of those runs' paired ratios to the baseline, less one.
        pub slowdown: Option<f64>,
    }

    /// The steps of a generation that were made at one length of the text.
    pub struct ByPosition {
        /// The tokens in the cache before the step, the prompt's included.
        pub position: usize,
        /// The number of steps at this length.
        pub runs: usize,
        /// The whole model's time in those steps.
        pub latency_ns: Latency,
    }

    /// The run that does most work, which is the one with the costliest input of a mix, or a generation's last step.
    pub struct CountedRun {
        /// A description of the run, such as `length 256` or `the last token`.
        pub name: String,
        /// How many of the timed runs were like this one.
        pub runs: usize,
        /// The whole model's time in those runs.
        pub latency_ns: Option<Latency>,
    }

    /// What became of the requests under a `load`.
    pub struct Load {
        /// The number of callers.
        pub concurrency: usize,
        /// The requests a second that the profile asks to arrive.
        pub rate: Option<f64>,
        /// The requests a second that did arrive. Arrivals are random, so in a short run this strays from `rate`, and
        /// `achieved_rate` strays with it.
        pub arrival_rate: Option<f64>,
        /// The requests a second that the model serves in the long run, which is at most `rate`. Throughput is judged
        /// by this.
        pub sustained_rate: Option<f64>,
        /// The requests a second that were completed, by the wall clock.
        pub achieved_rate: f64,
        /// The requests a second that the callers could complete if they were never idle. It is absent if the callers
        /// were sometimes idle and would compete for the CPUs if they were not.
        pub capacity: Option<f64>,
        /// The time that a request spends in the model.
        pub service_ns: Latency,
        /// Under a `rate`, the time that a request waits for a free caller.
        pub queueing_ns: Option<Latency>,
        /// Under a `rate`, how much later than it could have the harness made each call.
        pub lateness_ns: Option<Latency>,
    }
}
