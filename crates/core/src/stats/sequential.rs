//! The one sampling loop. The gate, recording and the simulations differ only in their `Sampler`,
//! their `Design` and how they judge.

use std::time::Duration;

use super::schedule::Schedule;
use super::{Assessment, Costs, Decision, Design, OpenCase, Question, Round, Spent, Stopping, Terms};

/// A look costs no risk, but it reads all the samples. So the next comes once the time has grown by this factor.
const BETWEEN_LOOKS: f64 = 1.08;

/// Where samples come from, and where they are kept.
pub trait Sampler {
    type Error;

    /// Readies the first process.
    fn begin(&mut self) -> Result<(), Self::Error>;

    fn sample(&mut self, round: Round, open: &[OpenCase]) -> Result<(), Self::Error>;

    /// As last measured.
    fn costs(&self) -> Costs;

    fn spent(&self) -> Spent;

    /// Whether more runs would do harm.
    fn must_stop(&self) -> bool {
        false
    }
}

pub struct Conclusion<Answer> {
    /// For each question, unless it never got a sample.
    pub answers: Vec<Option<Answer>>,
    pub took: Duration,
    /// Otherwise, any case that is still undecided was given up early.
    pub ran_out_of_time: bool,
}

/// Every look is paid for, so a final answer outlasts later doubt. A failure outlasts anything, or
/// one budget could turn another green by keeping the sampling going. A pass does not outlast bad news.
fn stands(earlier: &Assessment, latest: &Assessment) -> bool {
    match (earlier.decision, latest.decision) {
        (Decision::Fail, latest) => latest != Decision::Fail,
        (Decision::Pass, Decision::Pass | Decision::Rising) => false,
        (Decision::Pass, _) => !latest.is_beyond,
        _ => false,
    }
}

/// The latest answer to each question.
struct Answers<Answer>(Vec<Option<Answer>>);

impl<Answer: AsRef<Assessment>> Answers<Answer> {
    fn assessment(&self, index: usize) -> Option<Assessment> {
        self.0[index].as_ref().map(|answer| *answer.as_ref())
    }

    fn those(&self, are_final: bool) -> impl Iterator<Item = usize> {
        let is_final = |index: &usize| self.assessment(*index).is_some_and(|it| it.decision.is_final());
        (0..self.0.len()).filter(move |index| is_final(index) == are_final)
    }

    fn update(&mut self, asked: &[(usize, Terms)], latest: Vec<Option<Answer>>, stopping: Stopping) {
        for ((index, _), latest) in asked.iter().zip(latest) {
            let both = self.assessment(*index).zip(latest.as_ref()).filter(|_| stopping == Stopping::WhenDecided);
            if !both.is_some_and(|(earlier, latest)| stands(&earlier, latest.as_ref())) {
                self.0[*index] = latest;
            }
        }
    }
}

/// Samples in rounds. At each look, `judge` is given the questions to answer, by their index and with their terms.
/// With no questions, there is still one round.
pub fn sample_sequentially<S: Sampler, Answer: AsRef<Assessment>>(
    sampler: &mut S,
    design: Design,
    questions: &[Question],
    judge: impl Fn(&S, &[(usize, Terms)]) -> Vec<Option<Answer>>,
) -> Result<Conclusion<Answer>, S::Error> {
    let terms = design.terms(questions);
    sampler.begin()?;
    let mut schedule = Schedule::new(design, questions, &terms, sampler.costs(), sampler.spent());
    let mut answers = Answers(questions.iter().map(|_| None).collect());
    let look = |sampler: &S, answers: &mut Answers<Answer>, indices: Vec<usize>, is_last: bool| {
        let asked: Vec<_> = indices.into_iter().map(|index| (index, Terms { is_last, ..terms[index] })).collect();
        if !asked.is_empty() {
            answers.update(&asked, judge(sampler, &asked), design.stopping);
        }
    };
    // These were decided before the latest runs, and are judged once more before sampling ends.
    let mut decided_earlier = Vec::new();
    loop {
        let open_case = |index: usize| OpenCase {
            index,
            question: questions[index],
            runs_for_a_bound: schedule.runs_for_a_bound[index],
            assessment: answers.assessment(index),
        };
        let (mut open, spent) = (answers.those(false).map(open_case).collect(), sampler.spent());
        schedule.keep_those_worth_sampling(&mut open, spent);
        let must_stop = design.stopping == Stopping::WhenDecided && sampler.must_stop();
        let Some(mut round) = schedule.next(sampler.costs(), spent, &open).filter(|_| !must_stop) else {
            if decided_earlier.is_empty() {
                break;
            }
            look(sampler, &mut answers, std::mem::take(&mut decided_earlier), false);
            continue;
        };
        loop {
            sampler.sample(round, &open)?;
            let is_due = sampler.spent().elapsed >= spent.elapsed.mul_f64(BETWEEN_LOOKS);
            let may_repeat = round.fresh_process && !is_due && design.stopping == Stopping::WhenDecided;
            let Some(next) = may_repeat.then(|| schedule.next(sampler.costs(), sampler.spent(), &open)).flatten()
            else {
                break;
            };
            round = next;
        }
        decided_earlier = answers.those(true).collect();
        let undecided = answers.those(false).collect();
        look(sampler, &mut answers, undecided, false);
    }
    let undecided = answers.those(false).collect();
    look(sampler, &mut answers, undecided, true);
    let ran_out_of_time = schedule.is_out_of_time(sampler.costs(), sampler.spent());
    Ok(Conclusion { answers: answers.0, took: sampler.spent().elapsed, ran_out_of_time })
}
