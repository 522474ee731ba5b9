//! Turns requests as they happened under load into the latencies that are the model's own.
//!
//! A request that waited for a CPU also delays those in the queue behind it. So the queue is played again twice, with
//! the least and with the most that each request can have taken on a machine of its own. "Replaying the queue" in
//! docs/internals/queues.md has the method.

use crate::protocol::{RequestTimes, ServedRequest, ServedRound, Timing, tolerated_in};
use crate::quantity::Nanos;

/// For each caller, this says how long after the latest arrival it is free.
#[derive(Clone, Default)]
struct Backlog(Vec<Nanos>);

impl Backlog {
    /// Returns the time that the request waits.
    fn admit(&mut self, callers: usize, gap: Nanos, service: Nanos) -> Nanos {
        self.0.resize(callers, Nanos::ZERO);
        self.0.iter_mut().for_each(|busy| *busy = busy.saturating_sub(gap));
        let first_free = self.0.iter_mut().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a caller");
        std::mem::replace(first_free, *first_free + service)
    }
}

/// The two replayed queues. They last from round to round, or each round would begin empty and read too low.
#[derive(Clone, Default)]
pub struct Queue {
    at_most: Backlog,
    at_least: Backlog,
}

/// Returns, for each request, what the others that were in service with it waited for a CPU. One of them may have held
/// a lock that it needed.
fn waits_beside(served: &[ServedRequest]) -> Vec<Nanos> {
    let mut waits = vec![Nanos::ZERO; served.len()];
    for (index, own) in served.iter().enumerate() {
        let later = served.iter().enumerate().skip(index + 1);
        for (other_index, other) in later.take_while(|(_, other)| other.start < own.start + own.call.wall) {
            waits[index] += other.call.waited;
            waits[other_index] += own.call.waited;
        }
    }
    waits
}

impl Queue {
    /// Plays a round's requests through both queues, and returns the timing of each from its arrival.
    pub fn admit(&mut self, round: &ServedRound, has_rate: bool, had_neighbours: bool) -> Vec<Timing> {
        let timing = |(served, beside): (&ServedRequest, Nanos)| {
            let call = &served.call;
            // With more threads than CPUs, a request that is due may wait for the load's own to make way.
            let whole = call.wall + served.late;
            let own_share = call.time.saturating_sub(if call.solitary { Nanos::ZERO } else { beside });
            let [least_service, service] = match (round.is_crowded, had_neighbours) {
                (false, _) => [own_share, call.time],
                (true, false) => [whole, whole],
                (true, true) => [if round.has_helpers { Nanos::ZERO } else { own_share }, whole],
            };
            let [least_queued, queued] =
                [(&mut self.at_least, least_service), (&mut self.at_most, service)].map(|(backlog, service)| {
                    if has_rate { backlog.admit(round.callers, served.gap, service) } else { Nanos::ZERO }
                });
            let (wall, time) = (served.delay + call.wall, queued + service);
            let doubt = time - (least_queued + least_service);
            let disturbed = doubt > tolerated_in(time);
            let request = Some(Box::new(RequestTimes {
                service,
                least_service,
                gap: served.gap,
                queued,
                late: served.late,
                was_crowded: round.is_crowded,
            }));
            let waited = if disturbed { doubt } else { call.wall.saturating_sub(service) };
            Timing { wall, time, waited, disturbed, solitary: false, request, ..call.clone() }
        };
        round.requests.iter().zip(waits_beside(&round.requests)).map(timing).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two requests arrive together. The first takes 10 ms, of which it waits 6 for a CPU, and the second takes 4 ms.
    fn latencies(round: ServedRound, had_neighbours: bool) -> Vec<(f64, f64)> {
        let millis = |millis: f64| Nanos(millis * 1e6);
        let served = |start: f64, wall: f64, waited: f64| ServedRequest {
            gap: Nanos::ZERO,
            start: millis(start),
            delay: millis(start),
            late: Nanos::ZERO,
            call: Timing {
                wall: millis(wall),
                waited: millis(waited),
                time: millis(wall - waited),
                solitary: true,
                ..Timing::default()
            },
        };
        let round = ServedRound { requests: vec![served(0.0, 10.0, 6.0), served(10.0, 4.0, 0.0)], callers: 1, ..round };
        let bounds = |it: Timing| ((if it.disturbed { it.time - it.waited } else { it.time }).0 / 1e6, it.time.0 / 1e6);
        Queue::default().admit(&round, true, had_neighbours).into_iter().map(bounds).collect()
    }

    #[test]
    fn a_neighbours_wait_is_taken_off_the_requests_behind_it_too() {
        assert_eq!(latencies(ServedRound::default(), true), [(4.0, 4.0), (8.0, 8.0)]);
    }

    #[test]
    fn waiting_that_the_load_causes_is_the_models() {
        let crowded = || ServedRound { is_crowded: true, ..ServedRound::default() };
        assert_eq!(latencies(crowded(), false), [(10.0, 10.0), (14.0, 14.0)]);
        assert_eq!(latencies(crowded(), true), [(4.0, 10.0), (8.0, 14.0)]);
    }
}
