//! Warms a loaded model up, so that its timed runs are like those of a service that has been running for a while.
//!
//! It runs every shape of input, then each kind of instrumented run, then the plain model until its times settle, and
//! last any callers. "Warm-up" in docs/internals/method.md gives the reasons.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::loaded_model::LoadedModel;
use super::settling;
use super::timer::Timer;
use crate::backend::Instrumentation;
use crate::protocol::{InputChoice, LONGEST_WARM_UP, Threading, Timing, Traffic, WarmUp, WarmUpLength, WarmedUp};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::{cpu_usage, thread_accounts};

/// The mean time from one run to the next, where runs differ in their inputs.
#[derive(Clone, Copy)]
struct PaceOfShapes {
    /// Each input comes as often as the mix says.
    in_the_mix: Duration,
    /// Each input comes as often as any other.
    of_inputs: Duration,
}

/// The plain runs of a warm-up.
struct PlainRuns {
    runs: Vec<Timing>,
    times: Vec<Nanos>,
    settled: bool,
    /// The page faults of the last run.
    page_faults: Option<u64>,
}

impl LoadedModel {
    /// Runs each shape of input, of which a generation has one for each step. If runs differ, this returns their pace.
    fn warm_every_shape(&mut self, wanted: &WarmUp) -> Result<Option<PaceOfShapes>> {
        let (shapes, steps) = (self.driver.shapes(), self.driver.schedule.steps);
        if shapes.len() * steps == 1 || matches!(wanted.length, WarmUpLength::Runs(0)) {
            return Ok(None);
        }
        let passes = if steps > 1 { 1 } else { self.driver.runner.model.compiling_runs() + 1 };
        let instrumentations = wanted.instrumentations.iter().copied().filter(|instrumentation| {
            *instrumentation != Instrumentation::Plain && self.driver.runner.model.supports(*instrumentation)
        });
        let slots: Vec<Instrumentation> =
            instrumentations.filter(|_| steps == 1).chain(vec![Instrumentation::Plain; passes]).collect();
        let mut took = vec![Duration::ZERO; self.driver.alike.len()];
        for (instrumentation, variant) in itertools::iproduct!(slots, shapes) {
            let start = Instant::now();
            (0..steps)
                .try_for_each(|step| self.time_input(instrumentation, InputChoice { variant, step }).map(drop))?;
            took[variant] = start.elapsed();
        }
        let schedule = &self.driver.schedule;
        let in_the_mix = schedule.variants().map(|variant| took[self.driver.alike[variant]]).sum::<Duration>();
        let of_inputs = self.driver.alike.iter().map(|first| took[*first]).sum::<Duration>();
        Ok(Some(PaceOfShapes {
            in_the_mix: in_the_mix / schedule.len() as u32,
            of_inputs: of_inputs / (took.len() * steps) as u32,
        }))
    }

    /// Returns the time from one request to the next, with every caller busy.
    fn warm_callers(&mut self, callers: usize) -> Result<Duration> {
        let schedule = self.driver.schedule.clone();
        let round = Round::in_same_process(2 * callers * schedule.block_length(), LONGEST_WARM_UP);
        let served = self.serve(Traffic { rate: None, schedule, first: 0, round })?.requests;
        Ok(served.iter().map(|it| it.call.time).sum::<Nanos>().duration() / (served.len() * callers) as u32)
    }

    /// Makes plain runs for as long as `length` says. The first `cold` of them do not count towards settling.
    fn warm_plain_model(&mut self, length: WarmUpLength, cold: usize) -> Result<PlainRuns> {
        let mut runs = Vec::new();
        let mut times = Vec::new();
        let mut page_faults = None;
        let start = Instant::now();
        loop {
            let outcome = match length {
                WarmUpLength::Runs(runs) | WarmUpLength::AsBefore(runs) => (times.len() >= runs).then_some(true),
                WarmUpLength::UntilSettled(longest) => {
                    settling::outcome(times.get(cold..).unwrap_or_default(), start.elapsed(), longest)
                }
            };
            if let Some(settled) = outcome {
                return Ok(PlainRuns { runs, times, settled, page_faults });
            }
            let faults_before = cpu_usage::page_faults();
            let (timing, _) = self.time(Instrumentation::Plain)?;
            page_faults = Some(cpu_usage::page_faults() - faults_before);
            times.push(timing.time);
            runs.push(timing);
        }
    }

    /// Warms all that `wanted` names, and says what the runs showed.
    pub fn warm_up(&mut self, wanted: &WarmUp) -> Result<WarmedUp> {
        let start = Instant::now();
        let instrumentations: Vec<Instrumentation> = Instrumentation::ALL
            .into_iter()
            .filter(|instrumentation| self.driver.runner.model.supports(*instrumentation))
            .collect();
        self.driver.runner.model.empty_cache()?;
        self.driver.usual = wanted.usual;
        let calls_before = self.calls;
        let of_shapes = self.warm_every_shape(wanted)?;
        let compiling = self.driver.runner.model.compiling_runs();
        // An instrumented graph compiles like the plain one, but then has nothing else left to warm.
        for instrumentation in
            wanted.instrumentations.iter().filter(|instrumentation| instrumentations[1..].contains(instrumentation))
        {
            let needed = if *instrumentation == Instrumentation::Layers { compiling } else { 1 };
            let runs = if let WarmUpLength::Runs(runs) = wanted.length { runs.min(needed) } else { needed };
            (0..runs).try_for_each(|_| self.time(*instrumentation).map(drop))?;
        }
        // Any model's first run is cold.
        let cold = compiling.saturating_sub(self.plain_runs).max(usize::from(self.calls == 0));
        let PlainRuns { runs, times: plain_runs, settled, page_faults } = self.warm_plain_model(wanted.length, cold)?;
        if wanted.workload {
            (0..3).try_for_each(|_| (self.workload.run)())?;
        }
        // The thread pool exists by now.
        self.timer = Timer::new(self.threading, self.accounts);
        if self.threading == Threading::Pool {
            self.helpers = thread_accounts::busiest_helpers(self.threads - 1);
        }
        let under_load = self.load.map(|load| self.warm_callers(load.concurrency)).transpose()?;
        let steady = plain_runs.get(cold..).unwrap_or_default();
        let last = &runs[runs.len() / 2..];
        let typical = settling::levels(&plain_runs).next();
        self.typical = typical;
        let is_brief = matches!(wanted.length, WarmUpLength::Runs(runs) if runs < settling::RUNS_FOR_PAGE_FAULTS);
        Ok(WarmedUp {
            typical,
            pace: under_load.or(of_shapes.map(|pace| pace.in_the_mix)),
            pace_of_inputs: of_shapes.map(|pace| pace.of_inputs),
            page_faults: page_faults.filter(|_| !is_brief),
            runs_needed: ((calls_before + cold).max(1) + settling::cold_runs(steady))
                .max(settling::RUNS_FOR_PAGE_FAULTS),
            solitary: !last.is_empty() && last.iter().all(|run| run.solitary),
            took: start.elapsed(),
            plain_runs,
            settled,
            instrumentations,
        })
    }
}
