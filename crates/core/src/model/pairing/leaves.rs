//! Pairs the layers that contain no others.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use itertools::Itertools;

use super::alignment::align;
use super::features::{Features, agree};
use super::{Matcher, ancestors};

/// What each piece of evidence counts for. Larger inputs can give a layer the work that another had,
/// so its place comes before that. A seed deals weights out in the order of construction, so they come after.
const SAME_PLACE: u32 = 12;
const SAME_WORK: u32 = 10;
const SAME_WEIGHTS: u32 = 6;
const SAME_CLASS: u32 = 2;
const SAME_LABEL: u32 = 2;
const A_HINT: u32 = 1;

/// A leaf, with what the other side has of it.
struct Leaf<'a> {
    index: usize,
    is: &'a Features<'a>,
    /// The nearest container that has kept its name, as the baseline's layer.
    scope: Option<usize>,
    label_is_there: bool,
    /// Whether as many leaves have it there, so that none of them was renamed.
    label_is_kept: bool,
    weights_are_there: bool,
}

/// Those that are not `kept`, which gives a layer's index in the baseline.
fn leaves<'a>(own: &'a [Features], other: &[Features], kept: impl Fn(usize) -> Option<usize>) -> Vec<Leaf<'a>> {
    let named =
        |side: &[Features]| side.iter().filter(|it| it.is_leaf() && !it.is_numbered).map(|it| it.label).counts();
    let (own_labels, labels) = (named(own), named(other));
    let weights: HashSet<u64> = other.iter().filter_map(|it| it.weights).collect();
    let leaf = |(index, is): (usize, &'a Features)| Leaf {
        index,
        is,
        scope: ancestors(own, index).find_map(&kept),
        label_is_there: labels.contains_key(&is.label),
        label_is_kept: !is.is_numbered && labels.get(&is.label) >= own_labels.get(&is.label),
        weights_are_there: is.weights.is_some_and(|own| weights.contains(&own)),
    };
    own.iter().enumerate().filter(|(index, layer)| layer.is_leaf() && kept(*index).is_none()).map(leaf).collect()
}

impl Leaf<'_> {
    fn is_plainly(&self, other: &Self) -> bool {
        let weights_fit = self.is.weights == other.is.weights || !(self.weights_are_there || other.weights_are_there);
        self.scope == other.scope && self.is.is_named_like(other.is) && self.is.is_twin_of(other.is) && weights_fit
    }

    fn score(&self, other: &Self) -> u32 {
        let (one, two) = (self.is, other.is);
        let (weights, label) = (agree(one.weights, two.weights), one.label == two.label);
        let is_no_rename = self.label_is_kept || other.label_is_kept || (self.label_is_there && other.label_is_there);
        if self.scope != other.scope || (!label && is_no_rename) {
            return 0;
        }
        let (work, class, kinds) = (one.is_twin_of(two), agree(one.class, two.class), agree(one.kinds, two.kinds));
        let name = label && one.is_named_like(two);
        if !(weights || work || class || kinds || name || (label && !one.is_numbered)) {
            return 0;
        }
        let hints = u32::from(kinds) + u32::from(name) + u32::from(one.parameters == two.parameters);
        SAME_WEIGHTS * u32::from(weights)
            + SAME_PLACE * u32::from(one.is_in_place_of(two))
            + SAME_WORK * u32::from(work)
            + SAME_CLASS * u32::from(class)
            + SAME_LABEL * u32::from(label)
            + A_HINT * hints
    }
}

impl Matcher<'_> {
    pub(super) fn pair_leaves(&mut self) {
        let model = leaves(self.model, self.baseline, |layer| self.partners[layer]);
        let baseline = leaves(self.baseline, self.model, |layer| self.is_taken[layer].then_some(layer));
        let both_ends = || model.iter().zip(&baseline);
        let head = both_ends().take_while(|(one, other)| one.is_plainly(other)).count();
        let from_the_end = || model[head..].iter().rev().zip(baseline[head..].iter().rev());
        let tail = from_the_end().take_while(|(one, other)| one.is_plainly(other)).count();
        both_ends()
            .take(head)
            .chain(from_the_end().take(tail))
            .for_each(|(one, other)| self.join(one.index, other.index));

        let (model, baseline) = (&model[head..model.len() - tail], &baseline[head..baseline.len() - tail]);
        let aligned = align(model.len(), baseline.len(), |row, column| model[row].score(&baseline[column]));
        let aligned = || aligned.iter().map(|(row, column)| (&model[*row], &baseline[*column]));
        // What moved is found by its work, before a mere likeness can take its partner.
        let join_aligned = |this: &mut Self, is_sure: fn(&Features, &Features) -> bool| {
            aligned()
                .filter(|(one, other)| is_sure(one.is, other.is))
                .for_each(|(one, other)| this.join(one.index, other.index));
        };
        join_aligned(self, |one, other| one.is_in_place_of(other) && one.is_twin_of(other));
        self.join_equal(model, baseline, |Leaf { is, scope, .. }| {
            Some((is.work.filter(|_| is.is_numbered)?, is.class, is.siblings_work, *scope))
        });
        join_aligned(self, |one, other| one.is_in_place_of(other) || one.is_twin_of(other));
        self.join_equal(model, baseline, |Leaf { is, scope, .. }| {
            // Only a name can be followed out of its container.
            Some((is.work?, is.class, is.is_numbered.then_some(*scope), (!is.is_numbered).then_some(is.label)))
        });
        join_aligned(self, |_, _| true);
    }

    /// Pairs the free leaves that have one key, wherever they are.
    fn join_equal<Key: Eq + Hash>(&mut self, model: &[Leaf], baseline: &[Leaf], key: fn(&Leaf) -> Option<Key>) {
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for leaf in baseline.iter().filter(|leaf| !self.is_taken[leaf.index]) {
            key(leaf).into_iter().for_each(|key| free.entry(key).or_default().push_back(leaf.index));
        }
        for leaf in model {
            let wanted = key(leaf).filter(|_| self.partners[leaf.index].is_none());
            if let Some(partner) = wanted.and_then(|key| free.get_mut(&key)?.pop_front()) {
                self.join(leaf.index, partner);
            }
        }
    }
}
