//! What the writers derive from a report, each in one way.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Case, Latency, Layer, Load, Profile, Report, Verdict};
use crate::display::{self, plural};
use crate::profile::Subject;

/// What to call a routine's time outside its operators.
pub(crate) const OWN_CODE: &str = "the routine's own code";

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
        value.map(|value| figure(value, self.unit.as_deref().unwrap_or_default())).unwrap_or_default()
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
        Some(if self.unit.as_deref() == Some("items/s") { 1.0 / ratio } else { ratio.max(0.0) })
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

    /// `None` under a mix, whose counts are those of its largest input and whose times are not.
    pub(crate) fn gigaflops(&self, profile: &Profile) -> Option<f64> {
        Some(2.0 * self.macs.filter(|macs| *macs > 0 && profile.by_input.is_empty())? as f64 / self.median()?)
    }
}

impl Load {
    pub(crate) fn completed(&self) -> String {
        let most = self.capacity.map(|capacity| format!(", of at most {}", display::count(capacity)));
        format!("{} requests a second completed{}", display::count(self.achieved_rate), most.unwrap_or_default())
    }
}

impl Latency {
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
