//! Ends a generation as soon as it is clear that it cannot finish in time. A generation is one sample, so sampling
//! cannot stop within it, and each of its steps is well within `timeout`.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::quantity::Nanos;

/// The first steps are cold, and say little of the rest.
const STEPS_BEFORE_A_FORECAST: u32 = 16;

/// Watches the steps of one generation against its time limit.
pub struct Pace {
    limit: Duration,
    steps: u32,
    fastest: Duration,
    /// The time that the steps after the cold ones have taken.
    spent: Duration,
}

impl Pace {
    pub fn new(limit: Duration) -> Self {
        Self { limit, steps: 0, fastest: Duration::MAX, spent: Duration::ZERO }
    }

    pub fn restart(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Call this after each step. A later step has a longer cache, so none is expected to beat the fastest so far.
    pub fn check(&mut self, step: Duration, steps_left: u32) -> Result<()> {
        self.steps += 1;
        self.fastest = self.fastest.min(step);
        if self.steps <= STEPS_BEFORE_A_FORECAST {
            return Ok(());
        }
        self.spent += step;
        let least = self.spent + self.fastest * steps_left;
        ensure!(
            least <= self.limit,
            "one generation would take at least {}, and `max_time` and `timeout` allow {}. \
             Lower `tokens` and reach long texts with `prompt`, or raise both of those",
            Nanos::from(least),
            Nanos::from(self.limit)
        );
        Ok(())
    }
}

#[test]
fn a_generation_is_ended_once_it_cannot_finish_and_never_for_its_cold_steps() {
    let ends_at = |tokens: u32, millis: fn(u32) -> u64| {
        let mut pace = Pace::new(Duration::from_secs(1));
        (1..=tokens).find(|step| pace.check(Duration::from_millis(millis(*step)), tokens - step).is_err())
    };
    assert_eq!(ends_at(1_000_000, |_| 1), Some(17));
    assert_eq!(ends_at(900, |step| if step < 3 { 5000 } else { 1 }), None);
    assert_eq!(ends_at(900, |step| if step > 100 { 101 } else { 1 }), Some(102));
}
