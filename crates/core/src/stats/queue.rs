//! What a queue does to the samples that pass through it: "Intervals" in docs/serving.md.

/// Nearer to saturation the formulas grow without bound, and no time would be enough.
const MOST_UTILISATION: f64 = 0.97;
const MOST_AMPLIFICATION: f64 = 5.0;
/// One long stall is a standard error by itself, so it never shows an overload.
const ERRORS_FOR_AN_OVERLOAD: f64 = 3.0;
const REQUESTS_FOR_AN_OVERLOAD: usize = 20;

/// The service times of some requests, in any unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Services {
    count: usize,
    sum: f64,
    squares: f64,
}

impl Services {
    pub fn add(&mut self, time: f64) {
        *self = Self { count: self.count + 1, sum: self.sum + time, squares: self.squares + time * time };
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count as f64
    }

    /// c²: the variance over the square of the mean.
    pub fn variability(self) -> f64 {
        (self.squares / self.count as f64 / self.mean().powi(2) - 1.0).max(0.0)
    }

    /// Whether they clearly take longer on average than the `allowance` that the arrivals leave for each.
    pub fn exceed(self, allowance: f64) -> bool {
        let relative_error = (self.variability() / self.count as f64).sqrt();
        self.count >= REQUESTS_FOR_AN_OVERLOAD
            && self.mean() * (1.0 - ERRORS_FOR_AN_OVERLOAD * relative_error) > allowance
    }
}

impl FromIterator<f64> for Services {
    fn from_iter<Times: IntoIterator<Item = f64>>(times: Times) -> Self {
        let mut services = Self::default();
        times.into_iter().for_each(|time| services.add(time));
        services
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Congestion {
    /// u: the part of the time for which a caller is busy.
    pub utilisation: f64,
    /// P: the part of the requests that find every caller busy.
    pub waiting: f64,
    /// c², of the service times.
    pub variability: f64,
}

impl Congestion {
    fn slack(self) -> f64 {
        1.0 - self.utilisation.min(MOST_UTILISATION)
    }

    /// The requests that say as much as one independent one. In heavy traffic a queue forgets its length in about
    /// (1 + c²) / (1 − u)² arrivals, and only the part P meets it.
    pub fn cluster(self) -> f64 {
        1.0 + self.waiting * (1.0 + self.variability) / self.slack().powi(2)
    }

    /// By how many percent the latency moves when the service times move by one. For one caller it is 1 / (1 − u).
    pub fn amplification(self) -> f64 {
        (1.0 + self.waiting / self.slack()).min(MOST_AMPLIFICATION)
    }
}

#[test]
fn one_stall_is_no_overload_however_long() {
    let with_stall = |usual: f64| std::iter::repeat_n(usual, 50).chain([1e6]).collect::<Services>();
    assert!(with_stall(0.5).mean() > 1.0 && !with_stall(0.5).exceed(1.0));
    assert!(std::iter::repeat_n(1.05, 50).collect::<Services>().exceed(1.0));
}
