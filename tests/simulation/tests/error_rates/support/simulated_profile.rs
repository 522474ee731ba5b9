//! Takes one simulated profile through the sampling loop that the gate runs. A `Trial` says what is measured and
//! against which limit, and `Trial::run` says how each of its cases ended.

use std::convert::Infallible;
use std::time::Duration;

use rand::rngs::SmallRng;
use simulation::stats::*;

use super::{Run, Timings};

pub const CONFIDENCE: f64 = 0.99;

/// A kind of sample, as the gate judges and pays for it.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub noise: Noise,
    /// The correlation of the logarithms of successive runs, on the worst machine that the verdicts must hold on.
    pub correlation: f64,
    pub costs: Costs,
}

const fn costs(process_millis: u64, run_micros: u64, call_micros: u64, compares: bool) -> Costs {
    let (run, call) = (Duration::from_micros(run_micros), Duration::from_micros(call_micros));
    let process = Duration::from_millis(process_millis);
    Costs {
        process_start: process,
        run,
        call,
        is_comparison: compares,
        long_process_runs: 0,
        cluster_size: 1.0,
        max_runs_in_a_process: 10_000,
    }
}

// The model takes 5 ms, unless a kind's name says otherwise.
pub const ABSOLUTE: Kind =
    Kind { name: "absolute", noise: Noise::ABSOLUTE, correlation: 0.95, costs: costs(600, 5_600, 5_000, false) };
pub const CALIBRATED: Kind = Kind { name: "calibrated", noise: Noise::CALIBRATED, correlation: 0.8, ..ABSOLUTE };
pub const SHARE: Kind = Kind { name: "share", noise: Noise::SHARE, correlation: 0.5, ..ABSOLUTE };
pub const FIRST_RUN: Kind = Kind { name: "first run", noise: Noise::FIRST_RUN, correlation: 0.0, ..ABSOLUTE };
pub const PAIRED: Kind =
    Kind { name: "paired", noise: Noise::PAIRED, correlation: 0.0, costs: costs(150, 12_000, 5_000, true) };
pub const PAIRED_PART: Kind = Kind { name: "paired part", ..PAIRED };
pub const PAIRED_SLOW_START: Kind = Kind {
    name: "paired, slow to start",
    costs: Costs { process_start: Duration::from_secs(2), ..PAIRED.costs },
    ..PAIRED
};
pub const PAIRED_LONG: Kind = Kind {
    name: "paired, 100 ms",
    noise: Noise::PAIRED_AND_MOVED,
    costs: costs(500, 220_000, 100_000, true),
    ..PAIRED
};
pub const ABSOLUTE_SHORT: Kind = Kind { name: "absolute, 0.6 ms", costs: costs(600, 700, 600, false), ..ABSOLUTE };

/// A profile with so many `cases`, each of which holds `statistic` of its own timings to `ceiling`.
#[derive(Clone, Copy)]
pub struct Trial {
    pub kind: Kind,
    pub statistic: Statistic,
    pub ceiling: f64,
    pub cases: usize,
    /// `None` is the default.
    pub max_time: Option<Duration>,
}

/// A sampler that starts no process. Each case has timings of its own, and the clock only adds up the costs.
struct Simulated<'a, Source> {
    kind: Kind,
    cases: Vec<(Source, Vec<Vec<Run>>)>,
    spent: Spent,
    random: &'a mut SmallRng,
}

impl<Source: Timings> Simulated<'_, Source> {
    fn start_process(&mut self) {
        self.spent.elapsed += self.kind.costs.process_start;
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
        let Costs { call, is_comparison: compares, .. } = self.kind.costs;
        Costs {
            long_process_runs: if compares {
                paired::long_process_calls(call)
            } else {
                long_process_without_baseline(call)
            },
            ..self.kind.costs
        }
    }

    fn spent(&self) -> Spent {
        self.spent
    }
}

/// The times of each process as the harness sees them, when it treats disturbed runs as `view` says.
fn seen(processes: &[Vec<Run>], view: DisturbedRunView) -> Vec<Vec<f64>> {
    let read = |run: &Run| match view {
        DisturbedRunView::Undisturbed => (run.waited == 0.0).then_some(run.own),
        DisturbedRunView::AsTimed | DisturbedRunView::AtMost => Some(run.own + run.delay),
        DisturbedRunView::AtLeast => Some((run.own + run.delay - run.waited).max(1e-6)),
    };
    let processes = processes.iter().map(|runs| runs.iter().filter_map(read).collect::<Vec<_>>());
    processes.filter(|runs| !runs.is_empty()).collect()
}

/// The runs of a comparison are its ratios, against a baseline that always takes 1.
fn as_pairs(ratios: Vec<f64>) -> paired::Process {
    let pairs = ratios.iter().map(|ratio| paired::Pair { candidate: *ratio, baseline: 1.0 }).collect();
    paired::Process { calls: ratios.len(), ratios, pairs }
}

/// How one case ended.
pub struct Ending<Source> {
    pub decision: Decision,
    pub interval: Interval,
    pub took: Duration,
    /// The source of its timings, in the state that sampling left it in.
    pub timings: Source,
}

impl Trial {
    fn judge(self, processes: &[Vec<Run>], terms: AnalysisTerms) -> Option<Assessment> {
        let Self { kind, statistic, ceiling: limit, .. } = self;
        let assess = |view| {
            if kind.costs.is_comparison {
                let calls_for_a_verdict = paired::long_process_calls(kind.costs.call);
                let comparison = paired::Comparison {
                    limit,
                    terms,
                    assumed_bias: kind.noise.assumed_bias,
                    is_sliced: false,
                    long_process_calls: calls_for_a_verdict.min(processes[0].len()),
                    calls_for_a_verdict,
                };
                return Some(comparison.judge(&seen(processes, view).into_iter().map(as_pairs).collect::<Vec<_>>())?.0);
            }
            let burst =
                if kind.noise.once_per_process { 1.0 } else { assumed_burst_length(statistic, kind.costs.call) };
            AbsoluteLimit { statistic, limit, terms, noise: kind.noise, assumed_burst_length: burst }
                .judge(&seen(processes, view))
        };
        match processes.iter().flatten().any(|run| run.waited > 0.0) {
            true => Assessment::of_disturbed(limit, assess),
            false => assess(DisturbedRunView::Undisturbed),
        }
    }

    pub fn run<Source: Timings>(self, timings: &Source, random: &mut SmallRng) -> Vec<Ending<Source>> {
        let statistic = (!self.kind.noise.once_per_process).then_some(self.statistic);
        let question = CaseSpec { statistic, on_total: false, optional: false, max_burst_length: f64::INFINITY };
        let spent = Spent { elapsed: Duration::ZERO, runs: 0, processes: 0 };
        let cases = vec![(timings.clone(), Vec::new()); self.cases];
        let mut profile = Simulated { kind: self.kind, cases, spent, random };
        let design = SequentialTest::new(CONFIDENCE, StoppingRule::WhenDecided, self.max_time);
        let Ok(conclusion) =
            sample_sequentially(&mut profile, design, &vec![question; self.cases], |profile, asked| {
                asked.iter().map(|(index, terms)| self.judge(&profile.cases[*index].1, *terms)).collect()
            });
        let ending = |(answer, (timings, _)): (Option<Assessment>, _)| {
            let Assessment { decision, interval, .. } = answer.unwrap();
            Ending { decision, interval, took: conclusion.took, timings }
        };
        conclusion.answers.iter().copied().zip(profile.cases).map(ending).collect()
    }
}
