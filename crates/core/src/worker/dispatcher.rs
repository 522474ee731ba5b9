//! Hands the requests of one round to the callers under `load`, in order, and records what happened to each.
//!
//! Arrivals are only numbers in a schedule, so no backlog can delay them or take memory.

use std::time::Duration;

use crate::profile::Load;
use crate::protocol::{InputTicket, ServedRequest, ServedRound, Timing, Traffic};
use crate::quantity::Nanos;
use crate::stats::ServiceTimes;
use crate::util::hash::hash;

/// A round is ended as an overload only after this long, so that a short burst of slowness on the machine cannot end
/// it.
const TIME_FOR_AN_OVERLOAD: Duration = Duration::from_secs(1);

/// One request that a caller is to make.
pub struct Ticket {
    pub number: u64,
    pub input_ticket: InputTicket,
    /// The request's arrival, from the start of the round. `None` means that it is made at once.
    pub arrival: Option<Duration>,
    gap: Nanos,
    /// Whether it only keeps the load up while the last requests end.
    is_filler: bool,
}

/// The state of one round, which all the callers share.
pub struct Dispatcher {
    traffic: Traffic,
    load: Load,
    is_crowded: bool,
    /// The arrival of the latest request.
    arrival: Duration,
    /// An entry is `None` while its request is in service.
    served: Vec<Option<ServedRequest>>,
    in_service: usize,
    fillers: u64,
    fillers_in_time: usize,
    /// Whether the round has all the requests that count.
    is_closed: bool,
    is_abandoned: bool,
    services: ServiceTimes,
}

impl Dispatcher {
    pub fn new(traffic: Traffic, callers: usize, is_crowded: bool) -> Self {
        Self {
            load: Load { concurrency: callers, rate: traffic.rate },
            traffic,
            is_crowded,
            arrival: Duration::ZERO,
            served: Vec::new(),
            in_service: 0,
            fillers: 0,
            fillers_in_time: 0,
            is_closed: false,
            is_abandoned: false,
            services: ServiceTimes::default(),
        }
    }

    /// Returns the next request for a caller that is free `now`. `None` ends that caller's round.
    pub fn take(&mut self, now: Duration) -> Option<Ticket> {
        let number = self.traffic.first + self.served.len() as u64 + self.fillers;
        // Exponential gaps make Poisson arrivals. A long one is the likeliest to end a round, so it must also begin the next.
        let uniform = || fastrand::Rng::with_seed(hash(("gap", self.traffic.schedule.seed, number))).f64();
        let gap = self.load.rate.map_or(Nanos::ZERO, |rate| Nanos(-1e9 * (1.0 - uniform()).ln() / rate));
        self.arrival += if self.served.is_empty() { Duration::ZERO } else { gap.duration() };
        let is_overloaded = now >= TIME_FOR_AN_OVERLOAD
            && self.load.longest_mean_service_time().is_some_and(|it| self.services.exceed(it.0));
        self.is_closed |= is_overloaded || self.traffic.round.is_complete(self.served.len(), now.max(self.arrival));
        if self.is_abandoned || (self.is_closed && (self.load.rate.is_some() || self.in_service == 0)) {
            return None;
        }
        if self.is_closed {
            self.fillers += 1;
        } else {
            self.served.push(None);
            self.in_service += 1;
        }
        let (input_ticket, arrival) = (self.traffic.schedule.ticket_for(number), self.load.rate.map(|_| self.arrival));
        Some(Ticket { number, input_ticket, arrival, gap, is_filler: self.is_closed })
    }

    /// Records a request whose caller was free from the time `free`, and made the `call` at `start`.
    pub fn record(&mut self, ticket: &Ticket, free: Duration, start: Duration, call: Timing) {
        if ticket.is_filler {
            self.fillers_in_time += usize::from(self.in_service > 0);
            return;
        }

        let arrival = ticket.arrival.unwrap_or(free);
        let delay = Nanos::from(start.saturating_sub(arrival));
        let late = Nanos::from(start.saturating_sub(arrival.max(free)));
        self.services.add(if self.is_crowded { call.wall + late } else { call.time }.0);
        self.served[(ticket.number - self.traffic.first) as usize] =
            Some(ServedRequest { gap: ticket.gap, start: start.into(), delay, late, call });
        self.in_service -= 1;
    }

    /// Makes every caller stop, after an error.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    /// Ends the round, and returns what happened in it. `has_helpers` says whether threads other than the callers did
    /// some of the work.
    pub fn finish(&mut self, has_helpers: bool) -> ServedRound {
        let calls = self.served.len() + self.fillers as usize;
        let served = std::mem::take(&mut self.served).into_iter().flatten().collect();
        ServedRound {
            requests: served,
            fillers: self.fillers_in_time,
            calls,
            callers: self.load.concurrency,
            is_crowded: self.is_crowded || has_helpers,
            has_helpers,
        }
    }
}
