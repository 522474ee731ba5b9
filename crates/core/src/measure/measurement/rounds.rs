//! What a measurement does for each round that the sampling loop asks for. One sampling takes either the model's own
//! runs or pairs, never both.

use std::time::Duration;

use anyhow::Result;

use super::{Measurement, Turns};
use crate::backend::Instrumentation;
use crate::measure::demand::{Demand, Demands, Quota};
use crate::measure::{FirstRun, Trends};
use crate::profile::Load;
use crate::stats::{Costs, Decision, OpenCase, Round, Sampler, Spent, aged_process, paired};
use crate::util::display::plural;

/// What one process's samples may take in the harness.
const BYTES_FOR_A_PROCESS: usize = 3 << 20;
/// Where no case reads the model's own runs, the report gets as many plain and instrumented ones as fit this time each.
const TIME_FOR_THE_REPORT: Duration = Duration::from_millis(250);
const FEWEST_RUNS_FOR_THE_REPORT: f64 = 3.0;
const MOST_RUNS_FOR_THE_REPORT: f64 = 15.0;
const PROCESSES_FOR_A_CULPRIT: usize = 8;
/// The scatter of a long process's blocks can be told from this many.
const BLOCKS_IN_A_LONG_PROCESS: usize = 6;

impl Measurement<'_> {
    /// Warms the first process, and takes the runs that watch its operators.
    fn ready_first_process(&mut self) -> Result<()> {
        (self.progress)("warming up");
        let start = self.launcher.now();
        // The runs that give the details warm the lane of the operators.
        self.warm_up(vec![Instrumentation::Layers])?;
        self.costs.process += self.launcher.now() - start;
        self.watch_operators()?;
        let printed: Vec<String> = self.workers.iter().rev().map(|side| side.worker.printed()).collect();
        printed.join("\n").trim().clone_into(&mut self.measured.printed);
        Ok(())
    }

    /// From one of the model's own runs to the next.
    fn own_call(&self) -> Duration {
        let warmed = &self.measured.samples.processes[0].warmed_up[0];
        let typical = warmed.typical.or(self.measured.loaded.first_run).unwrap_or_default().duration();
        self.measured.samples.load.and_then(Load::between_arrivals).or(warmed.pace).unwrap_or(typical)
    }

    /// The same in pairs, of the slower side. Those may give a rare input as many runs as a common one.
    fn paired_call(&self) -> Duration {
        let samples = &self.measured.samples;
        let sides = samples.processes[0].warmed_up.iter();
        let paces = sides.filter_map(|side| {
            let pace = if samples.paired_deck.is_weighted() { side.pace_of_inputs } else { side.pace };
            pace.or(side.typical.map(|run| run.duration()))
        });
        paces.max().unwrap_or_else(|| self.own_call())
    }

    /// A long process also has every input once, in each lane.
    fn long_paired_process(&self) -> usize {
        let samples = &self.measured.samples;
        let in_a_lane = samples.paired_deck.len().max(BLOCKS_IN_A_LONG_PROCESS * samples.pairs_in_a_block());
        paired::long_process(self.paired_call())
            .max(in_a_lane * if in_a_lane > BLOCKS_IN_A_LONG_PROCESS { self.demands.lanes() } else { 1 })
    }

    /// The report's times are those of whole runs of the model alone.
    fn take_runs_for_the_report(&mut self) -> Result<()> {
        let fitting = TIME_FOR_THE_REPORT.div_duration_f64(self.own_call());
        let runs = fitting.clamp(FEWEST_RUNS_FOR_THE_REPORT, MOST_RUNS_FOR_THE_REPORT) as usize;
        // A model of seconds makes do with one of each.
        let round = Round::in_same_process(runs, TIME_FOR_THE_REPORT * 8);
        match self.measured.samples.load {
            Some(_) => self.serve_own(Round::in_same_process(self.measured.samples.pairs_in_a_block(), Duration::MAX)),
            None => self.keep(round, Quota([runs, runs, 0]), Turns::Alone),
        }
    }

    fn sample_own_runs(&mut self, round: Round, open: &[OpenCase]) -> Result<()> {
        let quota = self.demands.of_own_runs(round, open);
        let is_under_load = self.measured.samples.load.is_some();
        let quota = if is_under_load { Quota([quota.0[0], 0, 0]) } else { quota.with_report() };
        if round.fresh_process {
            let is_judged = open.iter().any(|case| self.demands.of_cases.get(case.index) == Some(&Demand::FirstRuns));
            self.replace_workers(quota, 1, if is_judged { FirstRun::Judged } else { FirstRun::Timed })?;
        }
        match quota.most() {
            0 if self.rounds == 0 => self.take_runs_for_the_report(),
            runs if is_under_load => self.serve_own(round.with_runs(runs.max(1))),
            _ => self.keep(round, quota, Turns::Alone),
        }
    }

    /// A long process whose pairs all time the layers, once the verdicts are in. Few of the others did, and a stall may
    /// have fallen in none of them.
    pub fn pair_layers(&mut self, deadline: Duration) -> Result<()> {
        let samples = &self.measured.samples;
        if !self.has_paired_layers() || samples.pairs_in_a_block() > 1 {
            return Ok(());
        }
        let calls = samples.long_process;
        self.demands = Demands { always: vec![Demand::Pairs(Instrumentation::Layers)], ..Demands::default() };
        self.sample_pairs(Round { fresh_process: true, ..Round::in_same_process(calls, deadline) }, &[])
    }

    fn has_paired_layers(&self) -> bool {
        let samples = &self.measured.samples;
        samples.load.is_none()
            && samples.processes[0].warmed_up.iter().all(|it| it.probes.contains(&Instrumentation::Layers))
    }

    fn sample_pairs(&mut self, mut round: Round, open: &[OpenCase]) -> Result<()> {
        let is_first = self.spent().runs == 0;
        let mut quota = self.demands.of_pairs(round, open);
        let samples = &mut self.measured.samples;
        samples.needs_whole_runs |= open.iter().any(|case| case.is(Decision::NeedsWholeRuns));
        let (is_under_load, has_layers) = (samples.load.is_some(), self.has_paired_layers());
        // Pairs that no case needs say which layers are to blame, so they are worth taking while there may be blame.
        let may_have_blame = open.iter().any(OpenCase::is_beyond) && has_layers;
        if may_have_blame && open.iter().any(|case| case.is(Decision::NeedsLongProcess)) {
            // A stall must have a fair chance to fall in a run that times the layers.
            quota = quota.or(Quota([0, quota.most(), 0])).shared_out(round.runs);
        } else if (is_first && has_layers) || (may_have_blame && self.spent().processes < PROCESSES_FOR_A_CULPRIT) {
            quota = quota.with_report();
        }
        // After the model's own cases, its process is older than the baseline's, or has no baseline.
        if round.fresh_process || (is_first && self.has_sampled_alone) {
            let expected = self.costs.process;
            self.replace_workers(quota, 2, FirstRun::Untimed)?;
            // Its stay was sized to the last start, and a first fork is far quicker than that.
            round.fill = round.fill.mul_f64(self.costs.process.div_duration_f64(expected).min(1.0));
        }
        self.settle_heaps()?;
        if !self.has_sampled_alone && self.measured.samples.discard_own_runs_on_another_heap() {
            self.take_runs_for_the_report()?;
        }
        match (is_under_load, self.can_slice) {
            (true, _) => self.keep_paired(round.with_runs(quota.most())),
            (false, true) => self.keep(round, quota, Turns::Sliced),
            (false, false) => self.keep(round, quota, Turns::InTurn),
        }
    }
}

impl Sampler for Measurement<'_> {
    type Error = anyhow::Error;

    fn begin(&mut self) -> Result<()> {
        let compares = self.demands.compares();
        if self.measured.samples.processes.is_empty() {
            self.ready_first_process()?;
        } else {
            self.began = self.launcher.now();
        }
        self.has_sampled_alone |= !compares;
        let (call, sides) = if compares { (self.paired_call(), 2) } else { (self.own_call(), 1) };
        let long_process = if compares { self.long_paired_process() } else { aged_process(call) };
        self.measured.samples.long_process = long_process;
        self.costs = Costs {
            process: self.costs.process,
            run: call * sides * if compares { 1 } else { self.demands.lanes().max(1) as u32 },
            call,
            compares,
            long_process,
            cluster: self.measured.samples.cluster(),
            room: (BYTES_FOR_A_PROCESS / (sides as usize * self.measured.bytes_for_a_run())).max(1),
        };
        Ok(())
    }

    fn sample(&mut self, round: Round, open: &[OpenCase]) -> Result<()> {
        let before = self.spent();
        (self.progress)(&format!("{} so far, {} open", plural(before.runs, "run"), plural(open.len(), "case")));
        if self.costs.compares { self.sample_pairs(round, open) } else { self.sample_own_runs(round, open) }?;
        let after = self.spent();
        let starting = if after.processes > before.processes { self.costs.process } else { Duration::ZERO };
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
        let (samples, compares) = (&self.measured.samples, self.costs.compares);
        let runs = samples.iterations().filter(|iteration| iteration.is_paired() == compares).count();
        let processes = if compares {
            samples.processes.iter().filter(|it| it.paired_calls() > 0).count().max(1)
        } else {
            samples.processes.len()
        };
        Spent { elapsed: self.launcher.now() - self.began, runs, processes }
    }
}
