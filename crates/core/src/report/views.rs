//! What the writers derive from a report, each in one way.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Case, CountedRun, Latency, Layer, Load, Profile, Report, Verdict};
use crate::model::Subject;
use crate::profile::Phase;
use crate::stats::Statistic;
use crate::util::display::{self, plural};

/// What to call a routine's time outside its operators.
pub(crate) const OWN_CODE: &str = "the routine's own code";

/// The wall clock's rate is worth a word when it is under this part of what was expected.
const CLEARLY_BEHIND: f64 = 0.9;

/// `value` for people, given a case's unit.
fn figure(value: f64, unit: &str) -> String {
    match unit {
        "ns" => display::duration(value),
        "fraction" => display::percent(value),
        "bytes" => display::bytes(value),
        "items/s" => display::rate(value),
        _ => display::count(value),
    }
}

pub(crate) fn phase_named(name: Option<&str>) -> Option<Phase> {
    [Phase::Prefill, Phase::Decode].into_iter().find(|phase| Some(phase.name()) == name)
}

/// As it reads after the word "time".
pub(crate) fn time_of_phase(phase: Phase) -> &'static str {
    match phase {
        Phase::Prefill => "to first token",
        Phase::Decode => "per token",
    }
}

/// Of a budget.
pub(crate) fn used_part(used: f64) -> String {
    format!("{:.0}%", used * 100.0)
}

/// How one subject stands against all of its budgets.
#[derive(Clone, Copy, Default)]
pub(crate) struct BudgetUse {
    /// Of its time budgets if it has any, since a count ceiling is usually met exactly.
    used: Option<(bool, f64)>,
    pub failed: bool,
}

impl BudgetUse {
    pub fn describe(self) -> String {
        let used = self.used.map(|(_, used)| used_part(used)).unwrap_or_default();
        if self.failed { format!("✗ {used}") } else { used }
    }
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Inconclusive => "inconclusive",
            Self::Skipped => "skipped",
            Self::Error => "error",
        }
    }
}

impl Case {
    pub(crate) fn show(&self, value: Option<f64>) -> String {
        let show = |value| match self.phase {
            Some(_) if self.is_a_minimum() => display::token_rate(value),
            _ => figure(value, self.unit.as_deref().unwrap_or_default()),
        };
        value.map(show).unwrap_or_default()
    }

    /// Whether its limit is one to stay above.
    pub(crate) fn is_a_minimum(&self) -> bool {
        self.unit.as_deref() == Some("items/s")
    }

    /// What it takes of the runs, if it limits their time.
    pub(crate) fn statistic(&self) -> Option<Statistic> {
        Statistic::ALL.into_iter().find(|statistic| self.metric.as_deref() == Some(statistic.name()))
    }

    /// Its estimate, spelt as that figure is everywhere else.
    pub(crate) fn show_measured(&self) -> String {
        match (self.estimate, self.metric.as_deref()) {
            (Some(estimate), Some("slowdown")) => display::signed_percent(estimate),
            (Some(estimate), Some("share")) => display::share(estimate),
            _ => self.show(self.estimate),
        }
    }

    /// Its name within its profile.
    pub(crate) fn short_name(&self) -> String {
        self.subject
            .as_ref()
            .zip(self.metric.as_ref())
            .map_or(self.name.clone(), |(subject, metric)| format!("{subject}::{metric}"))
    }

    /// The first line of its message.
    pub(crate) fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The part of its budget that it uses.
    pub(crate) fn used(&self) -> Option<f64> {
        let ratio = self.estimate? / self.limit?;
        Some(if self.is_a_minimum() { 1.0 / ratio } else { ratio.max(0.0) })
    }
}

impl Layer {
    /// `fused_with`, without the part of each name that is its own parent's.
    pub(crate) fn fusions(&self) -> String {
        let parent = self.name.rfind('.').map_or("", |dot| &self.name[..=dot]);
        let names: Vec<&str> = self.fused_with.iter().map(|name| name.strip_prefix(parent).unwrap_or(name)).collect();
        names.join(", ")
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Layer(self.name.clone())
    }

    pub(crate) fn median(&self) -> Option<f64> {
        self.latency_ns.as_ref().map(|latency| latency.p50)
    }

    /// From the time of the run whose MACs were counted.
    pub(crate) fn gigaflops(&self, profile: &Profile) -> Option<f64> {
        let do_runs_differ = profile.counted_run.is_some() || !profile.by_input.is_empty();
        let time = if do_runs_differ { self.counted_run_ns } else { self.median() };
        Some(2.0 * self.macs.filter(|macs| *macs > 0)? as f64 / time?)
    }
}

impl Load {
    /// The requests a second that the profile's throughput comes from.
    fn served(&self) -> f64 {
        self.sustained_rate.unwrap_or(self.achieved_rate)
    }

    /// If so, its queue grows for ever, and its latency says only how long it ran.
    pub(crate) fn is_overloaded(&self) -> bool {
        self.rate.zip(self.capacity).is_some_and(|(rate, capacity)| capacity <= rate)
    }

    /// How many requests it serves, as a phrase that follows the model's name.
    pub(crate) fn outcome(&self) -> String {
        let served = display::count(self.served());
        match self.rate.map(display::count) {
            None => format!("serves {served} requests a second"),
            Some(rate) if self.is_overloaded() => {
                format!("cannot keep up with {rate} requests a second, and serves {served}")
            }
            Some(rate) => {
                let most = self.capacity.map(|most| format!(", and could serve up to {}", display::count(most)));
                format!("keeps up with {rate} requests a second{}", most.unwrap_or_default())
            }
        }
    }

    /// Says so if clearly fewer requests were completed than the model could serve of those that came.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let expected = self.served().min(self.arrival_rate.unwrap_or(f64::INFINITY));
        (self.achieved_rate < CLEARLY_BEHIND * expected).then(|| {
            format!(
                "by the wall clock it completed {} a second, with delays that are not the model's, such as waits for a CPU",
                display::count(self.achieved_rate)
            )
        })
    }
}

impl Latency {
    pub(crate) fn get(&self, statistic: Statistic) -> Option<f64> {
        match statistic {
            Statistic::P50 => Some(self.p50),
            Statistic::P90 => self.p90,
            Statistic::P95 => self.p95,
            Statistic::P99 => self.p99,
            Statistic::P99_9 => self.p99_9,
            Statistic::Mean => self.mean,
        }
    }

    /// The furthest percentile that it has, up to p99, with its name.
    pub(crate) fn tail(&self) -> (&'static str, f64) {
        self.p99.map(|p99| ("p99", p99)).or(self.p95.map(|p95| ("p95", p95))).unwrap_or(("p50", self.p50))
    }

    pub(crate) fn median_and_tail(&self) -> String {
        let (name, tail) = self.tail();
        format!("median {}, {name} {}", display::duration(self.p50), display::duration(tail))
    }
}

impl Profile {
    pub(crate) fn median(&self) -> Option<f64> {
        self.total.latency_ns.as_ref().map(|latency| latency.p50)
    }

    pub(crate) fn generation_phase(&self) -> Option<Phase> {
        phase_named(self.phase.as_deref())
    }

    /// What its time is, as it reads after the word "time", if it is a phase of a generation.
    pub(crate) fn time_of_what(&self) -> Option<&'static str> {
        self.generation_phase().map(time_of_phase)
    }

    pub(crate) fn show_throughput(&self) -> Option<String> {
        self.total.throughput.map(if self.phase.is_some() { display::token_rate } else { display::rate })
    }

    /// Its `counted_run`, if it has operators, and so any counts and shapes that are of that run only.
    pub(crate) fn counted(&self) -> Option<&CountedRun> {
        self.counted_run.as_ref().filter(|_| !self.ops.is_empty())
    }

    /// " for length 256", to follow a figure that is of the counted run only.
    pub(crate) fn for_counted_run(&self) -> String {
        self.counted().map(|run| format!(" for {}", display::printable(&run.name))).unwrap_or_default()
    }

    /// The median that its operators' times should add up to. Under load it would include the other callers' doing.
    pub(crate) fn median_of_counted_run(&self) -> Option<f64> {
        let latency = self.counted_run.as_ref().map_or(&self.total.latency_ns, |run| &run.latency_ns);
        latency.as_ref().filter(|_| self.load.is_none()).map(|latency| latency.p50)
    }

    /// Its name without the sweep point.
    pub(crate) fn table(&self) -> &str {
        self.name.split("::").next().unwrap_or_default()
    }

    /// What the points of its sweep have in common.
    pub(crate) fn sweep_name(&self) -> String {
        [self.table()].into_iter().chain(self.phase.as_deref()).join("::")
    }

    pub(crate) fn point(&self) -> String {
        self.sweep.iter().map(|(variable, value)| format!("{variable} {value}")).join(", ")
    }

    pub(crate) fn conditions(&self) -> String {
        let runs = self
            .processes
            .map(|processes| format!(", {} in {}", plural(self.samples, "run"), plural(processes, "process")));
        let build = self.cargo_profile.as_ref().map(|profile| format!(", {profile} build"));
        let load = self
            .load
            .as_ref()
            .map(|it| format!(", {}", crate::profile::Load { concurrency: it.concurrency, rate: it.rate }));
        format!(
            "{}{}, {}{}, {} allocator{}{}",
            self.device,
            self.runtime.as_ref().map(|runtime| format!(" with {runtime}")).unwrap_or_default(),
            plural(self.threads, "thread"),
            load.unwrap_or_default(),
            self.allocator,
            build.unwrap_or_default(),
            runs.unwrap_or_default()
        )
    }
}

impl Report {
    /// "2 failed, 40 passed".
    pub(crate) fn tally(&self) -> String {
        let count = |wanted: fn(&Case) -> bool| self.cases.iter().filter(|case| wanted(case)).count();
        let (failed, passed) = (count(|case| case.failed), count(|case| case.verdict == Verdict::Pass));
        let parts = [(failed, "failed"), (passed, "passed"), (self.cases.len() - failed - passed, "not checked")];
        let tally =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}")).join(", ");
        if tally.is_empty() { "no cases".to_owned() } else { tally }
    }

    /// Of the whole run, which passes only on evidence.
    pub(crate) fn verdict(&self) -> Verdict {
        match self.cases.iter().any(|case| case.verdict == Verdict::Pass) {
            _ if self.failed() => Verdict::Fail,
            true => Verdict::Pass,
            false => Verdict::Skipped,
        }
    }

    pub(crate) fn cases_of<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = &'a Case> {
        self.cases.iter().filter(|case| case.profile.as_ref() == Some(&profile.name))
    }

    /// The case that holds this statistic of the whole model's time to a limit.
    pub(crate) fn budget_on<'a>(&'a self, profile: &'a Profile, statistic: Statistic) -> Option<&'a Case> {
        self.cases_of(profile).find(|case| case.subject == Some(Subject::Total) && case.statistic() == Some(statistic))
    }

    /// The points of each sweep that has several.
    pub(crate) fn sweeps(&self) -> impl Iterator<Item = &[Profile]> {
        self.profiles.chunk_by(|one, next| one.sweep_name() == next.sweep_name()).filter(|points| points.len() > 1)
    }

    pub(crate) fn budget_use<'a>(&'a self, profile: &'a Profile) -> HashMap<&'a Subject, BudgetUse> {
        let mut subjects: HashMap<&Subject, BudgetUse> = HashMap::new();
        for case in self.cases_of(profile) {
            let Some(subject) = &case.subject else { continue };
            let known = subjects.entry(subject).or_default();
            let telling = case.failed || !matches!(case.unit.as_deref(), Some("macs" | "flops" | "params"));
            let used = case.used().map(|used| (telling, used));
            if used > known.used {
                known.used = used;
            }
            known.failed |= case.failed;
        }
        subjects
    }
}
