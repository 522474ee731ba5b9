//! Warms the side: every shape, its lanes, its usual run until that settles, and its callers.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::LocalSide;
use crate::backend::Instrumentation;
use crate::measure::load::Traffic;
use crate::measure::readings::WarmedUp;
use crate::measure::scenario::Cue;
use crate::measure::warmup::{self, Length, WarmUp};
use crate::measure::{Threading, Timer, accounts};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::process;

impl LocalSide {
    /// If runs differ, returns the time from one to the next: in the mix, and with each input as often as any other.
    /// A generation has a shape for each step.
    fn warm_every_shape(&mut self, wanted: &WarmUp) -> Result<Option<(Duration, Duration)>> {
        let (shapes, steps) = (self.driver.shapes(), self.driver.deck.steps);
        if shapes.len() * steps == 1 || matches!(wanted.length, Length::Runs(0)) {
            return Ok(None);
        }
        let passes = if steps > 1 { 1 } else { self.driver.stage.model.compiling_runs() + 1 };
        let probes = wanted
            .probes
            .iter()
            .copied()
            .filter(|probe| *probe != Instrumentation::Plain && self.driver.stage.model.supports(*probe));
        let lanes: Vec<Instrumentation> =
            probes.filter(|_| steps == 1).chain(vec![Instrumentation::Plain; passes]).collect();
        let mut took = vec![Duration::ZERO; self.driver.alike.len()];
        for (probe, variant) in itertools::iproduct!(lanes, shapes) {
            let start = Instant::now();
            (0..steps).try_for_each(|step| self.time_cue(probe, Cue { variant, step }).map(drop))?;
            took[variant] = start.elapsed();
        }
        let deck = &self.driver.deck;
        let in_the_mix = deck.variants().map(|variant| took[self.driver.alike[variant]]).sum::<Duration>();
        let of_inputs = self.driver.alike.iter().map(|first| took[*first]).sum::<Duration>();
        Ok(Some((in_the_mix / deck.len() as u32, of_inputs / (took.len() * steps) as u32)))
    }

    /// Returns the time from one request to the next, with every caller busy.
    fn warm_callers(&mut self, callers: usize) -> Result<Duration> {
        let deck = self.driver.deck.clone();
        let round = Round::in_same_process(2 * callers * deck.block(), warmup::LONGEST);
        let served = self.serve(Traffic { rate: None, deck, first: 0, round })?.served;
        Ok(served.iter().map(|it| it.call.time).sum::<Nanos>().duration() / (served.len() * callers) as u32)
    }

    pub fn warm_up(&mut self, wanted: &WarmUp) -> Result<WarmedUp> {
        let start = Instant::now();
        let probes: Vec<Instrumentation> =
            Instrumentation::ALL.into_iter().filter(|probe| self.driver.stage.model.supports(*probe)).collect();
        self.driver.stage.model.empty_cache()?;
        self.driver.usual = wanted.usual;
        let calls_before = self.calls;
        let of_shapes = self.warm_every_shape(wanted)?;
        let compiling = self.driver.stage.model.compiling_runs();
        // An instrumented graph compiles like the plain one, but then has nothing else left to warm.
        for probe in wanted.probes.iter().filter(|probe| probes[1..].contains(probe)) {
            let needed = if *probe == Instrumentation::Layers { compiling } else { 1 };
            let runs = if let Length::Runs(runs) = wanted.length { runs.min(needed) } else { needed };
            (0..runs).try_for_each(|_| self.time(*probe).map(drop))?;
        }
        // Any model's first run is cold.
        let cold = compiling.saturating_sub(self.plain_runs).max(usize::from(self.calls == 0));
        let (mut runs, mut plain_runs) = (Vec::new(), Vec::new());
        let mut page_faults = None;
        let plain_start = Instant::now();
        let settled = loop {
            let outcome = match wanted.length {
                Length::Runs(runs) | Length::AsBefore(runs) => (plain_runs.len() >= runs).then_some(true),
                Length::UntilSettled(longest) => {
                    warmup::outcome(plain_runs.get(cold..).unwrap_or_default(), plain_start.elapsed(), longest)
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
            self.helpers = accounts::busiest_helpers(self.threads - 1);
        }
        let under_load = self.load.map(|load| self.warm_callers(load.concurrency)).transpose()?;
        let (steady, last) = (plain_runs.get(cold..).unwrap_or_default(), &runs[runs.len() / 2..]);
        let typical = warmup::levels(&plain_runs).next();
        self.typical = typical;
        let is_brief = matches!(wanted.length, Length::Runs(runs) if runs < warmup::RUNS_FOR_PAGE_FAULTS);
        Ok(WarmedUp {
            typical,
            pace: under_load.or(of_shapes.map(|(in_the_mix, _)| in_the_mix)),
            pace_of_inputs: of_shapes.map(|(_, of_inputs)| of_inputs),
            page_faults: page_faults.filter(|_| !is_brief),
            enough: ((calls_before + cold).max(1) + warmup::cold_runs(steady)).max(warmup::RUNS_FOR_PAGE_FAULTS),
            solitary: !last.is_empty() && last.iter().all(|run| run.solitary),
            took: start.elapsed(),
            plain_runs,
            settled,
            probes,
        })
    }
}
