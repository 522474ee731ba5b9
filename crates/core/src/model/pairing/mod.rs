//! Finds which of the baseline's layers each of the candidate's layers is. Names alone would blame unchanged layers
//! after a prefix, a rename, an insertion or a move, so the pairing also uses classes, operators and weights. Start at
//! `layer_pairs.rs`. "Pairing layers" in docs/internals/method.md has the rules.

mod alignment;
mod features;
mod layer_pairs;
mod leaves;
mod matcher;
#[cfg(test)]
mod tests;

pub use layer_pairs::Pairing;
