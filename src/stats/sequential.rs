//! The one sampling loop. The gate, recording and the simulations differ only in their `Sampler`,
//! their `Design` and how they judge.

use std::time::Duration;

use super::schedule::{OpenCases, Schedule};
use super::{Assessment, Costs, Round, Spent, Statistic, Stopping};

/// A survey decides nothing, and only needs runs enough to place its percentiles.
const SURVEY_RISK: f64 = 0.01;

/// Where samples come from, and where they are kept.
pub trait Sampler {
    type Error;

    /// Readies the first process.
    fn begin(&mut self) -> Result<Costs, Self::Error>;

    fn sample(&mut self, round: Round, open_cases: usize) -> Result<(), Self::Error>;

    fn spent(&self) -> Spent;
}

/// What the loop must know of a case.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// `None` where a process gives one sample, so that no number of runs helps.
    pub statistic: Option<Statistic>,
    pub on_total: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub confidence: f64,
    pub stopping: Stopping,
    /// `None` is "auto".
    pub max_time: Option<Duration>,
}

pub struct Conclusion<Answer> {
    /// For each question, unless it never got a sample.
    pub answers: Vec<Option<Answer>>,
    pub max_time: Duration,
}

impl Design {
    /// α for each question, by Bonferroni's inequality: see "Risk" in docs/method.md.
    fn risks(&self, questions: &[Question]) -> Vec<f64> {
        if self.stopping == Stopping::AfterSurvey {
            return vec![SURVEY_RISK; questions.len()];
        }
        // An interval has two sides, and each is the nearer of two bounds.
        let for_each_bound = (1.0 - self.confidence) / (4 * self.stopping.looks()) as f64;
        let on_total = questions.iter().filter(|question| question.on_total).count();
        let on_parts = questions.len() - on_total;
        // The total keeps half to itself, so that budgeting more layers does not blunt it.
        let for_each_group = if on_total > 0 && on_parts > 0 { for_each_bound / 2.0 } else { for_each_bound };
        let group_size = |question: &Question| if question.on_total { on_total } else { on_parts };
        questions.iter().map(|question| for_each_group / group_size(question) as f64).collect()
    }
}

/// Samples in rounds, and after each one calls `judge` with the risk for each question. With no
/// questions, there is still one round.
pub fn sample_sequentially<S: Sampler, Answer: AsRef<Assessment>>(
    sampler: &mut S,
    design: Design,
    questions: &[Question],
    judge: impl Fn(&S, &[f64]) -> Vec<Option<Answer>>,
) -> Result<Conclusion<Answer>, S::Error> {
    let risks = design.risks(questions);
    let needs =
        questions.iter().zip(&risks).filter_map(|(question, risk)| Some(question.statistic?.runs_needed(*risk)));
    let mut schedule = Schedule::new(design.stopping, design.max_time, needs.max().unwrap_or(0), sampler.begin()?);
    let mut answers: Vec<Option<Answer>> = questions.iter().map(|_| None).collect();
    let assessment = |answer: &Option<Answer>| answer.as_ref().map(|answer| *answer.as_ref());
    let is_final = |assessment: &Option<Assessment>| assessment.is_some_and(|it| it.decision.is_final());
    loop {
        let open = OpenCases(answers.iter().map(assessment).filter(|it| !is_final(it)).collect());
        let Some(round) = schedule.next(sampler.spent(), &open) else { break };
        sampler.sample(round, open.0.len())?;
        for (answer, latest) in answers.iter_mut().zip(judge(sampler, &risks)) {
            // Every look is paid for, so a final answer gives way only to a later final one.
            let stands = design.stopping == Stopping::WhenDecided && is_final(&assessment(answer));
            if !stands || is_final(&assessment(&latest)) {
                *answer = latest;
            }
        }
    }
    Ok(Conclusion { answers, max_time: schedule.max_time })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_risks_of_all_bounds_and_looks_add_up_to_the_confidence() {
        let question = |on_total| Question { statistic: Some(Statistic::P50), on_total };
        for (stopping, looks) in [(Stopping::WhenDecided, 12.0), (Stopping::AfterRuns(50), 1.0)] {
            let design = Design { confidence: 0.99, stopping, max_time: None };
            let risks = design.risks(&[true, false, false, false].map(question));
            assert!((4.0 * looks * risks.iter().sum::<f64>() - 0.01).abs() < 1e-12);
            assert!((risks[0] / risks[1] - 3.0).abs() < 1e-12);
        }
    }
}
