//! Puts together the message of a timed budget, such as a `latency` or a `slowdown`.
//!
//! Every such message has a headline, and the confidence interval with the runs that it rests on. A case that did not
//! pass goes on to say why it is undecided, whether calibration changed its limit, and where to look.

use std::time::Duration;

use super::measured_budget::MeasuredBudget;
use super::message::Message;
use crate::model::Metric;
use crate::report::Verdict;
use crate::util::display::{self, plural};
use crate::verdict::Judgement;

impl MeasuredBudget<'_> {
    /// Writes the whole message. `took` is how long sampling went on.
    pub(super) fn timed_message(&self, judgement: &Judgement, took: Duration, ran_out_of_time: bool) -> Message {
        let is_undecided = self.verdict == Verdict::Inconclusive;
        let headline = if is_undecided { self.undecided_headline(judgement) } else { self.timed_headline(judgement) };
        let mut message = Message::new(headline);
        self.add_interval(&mut message, judgement);
        if self.budget.metric.is_paired() {
            self.add_stalls(&mut message, judgement);
        }
        if self.passed() {
            return message;
        }
        if is_undecided {
            message.add_line("why", self.why_undecided(judgement, took, ran_out_of_time));
        }
        let written_limit = self.budget.limit.value;
        if judgement.limit != written_limit {
            let written = self.format_limit(written_limit);
            message.add_line("calibration", format!("scaled the budget from {written} for this machine's speed"));
        }
        // Nothing is to blame for an undecided figure that is within its limit.
        if !is_undecided || judgement.assessment.is_beyond_limit {
            self.blame_scenario(&mut message, judgement.limit);
            self.blame_layers(&mut message, judgement);
        }
        message
    }

    /// Adds a line such as "99% interval  3.3 to 3.55 ms, from 40 runs in 2 processes on cpu, 1 thread".
    fn add_interval(&self, message: &mut Message, judgement: &Judgement) {
        let lower = judgement.lower.map(|bound| self.format_measured(bound));
        let upper = judgement.upper.map(|bound| self.format_measured(bound));
        let interval = display::range(lower, upper);
        let samples = self.describe_samples(judgement.assessment.runs);
        let processes = plural(judgement.assessment.processes, "process");
        let device = &self.measured.loaded.device;
        let threads = plural(self.measured.loaded.threads, "thread");
        message.add_line(
            &format!("{} interval", self.spec.settings.confidence),
            format!("{interval}, from {samples} in {processes} on {device}, {threads}"),
        );
    }

    /// Words a number of samples, as "14 pairs" or "96 runs of 3 generations".
    fn describe_samples(&self, count: usize) -> String {
        let samples = &self.measured.samples;
        let noun = match self.budget.metric {
            Metric::Slowdown | Metric::Drift => "pair",
            Metric::LoadTime => "load",
            Metric::Latency(_) | Metric::Throughput if samples.drive.times_include_queueing => samples.drive.noun,
            _ => "run",
        };
        let steps = samples.schedule.steps;
        if steps > 1 && !self.budget.metric.is_startup_time() {
            format!("{} of {}", plural(count, noun), plural(count.div_ceil(steps), "generation"))
        } else {
            plural(count, noun)
        }
    }

    /// Says which stalls a `slowdown` that passed has ruled out, or that it is stalls that a failure comes from.
    fn add_stalls(&self, message: &mut Message, judgement: &Judgement) {
        let samples = &self.measured.samples;
        if self.passed() {
            if let Some(calls) = samples.rarest_stall().filter(|_| self.is_on_total()) {
                message.add_line("rules out", format!("a stall that comes every {} or sooner", plural(calls, "call")));
            }
        } else if let Some(typical) = samples.typical_ratio(self.budget.subject).filter(|_| judgement.basis.is_stream) {
            let typical = display::signed_percent(typical.increase().0);
            message
                .add_line("typical call", format!("{typical}; the rest comes from a few calls that take much longer"));
        }
    }

    fn blame_layers(&self, message: &mut Message, judgement: &Judgement) {
        if self.budget.metric.is_paired() {
            return self.blame_slowdown(message);
        }
        match judgement.tail(self.budget, self.measured).filter(|_| self.measured.samples.drive.times_parts()) {
            Some(tail) => self.blame_slow_runs(message, tail),
            None => self.blame_absolute_limit(message, judgement.limit),
        }
    }
}
