//! Takes the rounds of a model that is called again only when its last call has ended, as most profiles' models are.

use std::time::Duration;

use anyhow::Result;

use super::interruption::Interruption;
use super::measurement::{Measurement, RoundTaker};
use super::quota::Quota;
use super::runs::Turns;
use crate::stats::Round;

/// Where no case reads the candidate's own runs, the report gets as many as fit this time in each of two slots.
const TIME_FOR_THE_REPORT: Duration = Duration::from_millis(250);
const FEWEST_RUNS_FOR_THE_REPORT: f64 = 3.0;
const MOST_RUNS_FOR_THE_REPORT: f64 = 15.0;
/// This deadline leaves a model that takes seconds with one run in each slot.
const DEADLINE_FOR_THE_REPORT: Duration = Duration::from_secs(2);

pub struct OneAtATime;

impl RoundTaker for OneAtATime {
    fn own_quota(&self, asked: Quota) -> Quota {
        asked.with_report()
    }

    fn take_own_runs(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<(), Interruption> {
        Ok(measurement.take_runs(round, quota, Turns::Alone)?)
    }

    fn take_pairs(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<()> {
        let turns = if measurement.can_slice { Turns::SlicedPairs } else { Turns::WholePairs };
        measurement.take_runs(round, quota, turns)
    }

    fn take_runs_for_the_report(&self, measurement: &mut Measurement) -> Result<(), Interruption> {
        let fitting = TIME_FOR_THE_REPORT.div_duration_f64(measurement.time_between_own_runs());
        let runs = fitting.clamp(FEWEST_RUNS_FOR_THE_REPORT, MOST_RUNS_FOR_THE_REPORT) as usize;
        let round = Round::in_same_process(runs, DEADLINE_FOR_THE_REPORT);
        self.take_own_runs(measurement, round, Quota { plain: runs, layers: runs, operators: 0 })
    }

    #[cfg(feature = "criterion")]
    fn take_exactly(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<()> {
        measurement.take_runs(round, quota, Turns::Alone)
    }
}
