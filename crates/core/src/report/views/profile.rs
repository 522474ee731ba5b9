//! Names and phrases that the outputs derive from one profile of a report. They say how it was run, which sweep it
//! belongs to, and which run its counts describe.

use itertools::Itertools;

use crate::profile::Phase;
use crate::report::types::{CountedRun, KnownDrift, Profile};
use crate::util::display::{self, plural};
use crate::util::git_history::short_id;

/// The name that the tables give to the time that a routine or a Python model spends outside its operators.
pub(crate) const OWN_CODE: &str = "code outside operators";

/// Returns the phase that the `phase` field of a profile or a case names.
pub(crate) fn phase_named(name: Option<&str>) -> Option<Phase> {
    Phase::ALL.into_iter().find(|phase| Some(phase.name()) == name)
}

/// Returns the words that follow "time" in the name of a phase's time, as in "time to first token".
pub(crate) fn time_of_phase(phase: Phase) -> &'static str {
    match phase {
        Phase::Prefill => "to first token",
        Phase::Decode => "per token",
    }
}

impl Profile {
    pub(crate) fn median(&self) -> Option<f64> {
        self.total.latency_ns.as_ref().map(|latency| latency.p50)
    }

    pub(crate) fn generation_phase(&self) -> Option<Phase> {
        phase_named(self.phase.as_deref())
    }

    /// Returns `time_of_phase` for the profile's phase, if it is part of a generation.
    pub(crate) fn time_of_what(&self) -> Option<&'static str> {
        self.generation_phase().map(time_of_phase)
    }

    pub(crate) fn show_throughput(&self) -> Option<String> {
        self.total.throughput.map(if self.phase.is_some() { display::token_rate } else { display::rate })
    }

    /// Returns the `counted_run`, unless the profile has no operators and so no counts or shapes that come from it.
    pub(crate) fn counted(&self) -> Option<&CountedRun> {
        self.counted_run.as_ref().filter(|_| !self.ops.is_empty())
    }

    /// Returns text such as " for length 256", to follow a figure that is of the counted run only. It is empty if all
    /// runs are alike.
    pub(crate) fn for_counted_run(&self) -> String {
        self.counted().map(|run| format!(" for {}", display::printable(&run.name))).unwrap_or_default()
    }

    /// Returns the median time that the operators' times should add up to. There is none under load, where the time
    /// includes the effect of the other callers.
    pub(crate) fn median_of_counted_run(&self) -> Option<f64> {
        let latency = self.counted_run.as_ref().map_or(&self.total.latency_ns, |run| &run.latency_ns);
        latency.as_ref().filter(|_| self.load.is_none()).map(|latency| latency.p50)
    }

    /// Returns the profile's name without its sweep point.
    pub(crate) fn table(&self) -> &str {
        self.name.split("::").next().unwrap_or_default()
    }

    /// Returns the name that all the points of the profile's sweep share, including the phase.
    pub(crate) fn sweep_name(&self) -> String {
        [self.table()].into_iter().chain(self.phase.as_deref()).join("::")
    }

    /// Describes the sweep point, as in "batch 8, seq 64".
    pub(crate) fn point(&self) -> String {
        self.sweep.iter().map(|(variable, value)| format!("{variable} {value}")).join(", ")
    }

    /// Says what drift an earlier run found, if this one did not measure it.
    pub(crate) fn describe_known_drift(&self) -> Option<String> {
        let KnownDrift { commit, source, slowdown, failed } = self.known_drift.as_ref()?;
        Some(format!(
            "not measured, since this change leaves the model alone; at {} it was {} against {source}{}",
            short_id(commit),
            display::signed_percent(*slowdown),
            if *failed { ", which failed its budget" } else { "" }
        ))
    }

    /// Describes how the profile was run, as in "cpu, 1 thread, system allocator, 80 runs in 4 processes".
    pub(crate) fn conditions(&self) -> String {
        let runs = self
            .processes
            .map(|processes| format!(", {} in {}", plural(self.samples, "run"), plural(processes, "process")));
        let build = self.cargo_profile.as_ref().map(|profile| format!(", {profile} build"));
        let load = self
            .load
            .as_ref()
            .map(|load| format!(", {}", crate::profile::Load { concurrency: load.concurrency, rate: load.rate }));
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
