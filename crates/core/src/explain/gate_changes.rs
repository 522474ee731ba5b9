//! Lists the ways in which a change loosens the gate itself, by comparing each profile with the merge base's. A change
//! that only tightens the gate is not listed.

use indexmap::{IndexMap, IndexSet};

use super::acceptance::describe_amounts;
use crate::model::{LimitKind, Metric};
use crate::prepare::{EarlierProfile, EarlierProfiles};
use crate::profile::{Baseline, Fallback, ProfileSpec, Settings};
use crate::quantity::Quantity;
use crate::report::{GateChange, GateChangeKind, GateChanges};
use crate::util::display::{abridged, exact};
use crate::util::files;

/// Returns `None` if the gate is no looser than it was.
pub fn gate_changes(earlier: &EarlierProfiles) -> Option<GateChanges> {
    let mut changes: Vec<GateChange> = Vec::new();
    let mut for_every_machine = Vec::new();
    for (machine, profiles) in &earlier.by_machine {
        let tables = profiles.chunk_by(|one, next| one.old.table == next.old.table);
        let found =
            tables.flat_map(|points| changes_to_table(points, earlier.present_names.contains(&points[0].old.table)));
        match machine {
            None => for_every_machine.extend(found),
            Some(machine) => {
                let own = found.filter(|change| !for_every_machine.contains(change));
                changes.extend(
                    own.map(|change| GateChange { profile: format!("{} on {machine}", change.profile), ..change }),
                );
            }
        }
    }
    changes.splice(0..0, for_every_machine);
    (!changes.is_empty()).then(|| GateChanges { base: earlier.label.clone(), changes })
}

/// Lists each change once, however many points of the profile's sweep have it. `is_in_the_file` says whether the
/// work tree's file still has a profile of that name.
fn changes_to_table(points: &[EarlierProfile], is_in_the_file: bool) -> Vec<GateChange> {
    let mut labels_by_change: IndexMap<Loosening, Vec<String>> = IndexMap::new();
    let remaining_points = points.iter().filter(|point| point.new.is_some()).count();
    let is_deleted = !is_in_the_file && remaining_points == 0;
    let gone =
        if is_deleted { "the profile is deleted, with all its budgets" } else { "its budgets are no longer checked" };
    for EarlierProfile { old, new } in points {
        let changes = match new {
            Some(new) => changes_to_point(old, new),
            None => vec![Loosening::new(GateChangeKind::Deleted, gone.to_owned())],
        };
        changes.into_iter().for_each(|change| labels_by_change.entry(change).or_default().push(old.label()));
    }
    let table = &points[0].old.table;
    let entry = |(Loosening { kind, description, reason, line }, labels): (Loosening, Vec<String>)| {
        // An entry's own description names its points.
        let is_everywhere = match kind {
            GateChangeKind::Accepted => true,
            GateChangeKind::Deleted => is_deleted,
            _ => labels.len() == remaining_points,
        };
        let has_labels = labels.iter().any(|label| !label.is_empty());
        let profile =
            if is_everywhere || !has_labels { table.clone() } else { format!("{table} at {}", abridged(labels)) };
        GateChange { profile, kind, description, reason, line }
    };
    labels_by_change.into_iter().map(entry).collect()
}

/// A `GateChange` without its profile.
#[derive(Default, PartialEq, Eq, Hash)]
struct Loosening {
    kind: GateChangeKind,
    description: String,
    reason: Option<String>,
    line: Option<usize>,
}

impl Loosening {
    fn new(kind: GateChangeKind, description: String) -> Self {
        Self { kind, description, ..Self::default() }
    }
}

fn changes_to_point(old: &ProfileSpec, new: &ProfileSpec) -> Vec<Loosening> {
    let accepted = new.accepted_since(old).into_iter().map(|entry| Loosening {
        kind: GateChangeKind::Accepted,
        description: format!("accepts {}", describe_amounts(&entry.amounts)),
        reason: Some(entry.reason),
        line: Some(entry.line),
    });
    let settings = looser_settings(old, new).into_iter().map(|text| Loosening::new(GateChangeKind::Setting, text));
    accepted.chain(looser_limits(old, new)).chain(settings).collect()
}

/// A layer's own budget is compared with the pattern that it had before, so that an exemption is listed too.
fn looser_limits(old: &ProfileSpec, new: &ProfileSpec) -> Vec<Loosening> {
    let targets: IndexSet<_> = old.budgets.keys().chain(new.budgets.keys()).collect();
    let mut changes = Vec::new();
    for (subject, metric) in targets {
        let Some(before) = old.limit_on(subject, *metric).map(|limit| limit.value) else { continue };
        let name = format!("{subject}::{}", metric.label());
        let Some(after) = new.limit_on(subject, *metric) else {
            changes.push(Loosening::new(GateChangeKind::Removed, format!("{name} of {} is removed", show(before))));
            continue;
        };
        let (is_looser, verb) = match metric {
            Metric::Throughput => (after.value < before, "lowered"),
            _ => (after.value > before, "raised"),
        };
        if is_looser {
            let description = format!("{name} is {verb} from {} to {}", show(before), show(after.value));
            changes.push(Loosening { line: Some(after.line), ..Loosening::new(GateChangeKind::Raised, description) });
        }
    }
    changes
}

/// A count is shown in full, since it may have grown by very little.
fn show(limit: Quantity) -> String {
    if let Quantity::Count(count) = limit { exact(count as u64) } else { limit.to_string() }
}

/// Describes each setting that has changed so that the same limits may let more through.
fn looser_settings(old_spec: &ProfileSpec, new_spec: &ProfileSpec) -> Vec<String> {
    let (old, new) = (&old_spec.settings, &new_spec.settings);
    let had_limit = |is_meant: fn(Metric) -> bool| {
        old_spec.budgets.iter().any(|((_, metric), limit)| limit.is_some() && is_meant(*metric))
    };
    let mut changes = Vec::new();
    let mut note = |key: &str, is_looser: bool, show: &dyn Fn(&Settings) -> String| {
        if is_looser && show(old) != show(new) {
            changes.push(format!("`{key}` goes from {} to {}", show(old), show(new)));
        }
    };
    let or_none = |text: Option<String>| text.unwrap_or("none".to_owned());
    let fallback = |fallback: Fallback| format!("{fallback:?}").to_lowercase();
    note("baseline", old.baseline.is_some(), &|it| or_none(it.baseline.as_ref().map(describe_baseline)));
    note("since", had_limit(|metric| metric == Metric::Drift), &|it| or_none(it.since.clone()));
    note("inconclusive", new.inconclusive == Fallback::Skip, &|it| fallback(it.inconclusive));
    note("if_unavailable", new.if_unavailable == Fallback::Skip, &|it| fallback(it.if_unavailable));
    note("min_effect", new.min_effect > old.min_effect, &|it| it.min_effect.to_string());
    note("confidence", new.confidence < old.confidence, &|it| it.confidence.to_string());
    let ignores_more = new.ignore_ops.iter().any(|kind| !old.ignore_ops.contains(kind));
    note("ignore_ops", ignores_more, &|it| format!("[{}]", it.ignore_ops.join(", ")));
    // Time limits are divided by the calibration's time, so a shorter one raises them all.
    let time = |settings: &Settings| settings.calibration.as_ref().map(|calibration| calibration.time);
    let may_raise_times = time(old).zip(time(new)).is_none_or(|(old, new)| new < old);
    let had_times = had_limit(|metric| LimitKind::of(metric) == LimitKind::Time);
    note("calibration", had_times && may_raise_times, &|it| or_none(time(it).map(|time| time.to_string())));
    changes
}

fn describe_baseline(baseline: &Baseline) -> String {
    match baseline {
        Baseline::Git(branch) => branch.clone(),
        Baseline::Profile(name) => format!("the profile {name}"),
        Baseline::File(path) | Baseline::Dir(path) => files::shortened(path).display().to_string(),
    }
}
