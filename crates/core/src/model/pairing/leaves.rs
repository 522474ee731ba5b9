//! Pairs the candidate's leaves, which are the layers that contain no others, with the baseline's. The leaves that
//! plainly match at the start and at the end are paired first. Those in between are aligned in order by a score of
//! their likeness, and a leaf that has moved is found by its work.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use itertools::Itertools;

use super::alignment::align;
use super::features::{Features, agree, ancestors};
use super::matcher::Matcher;

// These are the points that each piece of evidence adds to the score of two leaves. Larger inputs can give a layer the
// work that another one had, so the place counts for more than the work. A seed hands out weights in the order of
// construction, so the weights count for less.
const SAME_PLACE: u32 = 12;
const SAME_WORK: u32 = 10;
const SAME_WEIGHTS: u32 = 6;
const SAME_CLASS: u32 = 2;
const SAME_LABEL: u32 = 2;
const A_HINT: u32 = 1;

/// An unpaired leaf, with what the other side has in common with it.
struct Leaf<'a> {
    index: usize,
    features: &'a Features<'a>,
    /// The nearest container that has kept its name, as an index into the baseline's layers.
    scope: Option<usize>,
    /// Whether any leaf of the other side has the same label.
    label_is_there: bool,
    /// Whether the other side has at least as many leaves with this label, so that none of them was renamed.
    label_is_kept: bool,
    /// Whether any layer of the other side has the same weights.
    weights_are_there: bool,
}

/// Returns the unpaired leaves among the layers `own`. For a layer that is paired already, `kept` gives the index of
/// the pair's layer in the baseline.
fn leaves<'a>(own: &'a [Features], other: &[Features], kept: impl Fn(usize) -> Option<usize>) -> Vec<Leaf<'a>> {
    let count_labels = |side: &[Features]| {
        side.iter().filter(|layer| layer.is_leaf() && !layer.is_numbered).map(|layer| layer.label).counts()
    };
    let own_labels = count_labels(own);
    let other_labels = count_labels(other);
    let other_weights: HashSet<u64> = other.iter().filter_map(|layer| layer.weights).collect();
    let leaf = |(index, features): (usize, &'a Features)| Leaf {
        index,
        features,
        scope: ancestors(own, index).find_map(&kept),
        label_is_there: other_labels.contains_key(&features.label),
        label_is_kept: !features.is_numbered && other_labels.get(&features.label) >= own_labels.get(&features.label),
        weights_are_there: features.weights.is_some_and(|weights| other_weights.contains(&weights)),
    };
    own.iter().enumerate().filter(|(index, layer)| layer.is_leaf() && kept(*index).is_none()).map(leaf).collect()
}

impl Leaf<'_> {
    /// Returns whether the two leaves have the same container, name and work, and their weights do not speak against
    /// that.
    fn is_plainly(&self, other: &Self) -> bool {
        let weights_fit =
            self.features.weights == other.features.weights || !(self.weights_are_there || other.weights_are_there);
        self.scope == other.scope
            && self.features.is_named_like(other.features)
            && self.features.is_twin_of(other.features)
            && weights_fit
    }

    /// Returns how alike the two leaves are. Zero means that they must not be paired.
    fn score(&self, other: &Self) -> u32 {
        let own = self.features;
        let theirs = other.features;
        let same_label = own.label == theirs.label;
        let is_no_rename = self.label_is_kept || other.label_is_kept || (self.label_is_there && other.label_is_there);
        if self.scope != other.scope || (!same_label && is_no_rename) {
            return 0;
        }
        let same_weights = agree(own.weights, theirs.weights);
        let same_work = own.is_twin_of(theirs);
        let same_class = agree(own.class, theirs.class);
        let same_kinds = agree(own.kinds, theirs.kinds);
        let same_name = same_label && own.is_named_like(theirs);
        if !(same_weights || same_work || same_class || same_kinds || same_name || (same_label && !own.is_numbered)) {
            return 0;
        }
        let hints = u32::from(same_kinds) + u32::from(same_name) + u32::from(own.parameters == theirs.parameters);
        SAME_WEIGHTS * u32::from(same_weights)
            + SAME_PLACE * u32::from(own.is_in_place_of(theirs))
            + SAME_WORK * u32::from(same_work)
            + SAME_CLASS * u32::from(same_class)
            + SAME_LABEL * u32::from(same_label)
            + A_HINT * hints
    }
}

impl Matcher<'_> {
    /// Pairs the leaves that did not simply keep their names.
    pub fn pair_leaves(&mut self) {
        let candidate = leaves(self.candidate, self.baseline, |layer| self.partners[layer]);
        let baseline = leaves(self.baseline, self.candidate, |layer| self.is_taken[layer].then_some(layer));
        let head = self.join_while_plain(candidate.iter().zip(&baseline));
        let tail = self.join_while_plain(candidate[head..].iter().rev().zip(baseline[head..].iter().rev()));
        self.pair_by_alignment(&candidate[head..candidate.len() - tail], &baseline[head..baseline.len() - tail]);
    }

    /// Joins `pairs` up to the first that does not plainly match, and returns how many it joined.
    fn join_while_plain<'l>(&mut self, pairs: impl Iterator<Item = (&'l Leaf<'l>, &'l Leaf<'l>)>) -> usize {
        let plain = pairs.take_while(|(one, other)| one.is_plainly(other)).collect_vec();
        plain.iter().for_each(|(one, other)| self.join(one.index, other.index));
        plain.len()
    }

    /// Accepts the aligned pairs in three passes, from the surest to the least sure. Between the passes, a leaf that
    /// has moved is found by its work, before a mere likeness can take its partner.
    fn pair_by_alignment(&mut self, candidate: &[Leaf], baseline: &[Leaf]) {
        let aligned = align(candidate.len(), baseline.len(), |row, column| candidate[row].score(&baseline[column]));
        let join_aligned = |matcher: &mut Self, is_sure: fn(&Features, &Features) -> bool| {
            for &(row, column) in &aligned {
                if is_sure(candidate[row].features, baseline[column].features) {
                    matcher.join(candidate[row].index, baseline[column].index);
                }
            }
        };
        join_aligned(self, |one, other| one.is_in_place_of(other) && one.is_twin_of(other));
        // This finds the items of a list that was only reordered.
        self.join_equal(candidate, baseline, |Leaf { features, scope, .. }| {
            Some((features.work.filter(|_| features.is_numbered)?, features.class, features.siblings_work, *scope))
        });
        join_aligned(self, |one, other| one.is_in_place_of(other) || one.is_twin_of(other));
        // A named leaf can be followed out of its container, and a numbered one only within it.
        self.join_equal(candidate, baseline, |Leaf { features, scope, .. }| {
            let container = features.is_numbered.then_some(*scope);
            let label = (!features.is_numbered).then_some(features.label);
            Some((features.work?, features.class, container, label))
        });
        join_aligned(self, |_, _| true);
    }

    /// Pairs the unpaired leaves that have the same `key`, wherever they stand.
    fn join_equal<Key: Eq + Hash>(&mut self, candidate: &[Leaf], baseline: &[Leaf], key: fn(&Leaf) -> Option<Key>) {
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for leaf in baseline.iter().filter(|leaf| !self.is_taken[leaf.index]) {
            key(leaf).into_iter().for_each(|key| free.entry(key).or_default().push_back(leaf.index));
        }
        for leaf in candidate {
            let wanted = key(leaf).filter(|_| self.partners[leaf.index].is_none());
            if let Some(partner) = wanted.and_then(|key| free.get_mut(&key)?.pop_front()) {
                self.join(leaf.index, partner);
            }
        }
    }
}
