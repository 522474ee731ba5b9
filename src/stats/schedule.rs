//! How much to sample next, and in which process. The rules are those of "The schedule" in
//! docs/method.md, by number.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Assessment, Decision};

/// The most times that growing samples are judged.
const MAX_LOOKS: usize = 12;
/// The looks that the first process may have to itself.
const LOOKS_IN_FIRST_PROCESS: usize = 3;
const FIRST_RUNS: usize = 24;
/// A fast model fills this time even when it has its runs, so that they span more than an instant.
const FIRST_FILL: Duration = Duration::from_millis(100);
const LEAST_RUNS_IN_A_PROCESS: usize = 4;
const AUTO_TIME: Duration = Duration::from_secs(30);
const LONGEST_AUTO_TIME: Duration = Duration::from_secs(600);

const SURVEY_PROCESSES: usize = 6;
const SURVEY_RUNS: usize = 10;
const SURVEY_FILL: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stopping {
    /// When every case is decided, or the time is up.
    WhenDecided,
    /// After this many runs.
    AfterRuns(usize),
    /// After a few equal processes, whatever they show. Recording takes its headroom from them.
    AfterSurvey,
}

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
    /// Starting the workers, loading and warming up.
    pub process: Duration,
    /// One more sample of everything that is measured.
    pub run: Duration,
    /// The runs that one process can take before they use too much memory.
    pub room: usize,
}

/// What sampling has taken so far.
#[derive(Clone, Copy, Debug)]
pub struct Spent {
    pub elapsed: Duration,
    pub runs: usize,
    pub processes: usize,
}

/// The cases that have no final decision. One that has no samples yet is `None`.
pub struct OpenCases(pub Vec<Option<Assessment>>);

pub struct Schedule {
    pub max_time: Duration,
    stopping: Stopping,
    runs_needed: usize,
    costs: Costs,
    /// The round that was last asked for, from 1.
    round: usize,
}

impl Stopping {
    /// The number of times that verdicts may be drawn.
    pub(super) fn looks(self) -> usize {
        if self == Self::WhenDecided { MAX_LOOKS } else { 1 }
    }
}

impl Round {
    pub fn in_same_process(runs: usize, deadline: Duration) -> Self {
        Self { fresh_process: false, runs, most_runs: runs, fill: Duration::ZERO, deadline }
    }

    fn in_fresh_process(runs: usize, deadline: Duration) -> Self {
        Self { fresh_process: true, ..Self::in_same_process(runs, deadline) }
    }

    pub fn is_complete(&self, runs: usize, elapsed: Duration) -> bool {
        let out_of_time = elapsed >= self.deadline && runs >= LEAST_RUNS_IN_A_PROCESS.min(self.runs);
        out_of_time || runs >= self.most_runs || (runs >= self.runs && elapsed >= self.fill)
    }
}

impl OpenCases {
    fn all_are(&self, decision: Decision) -> bool {
        self.0.iter().all(|case| case.is_some_and(|case| case.decision == decision))
    }

    fn any_is(&self, decision: Decision) -> bool {
        self.0.iter().flatten().any(|case| case.decision == decision)
    }

    fn runs_lacking(&self) -> usize {
        self.0.iter().flatten().map(|case| case.runs_needed.saturating_sub(case.runs)).max().unwrap_or(0)
    }
}

impl Schedule {
    /// `max_time` is `None` for "auto". `runs_needed` is the most that any case needs for a bound.
    pub fn new(stopping: Stopping, max_time: Option<Duration>, runs_needed: usize, costs: Costs) -> Self {
        // Twice the runs: with just those needed, the slowest of them is the upper bound.
        let time_for =
            |runs: usize| (costs.run * 2 * runs as u32 + costs.process * 4).clamp(AUTO_TIME, LONGEST_AUTO_TIME);
        let max_time = max_time.unwrap_or_else(|| match stopping {
            Stopping::WhenDecided => time_for(runs_needed),
            Stopping::AfterRuns(runs) => time_for(runs),
            Stopping::AfterSurvey => LONGEST_AUTO_TIME,
        });
        Self { max_time, stopping, runs_needed, costs, round: 0 }
    }

    /// `None` ends the sampling.
    pub fn next(&mut self, spent: Spent, open: &OpenCases) -> Option<Round> {
        self.round += 1;
        let left = self.max_time.saturating_sub(spent.elapsed);
        let out_of_time = self.round > 1 && left <= self.costs.process;
        match self.stopping {
            Stopping::AfterSurvey => self.of_survey(),
            // Rule 2. Without its confirmation a plain failure would end undecided, so this may overrun.
            _ if out_of_time => {
                let unconfirmed = spent.processes == 1 && open.any_is(Decision::Suspect);
                unconfirmed.then(|| self.confirmation(spent, self.max_time / 2))
            }
            Stopping::AfterRuns(runs) => self.part_of(runs, spent, open, left),
            Stopping::WhenDecided => self.until_decided(spent, open, left),
        }
    }

    fn until_decided(&self, spent: Spent, open: &OpenCases, left: Duration) -> Option<Round> {
        if self.round == 1 {
            Some(self.first())
        } else if open.0.is_empty() || self.round > MAX_LOOKS {
            // Rule 3.
            None
        } else if open.all_are(Decision::NeedsRuns) && spent.processes == 1 && self.round <= LOOKS_IN_FIRST_PROCESS {
            Some(self.extension(spent, open, left))
        } else if open.all_are(Decision::Suspect) && self.round < MAX_LOOKS {
            Some(self.confirmation(spent, left / 2))
        } else {
            Some(self.another_process(left))
        }
    }

    /// Rule 1: enough runs for every case to have a bound.
    fn first(&self) -> Round {
        let runs = self.runs_needed.max(FIRST_RUNS);
        let ample_for_the_least = self.costs.run * 2 * FIRST_RUNS as u32;
        let deadline = ample_for_the_least.clamp(self.max_time / 6, self.max_time / 2);
        Round { fresh_process: false, runs, most_runs: self.costs.room.max(runs), fill: FIRST_FILL, deadline }
    }

    /// Rule 4: more runs where they are cheap, since no process's bias could fail these cases.
    fn extension(&self, spent: Spent, open: &OpenCases, left: Duration) -> Round {
        let for_the_price_of_a_process = self.costs.process.div_duration_f64(self.costs.run) as usize;
        let growth = for_the_price_of_a_process.clamp(spent.runs / 2, spent.runs);
        Round::in_same_process(open.runs_lacking().max(growth), left / 3)
    }

    /// Rule 5: a second opinion on a failure, no longer than the first.
    fn confirmation(&self, spent: Spent, deadline: Duration) -> Round {
        Round::in_fresh_process(spent.runs.min(self.runs_needed.max(FIRST_RUNS)), deadline)
    }

    /// Rule 6. Early rounds are short, since each new process says more than a longer stay in the last.
    fn another_process(&self, left: Duration) -> Round {
        let rounds_to_come: usize = (self.round..=MAX_LOOKS).sum();
        let allotted = left.mul_f64(self.round as f64 / rounds_to_come as f64);
        let after_starting = allotted.saturating_sub(self.costs.process);
        let worth_starting_for = after_starting.max(self.costs.process);
        let fill = worth_starting_for.min(left - self.costs.process);
        let most_runs = self.costs.room.max(self.runs_needed);
        Round { fresh_process: true, runs: LEAST_RUNS_IN_A_PROCESS, most_runs, fill, deadline: fill }
    }

    /// Rule 7: a fixed number of runs is shared among processes, unless the first shows no need for more.
    fn part_of(&self, runs: usize, spent: Spent, open: &OpenCases, left: Duration) -> Option<Round> {
        let remaining = runs.checked_sub(spent.runs).filter(|remaining| *remaining > 0)?;
        let processes = (runs / 10).clamp(2, 8);
        let processes_to_come = (processes + 1).saturating_sub(self.round).max(1);
        Some(if self.round == 1 {
            Round::in_same_process(remaining.div_ceil(processes), left)
        } else if spent.processes == 1 && open.all_are(Decision::NeedsRuns) {
            Round::in_same_process(remaining, left)
        } else {
            Round::in_fresh_process(remaining.div_ceil(processes_to_come), left)
        })
    }

    /// Rule 8: any two processes together have the runs that a bound needs.
    fn of_survey(&self) -> Option<Round> {
        let runs = SURVEY_RUNS.max(self.runs_needed / 2);
        (self.round <= SURVEY_PROCESSES).then(|| Round {
            fresh_process: self.round > 1,
            runs,
            most_runs: self.costs.room.max(runs),
            fill: SURVEY_FILL,
            deadline: self.max_time / SURVEY_PROCESSES as u32,
        })
    }
}
