//! The parts of `report.json` that describe a profile's single runs: their times in order, their distribution, and how
//! much they waited for a CPU. They let a reader judge how noisy the measurement was.

use super::record::records;

records! {
    /// One uninstrumented run.
    pub struct Run {
        /// The number of the worker process that made the run, from 0.
        pub process: usize,
        /// The time that the run took.
        pub time_ns: f64,
        /// Whether the run was part of the warm-up.
        pub warmup: bool,
        /// Whether the run waited noticeably for a CPU.
        pub disturbed: bool,
        /// Whether the total leaves the run out, because the effect of that wait could not be told.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub left_out: bool,
    }

    /// How many runs took how long, in bins of equal width.
    pub struct Histogram {
        /// Where the first bin begins.
        pub from_ns: f64,
        /// Where the last bin ends. That bin also holds any slower runs.
        pub to_ns: f64,
        /// The number of runs in each bin.
        pub runs: Vec<usize>,
    }

    /// The waits for a CPU, summed over the uninstrumented runs.
    pub struct Contention {
        /// The number of involuntary context switches.
        pub preemptions: u64,
        /// The time spent waiting for a CPU.
        pub waited_ns: f64,
        /// The time for which the cgroup was throttled.
        pub throttled_ns: f64,
        /// The number of runs that the figures leave out, because the effect of their wait could not be told. They
        /// still count towards a pass.
        pub disturbed_runs: usize,
        /// The kinds of wait that the system keeps no account of, which therefore count as the model's time.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub unaccounted: Vec<String>,
    }

}
