//! The finished pairing of the candidate's layers with the baseline's, by name. `Pairing::of` runs the steps of the
//! matcher, from the surest evidence to the weakest. Verdicts and failure messages then look up here which layer to
//! compare each layer with.

use std::collections::HashMap;

use super::features::{self, ancestors};
use super::matcher::Matcher;
use crate::model::inspection::Inspection;

/// Maps each layer of one side to its partner on the other, or to `None` if it has no partner.
type Partners = HashMap<String, Option<String>>;

/// Says which of the baseline's layers each of the candidate's layers is.
///
/// A model with state can run layers that neither inspection met. Those are paired by name.
#[derive(Clone, Debug, Default)]
pub struct Pairing {
    of_candidate: Partners,
    of_baseline: Partners,
    /// The new containers that took the name of a layer which is now inside them, each with that layer's old name.
    wrappers: HashMap<String, String>,
}

impl Pairing {
    pub fn of(candidate: &Inspection, baseline: &Inspection) -> Self {
        let candidate = features::of(candidate);
        let baseline = features::of(baseline);
        let mut matcher = Matcher::new(&candidate, &baseline);
        matcher.pair_kept_names();
        matcher.pair_leaves();
        matcher.pair_containers();
        matcher.pair_by_place();
        Self::from_matcher(&matcher)
    }

    /// Turns the matcher's indices into names, and finds the wrappers.
    fn from_matcher(matcher: &Matcher) -> Self {
        let Matcher { candidate, baseline, partners, .. } = matcher;
        let mut pairing = Self {
            of_candidate: candidate.iter().map(|layer| (layer.name.to_owned(), None)).collect(),
            of_baseline: baseline.iter().map(|layer| (layer.name.to_owned(), None)).collect(),
            wrappers: HashMap::new(),
        };
        for pair in matcher.pairs() {
            let new = &candidate[pair.candidate];
            let old = &baseline[pair.baseline];
            let mut new_containers =
                ancestors(candidate, pair.candidate).take_while(|layer| partners[*layer].is_none());
            if let Some(wrapper) = new_containers.find(|layer| candidate[*layer].label == old.label) {
                pairing.wrappers.insert(candidate[wrapper].name.to_owned(), old.name.to_owned());
            }
            pairing.of_candidate.insert(new.name.to_owned(), Some(old.name.to_owned()));
            pairing.of_baseline.insert(old.name.to_owned(), Some(new.name.to_owned()));
        }
        pairing
    }

    /// Returns the baseline's layer that does what the candidate's `layer` does itself, without its children.
    pub fn partner<'a>(&'a self, layer: &'a str) -> Option<&'a str> {
        look_up(layer, &self.of_candidate, &self.of_baseline)
    }

    /// Returns the candidate's layer that the baseline's `layer` has become.
    pub fn successor<'a>(&'a self, layer: &'a str) -> Option<&'a str> {
        look_up(layer, &self.of_baseline, &self.of_candidate)
    }

    /// Returns the baseline's layer that the candidate's `layer`, with its children, is compared with. That is its
    /// partner, except that a new wrapper is compared with the layer that it wraps.
    pub fn counterpart<'a>(&'a self, layer: &'a str) -> Option<&'a str> {
        self.wrappers.get(layer).map(String::as_str).or_else(|| self.partner(layer))
    }
}

fn look_up<'a>(layer: &'a str, own_side: &'a Partners, other_side: &Partners) -> Option<&'a str> {
    if let Some(partner) = own_side.get(layer) {
        return partner.as_deref();
    }
    // A layer that was not inspected goes by its name, unless the other side's layer of that name is paired already.
    let name_is_free = other_side.get(layer).is_none_or(Option::is_none);
    name_is_free.then_some(layer)
}
