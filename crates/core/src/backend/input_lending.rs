//! Lets a model borrow the inputs of the model that it is compared with. An ONNX file that is compared with the PyTorch
//! archive it came from can then run on the archive's example inputs, although the profile gives none. A back end asks
//! through [`InputLender`], so that no back end depends on another.

use std::path::Path;

use crate::model::Arguments;
use crate::profile::{Input, Setup};

/// The inputs of one model, in a form that any back end can take.
pub enum LentInputs {
    /// The example inputs that were saved with the model.
    Examples(Arguments),
    /// The shapes and types that the model declares, for which values must still be made.
    Declared(Vec<Input>),
}

/// Lets a back end ask for the inputs of a model file without knowing which back end reads that file.
pub trait InputLender {
    /// Returns the inputs that the file `model` would run on, or `None` if no back end can tell.
    fn inputs_of(&self, model: &Path, setup: &Setup) -> Option<LentInputs>;
}

/// The lender for a model that is compared with nothing.
pub struct NoLender;

impl InputLender for NoLender {
    fn inputs_of(&self, _: &Path, _: &Setup) -> Option<LentInputs> {
        None
    }
}
