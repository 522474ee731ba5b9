//! Reads figures from runs that are not all alike: requests under load, and runs that differ in their inputs.
//!
//! Successive requests in a queue are not independent, and a mix's inputs differ in cost. The statistics must allow for
//! both. docs/internals/queues.md has the method.

use std::collections::HashMap;

use itertools::Itertools;

use super::series::Series;
use super::store::{LEAST_TIME, Samples};
use crate::backend::Instrumentation;
use crate::protocol::{InputChoice, Iteration, RequestTimes, Timing};
use crate::quantity::{Nanos, Ratio};
use crate::stats::{Congestion, DisturbedRunView, ServiceTimes, Statistic, median};

/// Fewer runs of one input cannot show its own level.
const RUNS_FOR_A_LEVEL: usize = 3;

impl Samples {
    /// Returns the number of pairs that add up to one sample of a comparison.
    pub fn pairs_in_a_block(&self) -> usize {
        self.drive.least_pairs_in_a_block.next_multiple_of(self.paired_schedule.block_length())
    }

    /// Returns the number of successive runs that count as one independent sample of a time.
    pub fn cluster(&self) -> f64 {
        self.congestion().map_or(self.schedule.steps as f64, Congestion::cluster_size)
    }

    pub fn requests(&self) -> impl Iterator<Item = &RequestTimes> {
        self.plain_runs().filter_map(|run| run.request.as_deref())
    }

    /// Returns the time that each request spent in the model, without its wait in the queue.
    pub fn service_times(&self, view: DisturbedRunView) -> Series<Nanos> {
        self.series(|_| {
            move |iteration: &Iteration| {
                let run = iteration.sides.candidate.get(Instrumentation::Plain).filter(|_| !iteration.is_paired());
                let run = run.filter(|run| view != DisturbedRunView::Undisturbed || !run.disturbed)?;
                let request = run.request.as_ref()?;
                Some(
                    if view == DisturbedRunView::AtLeast { request.least_service } else { request.service }
                        .max(LEAST_TIME),
                )
            }
        })
    }

    fn services(&self) -> Option<ServiceTimes> {
        self.requests().next().map(|_| self.requests().map(|request| request.service.0).collect())
    }

    /// Returns the requests a second that the callers could serve if they were never idle.
    pub fn capacity(&self) -> Option<f64> {
        Some(1e9 * self.drive.callers as f64 / self.services()?.mean())
    }

    /// Returns the requests that really arrived each second. Their times are random, so a short run strays from the
    /// `rate`.
    pub fn arrival_rate(&self) -> Option<f64> {
        let span: Nanos = self.requests().map(|request| request.gap).sum();
        (span > Nanos::ZERO).then(|| 1e9 * self.requests().count() as f64 / span.0)
    }

    /// Says how busy the queue is, or returns `None` without a `rate`. Until there are requests, it is a guess from the
    /// warm-up.
    pub fn congestion(&self) -> Option<Congestion> {
        let (load, rate) = self.drive.load.and_then(|load| Some((load, load.rate?)))?;
        let Some(services) = self.services() else {
            let utilisation = rate * self.processes.first()?.warmed_up.candidate.pace?.as_secs_f64();
            return Some(Congestion {
                utilisation,
                waiting: utilisation.min(1.0),
                variability: f64::from(self.schedule.len() > 1),
            });
        };
        let waiting = self.requests().filter(|request| request.queued > Nanos::ZERO).count() as f64
            / self.requests().count() as f64;
        Some(Congestion {
            utilisation: services.mean() / load.longest_mean_service_time()?.0,
            waiting,
            variability: services.variability(),
        })
    }

    /// Whether the latest process cannot keep up with the `rate`, even by the least that its requests can have taken.
    pub fn last_process_is_overloaded(&self) -> bool {
        let requests =
            self.processes.last().into_iter().flat_map(|it| it.plain_runs()).filter_map(|run| run.request.as_ref());
        let services: ServiceTimes = requests.map(|request| request.least_service.0).collect();
        self.drive
            .load
            .and_then(|load| load.longest_mean_service_time())
            .is_some_and(|allowance| services.exceed(allowance.0))
    }

    /// Returns a function that reads a call's time as if every input cost the average and nothing queued. What
    /// variation is left comes from the machine and from the model's age.
    pub fn evened(&self) -> impl Fn(&Timing) -> Nanos + use<> {
        let own = |run: &Timing| run.request.as_ref().map_or(run.time, |request| request.service);
        let varied =
            self.calls().filter(|_| self.schedule.len() > 1).map(|run| (run.input, own(run).0)).into_group_map();
        let overall = Statistic::Mean.of(&varied.values().flatten().copied().collect_vec());
        let levels = varied.into_iter().filter(|(_, times)| times.len() >= RUNS_FOR_A_LEVEL);
        let factors: HashMap<InputChoice, Ratio> =
            levels.map(|(input, times)| (input, Ratio(overall / median(&times)))).collect();
        move |run| own(run) * factors.get(&run.input).copied().unwrap_or(Ratio::SAME)
    }
}
