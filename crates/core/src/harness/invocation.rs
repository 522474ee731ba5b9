//! What one start of the test executable has set up, once it has read its command line and the profile file. Checking,
//! listing, recording and comparing all begin from this.

use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use crate::backend::Backends;
use crate::gate::Gate;
use crate::plan::Plan;
use crate::report::{self, Machine, Provenance, Report};
use crate::util::files;

pub struct Invocation<'a> {
    pub arguments: &'a Arguments,
    pub gate: Gate<'a>,
    /// This has a plan for each profile in this shard. The command line's filters have not been applied.
    pub plans: Vec<Plan>,
    /// A folder for what separate starts of the executable share, such as the measurements of one nextest run.
    pub scratch: PathBuf,
    /// A report that has no provenance, profiles or cases yet.
    pub empty_report: Report,
}

impl Invocation<'_> {
    /// Returns an empty report with its provenance. That takes a call to git, which is too slow to make for each of
    /// nextest's cases.
    pub fn new_report(&self) -> Report {
        let source = self.gate.resolver.source;
        Report { provenance: Some(Provenance::now(&source.path, Some(source))), ..self.empty_report.clone() }
    }
}

/// Makes a report that describes only this machine and the profile file. `machine` is the label from `--machine`.
pub fn empty_report(file: &Path, machine: Option<String>, backends: &Backends) -> Report {
    Report {
        version: report::VERSION,
        machine: Machine::this(machine, backends.version_of("libtorch")),
        file: Some(files::within_repository(file).display().to_string()),
        ..Report::default()
    }
}
