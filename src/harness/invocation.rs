//! What each kind of run starts from.

use super::arguments::Arguments;
use crate::backend::Backends;
use crate::gate::Gate;
use crate::plan::Plan;
use crate::report::Report;

pub struct Invocation<'a> {
    pub arguments: &'a Arguments,
    pub backends: &'a Backends,
    pub gate: Gate<'a>,
    pub plans: Vec<Plan>,
    /// With no profiles or cases yet.
    pub empty_report: Report,
}
