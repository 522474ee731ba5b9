//! Adds the lines of a failure that depend on how the model was driven. Under `load` they say what the queue added, for
//! several inputs which of them were slow, and for `generate` how the first tokens compare with the last.

use std::ops::Range;

use itertools::Itertools;

use super::measured_budget::MeasuredBudget;
use super::message::Message;
use crate::model::Metric;
use crate::quantity::{Nanos, Quantity};
use crate::samples::{Group, Series};
use crate::util::display::{self, plural, printable};

const MAX_INPUTS: usize = 3;
/// A generation is cut into this many parts, and its first part is compared with its last.
const PARTS_OF_A_GENERATION: usize = 4;

/// What the runs on one input showed.
struct InputFinding {
    /// The inputs with the largest of these are named.
    severity: f64,
    text: String,
}

impl MeasuredBudget<'_> {
    /// Adds those of the lines that apply. Only a budget on the runs of the whole model gets any.
    pub(super) fn blame_scenario(&self, message: &mut Message, limit: Quantity) {
        if self.is_on_total() && !self.budget.metric.is_startup_time() {
            self.add_queue(message);
            self.add_worst_inputs(message, limit);
            self.add_first_and_last_tokens(message);
        }
    }

    /// Returns the statistic of `times` that the budget is on, such as their p95.
    fn budgeted_statistic(&self, times: impl IntoIterator<Item = Nanos>) -> Option<Nanos> {
        Series::of_one_process(times).statistic(self.budget.metric.statistic())
    }

    fn add_queue(&self, message: &mut Message) {
        let samples = &self.measured.samples;
        let Some(load) = samples.drive.load else { return };
        let busy = samples.congestion().map(|queue| format!(", busy {:.0}% of the time", 100.0 * queue.utilisation));
        message.add_line("load", format!("{load}{}", busy.unwrap_or_default()));
        let service = self.budgeted_statistic(samples.requests().map(|request| request.service));
        let queued = load.rate.and_then(|_| self.budgeted_statistic(samples.requests().map(|request| request.queued)));
        if let Some((service, queued)) = service.zip(queued) {
            let statistic = self.budget.metric.statistic().name();
            message.add_line(statistic, format!("{queued} waiting in the queue, and {service} running the model"));
        }
    }

    fn add_worst_inputs(&self, message: &mut Message, limit: Quantity) {
        let groups = self.measured.by_input();
        let findings = groups.iter().filter_map(|(label, runs)| Some((label, self.finding_for_input(runs, limit)?)));
        let worst_first = findings.sorted_by(|(_, one), (_, other)| other.severity.total_cmp(&one.severity));
        for ((variable, value), finding) in worst_first.take(MAX_INPUTS) {
            message.add_line("input", printable(&format!("{variable} {value}: {}", finding.text)));
        }
    }

    /// Describes one input's slowdown, or its latency if any of its runs was over the limit.
    fn finding_for_input(&self, runs: &Group, limit: Quantity) -> Option<InputFinding> {
        match (self.budget.metric, limit) {
            (Metric::Slowdown | Metric::Drift, _) => {
                let slowdown = runs.slowdown()?.increase().0;
                let text = format!("{} in {}", display::signed_percent(slowdown), plural(runs.ratios.len(), "pair"));
                Some(InputFinding { severity: slowdown, text })
            }
            (Metric::Latency(statistic), Quantity::Time(limit)) => {
                let time = self.budgeted_statistic(runs.times.clone())?;
                let over = runs.times.iter().filter(|time| **time > limit).count();
                let part = format!("{} of {}", display::exact(over as u64), plural(runs.times.len(), "run"));
                let text = format!("{} {time}, {part} over the budget", statistic.name());
                (over > 0).then_some(InputFinding { severity: time.0, text })
            }
            _ => None,
        }
    }

    fn add_first_and_last_tokens(&self, message: &mut Message) {
        let steps = self.measured.samples.schedule.steps;
        if steps <= 1 {
            return;
        }
        let part = steps.div_ceil(PARTS_OF_A_GENERATION);
        let median_of = |steps: Range<usize>| {
            let runs = self.measured.shown_runs().filter(|run| steps.contains(&run.input.step));
            Series::of_one_process(runs.map(|run| run.time)).median()
        };
        if let Some((first, last)) = median_of(0..part).zip(median_of(steps - part..steps)) {
            let text = format!("{first} each for the first {part} of a generation, and {last} for the last {part}");
            message.add_line("tokens", text);
        }
    }
}
