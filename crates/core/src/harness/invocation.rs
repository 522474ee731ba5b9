//! What each kind of run starts from.

use std::path::PathBuf;

use super::arguments::Arguments;
use crate::gate::Gate;
use crate::plan::Plan;
use crate::report::{Provenance, Report};

pub struct Invocation<'a> {
    pub arguments: &'a Arguments,
    pub gate: Gate<'a>,
    pub plans: Vec<Plan>,
    /// For what one run's processes share.
    pub scratch: PathBuf,
    /// With no provenance, profiles or cases yet.
    pub empty_report: Report,
}

impl Invocation<'_> {
    /// This asks git, which is too slow to do for each of nextest's cases.
    pub fn new_report(&self) -> Report {
        let source = self.gate.resolver.source;
        Report { provenance: Some(Provenance::now(&source.path, Some(source))), ..self.empty_report.clone() }
    }
}
