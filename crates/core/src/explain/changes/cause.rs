//! The cause of a change in one layer, such as "gelu became pow, tanh and 6 more".
//!
//! One edit to a model's code often changes many layers. So besides its words, a cause has what is needed to recognise
//! the same edit in other layers, which lets a failure name it once.

use crate::model::SourceLine;

#[derive(Clone, Default)]
pub struct Cause<'a> {
    /// The words that a message shows.
    pub text: String,
    /// Layers whose causes have the same key changed in the same way. The key leaves out figures, such as shapes.
    pub key: String,
    /// What causes with the same key may still differ in. If they do, a message says which layer its figures are from.
    pub details: String,
    /// How far away a cause with the same key is taken to come from the same edit.
    pub scope: CauseScope,
    /// Where the change began, if that was in an earlier layer and this one only received another input.
    pub origin: Option<Origin<'a>>,
    pub source: Option<&'a SourceLine>,
    /// Whether the layer does different work from before, as against the same work at another speed.
    pub is_different_work: bool,
}

/// The call at which a change began.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The kind of the call's operator.
    pub kind: &'a str,
    pub layer: &'a str,
}

/// Says where causes with the same key are taken to come from one edit.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum CauseScope {
    /// They must be in the same layer of repeated blocks. Any number of edits could each add a layer, or widen one.
    #[default]
    SameLayer,
    /// They must have the same line of code.
    SameLine,
    /// They may be anywhere, as with another dtype or another number of threads.
    WholeModel,
}

impl Cause<'_> {
    /// Makes a cause whose words have no figures in them, and so are also its key.
    pub fn from_text(text: &str) -> Self {
        Self { key: text.to_owned(), text: text.to_owned(), ..Self::default() }
    }

    /// Returns whether the cause is that a tensor which the layer takes or returns has another shape.
    pub fn is_another_shape(&self) -> bool {
        ["input", "output"].contains(&&*self.key)
    }
}
