//! The traits by which a back end is started and loads a model.

use std::fmt;
use std::path::Path;

use anyhow::Result;

use super::model::Model;
use crate::model::Arguments;
use crate::profile::{DeviceChoice, Input, ModelSource, RustKind, Setup, Workload};

/// ONNX Runtime's uploader would run on a thread beside the model, and report on the user's machine.
pub const NO_TELEMETRY: (&str, &str) = ("ORT_DISABLE_TELEMETRY", "1");

pub const NOT_A_PACKAGE: &str = "`compiled_from` is for an AOTInductor package, and this model is not one";

/// One way of running models.
pub trait Backend {
    /// The names that the test's `main` has registered with it.
    fn registered(&self) -> Vec<(&str, RustKind)>;

    fn runs(&self, source: &ModelSource) -> bool;

    /// Gets its library if that is missing. `say` takes a line for the user.
    fn fetch(&self, _: &Setup, _say: fn(&str)) -> Result<()> {
        Ok(())
    }

    /// Sets this process up as a profile asks, which may be possible only once. Fails with
    /// `Unavailable` if the machine lacks the device.
    fn start<'a>(&'a self, setup: &Setup, lender: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>>;

    /// The inputs that `model`, one of its own files, would run on. A model of another format borrows them when the
    /// two are compared and the profile gives none.
    fn inputs_to_lend(&self, _model: &Path, _: &Setup) -> Option<LentInputs> {
        None
    }

    /// The name and version of the library behind it.
    fn library(&self) -> Option<(&'static str, String)> {
        None
    }

    /// Why the machine lacks a device, if it does.
    fn missing_device(&self, _: DeviceChoice) -> Option<String> {
        None
    }
}

/// The inputs of one model, in a form that any back end can take.
pub enum LentInputs {
    /// The example inputs that were saved with the model.
    Examples(Arguments),
    /// The shapes and types that the model declares, for which values must still be made.
    Declared(Vec<Input>),
}

/// Lets a back end ask for the inputs of a model file without knowing which back end reads that file.
pub trait InputLender {
    fn inputs_of(&self, model: &Path, setup: &Setup) -> Option<LentInputs>;
}

/// The lender for a model that is compared with nothing.
pub struct NoLender;

impl InputLender for NoLender {
    fn inputs_of(&self, _: &Path, _: &Setup) -> Option<LentInputs> {
        None
    }
}

/// A back end that has started.
pub trait Runtime {
    fn device(&self) -> &str;

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn load(&self, source: &ModelSource) -> Result<Box<dyn Model>> {
        self.load_as_served(source)?()
    }

    /// Does only what a program that serves the model would. The result does the rest, such as making
    /// inputs, and gives a model that need be good for plain runs only.
    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>>;

    /// The calibration workload, and one run of it.
    fn workload(&self) -> Result<(Workload, Work)>;
}

pub type RestOfLoading<'a> = Box<dyn FnOnce() -> Result<Box<dyn Model>> + 'a>;

pub type Work = Box<dyn FnMut() -> Result<()>>;

/// The machine lacks the device, which a profile may allow.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}
