//! One simulated profile, through the loop that the gate runs.

use std::convert::Infallible;
use std::time::Duration;

use rand::rngs::SmallRng;
use simulation::stats::*;

use crate::timings::{Run, Timings};

pub const CONFIDENCE: f64 = 0.99;

/// A kind of sample, as the gate judges and pays for it.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub noise: Noise,
    pub costs: Costs,
}

const fn costs(process_millis: u64, run_micros: u64, call_micros: u64) -> Costs {
    let (run, call) = (Duration::from_micros(run_micros), Duration::from_micros(call_micros));
    let process = Duration::from_millis(process_millis);
    Costs { process, run, call, runs_scatter: false, pairs_keep_a_layout: false, room: 10_000 }
}

/// All but the last two are of a 5 ms model.
pub const ABSOLUTE: Kind = Kind { name: "absolute", noise: Noise::ABSOLUTE, costs: costs(600, 5_600, 5_000) };
pub const CALIBRATED: Kind = Kind { name: "calibrated", noise: Noise::CALIBRATED, ..ABSOLUTE };
pub const SHARE: Kind = Kind { name: "share", noise: Noise::SHARE, ..ABSOLUTE };
pub const FIRST_RUN: Kind = Kind { name: "first run", noise: Noise::FIRST_RUN, ..ABSOLUTE };
pub const PAIRED_PART: Kind = Kind {
    name: "paired part",
    noise: Noise::PAIRED,
    costs: Costs { pairs_keep_a_layout: true, ..costs(150, 12_000, 5_000) },
};
pub const PAIRED: Kind = Kind { name: "paired", ..PAIRED_PART };
pub const PAIRED_SLOW_START: Kind =
    Kind { name: "paired, slow to start", costs: Costs { process: Duration::from_secs(2), ..PAIRED.costs }, ..PAIRED };
pub const PAIRED_LONG: Kind =
    Kind { name: "paired, 100 ms", noise: Noise::PAIRED_AND_MOVED, costs: costs(500, 220_000, 100_000) };
pub const ABSOLUTE_SHORT: Kind = Kind { name: "absolute, 0.6 ms", costs: costs(600, 700, 600), ..ABSOLUTE };

#[derive(Clone, Copy)]
pub struct Trial {
    pub kind: Kind,
    pub statistic: Statistic,
    pub ceiling: f64,
    pub cases: usize,
    /// `None` is the default.
    pub max_time: Option<Duration>,
}

/// Its cases each have timings of their own, on a clock that only counts the costs.
struct Simulated<'a, Source> {
    kind: Kind,
    cases: Vec<(Source, Vec<Vec<Run>>)>,
    spent: Spent,
    random: &'a mut SmallRng,
}

impl<Source: Timings> Simulated<'_, Source> {
    fn start_process(&mut self) {
        self.spent.elapsed += self.kind.costs.process;
        self.spent.processes += 1;
        for (timings, processes) in &mut self.cases {
            timings.start_process(self.random);
            processes.push(Vec::from_iter(self.kind.noise.once_per_process.then(|| timings.run(self.random))));
        }
    }
}

impl<Source: Timings> Sampler for Simulated<'_, Source> {
    type Error = Infallible;

    fn begin(&mut self) -> Result<(), Infallible> {
        self.start_process();
        Ok(())
    }

    fn sample(&mut self, round: Round, _: &[OpenCase]) -> Result<(), Infallible> {
        if round.fresh_process {
            self.start_process();
        }
        let cost = self.kind.costs.run;
        let runs = (1..).find(|runs| round.is_complete(*runs, cost * *runs as u32)).unwrap();
        self.spent.elapsed += cost * runs as u32;
        self.spent.runs += runs;
        for (timings, processes) in self.cases.iter_mut().filter(|_| !self.kind.noise.once_per_process) {
            processes.last_mut().unwrap().extend((0..runs).map(|_| timings.run(self.random)));
        }
        Ok(())
    }

    fn costs(&self) -> Costs {
        self.kind.costs
    }

    fn spent(&self) -> Spent {
        self.spent
    }
}

fn seen(processes: &[Vec<Run>], view: View) -> Vec<Vec<f64>> {
    let read = |run: &Run| match view {
        View::Clean => (run.waited == 0.0).then_some(run.own),
        View::AsTimed | View::AtMost => Some(run.own + run.delay),
        View::AtLeast => Some((run.own + run.delay - run.waited).max(1e-6)),
    };
    let processes = processes.iter().map(|runs| runs.iter().filter_map(read).collect::<Vec<_>>());
    processes.filter(|runs| !runs.is_empty()).collect()
}

impl Trial {
    /// Each case's decision, and its timings as the run left them.
    pub fn run<Source: Timings>(self, timings: &Source, random: &mut SmallRng) -> Vec<(Decision, Source)> {
        let Self { kind, statistic, ceiling, .. } = self;
        let once = kind.noise.once_per_process;
        let spell = if once { 1.0 } else { assumed_spell(statistic, kind.costs.call) };
        let judge_case = |processes: &[Vec<Run>], terms: Terms| {
            let check = Check { statistic, ceiling, terms, noise: kind.noise, spell, growth: None };
            match processes.iter().flatten().any(|run| run.waited > 0.0) {
                true => Assessment::of_disturbed(ceiling, |view| check.judge(&seen(processes, view))),
                false => check.judge(&seen(processes, View::Clean)),
            }
        };
        let question = Question { statistic: (!once).then_some(statistic), on_total: false, optional: false };
        let spent = Spent { elapsed: Duration::ZERO, runs: 0, processes: 0 };
        let mut profile = Simulated { kind, cases: vec![(timings.clone(), Vec::new()); self.cases], spent, random };
        let design = Design { confidence: CONFIDENCE, stopping: Stopping::WhenDecided, max_time: self.max_time };
        let Ok(conclusion) =
            sample_sequentially(&mut profile, design, &vec![question; self.cases], |profile, terms| {
                profile.cases.iter().zip(terms).map(|((_, processes), terms)| judge_case(processes, *terms)).collect()
            });
        let decisions = conclusion.answers.into_iter().map(|assessment| assessment.unwrap().decision);
        decisions.zip(profile.cases.into_iter().map(|(timings, _)| timings)).collect()
    }
}
