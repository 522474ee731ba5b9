//! Puts into words how a model coped with a `load`: how many requests it served, and whether it kept up. The terminal's
//! summary and the HTML page use the same phrases.

use crate::report::types::Load;
use crate::util::display;

/// The rate by the wall clock is mentioned if it is under this part of the expected rate.
const CLEARLY_BEHIND: f64 = 0.9;

impl Load {
    /// Returns the requests a second that the profile's throughput comes from.
    fn served(&self) -> f64 {
        self.sustained_rate.unwrap_or(self.achieved_rate)
    }

    /// Returns whether requests arrive faster than they can be served. The queue then grows for ever, and the latency
    /// says only how long the run lasted.
    pub(crate) fn is_overloaded(&self) -> bool {
        self.rate.zip(self.capacity).is_some_and(|(rate, capacity)| capacity <= rate)
    }

    /// Says how many requests the model serves, in a phrase that follows the model's name.
    pub(crate) fn outcome(&self) -> String {
        let served = display::count(self.served());
        match self.rate.map(display::count) {
            None => format!("serves {served} requests a second"),
            Some(rate) if self.is_overloaded() => {
                format!("cannot keep up with {rate} requests a second, and serves {served}")
            }
            Some(rate) => {
                let most = self.capacity.map(|most| format!(", and could serve up to {}", display::count(most)));
                format!("keeps up with {rate} requests a second{}", most.unwrap_or_default())
            }
        }
    }

    /// Returns a remark if clearly fewer requests were completed than the model could have served of those that
    /// arrived.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let expected = self.served().min(self.arrival_rate.unwrap_or(f64::INFINITY));
        (self.achieved_rate < CLEARLY_BEHIND * expected).then(|| {
            format!(
                "by the wall clock it completed {} a second, with delays that are not the model's, such as waits for a CPU",
                display::count(self.achieved_rate)
            )
        })
    }
}
