//! Counts the multiply-accumulates (MACs) of PyTorch's operators, from their names and the shapes of their operands.
//!
//! A back end describes each operator call as a [`CallSignature`], and converts that to a `model::Operator`. An
//! operator has a formula if it is listed in `family`, and counts as zero if it is listed in `free`. One of PyTorch's
//! own composite operators counts as the sum of the operators that it calls. Any other has an unknown count, which is
//! never taken for zero.

mod call;
mod classify;
pub mod family;
mod formulas;
pub mod free;
pub mod names;

pub use call::CallSignature;
pub use classify::counts_through_its_calls;
