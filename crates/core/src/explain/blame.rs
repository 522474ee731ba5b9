//! The lines of a failure's message that say where to look.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::changes::Figure;
use super::figures::Wording;
use super::tail::SlowRuns;
use super::{Blame, Message, comparison};
use crate::model::{Metric, SourceLine, Subject, is_within, parent_of, pattern_of, skeleton};
use crate::quantity::{Nanos, Quantity};
use crate::report::Verdict;
use crate::util::display::{self, abridged, layer_name, layers_name, plural, printable};
use crate::util::hash::hash;
use crate::verdict::Judgement;

const LAYERS_NAMED: usize = 3;
const CULPRITS_NAMED: usize = 4;
/// A layer that added less than this part of what the worst one did is noise beside it.
const WORTH_NAMING: f64 = 0.05;

fn at(source: Option<&SourceLine>) -> String {
    source.map(|source| format!(", at {source}")).unwrap_or_default()
}

fn signed_count(added: f64) -> String {
    format!("{}{}", if added < 0.0 { "-" } else { "+" }, display::count(added.abs()))
}

/// With repeated blocks folded.
fn folded(names: &[&str]) -> String {
    let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
    names.iter().for_each(|name| groups.entry(skeleton(name)).or_default().push(name));
    printable(&abridged(groups.into_values().map(|names| layers_name(&pattern_of(names.iter().copied()), &names))))
}

/// The first of some old and new names, and how many more there are.
fn first_move(moves: &[(&str, &str)]) -> String {
    match moves {
        [] => String::new(),
        [(old, new)] => printable(&format!("{old} → {new}")),
        [(old, new), others @ ..] => printable(&format!("{old} → {new}, and {} more", others.len())),
    }
}

impl Wording<'_> {
    /// `identity` tells the cause from the others in the same model.
    fn blame(&self, cause: String, identity: u64, source: Option<&SourceLine>) -> Blame {
        Blame { cause, id: format!("{:016x}", hash((&self.spec.table, identity))), source: source.cloned() }
    }

    /// A line for each culprit within the budget's subject. Returns whether there is any.
    fn culprits(&self, message: &mut Message, metric: Metric) -> bool {
        let Some(comparison) = self.comparison else { return false };
        let (figure, show): (_, fn(f64) -> String) = match metric {
            Metric::Params => (Figure::Params, signed_count),
            Metric::Macs => (Figure::Macs, |added| signed_count(added) + " MACs"),
            Metric::Flops => (Figure::Macs, |added| signed_count(2.0 * added) + " FLOPs"),
            _ => (Figure::Time, display::signed_duration),
        };
        let subject = self.budget.subject;
        let culprits = comparison.changes.culprits(subject, figure);
        let most = culprits.iter().map(|culprit| culprit.added).fold(0.0, f64::max);
        let whole = comparison.of(subject).filter(|_| figure == Figure::Time && !matches!(subject, Subject::Op(_)));
        let in_culprits: f64 = culprits.iter().map(|culprit| culprit.added.max(0.0)).sum();
        let explain_some = in_culprits > whole.as_ref().map_or(0.0, |whole| whole.added.0.max(0.0) * WORTH_NAMING);
        // What the first one did to the next is part of its story, however little that costs.
        let follower = culprits.iter().position(|culprit| culprit.follows(&culprits[0]));
        let is_worth_it =
            |index: usize| index == 0 || Some(index) == follower || culprits[index].added >= most * WORTH_NAMING;
        let named =
            (0..culprits.len()).filter(|index| explain_some && is_worth_it(*index)).take(CULPRITS_NAMED).collect_vec();
        for culprit in named.iter().map(|index| &culprits[*index]) {
            let text = printable(&format!("{}: {}", culprit.label(), culprit.cause()));
            message.line(&show(culprit.added), text + &at(culprit.source()));
        }
        let first = named.first().map(|first| &culprits[*first]);
        message.blamed = first.map(|it| self.blame(it.root_cause(), comparison.changes.identity_of(it), it.source()));

        let rest =
            whole.map_or(0.0, |whole| whole.added.0 - named.iter().map(|index| culprits[*index].added).sum::<f64>());
        let has_others =
            || self.measured.inspection.layers.keys().filter(|it| is_within(it, subject.name())).nth(1).is_some();
        if !named.is_empty() && has_others() && rest.abs() >= most * WORTH_NAMING {
            message.line(&show(rest), "all the other layers together");
        } else if named.is_empty() && rest > 0.0 && metric == Metric::Slowdown && comparison.changes.has_layers() {
            message.line(&show(rest), "no layer stands out in the runs that timed them");
        }
        !named.is_empty()
    }

    /// Says which stalls a pass has ruled out, and whether it is stalls that a failure comes from.
    pub(super) fn describe_stalls(&self, message: &mut Message, judgement: &Judgement) {
        let samples = &self.measured.samples;
        if self.verdict == Verdict::Pass {
            let calls = samples.rarest_stall().filter(|_| *self.budget.subject == Subject::Total);
            let ruled_out = calls.map(|calls| format!("a stall that comes every {} or sooner", plural(calls, "call")));
            message.line("rules out", ruled_out.unwrap_or_default());
        } else if let Some(typical) = samples.typical_ratio(self.budget.subject).filter(|_| judgement.basis.is_stream) {
            let typical = display::signed_percent(typical.increase().0);
            message.line("typical call", format!("{typical}; the rest comes from a few calls that take much longer"));
        }
    }

    pub(super) fn blame_slowdown(&self, message: &mut Message) {
        self.culprits(message, Metric::Slowdown);
        let Some(comparison) = self.comparison else { return self.differences(message) };
        let (subject, changes) = (self.budget.subject, &comparison.changes);
        if *subject == Subject::Total {
            message.line("new layers", folded(&changes.added_blocks));
            message.line("layers gone", folded(&changes.removed_blocks));
            message.line("wrapped", first_move(&changes.renames.wrapped));
            message.line("unwrapped", first_move(&changes.renames.unwrapped));
            message.line("renamed", first_move(&changes.renames.renamed));
        } else if let Some(old) = comparison.old_name(subject.name()).filter(|_| matches!(subject, Subject::Layer(_))) {
            message.line("was", printable(if old.is_empty() { "the whole model" } else { old }));
        }
        self.differences(message);
        let time = comparison.of(subject).map(|whole| format!("{}, {}", self.baseline.label, whole.baseline));
        message.line("baseline", time.unwrap_or_default());
    }

    /// The baseline's figure for the budget, if that is a time or a count.
    fn in_the_baseline(&self) -> Option<Quantity> {
        let (comparison, subject) = (self.comparison?, self.budget.subject);
        match self.budget.metric {
            Metric::Latency(_) => comparison.of(subject).map(|whole| Quantity::Time(whole.baseline)),
            metric if metric.is_timed() => None,
            metric => {
                let count = comparison.baseline_counts.value(&comparison.measured.counterpart(subject)?, metric);
                count.ok().map(|count| Quantity::Count(count as f64))
            }
        }
    }

    /// For a limit of its own: by what the layers added to the baseline, and by their size where that is not the reason.
    pub(super) fn blame_size(&self, message: &mut Message, limit: Quantity) {
        let (metric, before) = (self.budget.metric, self.in_the_baseline());
        let (has_culprits, was_over) =
            (self.culprits(message, metric), before.is_some_and(|it| it.number() > limit.number()));
        if was_over || !has_culprits {
            message.blamed = None;
            self.rank_by_size(message);
        }
        if self.comparison.is_some() {
            self.differences(message);
            let before = before.map(|figure| format!(", {figure}")).unwrap_or_default();
            message.line(
                "baseline",
                format!(
                    "{}{before}{}",
                    self.baseline.label,
                    if was_over { ", which is over the budget too" } else { "" }
                ),
            );
        }
    }

    fn rank_by_size(&self, message: &mut Message) {
        let count = |metric| {
            self.largest(|layer| Some(Quantity::Count(self.measured.counts.value(layer, metric).ok()? as f64)))
        };
        match self.budget.metric {
            Metric::Params => message.line("largest", count(Metric::Params)),
            Metric::Macs | Metric::Flops => message.line("most MACs", count(Metric::Macs)),
            _ => message.line("slowest", self.largest(|layer| self.measured.times(layer).median().map(Quantity::Time))),
        }
    }

    pub(super) fn blame_tail(&self, message: &mut Message, tail: Nanos) {
        let Some(runs) = SlowRuns::of(self.measured, self.budget.subject, tail) else { return };
        let among = format!("of the {} that timed the layers", plural(runs.all, "run"));
        let Some((_, most)) = runs.layers.first() else {
            return message.line("slow runs", format!("none {among}"));
        };
        message.line("slow runs", format!("{} {among}. In those, beyond their medians:", runs.slow));
        let sources = self.measured.inspection.layer_sources();
        for (layer, excess) in runs.layers.iter().take(LAYERS_NAMED).filter(|(_, it)| it.0 >= most.0 * WORTH_NAMING) {
            let text = printable(layer_name(layer)) + &at(sources.get(layer).copied());
            message.line(&display::signed_duration(excess.0), text);
        }
        let first = runs.layers[0].0;
        let cause = format!("{} is slow in some runs", layer_name(first));
        let identity = hash(("slow in some runs", skeleton(first)));
        message.blamed = Some(self.blame(cause, identity, sources.get(first).copied()));
    }

    pub(super) fn differences(&self, message: &mut Message) {
        let measured = self.comparison.map_or(self.measured, |comparison| comparison.measured);
        comparison::differences(measured, self.baseline).iter().for_each(|it| message.line("differs", it));
        self.baseline.notes.iter().for_each(|note| message.line("at the base", note));
    }

    /// The childless layers within the budget's subject that have the most of a figure.
    fn largest(&self, figure: impl Fn(&Subject) -> Option<Quantity>) -> String {
        let (subject, layers) = (self.budget.subject, &self.measured.inspection.layers);
        if let Subject::Op(_) = subject {
            return String::new();
        }
        let within = || layers.keys().filter(|name| *name != subject.name() && is_within(name, subject.name()));
        let parents: HashSet<&str> = within().filter_map(|name| parent_of(name)).collect();
        let leaves = within().filter(|name| !parents.contains(name.as_str()));
        let figures = leaves.filter_map(|name| Some((name, figure(&Subject::Layer(name.clone()))?)));
        let ranked =
            figures.filter(|(_, it)| it.number() > 0.0).sorted_by(|a, b| b.1.number().total_cmp(&a.1.number()));
        ranked.take(LAYERS_NAMED).map(|(name, figure)| format!("{name} {figure}")).join(", ")
    }
}
