//! Which budgets to record.

use indexmap::IndexSet;

use crate::model::{Metric, Subject, parent_of};
use crate::profile::{Baseline, Pattern, ProfileSpec, is_pattern};
use crate::quantity::Fraction;
use crate::samples::Measured;

const MOST_LAYERS: usize = 24;
const LEAST_SHARE: Fraction = Fraction(0.02);
/// A layer gives way to its children only if they have this much of its time.
const COVERAGE: Fraction = Fraction(0.75);

/// The profile's patterns, those set to `false` too, each with its metric.
pub fn patterns(spec: &ProfileSpec) -> impl Iterator<Item = (Pattern, Metric)> {
    spec.budgets.keys().filter_map(|(subject, metric)| match subject {
        Subject::Pattern(pattern) => Some((Pattern::new(pattern).ok()?, *metric)),
        _ => None,
    })
}

/// Whether a `slowdown` holds the whole model to an earlier version of itself. Another profile of the same file is
/// no such version, since one change can slow both.
pub fn is_held_to_a_baseline(spec: &ProfileSpec) -> bool {
    let has_slowdown = spec.budgets.get(&(Subject::Total, Metric::Slowdown)).is_some_and(Option::is_some);
    has_slowdown && !matches!(spec.settings.baseline, Some(Baseline::Profile(_)))
}

/// Whether any budget that is recorded for `spec` can be a time of its runs.
pub fn needs_timing(spec: &ProfileSpec) -> bool {
    let mut in_force = spec.budgets.iter().filter(|(_, limit)| limit.is_some()).map(|(target, _)| target);
    !is_held_to_a_baseline(spec) || in_force.any(|(_, metric)| metric.is_timed() && is_measurable(*metric))
}

/// Shares, growth and comparisons state a policy, which no measurement replaces.
fn is_measurable(metric: Metric) -> bool {
    !matches!(metric, Metric::Share | Metric::Growth) && !metric.needs_baseline()
}

/// Those that recording adds to a profile that lacks them.
fn standard_targets(spec: &ProfileSpec, measured: &Measured) -> IndexSet<(Subject, Metric)> {
    let counts = [Metric::Macs, Metric::Params].map(|metric| (Subject::Total, metric));
    // A comparison sees far smaller changes than a recorded time can, and names the layer. It also costs nothing
    // when the model is unchanged, whereas a recorded time is measured on every pull request.
    if is_held_to_a_baseline(spec) {
        return counts.into();
    }
    let mut targets = IndexSet::from([(Subject::Total, Metric::MEDIAN)]);
    targets.extend(counts);
    // An exact name would beat the pattern that speaks for its layer.
    let spoken_for = |layer: &str, metric| patterns(spec).any(|(pattern, on)| on == metric && pattern.matches(layer));
    // A name with a wildcard in it would be read back as a pattern, and could hold other layers to this one's limit.
    for layer in layers_that_matter(measured).into_iter().filter(|name| !is_pattern(name)) {
        let metrics = [Metric::MEDIAN, Metric::Macs].into_iter().filter(|metric| !spoken_for(&layer, *metric));
        targets.extend(metrics.map(|metric| (Subject::Layer(layer.clone()), metric)));
    }
    targets
}

/// The standard budgets and the profile's own measurable ones, less its patterns and any that it turns off.
pub fn targets(spec: &ProfileSpec, measured: &Measured) -> IndexSet<(Subject, Metric)> {
    let mut targets = standard_targets(spec, measured);
    targets.extend(spec.budgets.keys().filter(|(_, metric)| is_measurable(*metric)).cloned());
    let times_parts = measured.samples.drive.times_parts();
    targets.retain(|(subject, metric)| times_parts || !metric.is_timed() || *subject == Subject::Total);
    targets.retain(|target| {
        measured.inspection.has_figure(&target.0, target.1) && spec.budgets.get(target) != Some(&None)
    });
    targets
}

/// Layers that do not overlap and cover most of the time, as finely as `MOST_LAYERS` allows.
fn layers_that_matter(measured: &Measured) -> Vec<String> {
    let with_share = |name: &String| Some((name.clone(), measured.share(&Subject::Layer(name.clone()))?));
    let large: Vec<(String, Fraction)> =
        measured.inspection.layers.keys().filter_map(with_share).filter(|(_, share)| *share >= LEAST_SHARE).collect();
    let children = |parent: &str| large.iter().filter(|(name, _)| parent_of(name) == Some(parent)).collect::<Vec<_>>();
    let mut chosen = children("");
    loop {
        let splits = chosen.iter().enumerate().map(|(index, (name, share))| (index, share.0, children(name)));
        let fitting = splits.filter(|(_, whole, parts)| {
            chosen.len() + parts.len() <= MOST_LAYERS + 1
                && parts.iter().map(|(_, share)| share.0).sum::<f64>() >= COVERAGE.0 * whole
        });
        let Some((index, _, parts)) = fitting.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        chosen.splice(index..=index, parts);
    }
    chosen.into_iter().map(|(name, _)| name.clone()).collect()
}
