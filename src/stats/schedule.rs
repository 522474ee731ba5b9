//! How much to sample next, and in which process. The rules are those of "The schedule" in
//! docs/method.md, by number.

use std::time::Duration;

use super::terms::MAX_LOOKS;
use super::{Assessment, Costs, Decision, Design, Question, Round, Spent, Statistic, Stopping, Terms, spells};

/// The looks that the first process may have to itself.
const LOOKS_IN_FIRST_PROCESS: usize = 3;
/// Cases that may stay undecided, and look harmless, keep the sampling going for this part of `max_time`,
/// and for the second while more than one in so many of them are open.
const FOR_OPTIONAL_CASES: [f64; 2] = [0.2, 0.6];
const OPTIONAL_CASES_FOR_AN_OPEN_ONE: usize = 10;
/// More than are lacking, since a spell's length in runs moves with their median.
const RUNS_TO_SPARE: f64 = 1.15;
/// With no case to say how many runs are needed, the report gets this many.
const RUNS_FOR_A_REPORT: usize = 24;
/// A fast model fills this time even when it has its runs, so that they span more than an instant.
const FIRST_FILL: Duration = Duration::from_millis(100);
/// The first process runs for at least this many assumed spells.
const FIRST_SPELLS: f64 = 3.0;
const LEAST_RUNS_IN_A_PROCESS: usize = 4;
/// A fresh process samples for this many times as long as its start took, and longer where runs count for more.
const STAY: f64 = 2.0;
const LONG_STAY: f64 = 3.0;
/// With fewer processes, Student's quantile grows faster than their runs make up for. Stays shrink to fit this many.
const PROCESSES_FOR_LAYOUTS: u32 = 10;
/// No stay shrinks below this part of its start.
const SHORTEST_STAY: f64 = 0.5;
/// All the processes together keep no more runs than this many full ones, unless a case needs them.
const FULL_PROCESSES: usize = 12;
const AUTO_TIME: Duration = Duration::from_secs(30);
const LONGEST_AUTO_TIME: Duration = Duration::from_secs(600);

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

    fn is(&self, decision: Decision) -> bool {
        self.assessment.is_some_and(|it| it.decision == decision)
    }
}

fn runs_lacking(open: &[OpenCase]) -> usize {
    open.iter().map(OpenCase::runs_lacking).max().unwrap_or(0)
}

/// Fresh processes, one after another, until the next look.
#[derive(Clone, Copy)]
struct Relay {
    /// The look comes when both this time and these runs are spent.
    until: (Duration, usize),
    /// How long each samples, over how long it took to start.
    stay: f64,
    /// What each may take of the time, start included.
    allowance: Duration,
}

impl Relay {
    /// One of rule 6's processes.
    fn visit(self, costs: Costs, left: Duration) -> Round {
        let allowed = self.allowance.saturating_sub(costs.process).max(costs.process.mul_f64(SHORTEST_STAY));
        let (runs, fill) = (LEAST_RUNS_IN_A_PROCESS, costs.process.mul_f64(self.stay).min(allowed));
        let deadline = left.saturating_sub(costs.process);
        Round { fresh_process: true, runs, most_runs: costs.room.max(runs), fill, deadline }
    }
}

pub struct Schedule {
    pub max_time: Duration,
    /// When sampling ends, which is `max_time` unless the first process took over half of that to start.
    end: Duration,
    stopping: Stopping,
    /// The most that any case needs for a bound.
    runs_for_a_bound: usize,
    optional_cases: usize,
    /// The look that comes next, from 1.
    look: usize,
    relay: Option<Relay>,
}

impl Schedule {
    /// `spent` is what the first process took to get ready.
    pub fn new(
        design: Design,
        questions: &[Question],
        terms: &[Terms],
        clusters: &[f64],
        costs: Costs,
        spent: Spent,
    ) -> Self {
        let most = |runs: &dyn Fn(Statistic, &Terms, f64) -> usize| {
            let each = questions.iter().zip(terms).zip(clusters);
            each.filter_map(|((question, terms), cluster)| Some(runs(question.statistic?, terms, *cluster))).max()
        };
        let runs_for_a_bound =
            most(&|statistic, terms, cluster| statistic.clustered_runs_needed(terms.risk, cluster)).unwrap_or(0);
        let for_spells = most(&|statistic, terms, cluster| {
            let at_half_the_limit = spells::hidden_part(statistic, 1.0, 2.0);
            spells::runs_to_meet(
                at_half_the_limit,
                spells::assumed_spell(statistic, costs.call).max(cluster),
                terms.spell_risks[1],
            )
        });
        // Twice the runs: with just those needed, the slowest of them is the upper bound.
        let time_for = |runs: usize| {
            let time = spent.elapsed + costs.run.saturating_mul(2 * runs as u32) + costs.process * 4;
            time.clamp(AUTO_TIME, LONGEST_AUTO_TIME)
        };
        let max_time = design.max_time.unwrap_or_else(|| match design.stopping {
            Stopping::WhenDecided => time_for(runs_for_a_bound.max(for_spells.unwrap_or(0))),
            Stopping::AfterRuns(runs) => time_for(runs),
            Stopping::AfterSurvey => LONGEST_AUTO_TIME,
        });
        let end = max_time.max(spent.elapsed + max_time / 2);
        let optional_cases = questions.iter().filter(|question| question.optional).count();
        Self { max_time, end, stopping: design.stopping, runs_for_a_bound, optional_cases, look: 0, relay: None }
    }

    pub fn keep_those_worth_sampling(&self, open: &mut Vec<OpenCase>, spent: Spent) {
        let optional = open.iter().filter(|case| case.question.optional).count();
        let are_many = optional * OPTIONAL_CASES_FOR_AN_OPEN_ONE > self.optional_cases;
        if spent.elapsed >= self.max_time.mul_f64(FOR_OPTIONAL_CASES[usize::from(are_many)]) {
            open.retain(|case| !case.question.optional || case.is_beyond() || case.runs_lacking() > 0);
        }
    }

    /// The first round before the next look. `None` ends the sampling.
    pub fn after_a_look(&mut self, costs: Costs, spent: Spent, open: &[OpenCase]) -> Option<Round> {
        (self.look, self.relay) = (self.look + 1, None);
        let left = self.end.saturating_sub(spent.elapsed);
        let next = match self.stopping {
            Stopping::AfterSurvey => return self.of_survey(costs),
            Stopping::AfterRuns(runs) => self.part_of(runs, spent, open, left),
            Stopping::WhenDecided if self.look == 1 => Some(self.first(costs, open, left)),
            Stopping::WhenDecided => self.until_decided(costs, spent, open, left),
        }?;
        if self.look == 1 || left > costs.run + if next.fresh_process { costs.process } else { Duration::ZERO } {
            return Some(next);
        }
        // Rule 2. Without its confirmation a plain failure would end undecided, so this may overrun.
        let unconfirmed = spent.processes == 1 && open.iter().any(|case| case.is(Decision::Suspect));
        unconfirmed.then(|| confirmation(costs, spent, open, self.max_time / 4))
    }

    /// A further round before the same look.
    pub fn before_a_look(&self, costs: Costs, spent: Spent) -> Option<Round> {
        let relay @ Relay { until: (time, runs), .. } = self.relay?;
        let left = self.end.saturating_sub(spent.elapsed);
        let wants_more = spent.runs < runs || (spent.elapsed < time && spent.runs < FULL_PROCESSES * costs.room);
        (wants_more && left > costs.process + costs.run).then(|| relay.visit(costs, left))
    }

    fn until_decided(&mut self, costs: Costs, spent: Spent, open: &[OpenCase], left: Duration) -> Option<Round> {
        let may_stay = spent.processes == 1 && self.look <= LOOKS_IN_FIRST_PROCESS;
        let all = |holds: &dyn Fn(&OpenCase) -> bool| open.iter().all(holds);
        let is_suspect = |case: &OpenCase| case.is(Decision::Suspect);
        let awaits_confirmation = all(&is_suspect) || (spent.processes == 1 && open.iter().any(is_suspect));
        if open.is_empty() || self.look > MAX_LOOKS {
            // Rule 3.
            None
        } else if all(&|case| case.is(Decision::Rising) || (may_stay && case.is(Decision::NeedsRuns))) {
            Some(extension(costs, spent, open, left))
        } else if awaits_confirmation && self.look < MAX_LOOKS {
            Some(confirmation(costs, spent, open, left / 2))
        } else {
            Some(self.more_processes(costs, spent, open, left))
        }
    }

    /// Rule 1: enough runs for every case to have a bound.
    fn first(&self, costs: Costs, open: &[OpenCase], left: Duration) -> Round {
        // Later processes can be short, so this one must show what the model is like with some age.
        let to_age = (FIRST_SPELLS * spells::assumed_spell(Statistic::P50, costs.call)) as usize;
        let runs = if open.is_empty() { RUNS_FOR_A_REPORT } else { self.runs_for_a_bound.max(to_age) };
        // A tail that is far too high shows in fewer, and then a second process should have time.
        let deadline = (costs.run * 2 * RUNS_FOR_A_REPORT as u32).max(left / 6).min(left);
        Round { fresh_process: false, runs, most_runs: costs.room.max(runs), fill: FIRST_FILL, deadline }
    }

    /// Rule 6. Each look comes the same factor later than the last, and the final one at the end.
    fn more_processes(&mut self, costs: Costs, spent: Spent, open: &[OpenCase], left: Duration) -> Round {
        let looks_left = (MAX_LOOKS + 1 - self.look) as f64;
        let factor = self.end.div_duration_f64(spent.elapsed).clamp(1.0, 1e6).powf(1.0 / looks_left);
        let until = (spent.elapsed.mul_f64(factor), spent.runs + runs_lacking(open));
        let is_median = |case: &OpenCase| case.question.statistic.is_none_or(|it| it == Statistic::P50);
        let are_medians = open.iter().all(is_median);
        let stay = match are_medians && !costs.runs_scatter {
            _ if open.iter().all(|case| case.question.statistic.is_none()) => 0.0,
            true => STAY,
            false => LONG_STAY,
        };
        let needs_layouts = are_medians && costs.pairs_keep_a_layout;
        let allowance = if needs_layouts { self.max_time / PROCESSES_FOR_LAYOUTS } else { Duration::MAX };
        self.relay.insert(Relay { until, stay, allowance }).visit(costs, left)
    }

    /// Rule 7: a fixed number of runs is shared among processes, unless the first shows no need for more.
    fn part_of(&self, runs: usize, spent: Spent, open: &[OpenCase], left: Duration) -> Option<Round> {
        let remaining = runs.checked_sub(spent.runs).filter(|remaining| *remaining > 0)?;
        let processes = (runs / 10).clamp(2, 8);
        let processes_to_come = (processes + 1).saturating_sub(self.look).max(1);
        let needs_no_process = |case: &OpenCase| case.is(Decision::NeedsRuns) || case.is(Decision::Rising);
        Some(if self.look == 1 {
            Round::in_same_process(remaining.div_ceil(processes), left)
        } else if spent.processes == 1 && open.iter().all(needs_no_process) {
            Round::in_same_process(remaining, left)
        } else {
            Round::in_fresh_process(remaining.div_ceil(processes_to_come), left)
        })
    }

    /// Rule 8: any two processes together have the runs that a bound needs.
    fn of_survey(&self, costs: Costs) -> Option<Round> {
        let runs = SURVEY_RUNS.max(self.runs_for_a_bound / 2);
        (self.look <= SURVEY_PROCESSES).then(|| Round {
            fresh_process: self.look > 1,
            runs,
            most_runs: costs.room.max(runs),
            fill: SURVEY_FILL,
            deadline: self.max_time / SURVEY_PROCESSES as u32,
        })
    }
}

/// Rule 4: more runs where they are cheap, since no process's bias could fail these cases. A trend
/// would start over in another process.
fn extension(costs: Costs, spent: Spent, open: &[OpenCase], left: Duration) -> Round {
    let lacking = runs_lacking(open);
    let runs = if open.iter().any(|case| case.is(Decision::Rising)) {
        lacking.max(spent.runs.min(FULL_PROCESSES / 4 * costs.room))
    } else if open.iter().all(|case| case.runs_lacking() > 0) {
        lacking
    } else {
        lacking.max(spent.runs / 2).max(1)
    };
    Round::in_same_process(runs, left)
}

/// Rule 5: a second opinion on a failure. It is as long as the first, since a model may be slow only with age.
/// Further ones are longer, so that the runs of each process's youth count for less.
fn confirmation(costs: Costs, spent: Spent, open: &[OpenCase], deadline: Duration) -> Round {
    let after = |longest: usize| if spent.processes == 1 { longest } else { longest.max(costs.room.min(2 * longest)) };
    let runs = |case: &OpenCase| match case.assessment {
        Some(it) if it.decision == Decision::Suspect => after(it.longest_process).max(case.runs_lacking()),
        // Other medians lack about as many, and are spared a round of their own.
        _ if case.question.statistic == Some(Statistic::P50) => case.runs_lacking(),
        _ => 0,
    };
    Round::in_fresh_process(open.iter().map(runs).fold(1, usize::max), deadline)
}
