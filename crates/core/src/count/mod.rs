//! The counts: figures that one traced run gives exactly, without timing. They are the MACs, the FLOPs, the parameters
//! and the peak tensor memory, for the whole model, a layer or a kind of operator. `Counts::new` works them out from an
//! `Inspection`, and verdicts, `--record` and the report all read them through `Counts::value`.
//!
//! To count a new metric, work out its figures in `Counts::new`, keep them in a field, and return them from its arm in
//! `Counts::value`. Where a figure might be too low, return an `Uncounted` and not a number. The architecture page lists
//! the other steps.

pub mod aten;
mod macs;
#[cfg(test)]
mod tests;
mod uncounted;
mod unseen;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

pub use uncounted::Uncounted;

use crate::model::{Compilation, Inspection, Metric, Parameter, Subject, lineage};
use crate::profile::Settings;
use macs::Macs;

/// The counts of one traced run. A layer's figure includes its children's, and the layer "" is the whole model.
#[derive(Clone, Debug)]
pub struct Counts {
    /// The MACs of each of `Inspection::calls`.
    call_macs: Vec<Macs>,
    layer_macs: HashMap<String, Macs>,
    /// The MACs of each kind of operator, in the order of its first call.
    kind_macs: IndexMap<String, Macs>,
    /// The parameters of each layer that has any.
    params: HashMap<String, u64>,
    peak_bytes: Result<u64, Uncounted>,
    compilation: Option<Compilation>,
    /// The reason why the back end sees no operators, if it sees none.
    operators_hidden: Option<Uncounted>,
    /// The reason why the back end sees no parameters, if it sees none.
    parameters_hidden: Option<Uncounted>,
    /// Whether the profile has `count = false`, which turns off MACs and FLOPs.
    turned_off: bool,
    /// The layers of code that do their work outside the operators that can be seen.
    work_unseen: HashSet<String>,
    /// The layers of code that use weights other than their own parameters, each with the reason.
    parameters_unseen: HashMap<String, Uncounted>,
}

impl Counts {
    pub fn new(inspection: &Inspection, settings: &Settings) -> Self {
        let structure = &inspection.structure;
        let capabilities = &structure.capabilities;
        let call_macs = macs::by_call(inspection, &settings.ignore_ops);
        let mut layer_macs = macs::by_layer(inspection, &call_macs);
        let kind_macs = macs::by_kind(inspection, &call_macs);
        let params = count_parameters(&structure.parameters);
        let work_unseen = unseen::work(inspection, &layer_macs);
        layer_macs.retain(|layer, _| !inspection.in_other_runs_only.contains(layer));
        Self {
            parameters_unseen: unseen::parameters(inspection, &params, &work_unseen),
            work_unseen,
            call_macs,
            layer_macs,
            kind_macs,
            params,
            peak_bytes: inspection
                .peak_bytes
                .ok_or(capabilities.memory.why_not().cloned().map_or(Uncounted::DidNotRun, Uncounted::Hidden)),
            compilation: inspection.compilation.clone(),
            operators_hidden: capabilities.operators.why_hidden().cloned().map(Uncounted::Hidden),
            parameters_hidden: capabilities.parameters.why_not().cloned().map(Uncounted::Hidden),
            turned_off: !settings.count,
        }
    }

    /// Returns the kinds of operator that the model called, in the order of their first calls.
    pub fn kinds(&self) -> impl Iterator<Item = &str> + Clone {
        self.kind_macs.keys().map(String::as_str)
    }

    /// Returns the MACs of the call at this index of `Inspection::calls`, if they are known.
    pub fn of_call(&self, call: usize) -> Option<u64> {
        self.call_macs[call].exact().ok().filter(|_| !self.turned_off)
    }

    /// Returns the count of `metric` for `subject`, or the reason why it cannot be given.
    pub fn value(&self, subject: &Subject, metric: Metric) -> Result<u64, Uncounted> {
        match metric {
            Metric::Macs => self.macs(subject),
            Metric::Flops => self.macs(subject).map(|macs| macs.saturating_mul(2)),
            Metric::Params => self.params(subject.name()),
            Metric::Memory => self.check_work_is_seen(subject).and(self.peak_bytes.clone()),
            Metric::GraphBreaks | Metric::Recompiles => match &self.compilation {
                Some(compilation) => Ok(compilation.events(metric).len() as u64),
                None => Err(Uncounted::Hidden("the model runs no Python that `torch.compile` has compiled".to_owned())),
            },
            // These need timings, a baseline or a process of their own, so one traced run does not give them.
            Metric::Latency(_)
            | Metric::Share
            | Metric::Slowdown
            | Metric::Drift
            | Metric::Throughput
            | Metric::FirstRun
            | Metric::OutputError
            | Metric::Resident
            | Metric::Growth
            | Metric::LoadTime => Err(Uncounted::Hidden(format!("`{}` is not a count", metric.key()))),
        }
    }

    /// Fails if `subject` may do work that the traced operators do not show. Any count that is summed over operators
    /// should check this first.
    fn check_work_is_seen(&self, subject: &Subject) -> Result<(), Uncounted> {
        if let Some(reason) = &self.operators_hidden {
            return Err(reason.clone());
        }
        let is_unseen = !matches!(subject, Subject::Op(_)) && self.work_unseen.contains(subject.name());
        if is_unseen { Err(Uncounted::OutsideOperators) } else { Ok(()) }
    }

    fn macs(&self, subject: &Subject) -> Result<u64, Uncounted> {
        self.check_work_is_seen(subject)?;
        if self.turned_off {
            return Err(Uncounted::TurnedOff);
        }
        let macs = match subject {
            Subject::Op(kind) => self.kind_macs.get(kind),
            Subject::Total | Subject::Layer(_) | Subject::Pattern(_) => self.layer_macs.get(subject.name()),
        };
        macs.ok_or(Uncounted::DidNotRun)?.exact().map_err(Uncounted::NoFormula)
    }

    fn params(&self, layer: &str) -> Result<u64, Uncounted> {
        match self.parameters_hidden.as_ref().or_else(|| self.parameters_unseen.get(layer)) {
            Some(reason) => Err(reason.clone()),
            None => Ok(self.params.get(layer).copied().unwrap_or(0)),
        }
    }
}

/// Sums the parameters within each layer. A tied parameter counts once in a layer that holds several of its uses.
fn count_parameters(parameters: &[Parameter]) -> HashMap<String, u64> {
    let mut seen = HashSet::new();
    let mut totals = HashMap::new();
    for parameter in parameters {
        for layer in lineage(&parameter.owner).filter(|layer| seen.insert((*layer, parameter.identity))) {
            *totals.entry(layer.to_owned()).or_default() += parameter.elements;
        }
    }
    totals
}
