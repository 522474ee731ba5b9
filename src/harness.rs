//! The builder that a test's `main` uses. It collects the back ends, and hands them to the core.

use std::path::Path;
use std::process::ExitCode;

use latency_budget_core::backend::Backends;
use latency_budget_core::backend::routine::{Point, Routines};
use latency_budget_core::harness;
use latency_budget_core::report::{Error, Report};

#[cfg(feature = "libtorch")]
use crate::torch;

/// The harness, with any routines and models that are written in Rust.
///
/// A profile names one with `model = { rust = "words" }`.
///
/// ```no_run
/// use latency_budget::{Harness, layer};
///
/// fn main() -> std::process::ExitCode {
///     Harness::new()
///         .routine("words", |point| {
///             let text = "word ".repeat(point.get("words").unwrap_or(64) as usize);
///             move || {
///                 let _layer = layer("tokenize");
///                 text.split(' ').map(str::to_owned).collect::<Vec<_>>()
///             }
///         })
///         .run()
/// }
/// ```
#[must_use]
pub struct Harness {
    routines: Routines,
    #[cfg(feature = "libtorch")]
    pub(crate) libtorch: torch::Libtorch,
}

impl Default for Harness {
    #[cfg(feature = "libtorch")]
    fn default() -> Self {
        Self { routines: Routines::new(Some(torch::observer_for_routines)), libtorch: Default::default() }
    }

    #[cfg(not(feature = "libtorch"))]
    fn default() -> Self {
        Self { routines: Routines::new(None) }
    }
}

impl Harness {
    /// A harness with no models of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers any Rust code. A profile names it with `model = { rust = "NAME" }`.
    ///
    /// `set_up` is called in each worker process, and is not timed. It returns one run, whose
    /// result is kept alive until the timer has stopped. The worker is this Cargo target built
    /// with the profile's `cargo_profile`, which is `release` unless it says otherwise.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn routine<Body, Output>(mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static) -> Self
    where
        Body: FnMut() -> Output + 'static,
        Output: 'static,
    {
        self.assert_is_free(name);
        self.routines.insert(name, set_up);
        self
    }

    /// Like [`routine`](Self::routine), for code that several callers run at once under a profile's `load`.
    ///
    /// `set_up` is called once, and all the callers share what it returns, as a server's threads do.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn shared_routine<Body, Output>(mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static) -> Self
    where
        Body: Fn() -> Output + Send + Sync + 'static,
        Output: Send + 'static,
    {
        self.assert_is_free(name);
        self.routines.insert_shared(name, set_up);
        self
    }

    pub(crate) fn assert_is_free(&self, name: &str) {
        assert!(
            self.backends().registered().iter().all(|(taken, _)| *taken != name),
            "two models are registered as `{name}`"
        );
    }

    /// Runs the cases, with libtest's flags and the harness's own. Return this from `main`.
    pub fn run(self) -> ExitCode {
        harness::run(&self.backends())
    }

    /// Runs each profile, and each layer that has a budget, as a criterion benchmark. Return this
    /// from the `main` of a bench target with `harness = false`.
    #[cfg(feature = "bench")]
    pub fn bench(self) -> ExitCode {
        harness::bench(&self.backends())
    }

    /// Measures one profile of a file, at every point of its sweep, and prints nothing and writes no report.
    ///
    /// Models run in workers, which are this program started again with the same arguments. A
    /// worker never returns from the first call of this function, so make that early in `main`.
    ///
    /// ```no_run
    /// let report = latency_budget::Harness::new().measure("profiles.toml", "resnet18")?;
    /// for layer in &report.profiles[0].layers {
    ///     println!("{} {:?}", layer.name, layer.self_ns);
    /// }
    /// # Ok::<(), latency_budget::report::Error>(())
    /// ```
    pub fn measure(&self, file: impl AsRef<Path>, profile: &str) -> Result<Report, Error> {
        harness::measure(&self.backends(), file.as_ref(), profile)
    }

    /// Lists every back end of this build.
    pub(crate) fn backends(&self) -> Backends<'_> {
        Backends(vec![
            &self.routines,
            #[cfg(feature = "libtorch")]
            &self.libtorch,
            #[cfg(feature = "onnx")]
            &latency_budget_onnx::OnnxRuntime,
            #[cfg(feature = "python")]
            &crate::python::PythonModels,
        ])
    }
}
