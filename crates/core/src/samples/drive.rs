//! The ways in which a model can be driven, and what each means for its samples.
//!
//! A model is either run one call at a time, or is under a `load` of callers whose requests overlap and queue. That is
//! chosen once, when a measurement is opened. Other code reads the rule that it needs from the [`Drive`], so a new way
//! of driving a model is one more constructor here, and one more `Rounds` in `sampling`.

use std::time::Duration;

use crate::profile::Load;

const PARTS_UNDER_LOAD: &str = "under `load`, callers are in different layers at once, and a request's wait belongs to none; time layers and operators in a profile without it";
/// In a comparison under load, a side's turn has this many requests for each caller.
const REQUESTS_IN_A_TURN: usize = 8;

/// The rules that follow from the way in which a model is driven.
#[derive(Clone, Copy, Debug)]
pub struct Drive {
    /// The load itself, for the figures that only a load has.
    pub load: Option<Load>,
    /// Messages use this word for one sample of the total.
    pub noun: &'static str,
    /// This many calls are in progress at once, at most.
    pub callers: usize,
    /// The mean time between two calls, if they arrive by themselves and do not simply follow each other.
    pub between_arrivals: Option<Duration>,
    /// The reason why layers and operators can have no budgets on their time, if there is one.
    pub why_parts_are_untimed: Option<&'static str>,
    /// Whether time limits can be scaled by the calibration workload.
    pub allows_calibration: bool,
    /// Whether the times that are shown include disturbed runs. Under load they must, since the requests that escape a
    /// busy machine are those that never queued.
    pub shows_disturbed_runs: bool,
    /// Whether a sample's time includes a wait in a queue, and so is more than the time that the model ran for.
    pub times_include_queueing: bool,
    /// Whether one run can be compared with one run of the baseline. Time slices and weighted inputs need that, and
    /// callers that hold each other up do not allow it.
    pub compares_run_by_run: bool,
    /// One sample of a comparison has at least this many pairs.
    pub least_pairs_in_a_block: usize,
}

impl Drive {
    /// The model is called again only when its last call has ended.
    pub const ONE_AT_A_TIME: Self = Self {
        load: None,
        noun: "run",
        callers: 1,
        between_arrivals: None,
        why_parts_are_untimed: None,
        allows_calibration: true,
        shows_disturbed_runs: false,
        times_include_queueing: false,
        compares_run_by_run: true,
        least_pairs_in_a_block: 1,
    };

    /// The model serves the requests of the callers of `load`.
    pub fn under(load: Load) -> Self {
        Self {
            load: Some(load),
            noun: "request",
            callers: load.concurrency,
            between_arrivals: load.between_arrivals(),
            why_parts_are_untimed: Some(PARTS_UNDER_LOAD),
            allows_calibration: false,
            shows_disturbed_runs: true,
            times_include_queueing: true,
            compares_run_by_run: false,
            least_pairs_in_a_block: REQUESTS_IN_A_TURN * load.concurrency,
        }
    }

    /// Whether runs that time the layers are like the runs that are judged.
    pub fn times_parts(&self) -> bool {
        self.why_parts_are_untimed.is_none()
    }

    /// Returns the requests that arrive each second, if the profile sets a `rate`.
    pub fn rate(&self) -> Option<f64> {
        self.load?.rate
    }
}

impl Default for Drive {
    fn default() -> Self {
        Self::ONE_AT_A_TIME
    }
}
