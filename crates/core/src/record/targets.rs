//! Chooses which budgets recording writes for a profile. A *target* is a subject and a metric, which has no limit yet.
//!
//! Recording renews the budgets that the profile has, and adds some standard ones: the total's counts and, unless a
//! `slowdown` already guards the model's speed, the times of the total and of the larger layers.

use indexmap::IndexSet;

use crate::model::{LimitKind, Metric, Subject, parent_of};
use crate::profile::{Baseline, Pattern, ProfileSpec, is_pattern};
use crate::quantity::Fraction;
use crate::samples::Measured;

/// No layer is split into its children if that would give budgets to more layers than this.
const MAX_LAYERS: usize = 24;
/// A layer that takes less than this part of the model's time gets no budget.
const MIN_SHARE: Fraction = Fraction(0.02);
/// A layer gives way to its children only if they have this much of its time.
const MIN_COVERAGE: Fraction = Fraction(0.75);

/// Returns the standard targets and those of the profile's own budgets that can be measured. Patterns are left out, as
/// is any budget that the profile sets to `false`.
pub fn targets(spec: &ProfileSpec, measured: &Measured) -> IndexSet<(Subject, Metric)> {
    let mut targets = standard_targets(spec, measured);
    targets.extend(spec.budgets.keys().filter(|(_, metric)| LimitKind::of(*metric) != LimitKind::Policy).cloned());
    let can_time_parts = measured.samples.drive.times_parts();
    targets.retain(|target @ (subject, metric)| {
        let is_time_of_a_part = metric.is_timed() && *subject != Subject::Total;
        let is_turned_off = spec.budgets.get(target) == Some(&None);
        (can_time_parts || !is_time_of_a_part) && measured.inspection.has_figure(subject, *metric) && !is_turned_off
    });
    targets
}

/// Returns whether a `slowdown` holds the whole model to an earlier version of itself. Another profile of the same file
/// is no such version, since one change can slow both.
pub fn is_held_to_a_baseline(spec: &ProfileSpec) -> bool {
    let has_slowdown = spec.budgets.get(&(Subject::Total, Metric::Slowdown)).is_some_and(Option::is_some);
    has_slowdown && !matches!(spec.settings.baseline, Some(Baseline::Profile(_)))
}

/// Returns whether any of the targets of `spec` can be a time, so that recording must time the model.
pub fn needs_timing(spec: &ProfileSpec) -> bool {
    let has_time_budget =
        spec.budgets.iter().any(|((_, metric), limit)| limit.is_some() && LimitKind::of(*metric) == LimitKind::Time);
    has_time_budget || !is_held_to_a_baseline(spec)
}

/// Yields each pattern that the profile has a budget on, with that budget's metric. Those set to `false` are included.
pub fn patterns(spec: &ProfileSpec) -> impl Iterator<Item = (Pattern, Metric)> {
    spec.budgets.keys().filter_map(|(subject, metric)| match subject {
        Subject::Pattern(pattern) => Some((Pattern::new(pattern).ok()?, *metric)),
        _ => None,
    })
}

/// Returns the targets that recording adds to a profile that lacks them.
fn standard_targets(spec: &ProfileSpec, measured: &Measured) -> IndexSet<(Subject, Metric)> {
    let of_the_compiler =
        measured.inspection.compilation.iter().flat_map(|_| [Metric::GraphBreaks, Metric::Recompiles]);
    let counts = [Metric::Macs, Metric::Params].into_iter().chain(of_the_compiler).map(|it| (Subject::Total, it));
    // A comparison sees far smaller changes than a recorded time can, and names the layer. It also costs nothing
    // when the model is unchanged, whereas a recorded time is measured on every pull request.
    if is_held_to_a_baseline(spec) {
        return counts.collect();
    }
    let mut targets = IndexSet::from([(Subject::Total, Metric::MEDIAN)]);
    targets.extend(counts);
    // A name with a wildcard in it would be read back as a pattern, and could hold other layers to this one's limit.
    for layer in larger_layers(measured).into_iter().filter(|name| !is_pattern(name)) {
        for metric in [Metric::MEDIAN, Metric::Macs] {
            // An exact name would override the pattern that the user wrote for this layer.
            let has_pattern = patterns(spec).any(|(pattern, limited)| limited == metric && pattern.matches(layer));
            if !has_pattern {
                targets.insert((Subject::Layer(layer.to_owned()), metric));
            }
        }
    }
    targets
}

/// A layer, with the part of the model's time that it takes.
#[derive(Clone, Copy)]
struct LayerShare<'a> {
    name: &'a str,
    share: f64,
}

/// Chooses layers that do not overlap and that cover most of the time. It starts from the top-level layers, and
/// replaces the slowest by its children for as long as `MAX_LAYERS` and `MIN_COVERAGE` allow.
fn larger_layers(measured: &Measured) -> Vec<&str> {
    let layers = measured.inspection.layers.keys();
    let large_enough: Vec<LayerShare> = layers
        .filter_map(|name| Some(LayerShare { name, share: measured.share(&Subject::Layer(name.clone()))?.0 }))
        .filter(|layer| layer.share >= MIN_SHARE.0)
        .collect();
    let children_of = |parent: &str| -> Vec<LayerShare> {
        large_enough.iter().copied().filter(|layer| parent_of(layer.name) == Some(parent)).collect()
    };
    let mut chosen = children_of("");
    loop {
        let can_be_split = |layer: &LayerShare| {
            let children = children_of(layer.name);
            let covered: f64 = children.iter().map(|child| child.share).sum();
            chosen.len() - 1 + children.len() <= MAX_LAYERS && covered >= MIN_COVERAGE.0 * layer.share
        };
        let splittable = chosen.iter().copied().enumerate().filter(|(_, layer)| can_be_split(layer));
        let Some((index, slowest)) = splittable.max_by(|(_, one), (_, other)| one.share.total_cmp(&other.share)) else {
            return chosen.into_iter().map(|layer| layer.name).collect();
        };
        chosen.splice(index..=index, children_of(slowest.name));
    }
}
