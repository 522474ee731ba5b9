//! The requests of one round under `load`: what is to arrive, and what happened to each.

use serde::{Deserialize, Serialize};

use super::input_schedule::InputSchedule;
use super::readings::Timing;
use crate::quantity::Nanos;
use crate::stats::Round;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traffic {
    /// Arrivals a second. The worker has as many callers as its own profile says.
    pub rate: Option<f64>,
    pub schedule: InputSchedule,
    /// The number of the first request among all of the profile's.
    pub first: u64,
    pub round: Round,
}

/// One request, as it happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServedRequest {
    /// Since the arrival before it.
    pub gap: Nanos,
    /// From the start of the round.
    pub start: Nanos,
    /// From its arrival to its start.
    pub delay: Nanos,
    /// The part of that for which a caller was free.
    pub late: Nanos,
    /// The call, with its own thread's wait for a CPU.
    pub call: Timing,
}

/// One round's requests, in the order of their arrival.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ServedRound {
    pub served: Vec<ServedRequest>,
    /// The requests that were made only to keep the load up, and ended before the last of `served`.
    pub fillers: usize,
    /// Every request, however late it ended.
    pub calls: usize,
    pub callers: usize,
    /// Whether the load's own threads can have kept each other from a CPU.
    pub is_crowded: bool,
    /// Whether threads other than the callers did some of the work.
    pub has_helpers: bool,
}

impl ServedRound {
    /// From the arrival before its first, which is not waited for, to the end of its last request.
    pub fn length(&self) -> Nanos {
        self.served.first().map_or(Nanos::ZERO, |first| first.gap)
            + self.served.iter().map(|it| it.start + it.call.wall).fold(Nanos::ZERO, Nanos::max)
    }
}
