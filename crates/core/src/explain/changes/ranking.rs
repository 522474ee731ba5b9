//! Picks the culprits for a budget from the changes of all the layers, and puts them in the order in which to read
//! them.
//!
//! It also gives each culprit an identity. One edit to a model often fails several budgets, and the report shows the
//! failures whose first culprits have the same identity as one.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::cause::{CauseScope, Origin};
use super::culprit::{Culprit, Member};
use super::diff::Changes;
use super::layer_change::RankBy;
use crate::model::{Subject, is_within, skeleton};
use crate::quantity::Nanos;
use crate::util::hash::hash;

/// The culprit where a change began is listed before one that it slowed, if it adds this part of what that one does.
const MIN_SHARE_TO_LEAD: f64 = 0.05;

/// Layers that agree in all of this are one culprit.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    /// The name that the layer is shown under, without its block numbers.
    skeleton: String,
    /// The class of the layer that has that name.
    class: Option<&'a str>,
    cause: &'a str,
    /// The kind of operator at which the change began, and the skeleton of its layer.
    origin: Option<(&'a str, String)>,
}

impl<'a> Changes<'a> {
    /// Returns the layers that changed `figure` for `subject`, grouped into culprits. Those that add most come first,
    /// each before the ones that it caused, and those that save most come last.
    pub fn culprits(&'a self, subject: &Subject, figure: RankBy) -> Vec<Culprit<'a>> {
        let changed = self.layers.iter().filter_map(|layer| Some((layer, layer.added_to(subject, figure)?)));
        // A name can belong to one layer in the candidate and to another that is gone.
        let classes: HashMap<(&str, bool), &str> =
            changed.clone().map(|(layer, _)| ((layer.name, layer.is_in_candidate()), layer.class)).collect();
        let mut groups: IndexMap<GroupKey, Culprit> = IndexMap::new();
        for (layer, added) in changed.sorted_by(|(_, one), (_, other)| other.abs().total_cmp(&one.abs())) {
            // A budget within a new block learns nothing from the block's name, so it gets the layers' own names.
            let is_subject_in_block = matches!(subject, Subject::Layer(name) if is_within(name, layer.block));
            let shown_as = if is_subject_in_block { layer.name } else { layer.block };
            let key = GroupKey {
                skeleton: skeleton(shown_as),
                class: classes.get(&(shown_as, layer.is_in_candidate())).copied(),
                cause: &layer.cause.key,
                origin: layer.cause.origin.map(|origin| (origin.kind, skeleton(origin.layer))),
            };
            let culprit = groups.entry(key).or_default();
            culprit.members.push(Member { layer, shown_as });
            culprit.added += added;
        }
        let culprits = groups.into_values().filter(|culprit| culprit.added.abs() >= 1.0);
        with_origins_first(culprits.sorted_by(|one, other| other.added.total_cmp(&one.added)).collect())
    }

    /// Yields each layer that takes longer than before as a culprit of its own, even if that may be noise. The one that
    /// added most comes first.
    pub fn slower_layers(&'a self) -> impl Iterator<Item = Culprit<'a>> {
        let slower = self.layers.iter().filter_map(|layer| {
            let added = layer.added_time.filter(|time| *time >= Nanos(1.0))?;
            Some(Culprit { members: vec![Member { layer, shown_as: layer.name }], added: added.0 })
        });
        slower.sorted_by(|one, other| other.added.total_cmp(&one.added))
    }

    /// Returns a hash that is the same for all the culprits that one change to the model made, whichever budget they
    /// were ranked for.
    pub fn identity_of(&self, culprit: &Culprit) -> u64 {
        let mut layer = culprit.main_layer();
        if self.inputs_differ && layer.cause.is_another_shape() {
            return hash("the model's inputs");
        }
        if let Some(Origin { kind, layer: origin }) = layer.cause.origin {
            let mut edited =
                self.layers.iter().filter(|layer| layer.is_in_candidate() && layer.cause.is_different_work);
            match edited.find(|edited| edited.name == origin) {
                Some(edited) => layer = edited,
                None => return hash((kind, skeleton(origin))),
            }
        }
        match (layer.cause.scope, layer.cause.source) {
            (CauseScope::WholeModel, _) => hash(&layer.cause.key),
            (CauseScope::SameLine, Some(source)) => hash((&layer.cause.key, source)),
            (CauseScope::SameLine, None) | (CauseScope::SameLayer, _) => {
                hash((&layer.cause.key, skeleton(layer.block)))
            }
        }
    }
}

/// Reorders `culprits`, which come sorted by what each adds itself, into families. A family is a leader, where a change
/// began, followed by the culprits that it slowed. The family that adds most comes first.
fn with_origins_first(culprits: Vec<Culprit>) -> Vec<Culprit> {
    let leaders = leaders(&culprits);
    let added_by_family: HashMap<usize, f64> =
        leaders.iter().copied().zip(culprits.iter().map(|culprit| culprit.added)).into_grouping_map().sum();
    let added_by_family_of = |index: usize| added_by_family[&leaders[index]];
    // This keeps two families with equal sums apart, and puts each leader before its followers.
    let family_then_leader = |index: usize| (leaders[index], index != leaders[index]);
    let ordered = culprits.into_iter().enumerate().sorted_by(|&(one, _), &(other, _)| {
        let largest_family_first = added_by_family_of(other).total_cmp(&added_by_family_of(one));
        largest_family_first.then(family_then_leader(one).cmp(&family_then_leader(other)))
    });
    ordered.map(|(_, culprit)| culprit).collect()
}

/// Returns for each culprit the index of its leader, which is its own index if no other culprit leads it.
fn leaders(culprits: &[Culprit]) -> Vec<usize> {
    let edited = culprits.iter().enumerate().filter(|(_, culprit)| culprit.main_layer().cause.is_different_work);
    let culprit_of_layer: HashMap<&str, usize> =
        edited.flat_map(|(index, culprit)| culprit.layers().map(move |layer| (layer.name, index))).collect();
    let leader_of = |culprit: &Culprit| {
        let origin = *culprit_of_layer.get(culprit.main_layer().cause.origin?.layer)?;
        (culprit.added > 0.0 && culprits[origin].added >= MIN_SHARE_TO_LEAD * culprit.added).then_some(origin)
    };
    culprits.iter().enumerate().map(|(index, culprit)| leader_of(culprit).unwrap_or(index)).collect()
}
