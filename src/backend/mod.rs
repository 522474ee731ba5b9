//! What runs models. Only this module calls a runtime or holds `unsafe`.

#[cfg_attr(not(target_os = "linux"), path = "no_baton.rs")]
mod baton;
mod marks;
mod model;
pub mod process;
pub mod routine;
mod scopes;
#[cfg(feature = "tracing")]
mod spans;
#[cfg(feature = "libtorch")]
pub mod torch;
mod user_code;

use std::fmt;

use anyhow::{Result, anyhow};

pub use baton::Baton;
pub use model::{Activity, Model, Probe, Segment};
pub use scopes::{LayerGuard, layer};

use crate::display::did_you_mean;
use crate::profile::{DeviceChoice, ModelSource, RoutineCall, RustKind, Setup, Workload};
use crate::quantity::Nanos;

/// One way of running models.
pub trait Backend {
    /// The names that the test's `main` has registered with it.
    fn registered(&self) -> Vec<(&str, RustKind)>;

    fn runs(&self, source: &ModelSource) -> bool;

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

    fn load(&self, source: &ModelSource) -> Result<Box<dyn Model>>;

    /// The calibration workload, and one run of it.
    fn workload(&self) -> Result<(Workload, Work)>;
}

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

    /// Why the machine lacks the device that a profile asks for, if it does.
    pub fn missing_device(&self, source: &ModelSource, choice: DeviceChoice) -> Option<String> {
        let candidates = self.that_runs(source).map_or_else(|_| self.all(), |backend| vec![backend]);
        candidates.into_iter().find_map(|backend| backend.missing_device(choice))
    }

    /// A missing device comes before an unknown name, since a test may register a model only where it can run.
    pub fn start(&self, source: &ModelSource, setup: &Setup) -> Result<Box<dyn Runtime + '_>> {
        let or_unavailable =
            |error| self.missing_device(source, setup.device).map_or(error, |it| Unavailable(it).into());
        self.that_runs(source).map_err(or_unavailable)?.start(setup)
    }

    fn that_runs(&self, source: &ModelSource) -> Result<&dyn Backend> {
        self.all().into_iter().find(|backend| backend.runs(source)).ok_or_else(|| match source {
            ModelSource::File(_) => {
                anyhow!("cannot load {source}: a model file needs latency-budget's feature `libtorch`")
            }
            ModelSource::Rust(name) | ModelSource::Routine(RoutineCall { name, .. }) => anyhow!(
                "cannot load {source}: nothing is registered under that name in the test's `main`{}",
                did_you_mean(name, self.registered().into_iter().map(|(name, _)| name))
            ),
        })
    }
}

/// An error with its causes, and without any backtrace that a runtime left in it.
pub fn describe_error(error: &anyhow::Error) -> String {
    let described = format!("{error:#}");
    #[cfg(feature = "libtorch")]
    let described = torch::without_backtrace(&described).to_owned();
    described
}

fn cause_of_panic(message: &str) -> String {
    // tch unwraps libtorch's errors, which escapes their line breaks.
    #[cfg(feature = "libtorch")]
    let message = &torch::cause_of(&message.replace("\\n", "\n"));
    message.to_owned()
}
