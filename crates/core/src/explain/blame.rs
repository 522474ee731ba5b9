//! Adds the lines of a failure that say which layers to look at. What those are depends on what failed:
//!
//! - A `slowdown` names the culprits, and lists the layers that are new, gone or renamed.
//! - An absolute limit on a time or a count names the culprits if there are any, and otherwise the largest layers.
//! - A percentile that fails because some runs are slow names the layers that were slow in those runs.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::changes::{RankBy, Rename};
use super::comparison::differences;
use super::culprit_lines::{MIN_SHARE_OF_THE_WORST, Ranking, at_source};
use super::measured_budget::MeasuredBudget;
use super::message::Message;
use super::slow_runs::SlowRuns;
use crate::model::{Metric, Subject, is_within, parent_of, pattern_of, skeleton};
use crate::quantity::{Nanos, Quantity};
use crate::util::display::{self, abridged, layer_name, layers_name, plural, printable};
use crate::util::hash::hash;

/// A list of the largest layers, or of those that are slow in some runs, has at most this many.
const MAX_LAYERS: usize = 3;

/// Says how the layers are ranked when a budget on `metric` fails. With `None`, its failure names no layers.
///
/// A new metric belongs in the last arm, unless it grows with a layer's time, MACs or parameters.
fn ranking_for(metric: Metric) -> Option<Ranking> {
    match metric {
        Metric::Latency(_) | Metric::Share | Metric::Slowdown | Metric::Drift | Metric::Throughput => {
            Some(Ranking::TIME)
        }
        Metric::Macs => Some(Ranking::MACS),
        Metric::Flops => Some(Ranking::FLOPS),
        Metric::Params => Some(Ranking::PARAMS),
        Metric::Memory
        | Metric::FirstRun
        | Metric::LoadTime
        | Metric::OutputError
        | Metric::Resident
        | Metric::Growth
        | Metric::GraphBreaks
        | Metric::Recompiles => None,
    }
}

impl MeasuredBudget<'_> {
    /// Explains a failed `slowdown`.
    pub(super) fn blame_slowdown(&self, message: &mut Message) {
        let Some(comparison) = self.comparison else { return self.add_differences(message) };
        let subject = self.budget.subject;
        let changes = &comparison.changes;
        self.add_culprits(message, Ranking::TIME);
        if self.is_on_total() {
            message.add_line("new layers", list_layers(&changes.added_blocks));
            message.add_line("layers gone", list_layers(&changes.removed_blocks));
            message.add_line("wrapped", list_renames(&changes.renames.wrapped));
            message.add_line("unwrapped", list_renames(&changes.renames.unwrapped));
            message.add_line("renamed", list_renames(&changes.renames.renamed));
        } else if let Subject::Layer(layer) = subject
            && let Some(old_name) = comparison.name_in_baseline(layer)
        {
            message.add_line("was", printable(if old_name.is_empty() { "the whole model" } else { old_name }));
        }
        if self.is_on_total() {
            self.add_new_graph_breaks(message);
        }
        self.add_differences(message);
        if let Some(change) = comparison.time_change(subject) {
            let label = if self.budget.metric == Metric::Drift { "since" } else { "baseline" };
            message.add_line(label, format!("{}, {}", self.baseline.label, change.baseline));
        }
    }

    /// Explains a time or a count that is beyond `limit`. If the baseline is beyond it too, no change is the reason, so
    /// the largest layers are listed and no culprit is blamed.
    pub(super) fn blame_absolute_limit(&self, message: &mut Message, limit: Quantity) {
        let Some(ranking) = ranking_for(self.budget.metric) else { return };
        let baseline_figure = self.figure_in_baseline();
        let is_baseline_over = baseline_figure.is_some_and(|figure| figure.number() > limit.number());
        let has_culprits = self.add_culprits(message, ranking);
        if is_baseline_over || !has_culprits {
            message.blame = None;
            self.add_largest_layers(message, ranking.by);
        }
        if self.comparison.is_some() {
            self.add_differences(message);
            let figure = baseline_figure.map(|figure| format!(", {figure}")).unwrap_or_default();
            let remark = if is_baseline_over { ", which is over the budget too" } else { "" };
            message.add_line("baseline", format!("{}{figure}{remark}", self.baseline.label));
        }
    }

    /// Explains a percentile or a mean that failed at `tail`, because some runs are far slower than the median.
    pub(super) fn blame_slow_runs(&self, message: &mut Message, tail: Nanos) {
        let Some(runs) = SlowRuns::of(self.measured, self.budget.subject, tail) else { return };
        let among = format!("of the {} that timed the layers", plural(runs.all, "run"));
        let Some(&(worst_layer, worst_excess)) = runs.excess_by_layer.first() else {
            return message.add_line("slow runs", format!("none {among}"));
        };
        message.add_line("slow runs", format!("{} {among}. In those, beyond their medians:", runs.slow));
        let sources = self.measured.inspection.layer_sources();
        for (layer, excess) in runs.excess_by_layer.iter().take(MAX_LAYERS) {
            if excess.0 >= worst_excess.0 * MIN_SHARE_OF_THE_WORST {
                let text = printable(layer_name(layer)) + &at_source(sources.get(layer).copied());
                message.add_line(&display::signed_duration(excess.0), text);
            }
        }
        let cause = format!("{} is slow in some runs", layer_name(worst_layer));
        let identity = hash(("slow in some runs", skeleton(worst_layer)));
        message.blame = Some(self.blame(cause, identity, sources.get(worst_layer).copied()));
    }

    /// Adds a line for each difference in what the two sides were given, and for each note on the baseline.
    pub(super) fn add_differences(&self, message: &mut Message) {
        let measured = self.comparison.map_or(self.measured, |comparison| comparison.measured);
        for difference in differences(measured, self.baseline) {
            message.add_line("differs", difference);
        }
        for note in &self.baseline.notes {
            message.add_line("at the base", note);
        }
    }

    /// Returns the baseline's figure for this budget, if that is a latency or a count.
    fn figure_in_baseline(&self) -> Option<Quantity> {
        let comparison = self.comparison?;
        let subject = self.budget.subject;
        match self.budget.metric {
            Metric::Latency(_) => comparison.time_change(subject).map(|change| Quantity::Time(change.baseline)),
            metric if metric.is_timed() => None,
            metric => {
                let count = comparison.baseline_counts.value(&comparison.measured.counterpart(subject)?, metric);
                count.ok().map(|count| Quantity::Count(count as f64))
            }
        }
    }

    fn add_largest_layers(&self, message: &mut Message, figure: RankBy) {
        let count =
            |layer: &Subject, metric| Some(Quantity::Count(self.measured.counts.value(layer, metric).ok()? as f64));
        let time = |layer: &Subject| self.measured.times(layer).median().map(Quantity::Time);
        match figure {
            RankBy::Params => message.add_line("largest", self.list_largest(|layer| count(layer, Metric::Params))),
            RankBy::Macs => message.add_line("most MACs", self.list_largest(|layer| count(layer, Metric::Macs))),
            RankBy::Time => message.add_line("slowest", self.list_largest(time)),
        }
    }

    /// Lists the childless layers within the budget's subject that have the most of a figure.
    fn list_largest(&self, figure_of: impl Fn(&Subject) -> Option<Quantity>) -> String {
        let subject = self.budget.subject;
        if let Subject::Op(_) = subject {
            return String::new();
        }
        let layers = self.measured.inspection.layers.keys();
        let inside = layers.filter(|name| *name != subject.name() && is_within(name, subject.name())).collect_vec();
        let parents: HashSet<&str> = inside.iter().filter_map(|name| parent_of(name)).collect();
        let leaves = inside.iter().copied().filter(|name| !parents.contains(name.as_str()));
        leaves
            .filter_map(|name| Some((name, figure_of(&Subject::Layer(name.clone()))?)))
            .filter(|(_, figure)| figure.number() > 0.0)
            .sorted_by(|(_, one), (_, other)| other.number().total_cmp(&one.number()))
            .take(MAX_LAYERS)
            .map(|(name, figure)| format!("{name} {figure}"))
            .join(", ")
    }
}

/// Lists layers, with one entry for the same layer of repeated blocks, such as `layer.*.act (6 layers)`.
fn list_layers(names: &[&str]) -> String {
    let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
    for name in names {
        groups.entry(skeleton(name)).or_default().push(name);
    }
    printable(&abridged(groups.into_values().map(|names| layers_name(&pattern_of(names.iter().copied()), &names))))
}

/// Writes the first of `renames`, and how many more there are.
fn list_renames(renames: &[Rename]) -> String {
    match renames {
        [] => String::new(),
        [Rename { from, to }] => printable(&format!("{from} → {to}")),
        [Rename { from, to }, others @ ..] => printable(&format!("{from} → {to}, and {} more", others.len())),
    }
}
