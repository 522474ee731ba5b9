//! The message of a budget that was measured.

use std::time::Duration;

use super::Message;
use super::comparison::Comparison;
use crate::baseline::About;
use crate::display::{self, percent, plural};
use crate::judge::{Judgement, question};
use crate::measure::Measured;
use crate::model::Deviation;
use crate::plan::Budget;
use crate::profile::{Metric, ProfileSpec, Subject};
use crate::quantity::{Nanos, Quantity};
use crate::report::Verdict;
use crate::stats::{Decision, Statistic};

/// A measured figure, spelt as in every table.
fn measured(figure: Quantity) -> String {
    if let Quantity::Fraction(part) = figure { display::share(part.0) } else { figure.to_string() }
}

pub(super) struct Wording<'a> {
    pub spec: &'a ProfileSpec,
    pub measured: &'a Measured,
    pub baseline: &'a About,
    pub comparison: Option<&'a Comparison<'a>>,
    pub budget: Budget<'a>,
    pub verdict: Verdict,
}

impl Wording<'_> {
    fn subject(&self) -> String {
        let name = self.budget.subject.name();
        match (self.budget.subject, self.measured.inspection.structure.declared.get(name)) {
            (Subject::Total, _) => self.spec.name.clone(),
            (Subject::Layer(_), Some(class)) if !class.is_empty() => format!("{name} ({class})"),
            _ => name.to_owned(),
        }
    }

    pub fn counted(&self, value: u64) -> Message {
        let (metric, limit) = (self.budget.metric, self.budget.limit.value.number());
        let (verb, noun) = match metric {
            Metric::Macs => ("does", "MACs"),
            Metric::Flops => ("does", "FLOPs"),
            Metric::Params => ("has", "parameters"),
            _ => ("peaks at", "bytes"),
        };
        let standing = match self.verdict {
            Verdict::Pass => "within".to_owned(),
            _ => format!("{} over", percent(value as f64 / limit - 1.0)),
        };
        let (subject, value, limit) = (self.subject(), display::exact(value), display::exact(limit as u64));
        let mut message = Message::new(format!("{subject} {verb} {value} {noun}, {standing} its budget of {limit}"));
        if self.verdict != Verdict::Pass && metric != Metric::Memory {
            self.blame_size(&mut message, self.budget.limit.value);
        }
        message
    }

    pub fn deviates(&self, deviation: &Deviation) -> Message {
        let (name, limit) = (&self.spec.name, self.budget.limit.value);
        let standing = if self.verdict == Verdict::Pass { "within" } else { "over" };
        let mut message = Message::new(match deviation {
            Deviation::Relative { error, output } => {
                format!(
                    "{name}'s {output} is {}% from the baseline's, {standing} its {limit} budget",
                    display::number(100.0 * error.0)
                )
            }
            Deviation::Beyond(why) => format!("{name} is beyond any `output_error`: {why}"),
        });
        if self.verdict != Verdict::Pass {
            self.differences(&mut message);
            message.line("baseline", &self.baseline.label);
        }
        message
    }

    pub fn timed(&self, judgement: &Judgement, max_time: Duration) -> Message {
        let (assessment, loaded) = (judgement.assessment, &self.measured.loaded);
        let mut message = Message::new(self.headline(judgement));
        let interval = display::range(judgement.lower.map(measured), judgement.upper.map(measured));
        let samples = &self.measured.samples;
        let unit = match self.budget.metric {
            Metric::Slowdown => "pair",
            Metric::LoadTime => "load",
            Metric::Latency(_) | Metric::Throughput if samples.load.is_some() => "request",
            _ => "run",
        };
        let generations = (samples.deck.steps > 1 && !self.budget.metric.is_of_a_start())
            .then(|| format!(" of {}", plural(assessment.runs.div_ceil(samples.deck.steps), "generation")));
        let evidence = format!(
            "{}{} in {}",
            plural(assessment.runs, unit),
            generations.unwrap_or_default(),
            plural(assessment.processes, "process")
        );
        message.line(
            &format!("{} interval", self.spec.settings.confidence),
            format!("{interval}, from {evidence} on {}, {}", loaded.device, plural(loaded.threads, "thread")),
        );
        match self.verdict {
            Verdict::Pass => return message,
            Verdict::Inconclusive => message.line("why", self.why_undecided(judgement, max_time)),
            _ => {}
        }
        let written = self.budget.limit.value;
        if judgement.limit != written {
            message.line("calibration", format!("scaled the budget from {written} for this machine's speed"));
        }
        // Nothing is to blame for a figure that is within its limit.
        if self.verdict == Verdict::Inconclusive && !assessment.is_beyond {
            return message;
        }
        self.blame_scenario(&mut message, judgement.limit);
        match self.budget.metric {
            Metric::Slowdown => self.blame_slowdown(&mut message),
            Metric::FirstRun | Metric::LoadTime => {}
            _ => match judgement.tail(self.budget, self.measured).filter(|_| samples.load.is_none()) {
                Some(tail) => self.blame_tail(&mut message, tail),
                None => self.blame_size(&mut message, judgement.limit),
            },
        }
        message
    }

    fn headline(&self, judgement: &Judgement) -> String {
        let Judgement { estimate, limit, .. } = *judgement;
        if self.verdict == Verdict::Inconclusive {
            let (subject, metric) = (self.subject(), self.budget.metric.label());
            let side = if estimate.over(limit).0 > 1.0 { "above" } else { "below" };
            let estimate = measured(estimate);
            return format!(
                "undecided: the {metric} of {subject} reads {estimate}, not provably {side} its {limit} budget"
            );
        }
        let claim = match self.budget.metric {
            Metric::Latency(Statistic::P50) => format!("takes {estimate}"),
            Metric::Latency(Statistic::Mean) => format!("takes {estimate} on average"),
            Metric::Latency(statistic) => format!("takes {estimate} at {}", statistic.name()),
            Metric::FirstRun => format!("takes {estimate} on its first run"),
            Metric::LoadTime => format!("takes {estimate} to load"),
            Metric::Share => format!("takes {} of the model's time", measured(estimate)),
            Metric::Slowdown => format!(
                "is {} {} than the baseline",
                display::share(estimate.number().abs()),
                if estimate.number() < 0.0 { "faster" } else { "slower" }
            ),
            _ => format!("handles {estimate}"),
        };
        let excess = 100.0 * estimate.over(limit).increase().0;
        let standing = match (self.verdict, limit) {
            _ if judgement.negligible => "which adds less than `min_effect` to the total, against".to_owned(),
            (Verdict::Pass, _) => "within".to_owned(),
            (_, Quantity::Fraction(_)) => "over".to_owned(),
            (_, Quantity::Rate(_)) => format!("{:.0}% under", -excess),
            _ => format!("{excess:.0}% over"),
        };
        format!("{} {claim}, {standing} its {limit} budget", self.subject())
    }

    fn why_undecided(&self, judgement: &Judgement, max_time: Duration) -> String {
        let assessment = judgement.assessment;
        let (setting, allowance) = match self.spec.settings.samples {
            Some(samples) if assessment.runs >= samples => ("samples", samples.to_string()),
            _ => ("max_time", Nanos::from(max_time).to_string()),
        };
        if assessment.runs < assessment.runs_needed {
            let (statistic, needed) = (self.budget.metric.label(), plural(assessment.runs_needed, "run"));
            format!(
                "{statistic} needs at least {needed}, and a `{setting}` of {allowance} gave {}; raise it",
                assessment.runs
            )
        } else {
            match assessment.decision {
                Decision::Suspect => "a fresh process did not confirm it".to_owned(),
                Decision::Rising => {
                    "it keeps getting slower, and its latest runs are too close to the budget".to_owned()
                }
                Decision::NeedsQuiet => {
                    "it is within the budget only if all the time that its threads waited for a CPU is \
                    taken off; use fewer `threads` or callers, or a quieter machine"
                        .to_owned()
                }
                _ if self.is_left_open(judgement) => {
                    "it looks harmless, so it does not keep the sampling going".to_owned()
                }
                _ => format!("a `{setting}` of {allowance} was not enough; raise it, or give the budget more headroom"),
            }
        }
    }

    fn is_left_open(&self, judgement: &Judgement) -> bool {
        question(&self.budget).optional && !judgement.assessment.is_beyond
    }
}
