//! The two sides of a comparison: the candidate, which is under test, and the baseline that it is compared with.

use serde::{Deserialize, Serialize};

/// Which side of a comparison something belongs to. A model that is measured alone is a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Candidate,
    Baseline,
}

/// One value for each side of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sides<T> {
    pub candidate: T,
    pub baseline: T,
}

impl<T> Sides<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides { candidate: convert(self.candidate), baseline: convert(self.baseline) }
    }
}
