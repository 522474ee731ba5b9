//! Runs the sampling loop, which is a sequential test. It takes a round of runs, makes an interim analysis of the
//! undecided cases, and repeats until the schedule has no further round. The gate, `--record` and the simulations all
//! use this one loop. They differ only in where their samples come from, in their stopping rule and in how they judge.

use std::time::Duration;

use super::assessment::{Assessment, Decision};
use super::design::{CaseSpec, SequentialTest, StoppingRule};
use super::risk::{AnalysisTerms, share_risk};
use super::round::{Costs, Round, Spent};
use super::schedule::{OpenCase, Schedule};

/// An interim analysis uses up no risk, but it takes time to read all the samples. So while new processes are being
/// started, the next analysis waits until the elapsed time has grown by this factor.
const TIME_GROWTH_BETWEEN_ANALYSES: f64 = 1.08;

/// A source of samples, which also keeps them.
pub trait Sampler {
    type Error;

    /// Gets the first process ready.
    fn begin(&mut self) -> Result<(), Self::Error>;

    /// Takes one round of runs. The `undecided` cases say which kinds of run are still needed.
    fn sample(&mut self, round: Round, undecided: &[OpenCase]) -> Result<(), Self::Error>;

    /// Returns what processes and runs cost, as last measured.
    fn costs(&self) -> Costs;

    /// Returns how much has been sampled so far.
    fn spent(&self) -> Spent;

    /// Returns whether more runs would do harm, as they would for a model that keeps ever more memory.
    fn must_stop(&self) -> bool {
        false
    }
}

/// The result of a sequential test. An `Answer` is an [`Assessment`] with whatever else the caller keeps of a case.
pub struct Conclusion<Answer> {
    /// The answer for each case, in the order of the cases. It is `None` for a case that never got a sample.
    pub answers: Vec<Option<Answer>>,
    /// The time that sampling took.
    pub took: Duration,
    /// Whether sampling used all of its time. If it did not, any case that is still undecided was given up early.
    pub ran_out_of_time: bool,
}

/// Samples in rounds until every case is decided or the schedule ends. With no cases, it still takes one round.
///
/// At each analysis, `judge` gets the index and the terms of the cases to judge. It returns an answer for each of them
/// in the same order, or `None` for one that has no samples.
pub fn sample_sequentially<S: Sampler, Answer: AsRef<Assessment>>(
    sampler: &mut S,
    design: SequentialTest,
    cases: &[CaseSpec],
    judge: impl Fn(&S, &[(usize, AnalysisTerms)]) -> Vec<Option<Answer>>,
) -> Result<Conclusion<Answer>, S::Error> {
    let terms = share_risk(&design, cases);
    let stops_when_decided = design.stopping == StoppingRule::WhenDecided;
    sampler.begin()?;
    let mut schedule = Schedule::new(design, cases, &terms, sampler.costs(), sampler.spent());
    let mut answers = Answers::new(terms, stops_when_decided);
    // These cases were decided before the latest runs were taken.
    let mut decided_earlier = Vec::new();

    loop {
        let spent = sampler.spent();
        let undecided = answers.undecided().into_iter().map(|index| OpenCase {
            index,
            spec: cases[index],
            runs_for_a_bound: schedule.runs_for_a_bound(index),
            assessment: answers.assessment(index),
        });
        let undecided = schedule.worth_sampling(undecided.collect(), spent);
        let must_stop = stops_when_decided && sampler.must_stop();

        match schedule.next_round(sampler.costs(), spent, &undecided) {
            Some(round) if !must_stop => {
                if stops_when_decided {
                    sample_until_analysis_is_due(sampler, &mut schedule, round, &undecided, spent)?;
                } else {
                    sampler.sample(round, &undecided)?;
                }
                decided_earlier = answers.decided();
                answers.analyse(answers.undecided(), Analysis::Interim, |asked| judge(sampler, asked));
            }
            // Before sampling ends, earlier verdicts are checked against all the runs, which can reopen a pass.
            _ if !decided_earlier.is_empty() => {
                answers.analyse(std::mem::take(&mut decided_earlier), Analysis::Interim, |asked| judge(sampler, asked));
            }
            _ => break,
        }
    }

    answers.analyse(answers.undecided(), Analysis::Final, |asked| judge(sampler, asked));
    let ran_out_of_time = schedule.is_out_of_time(sampler.costs(), sampler.spent());
    Ok(Conclusion { answers: answers.by_case, took: sampler.spent().elapsed, ran_out_of_time })
}

/// Takes `round`, and then further rounds until the next interim analysis is due. A round that continues the current
/// process is always analysed at once.
fn sample_until_analysis_is_due<S: Sampler>(
    sampler: &mut S,
    schedule: &mut Schedule,
    mut round: Round,
    undecided: &[OpenCase],
    at_last_analysis: Spent,
) -> Result<(), S::Error> {
    loop {
        sampler.sample(round, undecided)?;
        let is_due = sampler.spent().elapsed >= at_last_analysis.elapsed.mul_f64(TIME_GROWTH_BETWEEN_ANALYSES);
        if is_due || !round.fresh_process {
            return Ok(());
        }
        match schedule.next_round(sampler.costs(), sampler.spent(), undecided) {
            Some(next) => round = next,
            None => return Ok(()),
        }
    }
}

/// Whether more samples can still follow an analysis.
#[derive(Clone, Copy, PartialEq)]
enum Analysis {
    Interim,
    Final,
}

/// The current answer for each case.
struct Answers<Answer> {
    by_case: Vec<Option<Answer>>,
    /// The terms of each case's interim analyses.
    terms: Vec<AnalysisTerms>,
    /// Whether an interim verdict can outlast later analyses. With a fixed amount of sampling, only the latest counts.
    keeps_verdicts: bool,
}

impl<Answer: AsRef<Assessment>> Answers<Answer> {
    fn new(terms: Vec<AnalysisTerms>, keeps_verdicts: bool) -> Self {
        Self { by_case: terms.iter().map(|_| None).collect(), terms, keeps_verdicts }
    }

    fn assessment(&self, index: usize) -> Option<Assessment> {
        self.by_case[index].as_ref().map(|answer| *answer.as_ref())
    }

    fn is_decided(&self, index: usize) -> bool {
        self.assessment(index).is_some_and(|assessment| assessment.decision.is_final())
    }

    /// Returns the indices of the cases that have passed or failed.
    fn decided(&self) -> Vec<usize> {
        (0..self.by_case.len()).filter(|index| self.is_decided(*index)).collect()
    }

    /// Returns the indices of the cases that have no verdict.
    fn undecided(&self) -> Vec<usize> {
        (0..self.by_case.len()).filter(|index| !self.is_decided(*index)).collect()
    }

    /// Judges the cases at `indices`, and stores each new answer unless an earlier verdict stands.
    fn analyse(
        &mut self,
        indices: Vec<usize>,
        analysis: Analysis,
        judge: impl FnOnce(&[(usize, AnalysisTerms)]) -> Vec<Option<Answer>>,
    ) {
        if indices.is_empty() {
            return;
        }
        let with_terms = |index: &usize| {
            (*index, AnalysisTerms { is_final_analysis: analysis == Analysis::Final, ..self.terms[*index] })
        };
        let asked: Vec<_> = indices.iter().map(with_terms).collect();
        for (index, latest) in indices.into_iter().zip(judge(&asked)) {
            let keeps_earlier = match (self.assessment(index), &latest) {
                (Some(earlier), Some(latest)) => self.keeps_verdicts && verdict_stands(&earlier, latest.as_ref()),
                _ => false,
            };
            if !keeps_earlier {
                self.by_case[index] = latest;
            }
        }
    }
}

/// Returns whether the `earlier` assessment of a case is kept in place of the `latest` one.
///
/// A confidence sequence holds at every interim analysis, so a verdict stays valid if a later interval is wider. If
/// both assessments have the same verdict, the latest is used, since it rests on more runs.
fn verdict_stands(earlier: &Assessment, latest: &Assessment) -> bool {
    match (earlier.decision, latest.decision) {
        // A failure is final. Otherwise one budget could turn another green, just by keeping the sampling going.
        (Decision::Fail, latest) => latest != Decision::Fail,
        // A pass gives way to a trend, and to an estimate that has moved beyond the limit.
        (Decision::Pass, Decision::Pass | Decision::Rising) => false,
        (Decision::Pass, _) => !latest.is_beyond_limit,
        _ => false,
    }
}
