//! Hands out the requests of one round, in order. Arrivals are only numbers in a schedule, so no
//! backlog can delay them or take memory.

use std::time::Duration;

use crate::profile::Load;
use crate::protocol::{InputTicket, ServedRequest, ServedRound, Timing, Traffic};
use crate::quantity::Nanos;
use crate::stats::Services;
use crate::util::hash::hash;

/// A machine's shorter spells must not end a round as an overload.
const TIME_FOR_AN_OVERLOAD: Duration = Duration::from_secs(1);

pub struct Ticket {
    pub number: u64,
    pub input_ticket: InputTicket,
    /// From the start of the round. `None` is at once.
    pub arrival: Option<Duration>,
    gap: Nanos,
    /// Whether it only keeps the load up while the last requests end.
    is_filler: bool,
}

pub struct Dispatcher {
    traffic: Traffic,
    load: Load,
    is_crowded: bool,
    arrival: Duration,
    served: Vec<Option<ServedRequest>>,
    in_service: usize,
    fillers: u64,
    fillers_in_time: usize,
    is_closed: bool,
    is_abandoned: bool,
    services: Services,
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
            services: Services::default(),
        }
    }

    /// For a caller that is free `now`. `None` ends its round.
    pub fn take(&mut self, now: Duration) -> Option<Ticket> {
        let number = self.traffic.first + self.served.len() as u64 + self.fillers;
        // Exponential gaps make Poisson arrivals. A long one is the likeliest to end a round, so it must also begin the next.
        let uniform = || fastrand::Rng::with_seed(hash(("gap", self.traffic.schedule.seed, number))).f64();
        let gap = self.load.rate.map_or(Nanos::ZERO, |rate| Nanos(-1e9 * (1.0 - uniform()).ln() / rate));
        self.arrival += if self.served.is_empty() { Duration::ZERO } else { gap.duration() };
        let is_overloaded =
            now >= TIME_FOR_AN_OVERLOAD && self.load.allowance().is_some_and(|it| self.services.exceed(it.0));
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
        let (input_ticket, arrival) = (self.traffic.schedule.deal(number), self.load.rate.map(|_| self.arrival));
        Some(Ticket { number, input_ticket, arrival, gap, is_filler: self.is_closed })
    }

    /// Its caller was `free` from then on, and made the `call` at `start`.
    pub fn record(&mut self, ticket: &Ticket, [free, start]: [Duration; 2], call: Timing) {
        if ticket.is_filler {
            self.fillers_in_time += usize::from(self.in_service > 0);
            return;
        }

        let [delay, late]: [Nanos; 2] = [ticket.arrival.unwrap_or(free), ticket.arrival.unwrap_or(free).max(free)]
            .map(|since| start.saturating_sub(since).into());
        self.services.add(if self.is_crowded { call.wall + late } else { call.time }.0);
        self.served[(ticket.number - self.traffic.first) as usize] =
            Some(ServedRequest { gap: ticket.gap, start: start.into(), delay, late, call });
        self.in_service -= 1;
    }

    /// After an error, so that every caller stops.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    pub fn shift(&mut self, has_helpers: bool) -> ServedRound {
        let calls = self.served.len() + self.fillers as usize;
        let served = std::mem::take(&mut self.served).into_iter().flatten().collect();
        ServedRound {
            served,
            fillers: self.fillers_in_time,
            calls,
            callers: self.load.concurrency,
            is_crowded: self.is_crowded || has_helpers,
            has_helpers,
        }
    }
}
