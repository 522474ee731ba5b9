//! The one sampling loop. The gate, recording and the simulations differ only in their `Sampler`,
//! their `Design` and how they judge.

use std::time::Duration;

use super::schedule::Schedule;
use super::{Assessment, Costs, Decision, Design, OpenCase, Question, Round, Spent, Stopping, Terms};

/// Where samples come from, and where they are kept.
pub trait Sampler {
    type Error;

    /// Readies the first process.
    fn begin(&mut self) -> Result<(), Self::Error>;

    fn sample(&mut self, round: Round, open: &[OpenCase]) -> Result<(), Self::Error>;

    /// As last measured.
    fn costs(&self) -> Costs;

    fn spent(&self) -> Spent;

    /// About how many runs make one independent sample for a question, once it has begun.
    fn cluster(&self, _question: usize) -> f64 {
        1.0
    }

    /// Whether more runs would do harm.
    fn must_stop(&self) -> bool {
        false
    }
}

pub struct Conclusion<Answer> {
    /// For each question, unless it never got a sample.
    pub answers: Vec<Option<Answer>>,
    pub max_time: Duration,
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

/// Samples in rounds, and at each look calls `judge` with the terms for each question. With no
/// questions, there is still one round.
pub fn sample_sequentially<S: Sampler, Answer: AsRef<Assessment>>(
    sampler: &mut S,
    design: Design,
    questions: &[Question],
    judge: impl Fn(&S, &[Terms]) -> Vec<Option<Answer>>,
) -> Result<Conclusion<Answer>, S::Error> {
    let mut terms = design.terms(questions, 1, false);
    sampler.begin()?;
    let clusters: Vec<f64> = (0..questions.len()).map(|index| sampler.cluster(index)).collect();
    let mut schedule = Schedule::new(design, questions, &terms, &clusters, sampler.costs(), sampler.spent());
    let mut answers: Vec<Option<Answer>> = questions.iter().map(|_| None).collect();
    let is_settled = |answer: &Option<Answer>| answer.as_ref().is_some_and(|it| it.as_ref().decision.is_final());
    let mut looks = 0;
    loop {
        let open = |index: usize| OpenCase {
            index,
            question: questions[index],
            runs_for_a_bound: questions[index]
                .statistic
                .map_or(0, |it| it.clustered_runs_needed(terms[index].risk, clusters[index])),
            assessment: answers[index].as_ref().map(|answer| *answer.as_ref()),
        };
        if design.stopping == Stopping::WhenDecided && sampler.must_stop() {
            break;
        }
        let spent = sampler.spent();
        let open = (0..questions.len()).filter(|index| !is_settled(&answers[*index])).map(open);
        let mut open: Vec<OpenCase> = open.collect();
        schedule.keep_those_worth_sampling(&mut open, spent);
        let Some(first) = schedule.after_a_look(sampler.costs(), spent, &open) else { break };
        sampler.sample(first, &open)?;
        while let Some(round) = schedule.before_a_look(sampler.costs(), sampler.spent()) {
            sampler.sample(round, &open)?;
        }
        looks += 1;
        terms = design.terms(questions, looks, false);
        for (answer, latest) in answers.iter_mut().zip(judge(sampler, &terms)) {
            let both = answer.as_ref().zip(latest.as_ref()).filter(|_| design.stopping == Stopping::WhenDecided);
            if !both.is_some_and(|(earlier, latest)| stands(earlier.as_ref(), latest.as_ref())) {
                *answer = latest;
            }
        }
    }
    if !answers.iter().all(is_settled) {
        terms = design.terms(questions, looks, true);
        let unsettled = answers.iter_mut().zip(judge(sampler, &terms)).filter(|(answer, _)| !is_settled(answer));
        unsettled.for_each(|(answer, last)| *answer = last);
    }
    Ok(Conclusion { answers, max_time: schedule.max_time })
}
