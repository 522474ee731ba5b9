//! How a profile's `confidence` is shared among its cases: "Risk" in docs/method.md.

use std::time::Duration;

use super::Statistic;

/// The most times that growing samples are judged.
pub(super) const MAX_LOOKS: usize = 8;
/// The part of the risk that the first look has. A slow model is often decided by it, in as few runs as that allows.
const OF_FIRST_LOOK: f64 = 0.25;
/// The part that is kept for the cases that are open when sampling ends. The other looks share the rest.
const OF_THE_END: f64 = 0.25;
/// A survey decides nothing, and only needs runs enough to place its percentiles.
const SURVEY_RISK: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stopping {
    /// When every case is decided, or the time is up.
    WhenDecided,
    /// After this many runs.
    AfterRuns(usize),
    /// After a few equal processes, whatever they show. Recording takes its headroom from them.
    AfterSurvey,
}

/// What the loop must know of a case.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// `None` where a process gives one sample, so that no number of runs helps.
    pub statistic: Option<Statistic>,
    pub on_total: bool,
    /// Whether it may stay undecided without failing the run, unless it looks bad.
    pub optional: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub confidence: f64,
    pub stopping: Stopping,
    /// `None` is "auto".
    pub max_time: Option<Duration>,
}

/// On which one case is judged.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// α: the probability that one bound is wrong at one look.
    pub risk: f64,
    /// The probabilities that spells mislead the lower bound, and the upper, at any look.
    pub spell_risks: [f64; 2],
    /// Whether sampling is over, so that what only waits for more of it must settle for what there is.
    pub is_last: bool,
}

impl Design {
    /// By Bonferroni's inequality. `look` counts from 1.
    pub(super) fn terms(&self, questions: &[Question], look: usize, is_last: bool) -> Vec<Terms> {
        let on_total = questions.iter().filter(|question| question.on_total).count();
        let on_parts = questions.len() - on_total;
        // The total keeps half to itself, so that budgeting more layers does not blunt it.
        let groups = if on_total > 0 && on_parts > 0 { 2 } else { 1 };
        let of_look =
            if look == 1 { OF_FIRST_LOOK } else { (1.0 - OF_FIRST_LOOK - OF_THE_END) / (MAX_LOOKS - 1) as f64 };
        let of_look = match self.stopping {
            // The end judges the latest look's samples again, so its risk includes that look's.
            Stopping::WhenDecided if is_last => of_look + OF_THE_END,
            Stopping::WhenDecided => of_look,
            _ => 1.0,
        };
        let of_profile = 1.0 - self.confidence;
        let terms = |question: &Question| {
            let of_case = of_profile / (groups * if question.on_total { on_total } else { on_parts }) as f64;
            // An interval has two sides, and each is the nearer of two bounds.
            let risk = if self.stopping == Stopping::AfterSurvey { SURVEY_RISK } else { of_case * of_look / 4.0 };
            // Any case can turn a run red, but it is wrongly green only if the guilty one passes.
            Terms { risk, spell_risks: [of_case / 4.0, of_profile / 4.0], is_last }
        };
        questions.iter().map(terms).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_risks_of_all_bounds_and_looks_add_up_to_the_confidence() {
        let question = |on_total| Question { statistic: Some(Statistic::P50), on_total, optional: false };
        for (stopping, looks) in [(Stopping::WhenDecided, MAX_LOOKS), (Stopping::AfterRuns(50), 1)] {
            let design = Design { confidence: 0.99, stopping, max_time: None };
            let terms = (1..=looks)
                .flat_map(|look| design.terms(&[true, false, false, false].map(question), look, look == looks));
            let terms: Vec<Terms> = terms.collect();
            assert!((4.0 * terms.iter().map(|it| it.risk).sum::<f64>() - 0.01).abs() < 1e-12);
            assert!((terms[0].risk / terms[1].risk - 3.0).abs() < 1e-12);
        }
    }
}
