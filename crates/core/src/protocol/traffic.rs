//! The requests of one round under `load`: what the controller wants to arrive, and what the worker says happened to
//! each.
//!
//! `worker::dispatcher` follows a [`Traffic`], and `sampling::queue` turns a [`ServedRound`] into latencies.

use serde::{Deserialize, Serialize};

use super::input_schedule::InputSchedule;
use super::readings::Timing;
use crate::quantity::Nanos;
use crate::stats::Round;

/// Says what requests a worker is to serve in one round. The worker has as many callers as its own profile says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traffic {
    /// The arrivals a second. Without it, each caller calls again at once.
    pub rate: Option<f64>,
    pub schedule: InputSchedule,
    /// The number of the first request among all of the profile's.
    pub first: u64,
    pub round: Round,
}

/// One request, as it happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServedRequest {
    /// The time since the arrival before it.
    pub gap: Nanos,
    /// The time from the start of the round to the start of the call.
    pub start: Nanos,
    /// The time from the request's arrival to the start of the call.
    pub delay: Nanos,
    /// The part of `delay` during which a caller was free.
    pub late: Nanos,
    /// The timing of the call itself, with its own thread's wait for a CPU.
    pub call: Timing,
}

/// One round's requests, in the order of their arrival.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ServedRound {
    pub requests: Vec<ServedRequest>,
    /// The number of requests that were made only to keep the load up, and that ended before the last of `served`.
    pub fillers: usize,
    /// The number of all requests, however late they ended.
    pub calls: usize,
    pub callers: usize,
    /// Whether the load's own threads can have kept each other from a CPU.
    pub is_crowded: bool,
    /// Whether threads other than the callers did some of the work.
    pub has_helpers: bool,
}

impl ServedRound {
    /// Returns the time from the arrival before the first request, which is not waited for, to the end of the last
    /// request.
    pub fn length(&self) -> Nanos {
        self.requests.first().map_or(Nanos::ZERO, |first| first.gap)
            + self.requests.iter().map(|it| it.start + it.call.wall).fold(Nanos::ZERO, Nanos::max)
    }
}
