//! The parts of `report.json` that only a mix, a generation or a load has.

use serde::{Deserialize, Serialize};

use super::Latency;
use super::record::records;

records! {
    /// The runs that had one value of a variable.
    pub struct ByInput {
        /// A variable of the `mix`, or `file`.
        pub variable: String,
        /// The number, or the file's path.
        pub value: String,
        /// How many there were.
        pub runs: usize,
        /// Their total.
        pub latency_ns: Latency,
        /// The median of their paired ratios to the baseline, less one.
        pub slowdown: Option<f64>,
    }

    /// The steps that were made at one length of the text.
    pub struct ByPosition {
        /// The tokens in the cache before the step, the prompt's included.
        pub position: usize,
        /// How many there were.
        pub runs: usize,
        /// Their total.
        pub latency_ns: Latency,
    }

    /// The run that does most work: that with the costliest input of a mix, or a generation's last step.
    pub struct CountedRun {
        /// For people: `length 256`, `the last token`.
        pub name: String,
        /// How many of the runs behind the total were like it.
        pub runs: usize,
        /// Their total.
        pub latency_ns: Option<Latency>,
    }

    /// What became of the requests under a `load`.
    pub struct Load {
        /// The callers.
        pub concurrency: usize,
        /// The arrivals a second that were asked for.
        pub rate: Option<f64>,
        /// Those that came. Arrivals are random, so in a short run this strays from `rate`, and `achieved_rate` with it.
        pub arrival_rate: Option<f64>,
        /// The requests that it serves a second in the long run, which is at most `rate`. Throughput is judged by this.
        pub sustained_rate: Option<f64>,
        /// The requests that were completed a second, by the wall clock.
        pub achieved_rate: f64,
        /// Those that the callers could complete if they were never idle. It is not known of callers that
        /// have idled and would compete for the CPUs.
        pub capacity: Option<f64>,
        /// The calls themselves.
        pub service_ns: Latency,
        /// Under a rate, the wait for a free caller.
        pub queueing_ns: Option<Latency>,
        /// Under a rate, how long after it could have the generator made each call.
        pub lateness_ns: Option<Latency>,
    }
}
