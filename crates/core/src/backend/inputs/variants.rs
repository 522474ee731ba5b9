//! Makes a model's inputs once for each variant of a profile.
//!
//! A variant is one of the sets of inputs that a profile's `mix` or `files` gives. Choosing the values of its inputs
//! can take a trial run of the model. The first worker reports what such runs found, and the controller passes that
//! to later workers in `Setup::found_contents`, so that no measured worker makes a trial run.

use anyhow::Result;

use crate::profile::{Contents, Setup};

/// One variant's inputs, in a back end's own form.
pub struct MadeInputs<Inputs> {
    pub inputs: Inputs,
    /// The values for the inputs that the profile leaves open, if it took a trial run to choose them.
    pub found_by_trial: Option<Vec<Contents>>,
}

/// The inputs of every variant, in the order of `Setup::variants`.
pub struct AllVariants<Inputs> {
    pub inputs: Vec<Inputs>,
    /// What `Model::found_contents` returns. It is `None` unless every variant took a trial run.
    pub found_contents: Option<Vec<Vec<Contents>>>,
}

/// Calls `make` with each variant's own setup, and with the values that an earlier worker found for it, if any.
/// An error says which variant it is about.
pub fn make_for_each_variant<Inputs>(
    setup: &Setup,
    mut make: impl FnMut(&Setup, Option<&[Contents]>) -> Result<MadeInputs<Inputs>>,
) -> Result<AllVariants<Inputs>> {
    let mut inputs = Vec::new();
    let mut found = Vec::new();
    for (index, variant) in setup.variants().iter().enumerate() {
        let found_earlier = setup.found_contents.get(index).map(Vec::as_slice);
        let made = make(&variant.setup, found_earlier).map_err(|error| variant.explain(error))?;
        inputs.push(made.inputs);
        found.push(made.found_by_trial);
    }
    Ok(AllVariants { inputs, found_contents: found.into_iter().collect() })
}
