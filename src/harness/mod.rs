//! The test binary: its arguments, and the run that they ask for.

mod arguments;
mod compare;
#[cfg(feature = "bench")]
mod criterion;
mod filter;
mod invocation;
mod listing;
mod nextest;
mod output;
mod progress;
mod recording;
mod run;
#[cfg(feature = "libtorch")]
mod tch_models;
mod trials;

use std::path::Path;
use std::process::ExitCode;

use crate::backend::Backends;
use crate::backend::routine::Point;
use crate::baseline::Finder;
use crate::gate::Gate;
use crate::measure::{Processes, lock, worker};
use crate::plan::{Everything, Plan};
use crate::profile::{self, ParseOptions, Source};
use crate::report::{Error, Provenance, Report};

/// What libtest exits with when a test fails.
const FAILURE: u8 = 101;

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
#[derive(Default)]
#[must_use]
pub struct Harness {
    backends: Backends,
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
        self.backends.routines.insert(name, set_up);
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
        self.backends.routines.insert_shared(name, set_up);
        self
    }

    fn assert_is_free(&self, name: &str) {
        assert!(
            self.backends.registered().iter().all(|(taken, _)| *taken != name),
            "two models are registered as `{name}`"
        );
    }

    /// Runs the cases, with libtest's flags and the harness's own. Return this from `main`.
    pub fn run(self) -> ExitCode {
        self.serve_if_worker();
        exit_code(run::run(&arguments::Arguments::from_environment(), &self.backends))
    }

    /// Runs each profile, and each layer that has a budget, as a criterion benchmark. Return this
    /// from the `main` of a bench target with `harness = false`.
    #[cfg(feature = "bench")]
    pub fn bench(self) -> ExitCode {
        self.serve_if_worker();
        exit_code(criterion::run(&self.backends).map(|()| true))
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
        self.serve_if_worker();
        let measure = || {
            let source = Source::read(file.as_ref())?;
            let options = ParseOptions { registered: &self.backends.registered(), ..ParseOptions::default() };
            let all = profile::parse(&source, options)?;
            let mut specs = all.clone();
            let nearest = crate::display::did_you_mean(profile, specs.iter().map(|known| known.table.as_str()));
            specs.retain(|known| known.table == profile || known.name == profile);
            anyhow::ensure!(!specs.is_empty(), "{} has no profile `{profile}`{nearest}", source.path.display());
            let (launcher, cache) =
                (Processes::default(), arguments::cache(&std::env::temp_dir().join("latency-budget"))?);
            let gate = Gate::new(Finder::new(&launcher, &self.backends, &cache, &source, &all, None, |_| ()));
            let provenance = Some(Provenance::now(&source.path, Some(&source)));
            let mut report = Report { provenance, ..run::empty_report(&source.path, None, &self.backends) };
            for plan in specs.into_iter().map(Plan::new) {
                let prepared = gate.prepare(&plan, &Everything);
                let _lock = lock::acquire(|| ())?;
                gate.check(&plan, prepared, &Everything, &|_| ()).add_to(&mut report);
            }
            Ok(report)
        };
        measure().map_err(Error)
    }

    fn serve_if_worker(&self) {
        if let Some(status) = worker::serve_if_asked(&self.backends) {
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
