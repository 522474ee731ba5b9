//! Tells the layers that were really renamed from those whose names changed only because a wrapper came or went.
//!
//! Wrapping `b` in a new module renames it to `b.inner`, along with every layer inside it. A failure should say that
//! once, and not list each of those layers as renamed.

use std::collections::HashSet;

use crate::model::{Pairing, is_within, lineage};

/// A layer's name in the baseline, and the different one that it has in the candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rename<'a> {
    pub from: &'a str,
    pub to: &'a str,
}

#[derive(Default)]
pub struct Renames<'a> {
    /// A new container has taken the layer's name, and the layer is now inside it.
    pub wrapped: Vec<Rename<'a>>,
    /// The layer has taken the name of a container that was around it, and that container is gone.
    pub unwrapped: Vec<Rename<'a>>,
    /// These are the rest, except for the layers inside a wrapped or an unwrapped one.
    pub renamed: Vec<Rename<'a>>,
}

impl<'a> Renames<'a> {
    /// `all` has each layer whose partner has another name, with parents before their children.
    pub fn classify(all: impl Iterator<Item = Rename<'a>>, pairing: &Pairing) -> Self {
        let mut renames = Self::default();
        let mut moved_by_a_wrapper = HashSet::new();
        for rename @ Rename { from, to } in all {
            if is_within(to, from) && pairing.partner(from).is_none() {
                renames.wrapped.push(rename);
                moved_by_a_wrapper.insert(from);
            } else if is_within(from, to) && pairing.successor(to).is_none() {
                renames.unwrapped.push(rename);
                moved_by_a_wrapper.insert(from);
            } else if !lineage(from).any(|ancestor| moved_by_a_wrapper.contains(ancestor)) {
                renames.renamed.push(rename);
            }
        }
        renames
    }
}
