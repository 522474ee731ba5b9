//! Warms the side: every shape, its slots, its usual run until that settles, and its callers.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::loaded_model::LoadedModel;
use super::settling;
use super::timer::Timer;
use crate::backend::Instrumentation;
use crate::protocol::{InputChoice, LONGEST_WARM_UP, Threading, Traffic, WarmUp, WarmUpLength, WarmedUp};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::{process, thread_accounts};

impl LoadedModel {
    /// If runs differ, returns the time from one to the next: in the mix, and with each input as often as any other.
    /// A generation has a shape for each step.
    fn warm_every_shape(&mut self, wanted: &WarmUp) -> Result<Option<(Duration, Duration)>> {
        let (shapes, steps) = (self.driver.shapes(), self.driver.schedule.steps);
        if shapes.len() * steps == 1 || matches!(wanted.length, WarmUpLength::Runs(0)) {
            return Ok(None);
        }
        let passes = if steps > 1 { 1 } else { self.driver.stage.model.compiling_runs() + 1 };
        let instrumentations = wanted.instrumentations.iter().copied().filter(|instrumentation| {
            *instrumentation != Instrumentation::Plain && self.driver.stage.model.supports(*instrumentation)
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
        Ok(Some((in_the_mix / schedule.len() as u32, of_inputs / (took.len() * steps) as u32)))
    }

    /// Returns the time from one request to the next, with every caller busy.
    fn warm_callers(&mut self, callers: usize) -> Result<Duration> {
        let schedule = self.driver.schedule.clone();
        let round = Round::in_same_process(2 * callers * schedule.block(), LONGEST_WARM_UP);
        let served = self.serve(Traffic { rate: None, schedule, first: 0, round })?.served;
        Ok(served.iter().map(|it| it.call.time).sum::<Nanos>().duration() / (served.len() * callers) as u32)
    }

    pub fn warm_up(&mut self, wanted: &WarmUp) -> Result<WarmedUp> {
        let start = Instant::now();
        let instrumentations: Vec<Instrumentation> = Instrumentation::ALL
            .into_iter()
            .filter(|instrumentation| self.driver.stage.model.supports(*instrumentation))
            .collect();
        self.driver.stage.model.empty_cache()?;
        self.driver.usual = wanted.usual;
        let calls_before = self.calls;
        let of_shapes = self.warm_every_shape(wanted)?;
        let compiling = self.driver.stage.model.compiling_runs();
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
        let (mut runs, mut plain_runs) = (Vec::new(), Vec::new());
        let mut page_faults = None;
        let plain_start = Instant::now();
        let settled = loop {
            let outcome = match wanted.length {
                WarmUpLength::Runs(runs) | WarmUpLength::AsBefore(runs) => (plain_runs.len() >= runs).then_some(true),
                WarmUpLength::UntilSettled(longest) => {
                    settling::outcome(plain_runs.get(cold..).unwrap_or_default(), plain_start.elapsed(), longest)
                }
            };
            if let Some(settled) = outcome {
                break settled;
            }
            let faults_before = process::page_faults();
            let (timing, _) = self.time(Instrumentation::Plain)?;
            page_faults = Some(process::page_faults() - faults_before);
            plain_runs.push(timing.time);
            runs.push(timing);
        };
        if wanted.workload {
            (0..3).try_for_each(|_| (self.workload.run)())?;
        }
        // The thread pool exists by now.
        self.timer = Timer::new(self.threading, self.accounts);
        if self.threading == Threading::Pool {
            self.helpers = thread_accounts::busiest_helpers(self.threads - 1);
        }
        let under_load = self.load.map(|load| self.warm_callers(load.concurrency)).transpose()?;
        let (steady, last) = (plain_runs.get(cold..).unwrap_or_default(), &runs[runs.len() / 2..]);
        let typical = settling::levels(&plain_runs).next();
        self.typical = typical;
        let is_brief = matches!(wanted.length, WarmUpLength::Runs(runs) if runs < settling::RUNS_FOR_PAGE_FAULTS);
        Ok(WarmedUp {
            typical,
            pace: under_load.or(of_shapes.map(|(in_the_mix, _)| in_the_mix)),
            pace_of_inputs: of_shapes.map(|(_, of_inputs)| of_inputs),
            page_faults: page_faults.filter(|_| !is_brief),
            enough: ((calls_before + cold).max(1) + settling::cold_runs(steady)).max(settling::RUNS_FOR_PAGE_FAULTS),
            solitary: !last.is_empty() && last.iter().all(|run| run.solitary),
            took: start.elapsed(),
            plain_runs,
            settled,
            instrumentations,
        })
    }
}
