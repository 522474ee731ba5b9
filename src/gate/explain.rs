//! Puts each case's outcome into figures and words.

use std::time::Duration;

use super::cases::{Budget, Case};
use super::judge::Judgement;
use crate::display::{self, joined, percent, plural};
use crate::profile::{Fallback, Metric, Profile, Subject};
use crate::report::{self, Verdict, figure};
use crate::stats::{Decision, Statistic};

const LAYERS_NAMED: usize = 3;
/// A layer that added less than this part of what the worst one did is noise beside it.
const WORTH_NAMING: f64 = 0.05;

pub enum Outcome {
    /// The one case of a profile without budgets.
    Ran,
    Error(String),
    Skipped(String),
    Counted(u64),
    Timed {
        judgement: Option<Judgement>,
        max_time: Duration,
    },
}

pub struct Explainer<'a> {
    pub profile: &'a Profile,
    /// `None` if the model did not load.
    pub measured: Option<&'a report::Profile>,
    pub file: &'a str,
    pub html: Option<&'a str>,
}

/// A first line, and labelled lines below it.
struct Message(String);

impl Message {
    fn line(&mut self, label: &str, text: impl AsRef<str>) {
        if !text.as_ref().is_empty() {
            self.0 += &format!("\n  {label:<13} {}", text.as_ref());
        }
    }
}

fn unit(metric: Metric) -> &'static str {
    match metric {
        Metric::Latency(_) | Metric::FirstRun => "ns",
        Metric::Share | Metric::Slowdown => "fraction",
        Metric::Macs | Metric::Flops | Metric::Params => metric.key(),
        Metric::Memory => "bytes",
        Metric::Throughput => "items/s",
    }
}

impl Explainer<'_> {
    pub fn case(&self, case: &Case, outcome: Outcome) -> report::Case {
        let budget = case.budget.as_ref();
        let line = budget.map_or(self.profile.line, |budget| budget.limit.line);
        let mut result = report::Case {
            name: case.name.clone(),
            unit: budget.map(|budget| unit(budget.metric).to_owned()),
            limit: budget.map(|budget| budget.limit.value),
            profile: Some(self.profile.name.clone()),
            line: Some(line),
            ..report::Case::default()
        };
        let (verdict, mut message) = match (outcome, budget) {
            (Outcome::Error(cause), _) => (Verdict::Error, Message(format!("{}: {cause}", self.profile.name))),
            (Outcome::Skipped(reason), _) => (Verdict::Skipped, Message(reason)),
            (Outcome::Counted(value), Some(budget)) => self.counted(budget, value, &mut result),
            (Outcome::Timed { judgement: Some(judgement), max_time }, Some(budget)) => {
                self.timed(budget, judgement, max_time, &mut result)
            }
            (Outcome::Timed { judgement: None, .. }, Some(_)) => {
                let cause =
                    "every run was disturbed by other work on the machine; use fewer `threads`, or a quieter machine";
                (Verdict::Inconclusive, Message(cause.to_owned()))
            }
            _ => (Verdict::Pass, Message("the model runs; the profile has no budgets".to_owned())),
        };
        let part_of_a_comparison =
            budget.is_some_and(|budget| budget.metric == Metric::Slowdown && budget.subject != Subject::Total);
        result.verdict = verdict;
        result.failed = match verdict {
            Verdict::Inconclusive => self.profile.settings.inconclusive == Fallback::Fail && !part_of_a_comparison,
            _ => matches!(verdict, Verdict::Fail | Verdict::Error),
        };
        if result.failed {
            message.line(if budget.is_some() { "budget" } else { "profile" }, format!("{}:{line}", self.file));
            message.line("report", self.html.filter(|_| verdict != Verdict::Error).unwrap_or_default());
        }
        result.message = message.0;
        result
    }

    fn subject(&self, subject: &Subject) -> String {
        match subject {
            Subject::Total => self.profile.name.clone(),
            Subject::Op(kind) => kind.clone(),
            Subject::Layer(name) => match self.measured.and_then(|measured| measured.layer(name)) {
                Some(layer) if !layer.r#type.is_empty() => format!("{name} ({})", layer.r#type),
                _ => name.clone(),
            },
        }
    }

    fn counted(&self, budget: &Budget, value: u64, result: &mut report::Case) -> (Verdict, Message) {
        let (estimate, limit) = (value as f64, budget.limit.value);
        (result.estimate, result.lower, result.upper) = (Some(estimate), Some(estimate), Some(estimate));
        let (verb, noun) = match budget.metric {
            Metric::Macs => ("does", "MACs"),
            Metric::Flops => ("does", "FLOPs"),
            Metric::Params => ("has", "parameters"),
            _ => ("peaks at", "bytes"),
        };
        let standing =
            if estimate > limit { format!("{} over", percent(estimate / limit - 1.0)) } else { "within".to_owned() };
        let (subject, value, limit_text) =
            (self.subject(&budget.subject), display::exact(value), display::exact(limit as u64));
        let mut message = Message(format!("{subject} {verb} {value} {noun}, {standing} its budget of {limit_text}"));
        if estimate <= limit {
            return (Verdict::Pass, message);
        }
        match budget.metric {
            Metric::Memory => {}
            Metric::Params => {
                message.line("largest", self.largest(budget, |layer| layer.params.map(|it| it as f64), display::count))
            }
            _ => {
                message.line("most MACs", self.largest(budget, |layer| layer.macs.map(|it| it as f64), display::count))
            }
        }
        (Verdict::Fail, message)
    }

    fn timed(
        &self,
        budget: &Budget,
        judgement: Judgement,
        max_time: Duration,
        result: &mut report::Case,
    ) -> (Verdict, Message) {
        let Judgement { finding, limit, .. } = judgement;
        let interval = finding.interval;
        let open_below = if budget.metric == Metric::Slowdown { -1.0 } else { 0.0 };
        (result.limit, result.estimate) = (Some(limit), Some(interval.estimate));
        (result.lower, result.upper) =
            (Some(interval.lower).filter(|it| *it > open_below), Some(interval.upper).filter(|it| it.is_finite()));
        let verdict = match finding.decision {
            Decision::Pass => Verdict::Pass,
            Decision::Fail => Verdict::Fail,
            _ => Verdict::Inconclusive,
        };
        let mut message = Message(self.headline(budget, judgement, verdict));
        let setting =
            self.measured.map(|measured| format!(" on {}, {}", measured.device, plural(measured.threads, "thread")));
        let evidence = format!(
            "from {} in {}{}",
            plural(finding.runs, "run"),
            plural(finding.processes, "process"),
            setting.unwrap_or_default()
        );
        message.line(
            &format!("{} interval", percent(self.profile.settings.confidence)),
            format!("{}, {evidence}", result.interval()),
        );
        match verdict {
            Verdict::Pass => return (verdict, message),
            Verdict::Inconclusive => message.line("undecided", self.why_undecided(budget, judgement, max_time)),
            _ => {}
        }
        if limit != budget.limit.value {
            let written = figure(budget.limit.value, unit(budget.metric));
            message.line("calibration", format!("scaled the budget from {written} for this machine's speed"));
        }
        match budget.metric {
            Metric::Slowdown if budget.subject == Subject::Total => self.compare(&mut message),
            Metric::Slowdown | Metric::FirstRun => {}
            _ => message.line("slowest", self.largest(budget, report::Layer::median, display::duration)),
        }
        (verdict, message)
    }

    fn headline(&self, budget: &Budget, judgement: Judgement, verdict: Verdict) -> String {
        let (estimate, limit) = (judgement.finding.interval.estimate, judgement.limit);
        let show = |value| figure(value, unit(budget.metric));
        let claim = match budget.metric {
            Metric::Latency(Statistic::P50) => format!("takes {}", show(estimate)),
            Metric::Latency(Statistic::Mean) => format!("takes {} on average", show(estimate)),
            Metric::Latency(statistic) => format!("takes {} at {}", show(estimate), statistic.name()),
            Metric::FirstRun => format!("takes {} on its first run", show(estimate)),
            Metric::Share => format!("takes {} of the model's time", show(estimate)),
            Metric::Slowdown => format!(
                "is {:.1}% {} than the baseline",
                estimate.abs() * 100.0,
                if estimate < 0.0 { "faster" } else { "slower" }
            ),
            _ => format!("handles {}", show(estimate)),
        };
        let standing = match (verdict, budget.metric) {
            _ if judgement.negligible => "which adds less than `min_effect` to the total, against".to_owned(),
            (Verdict::Pass, _) => "within".to_owned(),
            (Verdict::Fail, Metric::Share | Metric::Slowdown) => "over".to_owned(),
            (Verdict::Fail, Metric::Throughput) => format!("{:.0}% under", 100.0 * (1.0 - estimate / limit)),
            (Verdict::Fail, _) => format!("{:.0}% over", 100.0 * (estimate / limit - 1.0)),
            _ => "which could not be told from".to_owned(),
        };
        format!("{} {claim}, {standing} its {} budget", self.subject(&budget.subject), show(limit))
    }

    fn why_undecided(&self, budget: &Budget, judgement: Judgement, max_time: Duration) -> String {
        let finding = judgement.finding;
        let (setting, allowance) = match self.profile.settings.samples {
            Some(samples) if finding.runs >= samples => ("samples", samples.to_string()),
            _ => ("max_time", display::duration(max_time.as_nanos() as f64)),
        };
        if finding.runs < finding.runs_needed {
            let (statistic, needed) = (budget.metric.label(), plural(finding.runs_needed, "run"));
            format!(
                "{statistic} needs at least {needed}, and a `{setting}` of {allowance} gave {}; raise it",
                finding.runs
            )
        } else if finding.decision == Decision::Suspect {
            "a fresh process did not confirm the failure".to_owned()
        } else {
            format!("a `{setting}` of {allowance} was not enough; raise it, or give the budget more headroom")
        }
    }

    /// The childless layers within the budget's subject that have the most of a figure.
    fn largest(
        &self,
        budget: &Budget,
        figure: impl Fn(&report::Layer) -> Option<f64>,
        show: fn(f64) -> String,
    ) -> String {
        let prefix = match &budget.subject {
            Subject::Total => String::new(),
            Subject::Layer(name) => format!("{name}."),
            Subject::Op(_) => return String::new(),
        };
        let leaves =
            self.measured.into_iter().flat_map(report::Profile::leaves).filter(|layer| layer.name.starts_with(&prefix));
        let mut ranked: Vec<_> =
            leaves.filter_map(|layer| Some((figure(layer).filter(|it| *it > 0.0)?, &layer.name))).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        joined(ranked.iter().take(LAYERS_NAMED).map(|(value, name)| format!("{name} {}", show(*value))), ", ")
    }

    fn compare(&self, message: &mut Message) {
        let Some(comparison) = self.measured.and_then(|measured| measured.baseline.as_ref()) else { return };
        let most = comparison.ranking.first().map_or(0.0, |culprit| culprit.added_ns);
        let culprits =
            comparison.ranking.iter().take(LAYERS_NAMED).filter(|it| it.added_ns >= WORTH_NAMING * most).map(
                |culprit| {
                    format!(
                        "{} +{}",
                        if culprit.name.is_empty() { "the model's own code" } else { &culprit.name },
                        display::duration(culprit.added_ns)
                    )
                },
            );
        message.line("time added by", joined(culprits, ", "));
        message.line("new layers", display::abridged(&comparison.added_layers));
        message.line("layers gone", display::abridged(&comparison.removed_layers));
        message.line("baseline", format!("{}, {}", comparison.source, display::duration(comparison.total.baseline_ns)));
    }
}
