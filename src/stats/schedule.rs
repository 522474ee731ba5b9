//! How much to sample next, and in which process.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Decision, Finding};

/// The most times that growing samples are judged. Each look spends an equal part of the risk.
const MAX_LOOKS: usize = 12;
/// The looks that the first process may have to itself.
const LOOKS_IN_FIRST_PROCESS: usize = 3;
const FIRST_RUNS: usize = 24;
/// A fast model fills this time even when it has its runs, so that they span more than an instant.
const FIRST_FILL: Duration = Duration::from_millis(100);
const LEAST_RUNS_IN_A_PROCESS: usize = 4;
const AUTO_TIME: Duration = Duration::from_secs(30);
const LONGEST_AUTO_TIME: Duration = Duration::from_secs(600);

/// Take `runs`, and go on until `fill` has passed, but stop at `deadline` or at `most_runs`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub fresh_process: bool,
    pub runs: usize,
    pub most_runs: usize,
    pub fill: Duration,
    pub deadline: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// Starting a worker, loading and warming up.
    pub process: Duration,
    /// One more sample of everything that is measured.
    pub run: Duration,
    /// The runs that one process can take before they use too much memory.
    pub room: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub elapsed: Duration,
    pub runs: usize,
    pub processes: usize,
}

pub struct Schedule {
    pub max_time: Duration,
    samples: Option<usize>,
    runs_needed: usize,
    costs: Costs,
    rounds: usize,
}

impl Round {
    pub fn of(runs: usize, fresh_process: bool, deadline: Duration) -> Self {
        Self { fresh_process, runs, most_runs: runs, fill: Duration::ZERO, deadline }
    }

    pub fn is_complete(&self, runs: usize, elapsed: Duration) -> bool {
        let out_of_time = elapsed >= self.deadline && runs >= LEAST_RUNS_IN_A_PROCESS.min(self.runs);
        out_of_time || runs >= self.most_runs || (runs >= self.runs && elapsed >= self.fill)
    }
}

impl Schedule {
    /// The number of times that verdicts may be drawn.
    pub fn looks(samples: Option<usize>) -> usize {
        if samples.is_some() { 1 } else { MAX_LOOKS }
    }

    /// `samples` and `max_time` are `None` for "auto".
    pub fn new(samples: Option<usize>, max_time: Option<Duration>, runs_needed: usize, costs: Costs) -> Self {
        // Twice the runs: with just those needed, the slowest of them is the upper bound.
        let needed = costs.run * 2 * samples.unwrap_or(runs_needed) as u32 + costs.process * 4;
        let max_time = max_time.unwrap_or(needed.clamp(AUTO_TIME, LONGEST_AUTO_TIME));
        Self { max_time, samples, runs_needed, costs, rounds: 0 }
    }

    /// Whether a verdict drawn before the last round may stand.
    pub fn stops_early(&self) -> bool {
        self.samples.is_none()
    }

    /// `findings` has the latest on each check, or `None` for one that has no samples yet.
    pub fn next(&mut self, progress: Progress, findings: &[Option<Finding>]) -> Option<Round> {
        let open = |finding: &&Option<Finding>| finding.is_none_or(|finding| !finding.decision.is_final());
        let all_are = |wanted: Decision| {
            findings.iter().filter(open).all(|finding| finding.is_some_and(|it| it.decision == wanted))
        };
        let any_is = |wanted: Decision| findings.iter().flatten().any(|finding| finding.decision == wanted);
        let left = self.max_time.saturating_sub(progress.elapsed);
        let confirmation = |deadline| Round::of(progress.runs.min(self.runs_needed.max(FIRST_RUNS)), true, deadline);
        self.rounds += 1;

        if self.rounds > 1 && left <= self.costs.process {
            // Without its confirmation a plain failure would end undecided, so this may overrun.
            return (progress.processes == 1 && any_is(Decision::Suspect)).then(|| confirmation(self.max_time / 2));
        }
        if let Some(samples) = self.samples {
            let clear = all_are(Decision::NeedsRuns) && progress.processes == 1;
            return self.part_of_fixed(samples - progress.runs.min(samples), clear, left);
        }
        if self.rounds == 1 {
            return Some(self.first());
        }
        if self.rounds > MAX_LOOKS || !findings.iter().any(|finding| open(&finding)) {
            return None;
        }
        let lacking = findings
            .iter()
            .filter(open)
            .flatten()
            .map(|finding| finding.runs_needed.saturating_sub(finding.runs))
            .max();
        Some(if all_are(Decision::NeedsRuns) && progress.processes == 1 && self.rounds <= LOOKS_IN_FIRST_PROCESS {
            let for_the_price_of_a_process = self.costs.process.div_duration_f64(self.costs.run) as usize;
            let more = (progress.runs / 2).max(for_the_price_of_a_process.min(progress.runs));
            Round::of(lacking.unwrap_or(0).max(more), false, left / 3)
        } else if all_are(Decision::Suspect) && self.rounds < MAX_LOOKS {
            confirmation(left / 2)
        } else {
            self.in_fresh_process(left)
        })
    }

    fn first(&self) -> Round {
        let runs = self.runs_needed.max(FIRST_RUNS);
        let deadline = (self.costs.run * 2 * FIRST_RUNS as u32).clamp(self.max_time / 6, self.max_time / 2);
        Round { fresh_process: false, runs, most_runs: self.costs.room.max(runs), fill: FIRST_FILL, deadline }
    }

    /// Early rounds are short, since each new process says more than a longer stay in the last.
    fn in_fresh_process(&self, left: Duration) -> Round {
        let share = self.rounds as f64 / (self.rounds..=MAX_LOOKS).sum::<usize>() as f64;
        let slice = left.mul_f64(share).saturating_sub(self.costs.process).max(self.costs.process);
        let fill = slice.min(left - self.costs.process);
        let most_runs = self.costs.room.max(self.runs_needed);
        Round { fresh_process: true, runs: LEAST_RUNS_IN_A_PROCESS, most_runs, fill, deadline: fill }
    }

    /// A fixed number of runs is shared among processes, unless the first shows no need for more.
    fn part_of_fixed(&self, remaining: usize, clear: bool, left: Duration) -> Option<Round> {
        let processes = (self.samples? / 10).clamp(2, 8);
        let runs = match self.rounds {
            2.. if clear => remaining,
            round => remaining.div_ceil((processes + 1).saturating_sub(round).max(1)),
        };
        (runs > 0).then(|| Round::of(runs, self.rounds > 1 && !clear, left))
    }
}
