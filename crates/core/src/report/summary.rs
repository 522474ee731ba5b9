//! The few lines about each profile that the test prints after its cases. They give its times, its counts, how it
//! compares with its baseline, and any warnings. Each line has a short label, and a line with nothing to say is left
//! out.

use itertools::Itertools;

use super::types::{Comparison, Latency, Profile, Report};
use crate::util::display::{bytes, count, duration, number, plural, printable, signed_percent};

/// The summary shows this many of the slowest inputs. The tables have them all.
const INPUTS_SHOWN: usize = 4;

/// Returns the summary of one of `report`'s profiles.
pub fn summary(report: &Report, profile: &Profile) -> String {
    let mut summary = Summary { profile, text: format!("{} on {}\n", profile.name, profile.conditions()) };
    summary.time();
    summary.load();
    summary.inputs_and_tokens();
    summary.layers();
    summary.model();
    summary.baseline();
    summary.line("drift", [profile.drift.as_ref().map(describe_slowdown), profile.describe_known_drift()]);
    summary.line("ignored", [report.left_undecided(profile)]);
    summary.doubts();
    summary.text
}

/// A summary that is being written. Each method adds the lines on one topic.
struct Summary<'a> {
    profile: &'a Profile,
    text: String,
}

impl Summary<'_> {
    /// Adds a line with those of `parts` that are present, unless none is.
    fn line(&mut self, label: &str, parts: impl IntoIterator<Item = Option<String>>) {
        let parts = parts.into_iter().flatten().collect_vec();
        if !parts.is_empty() {
            self.text += &format!("  {label:<8} {}\n", parts.join(", "));
        }
    }

    fn time(&mut self) {
        let profile = self.profile;
        let Some(latency) = &profile.total.latency_ns else { return };
        let figures = [
            ("median", Some(latency.p50)),
            ("mean", latency.mean),
            ("min", latency.min),
            ("max", latency.max),
            ("p95", latency.p95),
            ("p99", latency.p99.filter(|_| profile.load.is_some())),
        ];
        let times = figures.map(|(name, nanos)| Some(format!("{name} {}", duration(nanos?))));
        let times = times.into_iter().chain([profile.show_throughput()]).flatten().join(", ");
        let of_what = profile.time_of_what().map(|what| format!("{what}: ")).unwrap_or_default();
        self.line("time", [Some(of_what + &times)]);
    }

    fn load(&mut self) {
        let Some(load) = &self.profile.load else { return };
        self.line("load", [Some(load.outcome())]);
        self.line("", [load.shortfall()]);
        self.line("waiting", [load.queueing_ns.as_ref().map(Latency::median_and_tail)]);
        self.line("running", [load.rate.map(|_| load.service_ns.median_and_tail())]);
        let lateness = load.lateness_ns.as_ref().map(Latency::median_and_tail);
        self.line("harness", [lateness.map(|late| format!("sent its requests late: {late}"))]);
    }

    fn inputs_and_tokens(&mut self) {
        let Profile { by_input, by_position, .. } = self.profile;
        let slowest_first = by_input.iter().sorted_by(|a, b| b.latency_ns.p50.total_cmp(&a.latency_ns.p50));
        for input in slowest_first.take(INPUTS_SHOWN) {
            let text = format!("{} {}: {}", input.variable, input.value, input.latency_ns.median_and_tail());
            self.line("input", [Some(printable(&text))]);
        }
        let first_and_last = [by_position.first(), by_position.iter().skip(1).last()].map(|step| {
            step.map(|step| format!("{} after {} tokens of text", duration(step.latency_ns.p50), step.position))
        });
        self.line("tokens", first_and_last);
    }

    fn layers(&mut self) {
        let profile = self.profile;
        let layers = plural(profile.layers.len(), "layer");
        let alone = if profile.load.is_some() { ", with no load" } else { "" };
        self.line("layers", [profile.layer_sum_ns.map(|sum| format!("{} summed over {layers}{alone}", duration(sum)))]);
        let own_code = profile.own_code_ns.map(duration);
        self.line(
            "own code",
            [own_code.map(|time| format!("{time} outside its operators{}", profile.for_counted_run()))],
        );
    }

    /// Adds the counts, the process's memory, the output's shape and the calibration.
    fn model(&mut self) {
        let profile = self.profile;
        let total = &profile.total;
        let counts = [
            total.flops.map(|flops| format!("{} FLOPs{}", count(flops as f64), profile.for_counted_run())),
            total.params.map(|params| format!("{} parameters", count(params as f64))),
            total.memory_bytes.map(|peak| format!("{} peak memory", bytes(peak as f64))),
        ];
        self.line("model", counts);
        let of_the_process = [
            total.resident_bytes.map(|peak| format!("{} resident", bytes(peak as f64))),
            total.growth_bytes.map(|kept| format!("{} more after each run", bytes(kept as f64))),
            total.load_time_ns.map(|time| format!("{} to load", duration(time))),
        ];
        self.line("process", of_the_process);
        self.line("output", [profile.outputs.clone().map(|outputs| outputs + &profile.for_counted_run())]);
        let is_scaled = profile.scale != 1.0;
        self.line("scale", [is_scaled.then(|| format!("time limits × {:.2}, by calibration", profile.scale))]);
    }

    fn baseline(&mut self) {
        let Profile { baseline, same_as, .. } = self.profile;
        let not_run = same_as.as_ref().map(|source| format!("not run: {source} has the same model, settings and code"));
        self.line("baseline", [baseline.as_ref().map(describe_slowdown), not_run]);
        let Some(comparison) = baseline else { return };
        let output_error = comparison.output_error.map(|error| number(100.0 * error));
        self.line("outputs", [output_error.map(|percent| format!("{percent}% from the baseline's"))]);
        for difference in &comparison.differences {
            self.line("differs", [Some(difference.clone())]);
        }
    }

    /// Adds the reasons to doubt the figures.
    fn doubts(&mut self) {
        let profile = self.profile;
        if let Some(contention) = &profile.contention
            && !contention.unaccounted.is_empty()
        {
            let waits = contention.unaccounted.join(" or ");
            let note = format!("this system keeps no account of {waits}, so such waits count as the model's time");
            self.line("note", [Some(note)]);
        }
        for warning in &profile.warnings {
            self.line("warning", [Some(warning.clone())]);
        }
    }
}

/// Returns text such as "+10.0% against origin/main (31 ms), from 14 pairs in 2 processes".
fn describe_slowdown(comparison: &Comparison) -> String {
    let pair = if comparison.sliced { "sliced pair" } else { "pair" };
    let evidence = comparison.pairs.zip(comparison.processes);
    let evidence = evidence
        .map(|(pairs, processes)| format!(", from {} in {}", plural(pairs, pair), plural(processes, "process")));
    format!(
        "{}{} against {} ({}){}",
        signed_percent(comparison.total.slowdown),
        if comparison.is_mean { " in the mean" } else { "" },
        comparison.source,
        duration(comparison.total.baseline_ns),
        evidence.unwrap_or_default()
    )
}
