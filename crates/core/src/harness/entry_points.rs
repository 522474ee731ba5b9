//! The three ways into the harness: as a test, as a criterion benchmark, and as a function that returns a report.
//!
//! The controller starts its workers by running the same executable again. So each entry point first looks whether this
//! process is such a worker, in which case it serves the controller and never returns.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::ensure;

use super::arguments::Arguments;
#[cfg(feature = "criterion")]
use super::criterion;
use super::invocation::empty_report;
use super::{dispatch, locations};
use crate::backend::Backends;
use crate::gate::Gate;
use crate::launcher::Processes;
use crate::plan::{Everything, Plan};
use crate::prepare::BaselineResolver;
use crate::profile::{self, ParseOptions, Source};
use crate::report::{Error, Provenance, Report};
use crate::system::machine_lock;
use crate::util::display::did_you_mean;
use crate::worker;

/// libtest exits with this status when a test fails.
const FAILURE: u8 = 101;

/// Runs the cases, with libtest's flags and the harness's own.
pub fn run(backends: &Backends) -> ExitCode {
    serve_if_worker(backends);
    ExitCode::from(run_with(backends, std::env::args_os()))
}

/// Runs the cases with this command line, whose first word is the program, and returns the exit status.
pub fn run_with(backends: &Backends, command_line: impl IntoIterator<Item = OsString>) -> u8 {
    exit_status(dispatch::run(&Arguments::from_command_line(command_line), backends))
}

/// Runs each profile, and each layer that has a budget, as a criterion benchmark.
#[cfg(feature = "criterion")]
pub fn bench(backends: &Backends) -> ExitCode {
    serve_if_worker(backends);
    ExitCode::from(exit_status(criterion::run(backends).map(|()| true)))
}

/// Measures one profile of a file, and prints nothing and writes no report.
pub fn measure(backends: &Backends, file: &Path, profile: &str) -> Result<Report, Error> {
    serve_if_worker(backends);
    measure_profile(backends, file, profile).map_err(Error)
}

/// `name` is that of a profile, which stands for all the points of its sweep, or that of one point.
fn measure_profile(backends: &Backends, file: &Path, name: &str) -> anyhow::Result<Report> {
    let source = Source::read(file)?;
    let options = ParseOptions { registered: &backends.registered(), ..ParseOptions::default() };
    let specs = profile::parse(&source, options)?;
    let plans: Vec<Plan> =
        specs.iter().filter(|spec| spec.table == name || spec.name == name).cloned().map(Plan::new).collect();
    let suggestion = did_you_mean(name, specs.iter().map(|spec| spec.table.as_str()));
    ensure!(!plans.is_empty(), "{} has no profile `{name}`{suggestion}", source.path.display());

    let launcher = Processes::default();
    let cache = locations::cache(file, &std::env::temp_dir().join("latency-budget"))?;
    let gate = Gate::new(BaselineResolver::new(&launcher, backends, &cache, &source, &specs, None, |_| ()));
    let provenance = Some(Provenance::now(&source.path, Some(&source)));
    let mut report = Report { provenance, ..empty_report(&source.path, None, backends) };
    for plan in plans {
        let prepared = gate.prepare(&plan, &Everything);
        let _lock = machine_lock::acquire(|| ())?;
        gate.check(&plan, prepared, &Everything, &|_| ()).add_to(&mut report);
    }
    Ok(report)
}

fn serve_if_worker(backends: &Backends) {
    if let Some(status) = worker::serve_if_asked(backends) {
        std::process::exit(status);
    }
}

/// Prints the error, if there is one. An error gives the same status as a case that failed.
fn exit_status(passed: anyhow::Result<bool>) -> u8 {
    match passed.inspect_err(|error| eprintln!("error: {error:#}")) {
        Ok(true) => 0,
        Ok(false) | Err(_) => FAILURE,
    }
}
