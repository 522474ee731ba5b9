//! Holds the queueing formulas for a model that is measured under `load`. In a queue, one slow request delays the next
//! ones, so successive latencies are alike, and a small change in service time has a large effect. The intervals must
//! allow for both, as "Intervals" in `docs/internals/queues.md` describes. This file also tells when a model cannot
//! keep up with its requests at all.

/// The formulas use at most this utilisation. They grow without bound near saturation, where no time would be enough.
const MAX_UTILISATION: f64 = 0.97;
/// A queue multiplies the assumed bias of a process by at most this.
const MAX_AMPLIFICATION: f64 = 5.0;
/// An overload must show by this many standard errors. One long stall adds a standard error as large as what it adds to
/// the mean, so it never passes for an overload.
const STANDARD_ERRORS_FOR_AN_OVERLOAD: f64 = 3.0;
const MIN_REQUESTS_FOR_AN_OVERLOAD: usize = 20;

/// A running summary of service times, in any unit. A request's service time is what it spends in the model, without
/// its wait in the queue.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServiceTimes {
    count: usize,
    sum: f64,
    sum_of_squares: f64,
}

impl ServiceTimes {
    pub fn add(&mut self, time: f64) {
        self.count += 1;
        self.sum += time;
        self.sum_of_squares += time * time;
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count as f64
    }

    /// Returns the squared coefficient of variation c², which is the variance divided by the square of the mean.
    pub fn variability(self) -> f64 {
        (self.sum_of_squares / self.count as f64 / self.mean().powi(2) - 1.0).max(0.0)
    }

    /// Returns whether the mean service time is clearly above `allowance`, which is the time that the rate of arrivals
    /// leaves for each request. The queue then grows without end.
    pub fn exceed(self, allowance: f64) -> bool {
        let relative_standard_error = (self.variability() / self.count as f64).sqrt();
        let lower_bound = self.mean() * (1.0 - STANDARD_ERRORS_FOR_AN_OVERLOAD * relative_standard_error);
        self.count >= MIN_REQUESTS_FOR_AN_OVERLOAD && lower_bound > allowance
    }
}

impl FromIterator<f64> for ServiceTimes {
    fn from_iter<Times: IntoIterator<Item = f64>>(times: Times) -> Self {
        let mut summary = Self::default();
        times.into_iter().for_each(|time| summary.add(time));
        summary
    }
}

/// How busy a queue is.
#[derive(Clone, Copy, Debug)]
pub struct Congestion {
    /// The fraction u of the time for which a caller is busy.
    pub utilisation: f64,
    /// The fraction P of the requests that find every caller busy, and have to wait.
    pub waiting: f64,
    /// The squared coefficient of variation c² of the service times.
    pub variability: f64,
}

impl Congestion {
    /// Returns 1 − u, the fraction of the time for which a caller is idle.
    fn idle_fraction(self) -> f64 {
        1.0 - self.utilisation.min(MAX_UTILISATION)
    }

    /// Returns the number of successive requests that count as one independent run: 1 + P (1 + c²) / (1 − u)².
    ///
    /// In heavy traffic a queue forgets its length in about (1 + c²) / (1 − u)² arrivals, and only the fraction P of
    /// the requests meets the queue.
    pub fn cluster_size(self) -> f64 {
        1.0 + self.waiting * (1.0 + self.variability) / self.idle_fraction().powi(2)
    }

    /// Returns by how many percent the latency moves when the service times move by one percent: 1 + P / (1 − u). For a
    /// single caller, that is 1 / (1 − u).
    pub fn amplification(self) -> f64 {
        (1.0 + self.waiting / self.idle_fraction()).min(MAX_AMPLIFICATION)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stall_is_no_overload_however_long() {
        let with_stall: ServiceTimes = std::iter::repeat_n(0.5, 50).chain([1e6]).collect();
        assert!(with_stall.mean() > 1.0 && !with_stall.exceed(1.0));
        let always_a_little_slow: ServiceTimes = std::iter::repeat_n(1.05, 50).collect();
        assert!(always_a_little_slow.exceed(1.0));
    }
}
