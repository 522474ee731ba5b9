//! The message of a budget that was measured.

use std::time::Duration;

use super::Message;
use super::comparison::Comparison;
use crate::model::{Deviation, Metric, Subject};
use crate::plan::Budget;
use crate::prepare::BaselineInfo;
use crate::profile::{Phase, ProfileSpec};
use crate::quantity::Quantity;
use crate::report::Verdict;
use crate::samples::Measured;
use crate::stats::Statistic;
use crate::util::display::{self, percent, plural};
use crate::verdict::Judgement;

pub(super) struct Wording<'a> {
    pub spec: &'a ProfileSpec,
    pub measured: &'a Measured,
    pub baseline: &'a BaselineInfo,
    pub comparison: Option<&'a Comparison<'a>>,
    pub budget: Budget<'a>,
    pub verdict: Verdict,
}

impl Wording<'_> {
    /// A figure, spelt as in every table. The items of a generation are tokens.
    pub(super) fn spelt(&self, figure: Quantity) -> String {
        match figure {
            Quantity::Rate(rate) if self.spec.scenario().phase().is_some() => display::token_rate(rate.0),
            _ => figure.to_string(),
        }
    }

    /// The same for one that was measured. A percentage then has one decimal.
    pub(super) fn reading(&self, figure: Quantity) -> String {
        if let Quantity::Fraction(part) = figure { display::share(part.0) } else { self.spelt(figure) }
    }

    /// What the budget's subject does in this time.
    fn takes(&self, time: Quantity) -> String {
        match self.spec.scenario().phase() {
            Some(Phase::Prefill) if *self.budget.subject == Subject::Total => {
                format!("has a time to first token of {time}")
            }
            Some(Phase::Prefill) => format!("takes {time} for the first token"),
            Some(Phase::Decode) => format!("takes {time} for each token"),
            None => format!("takes {time}"),
        }
    }

    pub(super) fn subject(&self) -> String {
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

    pub fn timed(&self, judgement: &Judgement, took: Duration, ran_out_of_time: bool) -> Message {
        let (assessment, loaded) = (judgement.assessment, &self.measured.loaded);
        let mut message = Message::new(self.headline(judgement));
        let [lower, upper] = [judgement.lower, judgement.upper].map(|end| end.map(|end| self.reading(end)));
        let interval = display::range(lower, upper);
        let samples = &self.measured.samples;
        let unit = match self.budget.metric {
            Metric::Slowdown => "pair",
            Metric::LoadTime => "load",
            Metric::Latency(_) | Metric::Throughput if samples.drive.times_include_queueing => samples.drive.noun,
            _ => "run",
        };
        let generations = (samples.schedule.steps > 1 && !self.budget.metric.is_of_a_start())
            .then(|| format!(" of {}", plural(assessment.runs.div_ceil(samples.schedule.steps), "generation")));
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
        if self.budget.metric == Metric::Slowdown {
            self.describe_stalls(&mut message, judgement);
        }
        match self.verdict {
            Verdict::Pass => return message,
            Verdict::Inconclusive => message.line("why", self.why_undecided(judgement, took, ran_out_of_time)),
            _ => {}
        }
        let written = self.budget.limit.value;
        if judgement.limit != written {
            message.line(
                "calibration",
                format!("scaled the budget from {} for this machine's speed", self.spelt(written)),
            );
        }
        // Nothing is to blame for a figure that is within its limit.
        if self.verdict == Verdict::Inconclusive && !assessment.is_beyond {
            return message;
        }
        self.blame_scenario(&mut message, judgement.limit);
        match self.budget.metric {
            Metric::Slowdown => self.blame_slowdown(&mut message),
            Metric::FirstRun | Metric::LoadTime => {}
            _ => match judgement.tail(self.budget, self.measured).filter(|_| samples.drive.times_parts()) {
                Some(tail) => self.blame_tail(&mut message, tail),
                None => self.blame_size(&mut message, judgement.limit),
            },
        }
        message
    }

    fn headline(&self, judgement: &Judgement) -> String {
        let Judgement { estimate, limit, .. } = *judgement;
        if self.verdict == Verdict::Inconclusive {
            return self.undecided_headline(judgement);
        }
        let claim = match self.budget.metric {
            Metric::Latency(Statistic::P50) => self.takes(estimate),
            Metric::Latency(Statistic::Mean) => format!("{} on average", self.takes(estimate)),
            Metric::Latency(statistic) => format!("{} at {}", self.takes(estimate), statistic.name()),
            Metric::FirstRun => format!("takes {estimate} on its first run"),
            Metric::LoadTime => format!("takes {estimate} to load"),
            Metric::Share => format!("takes {} of the model's time", self.reading(estimate)),
            Metric::Slowdown => format!(
                "is {} {} than the baseline{}",
                display::share(estimate.number().abs()),
                if estimate.number() < 0.0 { "faster" } else { "slower" },
                if judgement.basis.is_stream { " over a stream of calls" } else { "" }
            ),
            _ => match self.spec.scenario().phase() {
                Some(Phase::Prefill) => format!("reads its prompt at {}", self.spelt(estimate)),
                Some(Phase::Decode) => format!("generates {}", self.spelt(estimate)),
                None => format!("handles {estimate}"),
            },
        };
        if limit.number() < 0.0 {
            let (but, required) = (if self.verdict == Verdict::Pass { "and" } else { "but" }, percent(-limit.number()));
            return format!("{} {claim}, {but} its budget requires it to be {required} faster", self.subject());
        }
        let excess = 100.0 * estimate.over(limit).increase().0;
        let standing = match (self.verdict, limit) {
            _ if judgement.negligible => "which adds less than `min_effect` to the total, against".to_owned(),
            (Verdict::Pass, _) => "within".to_owned(),
            (_, Quantity::Fraction(_)) => "over".to_owned(),
            (_, Quantity::Rate(_)) => format!("{:.0}% under", -excess),
            _ => format!("{excess:.0}% over"),
        };
        format!("{} {claim}, {standing} its {} budget", self.subject(), self.spelt(limit))
    }
}
