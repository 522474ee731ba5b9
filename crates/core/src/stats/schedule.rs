//! How much to sample next, and in which process: "Sampling" in docs/verdicts.md. The intervals hold wherever sampling
//! stops, so these rules only decide how the time is spent.

use std::time::Duration;

use super::bursts::{OF_THE_RISK, assumed_burst, hidden_part, runs_to_meet};
use super::{Assessment, Costs, Decision, Design, Interval, Question, Round, Spent, Stopping, Terms};

/// An automatic `max_time` samples for this long, and then for as long as a decision is within reach, up to the second.
/// A tail or a fixed number of `samples` that needs more gets it, up to the third.
pub const USUAL_TIME: Duration = Duration::from_secs(30);
const TIME_FOR_A_CLOSE_CASE: Duration = Duration::from_secs(300);
const TIME_FOR_NEEDED_RUNS: Duration = Duration::from_secs(600);
/// The truth may well lie this part of an interval's half-width further from the limit than its estimate does.
const BENEFIT_OF_THE_DOUBT: f64 = 0.4;
/// With fewer processes, an interval's width says little of where it will end.
const PROCESSES_FOR_A_FORECAST: usize = 10;
/// Cases that may stay undecided, and look harmless, keep the sampling going for this part of the usual time,
/// and for the second while more than one in so many of them are open.
const FOR_A_FEW_OPTIONAL_CASES: f64 = 0.2;
const FOR_MANY_OPTIONAL_CASES: f64 = 0.6;
const OPTIONAL_CASES_FOR_AN_OPEN_ONE: usize = 10;
/// A round takes more runs than are lacking, since a burst's length in runs moves with their median.
const RUNS_TO_SPARE: f64 = 1.15;
/// With no case to say how many runs are needed, the report gets this many.
const RUNS_FOR_A_REPORT: usize = 24;
/// A fast model fills this time even when it has its runs, so that they span more than an instant.
const FIRST_FILL: Duration = Duration::from_millis(100);
const LEAST_RUNS_IN_A_PROCESS: usize = 4;
/// Once the samples take the room of this many full processes, later ones keep this part of a full one.
const FULL_PROCESSES: usize = 12;
const PART_OF_A_FULL_PROCESS: usize = 50;

const SURVEY_PROCESSES: usize = 6;
const SURVEY_RUNS: usize = 10;
const SURVEY_FILL: Duration = Duration::from_millis(400);

/// A case that has no final decision.
#[derive(Clone, Copy)]
pub struct OpenCase {
    /// Among the questions.
    pub index: usize,
    pub question: Question,
    pub runs_for_a_bound: usize,
    /// `None` while it has no samples.
    pub assessment: Option<Assessment>,
}

impl OpenCase {
    pub fn runs_lacking(&self) -> usize {
        self.assessment.map_or(self.runs_for_a_bound, |it| (it.runs_lacking() as f64 * RUNS_TO_SPARE).ceil() as usize)
    }

    pub fn is_beyond(&self) -> bool {
        self.assessment.is_some_and(|it| it.is_beyond)
    }

    pub fn is(&self, decision: Decision) -> bool {
        self.assessment.is_some_and(|it| it.decision == decision)
    }
}

impl Design {
    /// The most that a close case may take, for the profile as a whole.
    pub fn longest_time(&self) -> Duration {
        self.max_time.unwrap_or(TIME_FOR_A_CLOSE_CASE)
    }
}

pub struct Schedule {
    /// When sampling ends at the latest, which is `max_time` unless the first process took over half of that to start.
    end: Duration,
    /// Until then, a case is sampled whether or not a decision is within reach.
    usual_end: Duration,
    stopping: Stopping,
    /// For each question, the fewest runs that give it an upper bound.
    pub runs_for_a_bound: Vec<usize>,
    optional_cases: usize,
    rounds: usize,
}

impl Schedule {
    /// `spent` is what the first process took to get ready.
    pub fn new(design: Design, questions: &[Question], terms: &[Terms], costs: Costs, spent: Spent) -> Self {
        let tails = || questions.iter().zip(terms).map(|(it, terms)| (it, OF_THE_RISK * terms.risk_of_passing));
        let for_a_bound = |(question, risk): (&Question, f64)| match question.statistic {
            Some(_) if costs.compares => costs.long_process,
            Some(statistic) => statistic.runs_needed(risk, costs.cluster),
            None => 0,
        };
        let for_bursts = |(question, risk): (&Question, f64)| {
            let statistic = question.statistic?;
            let burst = assumed_burst(statistic, costs.call).min(question.longest_burst).max(costs.cluster);
            Some(runs_to_meet(hidden_part(statistic, 1.0, 2.0), burst, risk))
        };
        let runs_for_a_bound: Vec<usize> = tails().map(for_a_bound).collect();
        let needed = match design.stopping {
            Stopping::AfterRuns(runs) => runs,
            _ => tails().filter_map(for_bursts).chain(runs_for_a_bound.iter().copied()).max().unwrap_or(0),
        };
        // Twice the runs: with just those needed, the slowest of them is the upper bound.
        let for_needed_runs = spent.elapsed + costs.run.saturating_mul(2 * needed as u32) + costs.process * 4;
        let (usual, longest) = match design.max_time {
            Some(max_time) => (max_time.mul_f64(design.part_of_time), max_time.mul_f64(design.part_of_time)),
            None if design.stopping == Stopping::AfterSurvey => (TIME_FOR_NEEDED_RUNS, TIME_FOR_NEEDED_RUNS),
            None => {
                let usual = for_needed_runs.clamp(USUAL_TIME, TIME_FOR_NEEDED_RUNS);
                (usual, usual.max(TIME_FOR_A_CLOSE_CASE.mul_f64(design.part_of_time)))
            }
        };
        let after_a_slow_start = |time: Duration| time.max(spent.elapsed + time / 2);
        Self {
            end: after_a_slow_start(longest),
            usual_end: after_a_slow_start(usual),
            stopping: design.stopping,
            runs_for_a_bound,
            optional_cases: questions.iter().filter(|question| question.optional).count(),
            rounds: 0,
        }
    }

    pub fn keep_those_worth_sampling(&self, open: &mut Vec<OpenCase>, spent: Spent) {
        let optional = open.iter().filter(|case| case.question.optional).count();
        let are_many = optional * OPTIONAL_CASES_FOR_AN_OPEN_ONE > self.optional_cases;
        let part = if are_many { FOR_MANY_OPTIONAL_CASES } else { FOR_A_FEW_OPTIONAL_CASES };
        if spent.elapsed >= self.usual_end.mul_f64(part) {
            open.retain(|case| !case.question.optional || case.is_beyond() || case.runs_lacking() > 0);
        }
        open.retain(|case| case.assessment.is_none_or(|it| self.is_within_reach(&it, spent)));
    }

    /// An interval narrows with the root of the time, so its width now says what it will be at the end.
    fn is_within_reach(&self, assessment: &Assessment, spent: Spent) -> bool {
        let Interval { estimate, lower, upper } = assessment.interval;
        let is_usual_time = spent.elapsed < self.usual_end;
        match assessment.decision {
            _ if assessment.is_drowned_by_waits => spent.elapsed < self.usual_end / 3,
            // With a `max_time` of the user's, there is no time beyond the usual.
            _ if self.end == self.usual_end => true,
            Decision::Rising => is_usual_time,
            Decision::NeedsLongProcess => spent.elapsed < self.end / 2,
            Decision::NeedsWholeRuns | Decision::NeedsPageFaults => true,
            _ if is_usual_time || assessment.processes < PROCESSES_FOR_A_FORECAST || assessment.runs_lacking() > 0 => {
                true
            }
            _ => {
                let width = if assessment.is_beyond { estimate / lower } else { upper / estimate }.ln();
                let distance = (estimate / assessment.limit).ln().abs() + BENEFIT_OF_THE_DOUBT * width;
                width.is_finite() && distance > width * spent.elapsed.div_duration_f64(self.end).sqrt()
            }
        }
    }

    /// `None` ends the sampling.
    pub fn next(&mut self, costs: Costs, spent: Spent, open: &[OpenCase]) -> Option<Round> {
        let left = self.end.saturating_sub(spent.elapsed);
        let next = match self.stopping {
            Stopping::AfterSurvey => self.of_survey(costs),
            Stopping::AfterRuns(runs) => self.part_of(runs, costs, spent, open, left),
            Stopping::WhenDecided if self.rounds == 0 => Some(self.first(costs, open, left)),
            Stopping::WhenDecided => self.until_decided(costs, spent, open, left),
        }?;
        let least_cost = costs.run + if next.fresh_process { costs.process } else { Duration::ZERO };
        let fits = self.rounds == 0 || self.stopping == Stopping::AfterSurvey || left > least_cost;
        // Without a second process a plain failure would end undecided, so that one may overrun.
        let is_unconfirmed = spent.processes == 1 && open.iter().any(OpenCase::is_beyond);
        let confirmation = || Round::in_fresh_process(spent.runs.max(1), self.usual_end / 4);
        let round = if fits { next } else { is_unconfirmed.then(confirmation)? };
        self.rounds += 1;
        Some(round)
    }

    fn most_runs_for_a_bound(&self) -> usize {
        self.runs_for_a_bound.iter().copied().max().unwrap_or(0)
    }

    /// The first process is long. Later ones can be short, so this one must show what the model is like with some age.
    fn first(&self, costs: Costs, open: &[OpenCase], left: Duration) -> Round {
        let runs =
            if open.is_empty() { RUNS_FOR_A_REPORT } else { self.most_runs_for_a_bound().max(costs.long_process) };
        // A tail that is far too high shows in fewer runs, and then a second process should have time.
        let deadline = match costs.compares {
            true => (costs.run * 2 * LEAST_RUNS_IN_A_PROCESS as u32).max(left / 3),
            false => (costs.run * 2 * RUNS_FOR_A_REPORT as u32).max(self.usual_end / 6),
        };
        let (most_runs, deadline) = (costs.room.max(runs), deadline.min(left));
        Round { fresh_process: false, runs, most_runs, fill: FIRST_FILL, deadline }
    }

    fn until_decided(&self, costs: Costs, spent: Spent, open: &[OpenCase], left: Duration) -> Option<Round> {
        let lacking = open.iter().map(OpenCase::runs_lacking).max()?;
        let may_stay =
            |case: &OpenCase| case.is(Decision::Rising) || (spent.processes == 1 && case.is(Decision::NeedsRuns));
        let long = open.iter().filter(|case| case.is(Decision::NeedsLongProcess) || case.is(Decision::NeedsWholeRuns));
        let long = long.filter_map(|case| Some(case.assessment?.long_process.max(case.runs_lacking()))).max();
        let is_rising = open.iter().any(|case| case.is(Decision::Rising));
        Some(if open.iter().all(may_stay) && is_rising {
            // A trend would start over in another process, so this one goes on for as many runs again.
            let runs = lacking.max(spent.runs.min(FULL_PROCESSES / 4 * costs.room));
            Round::in_same_process(runs, self.usual_end.saturating_sub(spent.elapsed))
        } else if open.iter().all(may_stay) {
            // No process's bias could fail these cases, so they get their runs where those are cheap.
            Round::in_same_process(lacking, left)
        } else if let Some(runs) = long {
            Round::in_fresh_process(runs, left / 2)
        } else {
            self.short_process(costs, spent, open, left)
        })
    }

    /// It samples for as long as its start took, or twice that without a baseline. Ten of them should fit the usual time.
    fn short_process(&self, costs: Costs, spent: Spent, open: &[OpenCase], left: Duration) -> Round {
        let needs_runs = open.iter().any(|case| case.question.statistic.is_some());
        let allowed = (self.usual_end / PROCESSES_FOR_A_FORECAST as u32).saturating_sub(costs.process);
        let wanted = costs.process * if costs.compares { 1 } else { 2 };
        let fill = if needs_runs { wanted.min(allowed.max(costs.process / 2)) } else { Duration::ZERO };
        let has_room = spent.runs < FULL_PROCESSES * costs.room || open.iter().any(|case| case.runs_lacking() > 0);
        let room = if has_room { costs.room } else { costs.room / PART_OF_A_FULL_PROCESS };
        let (runs, deadline) = (LEAST_RUNS_IN_A_PROCESS, left.saturating_sub(costs.process));
        Round { fresh_process: true, runs, most_runs: room.max(runs), fill, deadline }
    }

    /// A fixed number of runs is shared among processes, unless the first shows no need for more.
    fn part_of(&self, runs: usize, costs: Costs, spent: Spent, open: &[OpenCase], left: Duration) -> Option<Round> {
        let Some(remaining) = runs.checked_sub(spent.runs).filter(|remaining| *remaining > 0) else {
            // A process gives one `first_run`, which may need more processes than the runs were shared among.
            let lacks_starts = open.iter().any(|case| case.question.statistic.is_none() && case.runs_lacking() > 0);
            return lacks_starts.then(|| Round::in_fresh_process(0, left));
        };
        let processes = (runs / 10).clamp(2, 8);
        let needs_no_process = |case: &OpenCase| case.is(Decision::NeedsRuns) || case.is(Decision::Rising);
        Some(if self.rounds == 0 {
            let for_stalls = if costs.compares { costs.long_process.min(runs / 2) } else { 0 };
            Round::in_same_process(remaining.div_ceil(processes).max(for_stalls), left)
        } else if spent.processes == 1 && open.iter().all(needs_no_process) {
            Round::in_same_process(remaining, left)
        } else {
            let long = open.iter().filter(|case| costs.compares && case.is(Decision::NeedsLongProcess));
            let long = long.filter_map(|case| Some(case.assessment?.long_process)).filter(|runs| *runs <= remaining);
            let equal_part = remaining.div_ceil(processes.saturating_sub(self.rounds).max(1));
            Round::in_fresh_process(long.fold(equal_part, usize::max), left)
        })
    }

    /// For `--record`. Any two of its processes together have the runs that a bound needs.
    fn of_survey(&self, costs: Costs) -> Option<Round> {
        let runs = SURVEY_RUNS.max(self.most_runs_for_a_bound() / 2);
        (self.rounds < SURVEY_PROCESSES).then(|| Round {
            fresh_process: self.rounds > 0,
            runs,
            most_runs: costs.room.max(runs),
            fill: SURVEY_FILL,
            deadline: self.end / SURVEY_PROCESSES as u32,
        })
    }

    /// Whether sampling ended because no more of it was allowed, and not because more would not have helped.
    pub fn is_out_of_time(&self, costs: Costs, spent: Spent) -> bool {
        spent.elapsed + costs.process + costs.run >= self.end
    }
}
