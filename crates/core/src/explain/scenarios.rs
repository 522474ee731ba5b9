//! The lines of a failure that say which inputs or steps were slow, and what a queue added.

use itertools::Itertools;

use super::Message;
use super::figures::Wording;
use crate::model::{Metric, Subject};
use crate::quantity::{Fraction, Nanos, Quantity};
use crate::report::Verdict;
use crate::samples::{Group, Series};
use crate::util::display::{self, bytes, plural, printable};

const INPUTS_NAMED: usize = 3;
/// Of a generation, this part at each end is compared.
const ENDS: usize = 4;

impl Wording<'_> {
    fn figure(&self, times: impl IntoIterator<Item = Nanos>) -> Option<Nanos> {
        Series::of_one_process(times).statistic(self.budget.metric.statistic())
    }

    pub(super) fn blame_scenario(&self, message: &mut Message, limit: Quantity) {
        if *self.budget.subject == Subject::Total && !self.budget.metric.is_of_a_start() {
            self.blame_queue(message);
            self.blame_inputs(message, limit);
            self.blame_steps(message);
        }
    }

    fn blame_queue(&self, message: &mut Message) {
        let (samples, statistic) = (&self.measured.samples, self.budget.metric.statistic().name());
        let Some(load) = samples.drive.load else { return };
        let busy = samples.congestion().map(|it| format!(", busy {:.0}% of the time", 100.0 * it.utilisation));
        message.line("load", format!("{load}{}", busy.unwrap_or_default()));
        let service = self.figure(samples.requests().map(|request| request.service));
        let queued = load.rate.and_then(|_| self.figure(samples.requests().map(|request| request.queued)));
        if let Some((service, queued)) = service.zip(queued) {
            message.line(statistic, format!("{queued} waiting in the queue, and {service} running the model"));
        }
    }

    fn blame_inputs(&self, message: &mut Message, limit: Quantity) {
        let describe = |group: &Group| match (self.budget.metric, limit) {
            (Metric::Slowdown, _) => {
                let increase = group.slowdown()?.increase().0;
                Some((
                    increase,
                    format!("{} in {}", display::signed_percent(increase), plural(group.ratios.len(), "pair")),
                ))
            }
            (Metric::Latency(statistic), Quantity::Time(limit)) => {
                let (time, over) =
                    (self.figure(group.times.clone())?, group.times.iter().filter(|time| **time > limit).count());
                let part =
                    format!("{} of {} over the budget", display::exact(over as u64), plural(group.times.len(), "run"));
                (over > 0).then(|| (time.0, format!("{} {time}, {part}", statistic.name())))
            }
            _ => None,
        };
        let groups = self.measured.by_input();
        let described = groups.iter().filter_map(|(label, group)| Some((label, describe(group)?)));
        for ((variable, value), (_, text)) in described.sorted_by(|a, b| b.1.0.total_cmp(&a.1.0)).take(INPUTS_NAMED) {
            message.line("input", printable(&format!("{variable} {value}: {text}")));
        }
    }

    fn blame_steps(&self, message: &mut Message) {
        let steps = self.measured.samples.schedule.steps;
        let end = steps.div_ceil(ENDS);
        let median = |range: std::ops::Range<usize>| {
            Series::of_one_process(
                self.measured.shown_runs().filter(|run| range.contains(&run.input.step)).map(|run| run.time),
            )
            .median()
        };
        if let Some((first, last)) = median(0..end).zip(median(steps - end..steps)).filter(|_| steps > 1) {
            message.line(
                "tokens",
                format!("{first} each for the first {end} of a generation, and {last} for the last {end}"),
            );
        }
    }

    /// For `resident` and `growth`.
    pub(super) fn weighed(&self, value: u64) -> Message {
        let (name, limit, footprint) = (&self.spec.name, self.budget.limit.value, &self.measured.footprint);
        let standing = match self.verdict {
            Verdict::Pass => "within".to_owned(),
            _ => format!("{} over", Fraction(value as f64 / limit.number() - 1.0)),
        };
        let (is_growth, value) = (self.budget.metric == Metric::Growth, bytes(value as f64));
        let claim = if is_growth {
            format!("holds {value} more memory after each run")
        } else {
            format!("needs a process that peaks at {value} of memory")
        };
        let mut message = Message::new(format!("{name} {claim}, {standing} its {limit} budget"));
        for growth in footprint.growth.iter().flatten().filter(|_| is_growth) {
            message.line("from", format!("{} in a process of its own, once warm", plural(growth.runs, "run")));
        }
        for resident in footprint.resident.iter().flatten().filter(|_| !is_growth) {
            let [idle, loading] = [resident.idle, resident.loading_peak].map(|it| bytes(it as f64));
            message
                .line("the process", format!("held {idle} before the model, and at most {loading} while loading it"));
        }
        message
    }
}
