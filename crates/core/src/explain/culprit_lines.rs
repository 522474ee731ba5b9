//! Writes a line for each of the layers that added most to a failed budget since the baseline, such as
//! "+3.1 ms  layer.*.act (6 layers): gelu became pow, tanh and 6 more, at net/activations.py:31".
//!
//! `changes` has ranked the culprits. This file chooses the few that are worth reading, and accounts for the rest of
//! the added time in a last line.

use itertools::Itertools;

use super::changes::{Culprit, RankBy};
use super::measured_budget::MeasuredBudget;
use super::message::{Blame, Message};
use crate::model::{SourceLine, Subject, is_within};
use crate::util::display::{self, printable};
use crate::util::hash::hash;

const MAX_CULPRITS: usize = 4;
/// A layer that added less than this part of what the worst one did is noise beside it.
pub const MIN_SHARE_OF_THE_WORST: f64 = 0.05;

/// How the layers are ranked when a budget fails.
#[derive(Clone, Copy)]
pub struct Ranking {
    pub by: RankBy,
    /// Writes what a culprit added to that figure, with its sign and in the budget's unit.
    pub format_added: fn(f64) -> String,
}

impl Ranking {
    pub const TIME: Self = Self { by: RankBy::Time, format_added: display::signed_duration };
    pub const PARAMS: Self = Self { by: RankBy::Params, format_added: signed_count };
    pub const MACS: Self = Self { by: RankBy::Macs, format_added: |macs| signed_count(macs) + " MACs" };
    pub const FLOPS: Self = Self { by: RankBy::Macs, format_added: |macs| signed_count(2.0 * macs) + " FLOPs" };
}

fn signed_count(added: f64) -> String {
    format!("{}{}", if added < 0.0 { "-" } else { "+" }, display::count(added.abs()))
}

/// Writes ", at net.py:31", or nothing if the line of code is unknown.
pub fn at_source(source: Option<&SourceLine>) -> String {
    source.map(|source| format!(", at {source}")).unwrap_or_default()
}

impl MeasuredBudget<'_> {
    /// Adds the lines for the culprits within the budget's subject, and blames the first. Returns whether it named any.
    pub(super) fn add_culprits(&self, message: &mut Message, ranking: Ranking) -> bool {
        let Some(comparison) = self.comparison else { return false };
        let subject = self.budget.subject;
        let culprits = comparison.changes.culprits(subject, ranking.by);
        // The time of the total or of a layer is measured apart from its layers', so they need not add up to it.
        let has_own_time = ranking.by == RankBy::Time && !matches!(subject, Subject::Op(_));
        let added_by_subject = comparison.time_change(subject).filter(|_| has_own_time).map(|change| change.added.0);
        let threshold = culprits.iter().map(|culprit| culprit.added).fold(0.0, f64::max) * MIN_SHARE_OF_THE_WORST;

        let named = worth_naming(&culprits, threshold, added_by_subject.unwrap_or(0.0));
        for culprit in &named {
            let text = printable(&format!("{}: {}", culprit.label(), culprit.cause()));
            message.add_line(&(ranking.format_added)(culprit.added), text + &at_source(culprit.source()));
        }
        message.blame = named
            .first()
            .map(|first| self.blame(first.root_cause(), comparison.changes.identity_of(first), first.source()));

        let added_by_named: f64 = named.iter().map(|culprit| culprit.added).sum();
        let remainder = added_by_subject.map_or(0.0, |added| added - added_by_named);
        let label = (ranking.format_added)(remainder);
        if named.is_empty() {
            if remainder > 0.0 && self.budget.metric.is_paired() && comparison.changes.has_layers() {
                message.add_line(&label, "no layer stands out in the runs that timed them");
            }
        } else if self.has_several_layers() && remainder.abs() >= threshold {
            message.add_line(&label, "all the other layers together");
        }
        !named.is_empty()
    }

    /// `identity` is a hash that tells this cause from the others in the same model.
    pub(super) fn blame(&self, cause: String, identity: u64, source: Option<&SourceLine>) -> Blame {
        Blame { cause, id: format!("{:016x}", hash((&self.spec.table, identity))), source: source.cloned() }
    }

    fn has_several_layers(&self) -> bool {
        let layers = self.measured.inspection.layers.keys();
        layers.filter(|layer| is_within(layer, self.budget.subject.name())).count() > 1
    }
}

/// Chooses the first culprit, and those that added at least `threshold`. It chooses none if all the culprits together
/// explain next to nothing of what the subject added.
fn worth_naming<'c, 'a>(culprits: &'c [Culprit<'a>], threshold: f64, added_by_subject: f64) -> Vec<&'c Culprit<'a>> {
    let added_by_culprits: f64 = culprits.iter().map(|culprit| culprit.added.max(0.0)).sum();
    let explain_enough = added_by_culprits > added_by_subject.max(0.0) * MIN_SHARE_OF_THE_WORST;
    let Some(first) = culprits.first().filter(|_| explain_enough) else { return Vec::new() };
    // What the first culprit did to the next layer is part of its story, however little that costs.
    let follower = culprits.iter().position(|culprit| culprit.is_caused_by(first));
    let is_worth_it =
        |(index, culprit): &(usize, &Culprit)| *index == 0 || Some(*index) == follower || culprit.added >= threshold;
    culprits.iter().enumerate().filter(is_worth_it).map(|(_, culprit)| culprit).take(MAX_CULPRITS).collect_vec()
}
