//! Chooses budgets from measurements.

use std::time::Duration;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use crate::display;
use crate::gate::{Findings, Gate, Measurement, Selection, case_name, cases, counted_value, statistic_of, summarise};
use crate::measure::{Lanes, Side, View};
use crate::model::parent_of;
use crate::profile::{Calibration, Metric, Pattern, Profile, Subject, is_pattern};
use crate::report;
use crate::runtime::{WORKLOAD, torch_version};
use crate::stats::{Round, Statistic};

const PROCESSES: usize = 6;
const TIME_IN_A_PROCESS: Duration = Duration::from_millis(400);
const RUNS_IN_A_PROCESS: usize = 10;
/// The least headroom.
const TOTAL_FLOOR: f64 = 0.4;
const PART_FLOOR: f64 = 0.6;
const FIRST_RUN_FLOOR: f64 = 2.0;
const MOST_LAYERS: usize = 24;
const LEAST_SHARE: f64 = 0.02;

pub struct Change {
    pub subject: Subject,
    pub metric: Metric,
    pub limit: f64,
    /// For a time: the part added to what was measured.
    pub headroom: Option<f64>,
}

pub struct Proposal<'a> {
    pub profile: &'a Profile,
    pub changes: Vec<Change>,
    pub calibration: Option<Calibration>,
    pub measured: report::Profile,
}

/// `headroom` is `None` to follow the noise.
pub fn propose<'a>(
    gate: &Gate,
    profile: &'a Profile,
    selection: &dyn Selection,
    headroom: Option<f64>,
    progress: &dyn Fn(&str),
) -> Result<Proposal<'a>> {
    let mut measurement = Measurement::open(gate.launcher, profile, None, true)?;
    sample(&mut measurement, profile, progress)?;
    let findings = &measurement.findings;
    let measured = summarise(findings, profile, "");
    let (wanted, left_out): (Vec<_>, Vec<_>) = candidates(profile, &measured)
        .into_iter()
        .partition(|(subject, metric)| selection.includes(&case_name(profile, subject, *metric)));

    // Time limits that are not recorded now keep their meaning only under the old calibration.
    let old_scale = findings.scale(profile).and_then(Result::ok);
    let keeps_times = left_out.iter().any(|key| key.1.is_timed() && profile.budgets.contains_key(key))
        || (old_scale.is_some() && patterns(profile).any(|(_, metric)| matches!(metric, Metric::Latency(_))));
    let scale = old_scale.filter(|_| keeps_times).unwrap_or(1.0);
    let mut changes = Vec::new();
    for (subject, metric) in wanted {
        if metric.is_timed() {
            changes.push(timed_change(findings, subject, metric, headroom, scale)?);
        } else if let Ok(value @ 1..) = counted_value(findings, profile, &subject, metric) {
            // Scratch memory differs between CPUs and versions of libtorch.
            let room = if metric == Metric::Memory { 1.0 + headroom.unwrap_or(TOTAL_FLOOR) } else { 1.0 };
            changes.push(Change { subject, metric, limit: (value as f64 * room).ceil(), headroom: None });
        }
    }
    let reference =
        findings.samples.reference().filter(|_| !keeps_times && changes.iter().any(|change| change.metric.is_timed()));
    let calibration = reference.map(|nanos| Calibration {
        nanos: rounded(nanos, f64::round),
        workload: WORKLOAD,
        torch: torch_version(),
    });
    Ok(Proposal { profile, changes, calibration, measured })
}

fn sample(measurement: &mut Measurement, profile: &Profile, progress: &dyn Fn(&str)) -> Result<()> {
    let keys = || profile.budgets.iter().filter(|(_, limit)| limit.is_some()).map(|(key, _)| key);
    let operators = keys().any(|(subject, metric)| matches!(subject, Subject::Op(_)) && metric.is_timed());
    let costs = measurement.begin(Lanes { operators, reference: measurement.findings.loaded.device == "cpu" })?;
    let needed = keys().map(|(_, metric)| statistic_of(*metric).runs_needed(0.01)).max().unwrap_or(0);
    let runs = RUNS_IN_A_PROCESS.max(needed / 2);
    let deadline = profile.settings.max_time.map_or(Duration::from_secs(100), |max_time| max_time / PROCESSES as u32);
    for process in 0..PROCESSES {
        progress(&format!("process {} of {PROCESSES}", process + 1));
        measurement.sample(Round {
            fresh_process: process > 0,
            runs,
            most_runs: costs.room.max(runs),
            fill: TIME_IN_A_PROCESS,
            deadline,
        })?;
    }
    Ok(())
}

/// The profile's patterns, those set to `false` too, each with its metric.
fn patterns(profile: &Profile) -> impl Iterator<Item = (Pattern, Metric)> {
    profile.budgets.keys().filter_map(|(subject, metric)| match subject {
        Subject::Layer(name) if is_pattern(name) => Some((Pattern::new(name).ok()?, *metric)),
        _ => None,
    })
}

/// The standard budgets and the profile's own measurable ones, less any that it turns off.
fn candidates(profile: &Profile, measured: &report::Profile) -> IndexSet<(Subject, Metric)> {
    let mut keys =
        IndexSet::from([Metric::MEDIAN, Metric::Macs, Metric::Params].map(|metric| (Subject::Total, metric)));
    let layers = layers_that_matter(measured).into_iter().map(|layer| &layer.name);
    // An exact name would beat the pattern that speaks for its layer.
    let spoken_for =
        |layer: &str, metric| patterns(profile).any(|(pattern, on)| on == metric && pattern.matches(layer));
    let pairs = layers.flat_map(|layer| [Metric::MEDIAN, Metric::Macs].map(|metric| (layer, metric)));
    keys.extend(
        pairs
            .filter(|(layer, metric)| !spoken_for(layer, *metric))
            .map(|(layer, metric)| (Subject::Layer(layer.clone()), metric)),
    );
    let names: Vec<String> = measured.layers.iter().map(|layer| layer.name.clone()).collect();
    let own =
        cases(profile, &names).into_iter().filter_map(|case| case.budget).map(|budget| (budget.subject, budget.metric));
    // Patterns, shares and slowdowns state a policy, which no measurement replaces.
    keys.extend(
        own.filter(|key| profile.budgets.contains_key(key) && !matches!(key.1, Metric::Share | Metric::Slowdown)),
    );
    keys.retain(|key @ (subject, _)| {
        let ran = match subject {
            Subject::Total => true,
            Subject::Layer(name) => names.contains(name),
            Subject::Op(kind) => measured.ops.iter().any(|op| op.kind == *kind),
        };
        ran && profile.budgets.get(key) != Some(&None)
    });
    keys
}

/// Layers that do not overlap and cover most of the time, as finely as `MOST_LAYERS` allows.
fn layers_that_matter(measured: &report::Profile) -> Vec<&report::Layer> {
    let share = |layer: &report::Layer| layer.share.unwrap_or(0.0);
    let children = |name: &str| -> Vec<&report::Layer> {
        measured
            .layers
            .iter()
            .filter(|layer| parent_of(&layer.name) == Some(name) && share(layer) >= LEAST_SHARE)
            .collect()
    };
    let mut chosen = children("");
    loop {
        let splits = chosen.iter().enumerate().map(|(index, layer)| (index, share(layer), children(&layer.name)));
        let fitting = splits.filter(|(_, whole, parts)| {
            chosen.len() + parts.len() <= MOST_LAYERS + 1
                && parts.iter().map(|part| share(part)).sum::<f64>() >= 0.75 * whole
        });
        let Some((index, _, parts)) = fitting.max_by(|a, b| a.1.total_cmp(&b.1)) else { return chosen };
        chosen.splice(index..=index, parts);
    }
}

fn timed_change(
    findings: &Findings,
    subject: Subject,
    metric: Metric,
    headroom: Option<f64>,
    scale: f64,
) -> Result<Change> {
    let (series, floor) = match (metric, &subject) {
        (Metric::FirstRun, _) => (findings.samples.first_runs(), FIRST_RUN_FLOOR),
        (_, Subject::Total) => (findings.samples.times(Side::Model, &subject, View::Clean, true), TOTAL_FLOOR),
        _ => (findings.samples.times(Side::Model, &subject, View::Clean, true), PART_FLOOR),
    };
    if series.len() < 2 {
        bail!("other work on the machine disturbed nearly every run; record on a quieter one, or with fewer `threads`");
    }
    let statistic = statistic_of(metric);
    let headroom = headroom.unwrap_or(headroom_for_noise(&series, statistic).max(floor));
    let nanos = statistic.of(&series.concat()) * (1.0 + headroom) / scale;
    let limit = match metric {
        Metric::Throughput => rounded(findings.inspection.items_per_run.unwrap_or(1) as f64 * 1e9 / nanos, f64::floor),
        _ => rounded(nanos, f64::ceil),
    };
    Ok(Change { subject, metric, limit, headroom: Some(headroom) })
}

/// Puts the limit as far above the slowest process as that is above them all. A fast process
/// cannot fail a gate, and room made for it would only hide a slowdown.
fn headroom_for_noise(processes: &[Vec<f64>], statistic: Statistic) -> f64 {
    let slowest = processes.iter().map(|process| statistic.of(process)).fold(0.0, f64::max);
    (slowest / statistic.of(&processes.concat())).powi(2) - 1.0
}

/// To three digits, which is all that the file shows.
fn rounded(value: f64, round: fn(f64) -> f64) -> f64 {
    let power = value.log10().floor() as i32 - 2;
    format!("{}e{power}", round(value / 10f64.powi(power))).parse().unwrap_or(value)
}

impl Proposal<'_> {
    /// A line for each budget, with what it was before.
    pub fn describe(&self) -> Vec<String> {
        let changes = self.changes.iter().map(|change| {
            let show = |limit| super::edit::literal(change.metric, limit);
            let before = self.profile.budgets.get(&(change.subject.clone(), change.metric)).copied().flatten();
            let step = match before.map(|limit| limit.value) {
                Some(before) if before == change.limit => format!("{}, unchanged", show(before)),
                Some(before) => format!("{} -> {}", show(before), show(change.limit)),
                None => format!("{}, new", show(change.limit)),
            };
            let headroom = change.headroom.map(|part| format!(" ({:.0}% headroom)", part * 100.0)).unwrap_or_default();
            format!("{}: {}{headroom}", case_name(self.profile, &change.subject, change.metric), step.replace('"', ""))
        });
        let calibration = self
            .calibration
            .iter()
            .map(|it| format!("{} calibration: {}", self.profile.name, display::duration(it.nanos)));
        let warnings = self.measured.warnings.iter().map(|warning| format!("{} warning: {warning}", self.profile.name));
        changes.chain(calibration).chain(warnings).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headroom_follows_a_slow_process_and_not_a_fast_one() {
        let with = |odd_one: f64| headroom_for_noise(&[10.0, 10.0, odd_one].map(|time| vec![time; 9]), Statistic::P50);
        assert_eq!([with(15.0), with(5.0)], [1.25, 0.0]);
    }
}
