//! The two sources of simulated timings: a generator with the troubles of a real machine, and the replay of a
//! recording.

use std::ops::Range;

use rand::Rng;
use rand::rngs::SmallRng;
use rand_distr::{Distribution, StandardNormal};

/// One simulated call of the model.
#[derive(Clone, Copy)]
pub struct Run {
    /// The time that it takes when nothing disturbs it.
    pub own: f64,
    /// The time that waiting for a CPU added.
    pub delay: f64,
    /// The upper bound on that delay which the kernel's accounts would give.
    pub waited: f64,
}

/// A source of runs, which may differ from one process to the next.
pub trait Timings: Clone {
    fn start_process(&mut self, random: &mut SmallRng);

    fn run(&mut self, random: &mut SmallRng) -> Run;
}

fn normal(random: &mut SmallRng) -> f64 {
    StandardNormal.sample(random)
}

/// A two-state chain of usual and slow runs, which goes on from one process into the next.
#[derive(Clone, Copy)]
pub struct Bursts {
    /// The part of all runs that are slow.
    pub slow_part: f64,
    /// This is 1 / (1 − the correlation of successive states). At 1, slow runs are independent.
    pub length: f64,
    /// A slow run takes this many times as long.
    pub depth: f64,
}

/// Log-normal timings whose logarithms are first-order autoregressive, with any further troubles.
#[derive(Clone, Default)]
pub struct Synthetic {
    pub spread: f64,
    pub correlation: f64,
    pub process_spread: f64,
    pub bursts: Option<Bursts>,
    /// The exponent of a Pareto factor on one run in ten.
    pub tail: Option<f64>,
    /// The interruptions in a run of length 1, of which a longer run meets more.
    pub interruptions: f64,
    pub state: State,
}

#[derive(Clone, Default)]
pub struct State {
    level: Option<f64>,
    bias: f64,
    is_slow: Option<bool>,
}

impl Timings for Synthetic {
    fn start_process(&mut self, random: &mut SmallRng) {
        self.state.bias = self.process_spread * normal(random);
    }

    fn run(&mut self, random: &mut SmallRng) -> Run {
        let (shock, rho) = (normal(random), self.correlation);
        let level = self.state.level.map_or(shock, |level| rho * level + (1.0 - rho * rho).sqrt() * shock);
        self.state.level = Some(level);
        let mut own = (self.spread * level + self.state.bias).exp();
        if let Some(bursts) = self.bursts {
            let kept = self.state.is_slow.filter(|_| !random.gen_bool(1.0 / bursts.length));
            let is_slow = *self.state.is_slow.insert(kept.unwrap_or_else(|| random.gen_bool(bursts.slow_part)));
            own *= if is_slow { bursts.depth } else { 1.0 };
        }
        if let Some(exponent) = self.tail.filter(|_| random.gen_bool(0.1)) {
            own *= 3.0 * random.r#gen::<f64>().powf(-1.0 / exponent);
        }
        let is_disturbed = self.interruptions > 0.0 && random.gen_bool(1.0 - (-self.interruptions * own).exp());
        let delay = if is_disturbed { random.gen_range(0.5..2.0) * own } else { 0.0 };
        // Two threads that wait at once count twice.
        Run { own, delay, waited: delay * random.gen_range(1.0..2.0) }
    }
}

/// Replays a recording from a random place, round and round.
#[derive(Clone)]
pub struct Trace {
    /// The runs of each recorded process.
    processes: Vec<&'static [Run]>,
    /// The runs that pass while a process starts. With `None`, each starts at another random place.
    pub gap: Option<usize>,
    process: usize,
    span: Option<Range<usize>>,
}

impl Trace {
    /// `read` makes a process's number and a run of each row.
    pub fn new(csv: &str, read: fn(&[f64]) -> (f64, Run)) -> Self {
        let row = |line: &str| read(&line.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<_>>());
        let rows: Vec<(f64, Run)> = csv.lines().skip(1).map(row).collect();
        let runs = |rows: &[(f64, Run)]| &*rows.iter().map(|row| row.1).collect::<Vec<_>>().leak();
        Self { processes: rows.chunk_by(|a, b| a.0 == b.0).map(runs).collect(), gap: None, process: 0, span: None }
    }

    pub fn whole(&self) -> Vec<f64> {
        self.processes.concat().iter().map(|run| run.own).collect()
    }

    /// The times from the first run that was replayed to the last, with those in the gaps.
    pub fn spanned(&self) -> Vec<f64> {
        let runs = self.processes[self.process];
        self.span.clone().unwrap().map(|place| runs[place % runs.len()].own).collect()
    }
}

impl Timings for Trace {
    fn start_process(&mut self, random: &mut SmallRng) {
        let place = random.gen_range(0..1 << 30);
        self.process = random.gen_range(0..self.processes.len());
        self.span =
            Some(self.span.clone().zip(self.gap).map_or(place..place, |(span, gap)| span.start..span.end + gap));
    }

    fn run(&mut self, _: &mut SmallRng) -> Run {
        let (runs, span) = (self.processes[self.process], self.span.as_mut().unwrap());
        span.end += 1;
        runs[(span.end - 1) % runs.len()]
    }
}
