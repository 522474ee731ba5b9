//! The verdicts in `report.json`. There is one `Case` for each budget, with its limit, what was measured, and the
//! message that the test printed.

use serde::{Deserialize, Serialize};

use super::record::records;
use crate::model::Subject;

records! {

    /// One budget, and what became of it.
    pub struct Case {
        /// The test's name, such as `resnet18::layer::conv1::p50`.
        pub name: String,
        /// What the budget is on.
        pub(crate) subject: Option<Subject>,
        /// What the budget limits, such as `p50` or `macs`.
        pub(crate) metric: Option<String>,
        /// The outcome.
        pub verdict: Verdict,
        /// The unit of the limit, the estimate and the interval: `ns`, `fraction`, `macs`, `flops`, `params`, `bytes`,
        /// `items/s`, `graph_breaks` or `recompiles`.
        pub unit: Option<String>,
        /// The limit as it was applied, after calibration and with whatever was `accepted`.
        pub limit: Option<f64>,
        /// What the profile's `accepted` entries together allow, if any counts for this case.
        pub accepted: Option<f64>,
        /// The figure that was measured.
        pub estimate: Option<f64>,
        /// The lower end of the confidence interval.
        pub lower: Option<f64>,
        /// The upper end of the confidence interval.
        pub upper: Option<f64>,
        /// The explanation that the test printed.
        pub message: String,
        /// The name of the profile that the case belongs to.
        pub profile: Option<String>,
        /// That profile's `phase`. With one, the items of `items/s` are tokens.
        pub phase: Option<String>,
        /// The budget's line in the profile file.
        pub line: Option<usize>,
        /// What changed in the first culprit, if the case fails and has a baseline.
        pub cause: Option<String>,
        /// An identifier that all the cases of this report share if they fail for the same cause. It means nothing
        /// else.
        pub cause_id: Option<String>,
        /// The `FILE:LINE` of the cause, if the file is in the repository.
        pub source: Option<String>,
        /// Whether the case fails the run. For an inconclusive case, that depends on the profile.
        #[serde(default)]
        pub failed: bool,
        /// Whether the case failed in a way that the command `accept` can allow for.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub can_be_accepted: bool,
    }
}

/// The outcome of a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The figure is within its limit.
    Pass,
    /// The figure is beyond its limit.
    Fail,
    /// The time ran out with the limit still inside the interval.
    Inconclusive,
    /// The case was not measured, for a reason that the profile allows.
    Skipped,
    /// The case could not be measured.
    #[default]
    Error,
}
