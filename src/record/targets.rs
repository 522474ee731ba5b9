//! Which budgets to record.

use indexmap::IndexSet;

use crate::measure::Measured;
use crate::model::parent_of;
use crate::profile::{Metric, Pattern, ProfileSpec, Subject};
use crate::quantity::Fraction;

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

/// The standard budgets and the profile's own measurable ones, less any that it turns off.
pub fn targets(spec: &ProfileSpec, measured: &Measured) -> IndexSet<(Subject, Metric)> {
    let mut targets = IndexSet::from([Metric::MEDIAN, Metric::Macs, Metric::Params].map(|it| (Subject::Total, it)));
    // An exact name would beat the pattern that speaks for its layer.
    let spoken_for = |layer: &str, metric| patterns(spec).any(|(pattern, on)| on == metric && pattern.matches(layer));
    for layer in layers_that_matter(measured) {
        let metrics = [Metric::MEDIAN, Metric::Macs].into_iter().filter(|metric| !spoken_for(&layer, *metric));
        targets.extend(metrics.map(|metric| (Subject::Layer(layer.clone()), metric)));
    }
    // Patterns, shares, growth and comparisons state a policy, which no measurement replaces.
    targets.extend(
        spec.budgets
            .keys()
            .filter(|(_, metric)| !matches!(metric, Metric::Share | Metric::Growth) && !metric.needs_baseline())
            .cloned(),
    );
    let is_under_load = measured.samples.load.is_some();
    targets.retain(|(subject, metric)| !(is_under_load && metric.is_timed() && *subject != Subject::Total));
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
