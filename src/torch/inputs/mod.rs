//! Makes the inputs of a libtorch model, and hands them to each run.
//!
//! `sources` decides where the arguments come from, and `maker` turns a profile's description of them into tensors.
//! `open_inputs` chooses values where the profile gives none, from the list that `uses` makes of a traced run.
//! `variant` holds one set of arguments, `windows` changes their values from run to run, and `bound` puts them in the
//! form that the model takes. `model_with_inputs` joins a loaded model to all of its sets.

mod bound;
mod maker;
mod model_with_inputs;
mod open_inputs;
mod sources;
pub mod uses;
mod variant;
mod windows;

pub use bound::{BoundArguments, run_failure};
pub use model_with_inputs::ModelWithInputs;
pub use open_inputs::{FollowedInputs, ask_for_missing_values};
pub use variant::VariantInputs;
