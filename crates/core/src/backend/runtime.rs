//! The first two of the three traits that a back end implements. A [`Backend`] exists in every process, and only says
//! which models it can run. A worker starts it to get a [`Runtime`], which loads models. The third trait is [`Model`].

use std::path::Path;

use anyhow::Result;

use super::input_lending::{InputLender, LentInputs};
use super::load_error::LoadError;
use super::model::Model;
use super::python::{ImportStep, PythonExtension};
use crate::profile::{DeviceChoice, ModelSource, RustKind, Setup, Workload};

/// The name and the value of the environment variable that turns ONNX Runtime's telemetry off. Its uploader would
/// otherwise run on a thread beside the model, and report on the user's machine.
pub const NO_TELEMETRY: (&str, &str) = ("ORT_DISABLE_TELEMETRY", "1");

/// The error for a profile that sets `compiled_from` for any model but an AOTInductor package.
pub const NOT_A_PACKAGE: &str = "`compiled_from` is for an AOTInductor package, and this model is not one";

/// One way of running models, before it has been started.
///
/// The controller has every back end too, but only a worker starts one.
pub trait Backend {
    /// Returns the names of the Rust models or routines that the test's `main` has registered with this back end. A
    /// back end that runs only files has none.
    fn registered(&self) -> Vec<(&str, RustKind)>;

    /// Returns whether `source` is a model that this back end runs.
    fn can_run(&self, source: &ModelSource) -> bool;

    /// Downloads the runtime's library, if it is loaded at run time and is not on this machine yet. `say` prints a line
    /// of progress for the user.
    fn fetch(&self, _: &Setup, _say: fn(&str)) -> Result<()> {
        Ok(())
    }

    /// Sets this process up as a profile asks, for instance with its device and its number of threads. Some runtimes
    /// allow that only once in a process. `lender` has the inputs of models in other formats.
    fn start<'a>(&'a self, setup: &Setup, lender: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>, LoadError>;

    /// Returns the inputs that `model`, a file of this back end's, would run on. A model of another format borrows them
    /// when the two are compared and the profile gives none.
    fn inputs_to_lend(&self, _model: &Path, _: &Setup) -> Option<LentInputs> {
        None
    }

    /// Returns the name and the version of the library that this back end is linked to, if there is one. A library that
    /// is chosen at run time is reported in `Structure::runtime` instead.
    fn library(&self) -> Option<(&'static str, String)> {
        None
    }

    /// Returns the files that make a worker of a Python interpreter, if this is the back end for Python.
    fn python_extension(&self) -> Option<Result<PythonExtension>> {
        None
    }

    /// Forks this process, if it is an interpreter that must do so itself. It first takes the `imports`, unless it has
    /// before. The result is that of `system::process::fork`.
    fn fork_interpreter(&self, _scratch: Option<&Path>, _imports: &[ImportStep]) -> Option<Result<Option<i32>>> {
        None
    }

    /// Returns the reason why the machine lacks a device, if it does. A device that is present and does not work is not
    /// missing: that is an error of `start`.
    fn missing_device(&self, _: DeviceChoice) -> Option<String> {
        None
    }
}

/// A back end that has been started for one profile's settings, and can load models.
pub trait Runtime {
    /// Returns the name of the device that models will run on, such as `cpu` or `cuda:0`.
    fn device(&self) -> &str;

    /// Returns warnings about the settings, such as one that has no effect on this device.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Loads a model and makes its inputs. A back end overrides this only if instrumented runs need the model to be
    /// loaded in another way than `load_as_served` does it.
    fn load(&self, source: &ModelSource) -> Result<Box<dyn Model>> {
        self.load_as_served(source)?()
    }

    /// Loads a model in two steps, so that the harness's own work does not count towards its load time. This call is
    /// timed, and does only what a program that serves the model would do. The closure that it returns does the rest,
    /// such as making inputs. The resulting model has to support only plain runs.
    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>>;

    /// Returns the description of this back end's calibration workload, and a closure that runs it once. The workload
    /// is a fixed piece of work whose time tells how fast this machine is.
    fn calibration_workload(&self) -> Result<(Workload, Work)>;
}

/// The untimed second step of [`Runtime::load_as_served`].
pub type RestOfLoading<'a> = Box<dyn FnOnce() -> Result<Box<dyn Model>> + 'a>;

/// A closure that runs a calibration workload once.
pub type Work = Box<dyn FnMut() -> Result<()>>;
