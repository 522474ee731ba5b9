//! Which test cases a run wants. The harness implements `Selection` from the filters on the command line, and the gate
//! asks it so as to load no model and time no layer that is not wanted.

use super::case::CaseId;

/// A filter on test cases.
pub trait Selection {
    fn includes(&self, case: &CaseId) -> bool;

    /// Returns whether `case` is included, or is a pattern that could yield an included case.
    fn may_include(&self, case: &CaseId) -> bool;

    /// Returns whether the filter asks for layers that this pattern would have yielded. If the model then does not
    /// load, the pattern's own case must fail in their place.
    fn names_layers_of(&self, _pattern: &CaseId) -> bool {
        false
    }
}

/// The selection that includes every case.
pub struct Everything;

impl Selection for Everything {
    fn includes(&self, _: &CaseId) -> bool {
        true
    }

    fn may_include(&self, _: &CaseId) -> bool {
        true
    }
}
