//! Decides what each round that the sampling loop asks for is to have, and tells that loop what rounds cost.
//!
//! One pass of the loop takes either runs of the candidate alone, for absolute limits, or pairs, for slowdowns. It
//! never takes both.

use std::time::Duration;

use anyhow::Result;

use super::demand::{Demand, Demands};
use super::interruption::Interruption;
use super::launch::FirstRun;
use super::measurement::Measurement;
use super::preparing::Participants;
use super::quota::Quota;
use super::runs::Turns;
use crate::backend::Instrumentation;
use crate::samples::Trends;
use crate::stats::{Costs, Decision, OpenCase, Round, Sampler, Spent, long_process_without_baseline, paired};
use crate::util::display::plural;

/// One process's samples may take this much of the controller's memory.
const BYTES_FOR_A_PROCESS: usize = 3 << 20;
/// While a case is over its limit, this many processes time the layers too, to find the culprit.
const PROCESSES_FOR_A_CULPRIT: usize = 8;
/// The scatter of a long process's blocks can be told from this many.
const BLOCKS_IN_A_LONG_PROCESS: usize = 6;

impl Measurement<'_> {
    /// Estimates the time from one run to the next in pairs, for the slower side. Pairs may give a rare input as many
    /// runs as a common one.
    fn time_between_paired_runs(&self) -> Duration {
        let samples = &self.measured.samples;
        let paces = samples.processes[0].warmed_up.iter().filter_map(|side| {
            let pace = if samples.paired_schedule.is_weighted() { side.pace_of_inputs } else { side.pace };
            pace.or(side.typical.map(|run| run.duration()))
        });
        paces.max().unwrap_or_else(|| self.time_between_own_runs())
    }

    /// Returns the calls that make a process of pairs a long one. It must also have every input once in each slot.
    fn calls_in_a_long_paired_process(&self) -> usize {
        let samples = &self.measured.samples;
        let in_a_slot = samples.paired_schedule.len().max(BLOCKS_IN_A_LONG_PROCESS * samples.pairs_in_a_block());
        let slots = if in_a_slot > BLOCKS_IN_A_LONG_PROCESS { self.demands.slots() } else { 1 };
        paired::long_process_calls(self.time_between_paired_runs()).max(in_a_slot * slots)
    }

    fn sample_own_runs(&mut self, round: Round, open: &[OpenCase]) -> Result<(), Interruption> {
        let quota = self.round_taker.own_quota(self.demands.of_own_runs(round, open));
        if round.fresh_process {
            let is_judged = open.iter().any(|case| self.demands.of_cases.get(case.index) == Some(&Demand::FirstRuns));
            let first_run = if is_judged { FirstRun::Judged } else { FirstRun::Timed };
            self.replace_workers(quota, Participants::CandidateAlone, first_run)?;
        }
        if quota.most() == 0 && self.rounds_taken == 0 {
            self.round_taker.take_runs_for_the_report(self)
        } else {
            self.round_taker.take_own_runs(self, round, quota)
        }
    }

    fn sample_pairs(&mut self, mut round: Round, open: &[OpenCase]) -> Result<(), Interruption> {
        let is_first = self.spent().runs == 0;
        self.measured.samples.needs_whole_runs |= open.iter().any(|case| case.is(Decision::NeedsWholeRuns));
        let quota = self.with_pairs_for_the_culprit(self.demands.of_pairs(round, open), round, open);

        // After the absolute limits, the candidate's worker is older than the baseline's, or has none beside it.
        if round.fresh_process || (is_first && self.has_sampled_alone) {
            let expected_cost = self.costs.process_start;
            self.replace_workers(quota, Participants::BothSides, FirstRun::Untimed)?;
            // The round's length was chosen to repay the last start, and a first fork is far quicker than that.
            round.fill = round.fill.mul_f64(self.costs.process_start.div_duration_f64(expected_cost).min(1.0));
        }
        self.prepare_heaps()?;
        if !self.has_sampled_alone && self.measured.samples.discard_own_runs_on_another_heap() {
            self.round_taker.take_runs_for_the_report(self)?;
        }
        Ok(self.round_taker.take_pairs(self, round, quota)?)
    }

    /// Adds pairs that time the layers although no case needs them. They say which layers are to blame, so they are
    /// taken in the first round and while a case is over its limit.
    fn with_pairs_for_the_culprit(&self, quota: Quota, round: Round, open: &[OpenCase]) -> Quota {
        if !self.can_pair_layers() {
            return quota;
        }
        let spent = self.spent();
        let may_have_blame = open.iter().any(OpenCase::is_beyond_limit);
        if may_have_blame && open.iter().any(|case| case.is(Decision::NeedsLongProcess)) {
            // A stall must have a fair chance to fall in a run that times the layers.
            quota.or(Quota::of(Instrumentation::Layers, quota.most())).shared_out(round.runs)
        } else if spent.runs == 0 || (may_have_blame && spent.processes < PROCESSES_FOR_A_CULPRIT) {
            quota.with_report()
        } else {
            quota
        }
    }

    fn can_pair_layers(&self) -> bool {
        let samples = &self.measured.samples;
        let mut sides = samples.processes[0].warmed_up.iter();
        samples.drive.times_parts() && sides.all(|side| side.instrumentations.contains(&Instrumentation::Layers))
    }

    /// Once the verdicts are in, this takes more runs that time the candidate's layers.
    pub fn time_layers(&mut self, runs: usize, deadline: Duration) -> Result<()> {
        self.take_runs(Round::in_same_process(runs, deadline), Quota::of(Instrumentation::Layers, runs), Turns::Alone)
    }

    /// Once the verdicts are in, this takes a long process whose pairs all time the layers. Few of the earlier pairs
    /// did, and a stall may have fallen in none of them.
    pub fn pair_layers(&mut self, deadline: Duration) -> Result<(), Interruption> {
        let samples = &self.measured.samples;
        if !self.can_pair_layers() || samples.pairs_in_a_block() > 1 {
            return Ok(());
        }
        let round = Round { fresh_process: true, ..Round::in_same_process(samples.long_process, deadline) };
        self.demands = Demands { always: vec![Demand::Pairs(Instrumentation::Layers)], ..Demands::default() };
        self.sample_pairs(round, &[])
    }

    /// Returns the summed time of `subject` over `runs` more runs, which are not kept. Criterion asks for this.
    #[cfg(feature = "criterion")]
    pub fn time(&mut self, subject: &crate::model::Subject, runs: usize) -> Result<crate::quantity::Nanos> {
        use crate::model::{Role, Subject};
        use crate::protocol::instrumentation_for;
        use crate::quantity::Ratio;
        use crate::stats::{DisturbedRunView, Statistic};

        if let Some(reason) = self.measured.samples.drive.why_parts_are_untimed.filter(|_| *subject != Subject::Total) {
            anyhow::bail!(reason);
        }
        let round = Round::in_same_process(runs, Duration::MAX);
        self.round_taker.take_exactly(self, round, Quota::of(instrumentation_for(subject), runs))?;
        // A mix and a generation come in whole blocks, which may be more runs than were asked for.
        let samples = &mut self.measured.samples;
        let mean = samples.times(Role::Candidate, subject, DisturbedRunView::AtMost).statistic(Statistic::Mean);
        samples.processes.iter_mut().for_each(|process| process.iterations.clear());
        Ok(mean.unwrap_or_default() * Ratio(runs as f64))
    }
}

impl Sampler for Measurement<'_> {
    type Error = Interruption;

    fn begin(&mut self) -> Result<(), Interruption> {
        let compares = self.demands.compares();
        if self.measured.samples.processes.is_empty() {
            self.prepare_first_process()?;
        } else {
            self.began = self.launcher.now();
        }
        self.has_sampled_alone |= !compares;
        let (call, sides) =
            if compares { (self.time_between_paired_runs(), 2) } else { (self.time_between_own_runs(), 1) };
        let long_process =
            if compares { self.calls_in_a_long_paired_process() } else { long_process_without_baseline(call) };
        self.measured.samples.long_process = long_process;
        self.costs = Costs {
            process_start: self.costs.process_start,
            run: call * sides * if compares { 1 } else { self.demands.slots().max(1) as u32 },
            call,
            is_comparison: compares,
            long_process_runs: long_process,
            cluster_size: self.measured.samples.cluster(),
            max_runs_in_a_process: (BYTES_FOR_A_PROCESS / (sides as usize * self.measured.bytes_for_a_run())).max(1),
        };
        Ok(())
    }

    fn sample(&mut self, round: Round, open: &[OpenCase]) -> Result<(), Interruption> {
        let before = self.spent();
        (self.progress)(&format!(
            "{} so far, {} not yet decided",
            plural(before.runs, "run"),
            plural(open.len(), "case")
        ));
        if self.costs.is_comparison { self.sample_pairs(round, open) } else { self.sample_own_runs(round, open) }?;
        let after = self.spent();
        let starting = if after.processes > before.processes { self.costs.process_start } else { Duration::ZERO };
        if let runs @ 1.. = after.runs - before.runs {
            self.costs.run = (after.elapsed - before.elapsed).saturating_sub(starting) / runs as u32;
        }
        Ok(())
    }

    fn must_stop(&self) -> bool {
        Trends::of(&self.measured).has_kept_too_much()
    }

    fn costs(&self) -> Costs {
        self.costs
    }

    fn spent(&self) -> Spent {
        let (samples, compares) = (&self.measured.samples, self.costs.is_comparison);
        let runs = samples.iterations().filter(|iteration| iteration.is_paired() == compares).count();
        let processes = if compares {
            samples.processes.iter().filter(|it| it.paired_calls() > 0).count().max(1)
        } else {
            samples.processes.len()
        };
        Spent { elapsed: self.launcher.now() - self.began, runs, processes }
    }
}
