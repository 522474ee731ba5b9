//! The words for each metric: the headline that sets a measured figure against its limit, such as "resnet has
//! 11,689,512 parameters, within its budget of 12,000,000".
//!
//! Two `match`es here list every metric, so that the compiler asks for the words of a new one. A count gets its verb
//! and noun in `counted_message`, and joins the last arm of `timed_claim`. A timed metric does the reverse.

use super::measured_budget::MeasuredBudget;
use super::message::Message;
use crate::model::{Deviation, Metric};
use crate::profile::Phase;
use crate::quantity::{Fraction, Quantity};
use crate::stats::Statistic;
use crate::util::display::{self, bytes, percent, plural};
use crate::verdict::Judgement;

/// These are the messages of the metrics that have one exact value.
impl MeasuredBudget<'_> {
    /// Writes the whole message for a metric whose value is a whole number.
    pub(super) fn counted_message(&self, value: u64) -> Message {
        match self.budget.metric {
            Metric::Macs => self.count_message("does", value, "MACs"),
            Metric::Flops => self.count_message("does", value, "FLOPs"),
            Metric::Params => self.count_message("has", value, "parameters"),
            Metric::Memory => self.count_message("peaks at", value, "bytes"),
            Metric::Resident => self.resident_message(value),
            Metric::Growth => self.growth_message(value),
            Metric::GraphBreaks => self.compiler_message(format!("has {}", plural(value as usize, "graph break"))),
            Metric::Recompiles => {
                self.compiler_message(format!("is compiled again {}", plural(value as usize, "time")))
            }
            Metric::Latency(_)
            | Metric::Share
            | Metric::Slowdown
            | Metric::Drift
            | Metric::Throughput
            | Metric::FirstRun
            | Metric::LoadTime
            | Metric::OutputError => unreachable!("`{}` is not counted", self.budget.metric.key()),
        }
    }

    /// Writes "SUBJECT VERB VALUE NOUN, 5% over its budget of LIMIT", and under a failure the layers to look at.
    fn count_message(&self, verb: &str, value: u64, noun: &str) -> Message {
        let limit = self.budget.limit.value;
        let excess = value as f64 / limit.number() - 1.0;
        let relation = if self.passed() { "within".to_owned() } else { format!("{} over", percent(excess)) };
        let mut message = Message::new(format!(
            "{} {verb} {} {noun}, {relation} its budget of {}",
            self.subject_name(),
            display::exact(value),
            display::exact(limit.number() as u64)
        ));
        if !self.passed() {
            self.blame_absolute_limit(&mut message, limit);
        }
        message
    }

    fn resident_message(&self, peak: u64) -> Message {
        let claim = format!("needs a process that peaks at {} of memory", bytes(peak as f64));
        let mut message = self.process_memory_headline(&claim, peak);
        if let Some(Ok(resident)) = &self.measured.footprint.resident {
            let idle = bytes(resident.idle as f64);
            let loading = bytes(resident.loading_peak as f64);
            message.add_line(
                "the process",
                format!("held {idle} before the model, and at most {loading} while loading it"),
            );
        }
        message
    }

    fn growth_message(&self, bytes_a_run: u64) -> Message {
        let claim = format!("holds {} more memory after each run", bytes(bytes_a_run as f64));
        let mut message = self.process_memory_headline(&claim, bytes_a_run);
        if let Some(Ok(growth)) = &self.measured.footprint.growth {
            message.add_line("from", format!("{} in a process of its own, once warm", plural(growth.runs, "run")));
        }
        message
    }

    fn process_memory_headline(&self, claim: &str, value: u64) -> Message {
        let limit = self.budget.limit.value;
        let excess = Fraction(value as f64 / limit.number() - 1.0);
        let relation = if self.passed() { "within".to_owned() } else { format!("{excess} over") };
        Message::new(format!("{} {claim}, {relation} its {limit} budget", self.spec.name))
    }

    pub(super) fn output_error_message(&self, deviation: &Deviation) -> Message {
        let name = &self.spec.name;
        let limit = self.budget.limit.value;
        let relation = if self.passed() { "within" } else { "over" };
        let mut message = Message::new(match deviation {
            Deviation::Relative { error, output } => {
                let percentage = display::number(100.0 * error.0);
                format!("{name}'s {output} is {percentage}% from the baseline's, {relation} its {limit} budget")
            }
            Deviation::Unbounded(why) => format!("{name} is beyond any `output_error`: {why}"),
        });
        if !self.passed() {
            self.add_differences(&mut message);
            message.add_line("baseline", &self.baseline.label);
        }
        message
    }
}

/// These write the headline of a timed metric. `timed.rs` adds the lines below it.
impl MeasuredBudget<'_> {
    /// Writes "SUBJECT CLAIM, 5% over its LIMIT budget", for a case that passed or failed.
    pub(super) fn timed_headline(&self, judgement: &Judgement) -> String {
        let Judgement { estimate, limit, .. } = *judgement;
        let subject = self.subject_name();
        let claim = self.timed_claim(judgement);
        // A negative `slowdown` asks for a speed-up.
        if limit.number() < 0.0 {
            let conjunction = if self.passed() { "and" } else { "but" };
            let required = percent(-limit.number());
            return format!("{subject} {claim}, {conjunction} its budget requires it to be {required} faster");
        }
        let excess = 100.0 * estimate.ratio_to(limit).increase().0;
        let relation = match limit {
            _ if judgement.negligible => "which adds less than `min_effect` to the total, against".to_owned(),
            _ if self.passed() => "within".to_owned(),
            Quantity::Fraction(_) => "over".to_owned(),
            Quantity::Rate(_) => format!("{:.0}% under", -excess),
            Quantity::Time(_) | Quantity::Count(_) | Quantity::Bytes(_) => format!("{excess:.0}% over"),
        };
        format!("{subject} {claim}, {relation} its {} budget", self.format_limit(limit))
    }

    /// Says what was measured, in words that follow the subject's name, such as "takes 4.1 ms at p95".
    fn timed_claim(&self, judgement: &Judgement) -> String {
        let estimate = judgement.estimate;
        match self.budget.metric {
            Metric::Latency(Statistic::P50) => self.latency_claim(estimate),
            Metric::Latency(Statistic::Mean) => format!("{} on average", self.latency_claim(estimate)),
            Metric::Latency(statistic) => format!("{} at {}", self.latency_claim(estimate), statistic.name()),
            Metric::FirstRun => format!("takes {estimate} on its first run"),
            Metric::LoadTime => format!("takes {estimate} to load"),
            Metric::Share => format!("takes {} of the model's time", self.format_measured(estimate)),
            Metric::Slowdown | Metric::Drift => {
                let change = display::share(estimate.number().abs());
                let direction = if estimate.number() < 0.0 { "faster" } else { "slower" };
                let basis = if judgement.basis.is_stream { " over a stream of calls" } else { "" };
                let other = if self.budget.metric == Metric::Drift { &self.baseline.label } else { "the baseline" };
                format!("is {change} {direction} than {other}{basis}")
            }
            Metric::Throughput => match self.spec.scenario().phase() {
                Some(Phase::Prefill) => format!("reads its prompt at {}", self.format_measured(estimate)),
                Some(Phase::Decode) => format!("generates {}", self.format_measured(estimate)),
                None => format!("handles {estimate}"),
            },
            Metric::Macs
            | Metric::Flops
            | Metric::Params
            | Metric::Memory
            | Metric::OutputError
            | Metric::Resident
            | Metric::Growth
            | Metric::GraphBreaks
            | Metric::Recompiles => unreachable!("`{}` is not timed", self.budget.metric.key()),
        }
    }

    fn latency_claim(&self, time: Quantity) -> String {
        match self.spec.scenario().phase() {
            Some(Phase::Prefill) if self.is_on_total() => format!("has a time to first token of {time}"),
            Some(Phase::Prefill) => format!("takes {time} for the first token"),
            Some(Phase::Decode) => format!("takes {time} for each token"),
            None => format!("takes {time}"),
        }
    }
}
