//! The two phases of generating text with a language model. A profile with `generate` is measured once for each phase,
//! under names such as `gpt2::prefill` and `gpt2::decode`, and each phase can have budgets of its own.

use serde::{Deserialize, Serialize};

/// The part of a generation that a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    /// The model reads the whole prompt and gives the first token.
    Prefill,
    /// The model gives one further token.
    Decode,
}

impl Phase {
    pub const ALL: [Self; 2] = [Self::Prefill, Self::Decode];

    /// Returns the phase's name in case names, `at` keys and the report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Decode => "decode",
        }
    }
}
