//! The few lines for each profile that follow the cases.

use itertools::Itertools;

use super::{Latency, Profile, Report};
use crate::util::display::{bytes, count, duration, number, plural, printable};

/// The slowest. The tables have them all.
const INPUTS_SHOWN: usize = 4;

pub fn summary(report: &Report, profile: &Profile) -> String {
    let total = &profile.total;
    let mut text = format!("{} on {}\n", profile.name, profile.conditions());
    let mut line = |label: &str, parts: Vec<Option<String>>| {
        if parts.iter().any(Option::is_some) {
            text += &format!("  {label:<8} {}\n", parts.into_iter().flatten().join(", "));
        }
    };
    if let Some(latency) = &total.latency_ns {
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
        line("time", vec![Some(profile.time_of_what().map(|what| format!("{what}: ")).unwrap_or_default() + &times)]);
    }
    if let Some(load) = &profile.load {
        line("load", vec![Some(load.outcome())]);
        line("", vec![load.shortfall()]);
        for (label, time) in [("waiting", load.queueing_ns.as_ref()), ("running", load.rate.map(|_| &load.service_ns))]
        {
            line(label, vec![time.map(Latency::median_and_tail)]);
        }
        let lateness = load.lateness_ns.as_ref().map(Latency::median_and_tail);
        line("harness", vec![lateness.map(|late| format!("sent its requests late: {late}"))]);
    }
    for input in
        profile.by_input.iter().sorted_by(|a, b| b.latency_ns.p50.total_cmp(&a.latency_ns.p50)).take(INPUTS_SHOWN)
    {
        line(
            "input",
            vec![Some(printable(&format!(
                "{} {}: {}",
                input.variable,
                input.value,
                input.latency_ns.median_and_tail()
            )))],
        );
    }
    let ends = profile.by_position.first().into_iter().chain(profile.by_position.iter().skip(1).last());
    line(
        "tokens",
        ends.map(|it| Some(format!("{} after {} tokens of text", duration(it.latency_ns.p50), it.position))).collect(),
    );
    let alone = if profile.load.is_some() { ", with no load" } else { "" };
    line(
        "layers",
        vec![
            profile
                .layer_sum_ns
                .map(|sum| format!("{} summed over {}{alone}", duration(sum), plural(profile.layers.len(), "layer"))),
        ],
    );
    line(
        "own code",
        vec![
            profile
                .own_code_ns
                .map(|time| format!("{} outside its operators{}", duration(time), profile.for_counted_run())),
        ],
    );
    line(
        "model",
        vec![
            total.flops.map(|flops| format!("{} FLOPs{}", count(flops as f64), profile.for_counted_run())),
            total.params.map(|params| format!("{} parameters", count(params as f64))),
            total.memory_bytes.map(|peak| format!("{} peak memory", bytes(peak as f64))),
        ],
    );
    line(
        "process",
        vec![
            total.resident_bytes.map(|peak| format!("{} resident", bytes(peak as f64))),
            total.growth_bytes.map(|kept| format!("{} more after each run", bytes(kept as f64))),
            total.load_time_ns.map(|time| format!("{} to load", duration(time))),
        ],
    );
    line("output", vec![profile.outputs.clone().map(|outputs| outputs + &profile.for_counted_run())]);
    line("scale", vec![(profile.scale != 1.0).then(|| format!("time limits × {:.2}, by calibration", profile.scale))]);
    let compared = profile.baseline.as_ref().map(|it| {
        let evidence = it.pairs.zip(it.processes).map(|(pairs, processes)| {
            format!(
                ", from {} in {}",
                plural(pairs, if it.sliced { "sliced pair" } else { "pair" }),
                plural(processes, "process")
            )
        });
        format!(
            "{}{} against {} ({}){}",
            crate::util::display::signed_percent(it.total.slowdown),
            if it.is_mean { " in the mean" } else { "" },
            it.source,
            duration(it.total.baseline_ns),
            evidence.unwrap_or_default()
        )
    });
    let same =
        profile.same_as.as_ref().map(|source| format!("not run: {source} has the same model, settings and code"));
    line("baseline", vec![compared, same]);
    let output_error = profile.baseline.as_ref().and_then(|it| it.output_error);
    line("outputs", vec![output_error.map(|error| format!("{}% from the baseline's", number(100.0 * error)))]);
    for difference in profile.baseline.iter().flat_map(|it| &it.differences) {
        line("differs", vec![Some(difference.clone())]);
    }
    line("ignored", vec![report.left_undecided(profile)]);
    let unaccounted = profile.contention.as_ref().map(|it| &it.unaccounted).filter(|missing| !missing.is_empty());
    let unaccounted = unaccounted.map(|missing| {
        format!("this system keeps no account of {}, so such waits count as the model's time", missing.join(" or "))
    });
    line("note", vec![unaccounted]);
    for warning in &profile.warnings {
        line("warning", vec![Some(warning.clone())]);
    }
    text
}
