//! The test binary: its arguments, and the run that they ask for.

mod arguments;
#[cfg(feature = "criterion")]
mod criterion;
mod filter;
mod listing;
mod nextest;
mod output;
mod progress;
mod recording;
mod run;
mod trials;

use std::path::Path;
use std::process::ExitCode;

use crate::gate::{Everything, Gate};
use crate::measure::{Processes, lock, worker};
use crate::profile::{self, NewMachine, Source};
use crate::report::{Error, Report};
use crate::runtime::RustModels;
use crate::runtime::tch::{Tensor, nn};

/// What libtest exits with when a test fails.
const FAILURE: u8 = 101;

/// The harness, with any models that are written in Rust.
///
/// A profile names one with `model = { rust = "mlp" }`.
///
/// ```no_run
/// use latency_budget::tch::nn;
/// use latency_budget::{Harness, layer};
///
/// fn main() -> std::process::ExitCode {
///     Harness::new()
///         .module("mlp", |path| {
///             let fc = nn::linear(path / "fc", 16, 4, Default::default());
///             nn::func(move |x| {
///                 let _layer = layer("fc");
///                 x.apply(&fc)
///             })
///         })
///         .run()
/// }
/// ```
#[derive(Default)]
#[must_use]
pub struct Harness {
    models: RustModels,
}

impl Harness {
    /// A harness with no models of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers a tch module that takes one tensor. It runs with `train` off.
    ///
    /// `build` is called in each worker process, with a path on the profile's device.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn module<M: nn::ModuleT + 'static>(self, name: &str, build: impl Fn(&nn::Path) -> M + 'static) -> Self {
        self.function(name, move |path| {
            let module = build(path);
            move |inputs: &[Tensor]| match inputs {
                [input] => vec![module.forward_t(input, false)],
                _ => panic!("a module takes one input, and the profile gives {}", inputs.len()),
            }
        })
    }

    /// Like [`module`](Self::module), for a closure from any number of tensors to any number.
    pub fn function<F>(mut self, name: &str, build: impl Fn(&nn::Path) -> F + 'static) -> Self
    where
        F: FnMut(&[Tensor]) -> Vec<Tensor> + 'static,
    {
        self.models.insert(name, Box::new(move |path| Box::new(build(path))));
        self
    }

    /// Runs the cases, with libtest's flags and the harness's own. Return this from `main`.
    pub fn run(self) -> ExitCode {
        self.serve_if_worker();
        exit_code(run::run(&arguments::Arguments::from_environment()))
    }

    /// Runs each profile, and each layer that has a budget, as a criterion benchmark. Return this
    /// from the `main` of a bench target with `harness = false`.
    #[cfg(feature = "criterion")]
    pub fn bench(self) -> ExitCode {
        self.serve_if_worker();
        exit_code(criterion::run().map(|()| true))
    }

    /// Measures one profile of a file, at every point of its sweep, and prints and writes nothing.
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
        self.serve_if_worker();
        let measure = || {
            let source = Source::read(file.as_ref())?;
            let mut profiles = profile::parse(&source, None, NewMachine::Refuse)?;
            let nearest = crate::display::did_you_mean(profile, profiles.iter().map(|known| known.table.as_str()));
            profiles.retain(|known| known.table == profile || known.name == profile);
            anyhow::ensure!(!profiles.is_empty(), "{} has no profile `{profile}`{nearest}", source.path.display());
            let scratch = std::env::temp_dir();
            let gate = Gate {
                launcher: &Processes::default(),
                source: &source,
                machine: None,
                baseline: None,
                scratch: &scratch,
                html: None,
            };
            let mut report = run::empty_report(&source.path, None);
            for profile in &profiles {
                let _lock = lock::acquire(|| ())?;
                gate.check(profile, &Everything, &|_| ()).add_to(&mut report);
            }
            Ok(report)
        };
        measure().map_err(Error)
    }

    fn serve_if_worker(&self) {
        if let Some(status) = worker::serve_if_asked(&self.models) {
            std::process::exit(status);
        }
    }
}

fn exit_code(passed: anyhow::Result<bool>) -> ExitCode {
    match passed.inspect_err(|error| eprintln!("error: {error:#}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::from(FAILURE),
    }
}
