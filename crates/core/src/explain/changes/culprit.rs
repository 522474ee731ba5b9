//! A culprit is one line of a failure: a layer that added time, MACs or parameters, with the cause of that.
//!
//! Layers that changed alike in repeated blocks are one culprit, such as `layer.*.act (6 layers)`, and so are all the
//! layers of a block that is new or gone. This file finds the name and the words that such a group shares.

use itertools::Itertools;

use super::cause::{Cause, Origin};
use super::layer_change::LayerChange;
use crate::model::{Role, SourceLine, pattern_of};
use crate::util::display::{count, layer_name, layers_name};

#[derive(Default)]
pub struct Culprit<'a> {
    /// There is at least one member, and the one that changed most comes first.
    pub(super) members: Vec<Member<'a>>,
    /// What the members together added to the figure that they were ranked by. A time is in nanoseconds.
    pub added: f64,
}

/// One of the layers of a culprit.
pub struct Member<'a> {
    pub layer: &'a LayerChange<'a>,
    /// The name that the layer is shown under, which is its own or that of the new or removed block around it.
    pub shown_as: &'a str,
}

impl<'a> Culprit<'a> {
    pub(super) fn layers(&self) -> impl Iterator<Item = &'a LayerChange<'a>> {
        self.members.iter().map(|member| member.layer)
    }

    /// Returns the member that changed most.
    pub(super) fn main_layer(&self) -> &'a LayerChange<'a> {
        self.members[0].layer
    }

    /// Returns the member whose cause is shown for all. For a block that is new or gone, that is the block itself.
    fn representative(&self) -> &'a LayerChange<'a> {
        self.layers().find(|layer| layer.name == self.members[0].shown_as).unwrap_or(self.main_layer())
    }

    /// Returns the names that the members are shown under, sorted so that block 2 comes before block 10.
    pub(super) fn layer_names(&self) -> Vec<&'a str> {
        let names = self.members.iter().map(|member| member.shown_as);
        names.unique().sorted_by_key(|name| (name.len(), *name)).collect()
    }

    /// Returns the layer's name, or a pattern that matches all the layers, such as `layer.*.act`.
    pub fn name(&self) -> String {
        pattern_of(self.layer_names())
    }

    /// Returns the name as a message shows it, such as `layer.*.act (6 layers)`.
    pub fn label(&self) -> String {
        layers_name(&self.name(), &self.layer_names())
    }

    pub fn source(&self) -> Option<&'a SourceLine> {
        self.main_layer().cause.source
    }

    /// Returns whether this culprit's change began in one of the layers of `other`.
    pub fn is_caused_by(&self, other: &Self) -> bool {
        self.main_layer().cause.origin.is_some_and(|origin| other.layers().any(|layer| layer.name == origin.layer))
    }

    /// Returns the cause without its MACs, in words that are the same for all the layers that one change slowed.
    pub fn root_cause(&self) -> String {
        let Cause { text, origin, .. } = &self.representative().cause;
        match origin {
            Some(Origin { kind, layer }) => format!("the output of {kind} in {}", layer_name(layer)),
            None => text.clone(),
        }
    }

    /// Returns the cause in full, with where it began and what it did to the MACs.
    pub fn cause(&self) -> String {
        let representative = self.representative();
        let mut text = representative.cause.text.clone();
        if !self.layers().map(|layer| &layer.cause.details).all_equal() {
            text += &format!(" in {}, and likewise in the others", representative.name);
        }
        if let Some(Origin { kind, .. }) = representative.cause.origin {
            let origins = pattern_of(self.layers().filter_map(|layer| Some(layer.cause.origin?.layer)));
            text += &format!(", because of {kind} in {}", layer_name(&origins));
        }
        text + &self.change_in_macs().unwrap_or_default()
    }

    /// Words the MACs before and after, or returns `None` if they are unknown or would read the same.
    fn change_in_macs(&self) -> Option<String> {
        let macs = |side: Role| Some(count(self.layers().map(|layer| layer.macs(side)).sum::<Option<u64>>()? as f64));
        let baseline = macs(Role::Baseline)?;
        let candidate = macs(Role::Candidate)?;
        let work = &self.representative().work;
        if baseline == candidate {
            None
        } else if work.baseline.is_none() {
            Some(format!(", with {candidate} MACs"))
        } else if work.candidate.is_none() {
            Some(format!(", with {baseline} MACs"))
        } else {
            Some(format!(" ({baseline} → {candidate} MACs)"))
        }
    }
}
