//! Tells the layers that were renamed from those whose names changed only because a wrapper came or went.

use std::collections::HashSet;

use crate::model::{Pairing, is_within, lineage};

/// Each entry is an old name and the new.
#[derive(Default)]
pub struct Renames<'a> {
    /// A new container has taken the layer's name, and the layer is now inside it.
    pub wrapped: Vec<(&'a str, &'a str)>,
    /// The layer has taken the name of a container that was around it, and is gone.
    pub unwrapped: Vec<(&'a str, &'a str)>,
    /// The rest, but for the layers inside those.
    pub renamed: Vec<(&'a str, &'a str)>,
}

impl<'a> Renames<'a> {
    /// `moved` has each layer whose partner has another name, parents before their children.
    pub fn of(moved: Vec<(&'a str, &'a str)>, pairing: &Pairing) -> Self {
        let (mut renames, mut explained) = (Self::default(), HashSet::new());
        for (old, new) in moved {
            if is_within(new, old) && pairing.partner(old).is_none() {
                renames.wrapped.push((old, new));
                explained.insert(old);
            } else if is_within(old, new) && pairing.successor(new).is_none() {
                renames.unwrapped.push((old, new));
                explained.insert(old);
            } else if !lineage(old).any(|around| explained.contains(around)) {
                renames.renamed.push((old, new));
            }
        }
        renames
    }
}
