//! What runs models. Only this module calls a runtime or holds `unsafe`.

#[cfg(target_os = "linux")]
mod alarm;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod array_files;
#[cfg_attr(not(target_os = "linux"), path = "no_baton.rs")]
mod baton;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod draws;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod driver;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod frames;
mod marks;
mod model;
#[cfg(feature = "onnx")]
pub mod onnx;
mod ports;
pub mod process;
#[cfg(feature = "onnx")]
#[cfg_attr(not(target_os = "linux"), path = "no_pulse.rs")]
mod pulse;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod purposes;
pub mod routine;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod run_warnings;
mod scopes;
#[cfg(feature = "tracing")]
mod spans;
#[cfg(feature = "libtorch")]
pub mod torch;
pub mod tracer;
mod user_code;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod zip_file;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

pub use baton::Baton;
pub use model::{Activity, Caller, Model, Moment, Probe, Segment};
pub use ports::{Integers, OwnState, PAST, PRESENT, Port, Ports};
pub use scopes::{LayerGuard, layer};
pub use user_code::print_panics_without_cpp_frames;

use crate::display::did_you_mean;
use crate::model::onnx_file::is_onnx;
use crate::profile::{DeviceChoice, ModelSource, RoutineCall, RustKind, Setup, Workload};
use crate::quantity::Nanos;

/// ONNX Runtime's uploader would run on a thread beside the model, and report on the user's machine.
pub const NO_TELEMETRY: (&str, &str) = ("ORT_DISABLE_TELEMETRY", "1");

const NOT_A_PACKAGE: &str = "`compiled_from` is for an AOTInductor package, and this model is not one";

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
    fn start(&self, setup: &Setup) -> Result<Box<dyn Runtime + '_>>;

    /// The name and version of the library behind it.
    fn library(&self) -> Option<(&'static str, String)> {
        None
    }

    /// Why the machine lacks a device, if it does.
    fn missing_device(&self, _: DeviceChoice) -> Option<String> {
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

/// One side's part in a run that it shares a CPU for.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Slices {
    /// The CPU time of one turn.
    pub length: Nanos,
    /// Whether it has the first.
    pub leads: bool,
}

/// The machine lacks the device, which a profile may allow.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// Every back end of this build.
pub struct Backends {
    pub routines: routine::Routines,
    #[cfg(feature = "libtorch")]
    pub libtorch: torch::Libtorch,
}

impl Default for Backends {
    #[cfg(feature = "libtorch")]
    fn default() -> Self {
        Self { routines: routine::Routines::new(Some(torch::observer_for_routines)), libtorch: Default::default() }
    }

    #[cfg(not(feature = "libtorch"))]
    fn default() -> Self {
        Self { routines: routine::Routines::new(None) }
    }
}

impl Backends {
    fn all(&self) -> Vec<&dyn Backend> {
        vec![
            &self.routines,
            #[cfg(feature = "libtorch")]
            &self.libtorch,
            #[cfg(feature = "onnx")]
            &onnx::OnnxRuntime,
        ]
    }

    pub fn registered(&self) -> Vec<(&str, RustKind)> {
        self.all().into_iter().flat_map(Backend::registered).collect()
    }

    pub fn version_of(&self, library: &str) -> Option<String> {
        self.all()
            .into_iter()
            .filter_map(Backend::library)
            .find(|(name, _)| *name == library)
            .map(|(_, version)| version)
    }

    pub fn runs(&self, source: &ModelSource) -> bool {
        self.that_runs(source).is_ok()
    }

    /// Not for under the machine's lock.
    pub fn fetch(&self, source: &ModelSource, setup: &Setup, say: fn(&str)) -> Result<()> {
        self.that_runs(source).map_or(Ok(()), |backend| backend.fetch(setup, say))
    }

    /// Why the machine lacks the device that a profile asks for, if it does.
    pub fn missing_device(&self, source: &ModelSource, choice: DeviceChoice) -> Option<String> {
        // A Rust model that is not registered would be libtorch's.
        let with_a_library = || self.all().into_iter().find(|it| it.library().is_some() && source.file().is_none());
        self.that_runs(source).ok().or_else(with_a_library)?.missing_device(choice)
    }

    /// A missing device comes before an unknown name, since a test may register a model only where it can run.
    pub fn start(&self, source: &ModelSource, setup: &Setup) -> Result<Box<dyn Runtime + '_>> {
        let may_be_a_package = source.file().is_some_and(|path| !is_onnx(path));
        ensure!(setup.compiled_from.is_none() || may_be_a_package, "cannot load {source}: {NOT_A_PACKAGE}");
        let or_unavailable =
            |error| self.missing_device(source, setup.device).map_or(error, |it| Unavailable(it).into());
        self.that_runs(source).map_err(or_unavailable)?.start(setup)
    }

    fn that_runs(&self, source: &ModelSource) -> Result<&dyn Backend> {
        self.all().into_iter().find(|backend| backend.runs(source)).ok_or_else(|| match source {
            ModelSource::File(path) if is_onnx(path) => {
                anyhow!(
                    "cannot load {source}: an ONNX model needs latency-budget's feature `onnx`; add it in Cargo.toml"
                )
            }
            ModelSource::File(_) => {
                anyhow!(
                    "cannot load {source}: a model file needs latency-budget's feature `libtorch`, unless it is ONNX"
                )
            }
            ModelSource::Rust(name) | ModelSource::Routine(RoutineCall { name, .. }) => anyhow!(
                "cannot load {source}: nothing is registered under that name in the test's `main`{}",
                did_you_mean(name, self.registered().into_iter().map(|(name, _)| name))
            ),
        })
    }
}

/// The other files that a model is made of, each from its folder.
pub fn data_files(model: &Path) -> Vec<PathBuf> {
    match is_onnx(model) {
        #[cfg(feature = "onnx")]
        true => onnx::data_files(model),
        _ => Vec::new(),
    }
}

/// A model's file, and then its `data_files`.
pub fn files_of(model: &Path) -> Vec<PathBuf> {
    [model.to_owned()].into_iter().chain(data_files(model).iter().map(|name| model.with_file_name(name))).collect()
}

/// Whether two models have the same bytes in all their files.
pub fn are_same_files(one: &Path, other: &Path) -> bool {
    let are_same = |(one, other): (&PathBuf, &PathBuf)| crate::files::have_same_bytes(one, other);
    files_of(one).iter().zip(&files_of(other)).all(are_same)
}

/// An error with its causes, and without any backtrace that a runtime left in it.
pub fn describe_error(error: &anyhow::Error) -> String {
    let described = format!("{error:#}");
    #[cfg(feature = "libtorch")]
    let described = torch::without_backtrace(&described);
    described
}

fn cause_of_panic(message: &str) -> String {
    #[cfg(feature = "libtorch")]
    let message = &torch::cause_of_panic(message);
    message.to_owned()
}
