//! The statistics that `report.json` gives for any time, whether of the whole model, a layer, an operator or a request.

use super::record::records;

records! {
    /// Statistics of a time. A percentile beyond p95 is absent unless there are runs beyond it, or the total has a
    /// budget on it.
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
        /// The time of the fastest run.
        pub min: Option<f64>,
        /// The time of the slowest run.
        pub max: Option<f64>,
    }

}
