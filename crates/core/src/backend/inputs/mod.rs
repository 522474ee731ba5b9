//! Makes the values of a model's inputs, in the same way for every back end.
//!
//! `generator` turns a shape, a type and the profile's `range` or `fill` into bytes, which a back end wraps in its
//! runtime's tensors. `windows` gives each run other values without generating any more. `variants` repeats a back
//! end's work for each set of inputs that a profile's `mix` or `files` has.

mod generator;
mod random;
mod variants;
pub mod windows;

pub use generator::InputGenerator;
pub use variants::{AllVariants, MadeInputs, make_for_each_variant};
