//! What a measurement does for each round that the sampling loop asks for.

use anyhow::Result;

use super::{Measurement, Turns};
use crate::backend::Probe;
use crate::display::plural;
use crate::measure::demand::{Demand, Quota};
use crate::measure::{FirstRun, Trends};
use crate::profile::Load;
use crate::stats::{Costs, OpenCase, Round, Sampler, Spent};

/// What one process's samples may take in the harness.
const BYTES_FOR_A_PROCESS: usize = 3 << 20;
/// Where every case reads slices, the report's times come from this many plain and probed whole runs.
const WHOLE_RUNS_FOR_THE_REPORT: Quota = Quota([3, 1, 0]);
const PROCESSES_FOR_A_CULPRIT: usize = 8;

impl Sampler for Measurement<'_> {
    type Error = anyhow::Error;

    fn begin(&mut self) -> Result<()> {
        (self.progress)("warming up");
        let start = self.launcher.now();
        // The runs that give the details warm the lane of the operators.
        self.warm_up(vec![Probe::Layers])?;
        let warmed = &self.measured.samples.processes[0].warmed_up;
        let typical = warmed[0].typical.or(self.measured.loaded.first_run).unwrap_or_default().duration();
        let call = self.measured.samples.load.and_then(Load::between_arrivals).or(warmed[0].pace).unwrap_or(typical);
        let is_probed =
            self.demands.includes(Demand::Times(Probe::Layers)) || self.demands.includes(Demand::Pairs(Probe::Layers));
        self.costs = Costs {
            process: self.costs.process + (self.launcher.now() - start),
            run: call * self.sides.len() as u32 * if is_probed { 2 } else { 1 },
            call,
            runs_scatter: self.sides.len() > 1 && !self.can_slice,
            pairs_keep_a_layout: self.sides.len() > 1 && !(self.can_slice && self.measured.padding().is_some()),
            room: (BYTES_FOR_A_PROCESS / (self.sides.len() * self.measured.bytes_for_a_run())).max(1),
        };
        self.watch_operators()?;
        let printed: Vec<String> = self.workers.iter().rev().map(|side| side.worker.printed()).collect();
        printed.join("\n").trim().clone_into(&mut self.measured.printed);
        Ok(())
    }

    fn sample(&mut self, mut round: Round, open: &[OpenCase]) -> Result<()> {
        (self.progress)(&format!("{} so far, {} open", plural(self.spent().runs, "run"), plural(open.len(), "case")));
        let (is_first, [own, pairs]) = (self.rounds == 0, self.demands.quotas(round, open));
        // Pairs that no case needs say which layers are to blame, so they are worth taking while there may be blame.
        let lacks_a_culprit = self.spent().processes < PROCESSES_FOR_A_CULPRIT && open.iter().any(OpenCase::is_beyond);
        let is_under_load = self.measured.samples.load.is_some();
        let pairs = if (is_first || lacks_a_culprit) && !is_under_load { pairs.with_report() } else { pairs };
        let own = if is_under_load { Quota([own.0[0], 0, 0]) } else { own.with_report() };
        if round.fresh_process {
            let is_judged = open.iter().any(|case| self.demands.of_cases.get(case.index) == Some(&Demand::FirstRuns));
            let for_the_report = if pairs.most() == 0 { FirstRun::Timed } else { FirstRun::Untimed };
            let expected = self.costs.process;
            self.replace_workers([own, pairs], if is_judged { FirstRun::Judged } else { for_the_report })?;
            // Its stay was sized to the last start, and a first fork is far quicker than that.
            if pairs.most() > 0 && self.costs.process < expected {
                round.fill = round.fill.mul_f64(self.costs.process.div_duration_f64(expected));
            }
        }
        let (start, runs_before) = (self.launcher.now(), self.spent().runs);
        let at_least = if is_first { WHOLE_RUNS_FOR_THE_REPORT } else { Quota::default() };
        let or_for_the_report = if own.most() > 0 { own } else { at_least };
        if is_under_load {
            self.sample_under_load(round, own.most(), pairs.most())?;
        } else if pairs.most() == 0 || self.workers.len() == 1 {
            self.keep(round, or_for_the_report, Turns::Alone)?;
        } else if self.can_slice {
            let deadline = round.deadline.mul_f64(own.most() as f64 / (own.most() + 2 * pairs.most()) as f64);
            let deadline = if own.most() > 0 { deadline } else { round.deadline / 4 };
            self.keep(Round { deadline, ..round }, or_for_the_report, Turns::Alone)?;
            let deadline = round.deadline.saturating_sub(self.launcher.now() - start);
            self.keep(Round { deadline, ..round }, pairs, Turns::Sliced)?;
        } else {
            self.keep(round, own.or(pairs), Turns::InTurn)?;
        }
        if let runs @ 1.. = self.spent().runs - runs_before {
            self.costs.run = (self.launcher.now() - start) / runs as u32;
        }
        Ok(())
    }

    fn cluster(&self, question: usize) -> f64 {
        let samples = &self.measured.samples;
        match self.demands.of_cases.get(question) {
            Some(Demand::Pairs(_)) => samples.pairs_in_a_block() as f64,
            _ => samples.cluster(),
        }
    }

    fn must_stop(&self) -> bool {
        Trends::of(&self.measured).has_kept_too_much()
    }

    fn costs(&self) -> Costs {
        self.costs
    }

    fn spent(&self) -> Spent {
        let samples = &self.measured.samples;
        let sliced = samples.iterations().filter(|iteration| iteration.sliced).count();
        let runs = sliced.max(samples.iterations().count() - sliced);
        Spent { elapsed: self.launcher.now() - self.began, runs, processes: samples.processes.len() }
    }
}
