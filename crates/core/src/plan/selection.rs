//! Which cases a run wants.

use super::CaseId;

pub trait Selection {
    fn includes(&self, case: &CaseId) -> bool;

    /// Like `includes`, and also true for a pattern that could yield a wanted case.
    fn may_include(&self, case: &CaseId) -> bool;

    /// Whether it asks for layers that this pattern would have yielded. If the model does not
    /// load, the pattern's own case must fail in their place.
    fn names_layers_of(&self, _pattern: &CaseId) -> bool {
        false
    }
}

pub struct Everything;

impl Selection for Everything {
    fn includes(&self, _: &CaseId) -> bool {
        true
    }

    fn may_include(&self, _: &CaseId) -> bool {
        true
    }
}
