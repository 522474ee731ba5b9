//! The test binary: its arguments, and the run that they ask for.

mod arguments;
mod compare;
#[cfg(feature = "criterion")]
mod criterion;
mod filter;
mod invocation;
mod listing;
mod nextest;
mod output;
mod progress;
mod recording;
mod run;
mod trials;

use std::path::Path;
use std::process::ExitCode;

use crate::backend::Backends;
use crate::gate::Gate;
use crate::launcher::Processes;
use crate::plan::{Everything, Plan};
use crate::prepare::BaselineResolver;
use crate::profile::{self, ParseOptions, Source};
use crate::report::{Error, Provenance, Report};
use crate::system::machine_lock;
use crate::worker;

/// What libtest exits with when a test fails.
const FAILURE: u8 = 101;

/// Runs the cases, with libtest's flags and the harness's own.
pub fn run(backends: &Backends) -> ExitCode {
    serve_if_worker(backends);
    exit_code(run::run(&arguments::Arguments::from_environment(), backends))
}

/// Runs each profile, and each layer that has a budget, as a criterion benchmark.
#[cfg(feature = "criterion")]
pub fn bench(backends: &Backends) -> ExitCode {
    serve_if_worker(backends);
    exit_code(criterion::run(backends).map(|()| true))
}

/// Measures one profile of a file, and prints nothing and writes no report.
pub fn measure(backends: &Backends, file: &Path, profile: &str) -> Result<Report, Error> {
    serve_if_worker(backends);
    let measure = || {
        let source = Source::read(file)?;
        let options = ParseOptions { registered: &backends.registered(), ..ParseOptions::default() };
        let all = profile::parse(&source, options)?;
        let mut specs = all.clone();
        let nearest = crate::util::display::did_you_mean(profile, specs.iter().map(|known| known.table.as_str()));
        specs.retain(|known| known.table == profile || known.name == profile);
        anyhow::ensure!(!specs.is_empty(), "{} has no profile `{profile}`{nearest}", source.path.display());
        let (launcher, cache) = (Processes::default(), arguments::cache(&std::env::temp_dir().join("latency-budget"))?);
        let gate = Gate::new(BaselineResolver::new(&launcher, backends, &cache, &source, &all, None, |_| ()));
        let provenance = Some(Provenance::now(&source.path, Some(&source)));
        let mut report = Report { provenance, ..run::empty_report(&source.path, None, backends) };
        for plan in specs.into_iter().map(Plan::new) {
            let prepared = gate.prepare(&plan, &Everything);
            let _lock = machine_lock::acquire(|| ())?;
            gate.check(&plan, prepared, &Everything, &|_| ()).add_to(&mut report);
        }
        Ok(report)
    };
    measure().map_err(Error)
}

fn serve_if_worker(backends: &Backends) {
    if let Some(status) = worker::serve_if_asked(backends) {
        std::process::exit(status);
    }
}

fn exit_code(passed: anyhow::Result<bool>) -> ExitCode {
    match passed.inspect_err(|error| eprintln!("error: {error:#}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::from(FAILURE),
    }
}
