//! The figures that one traced run gives exactly, by layer and by kind, or why it does not.

mod macs;
#[cfg(test)]
mod tests;
mod unseen;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

use crate::model::{Inspection, Metric, Parameter, Subject, lineage};
use crate::profile::Settings;
use macs::Macs;

/// Why a count cannot be had. It is never taken for zero.
#[derive(Clone, Debug, PartialEq)]
pub enum Uncounted {
    /// By the model's format, for this reason.
    Hidden(String),
    TurnedOff,
    NoFormula(BTreeSet<String>),
    DidNotRun,
    /// Rust code did its work outside the operators that can be seen.
    OutsideOperators,
    /// A Rust layer reads the parameters of the layer at this path.
    WeightsUnder(String),
    /// Rust code reads weights that are not its registered parameters.
    UnknownWeights,
}

/// Layers include their children, and the layer "" is the whole model.
#[derive(Clone, Debug)]
pub struct Counts {
    call_macs: Vec<Macs>,
    layer_macs: HashMap<String, Macs>,
    kind_macs: IndexMap<String, Macs>,
    params: HashMap<String, u64>,
    peak_bytes: Result<u64, Uncounted>,
    operators_hidden: Option<Uncounted>,
    parameters_hidden: Option<Uncounted>,
    turned_off: bool,
    work_unseen: HashSet<String>,
    parameters_unseen: HashMap<String, Uncounted>,
}

impl Counts {
    pub fn new(inspection: &Inspection, settings: &Settings) -> Self {
        let structure = &inspection.structure;
        let call_macs = macs::by_call(inspection, &settings.ignore_ops);
        let (mut layer_macs, kind_macs) = macs::by_layer_and_kind(inspection, &call_macs);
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
            peak_bytes: inspection.peak_bytes.ok_or(
                structure.capabilities.memory.why_not().cloned().map_or(Uncounted::DidNotRun, Uncounted::Hidden),
            ),
            operators_hidden: structure.capabilities.operators.why_hidden().cloned().map(Uncounted::Hidden),
            parameters_hidden: structure.capabilities.parameters.why_not().cloned().map(Uncounted::Hidden),
            turned_off: !settings.count,
        }
    }

    /// The kinds of operator that the model called, in order.
    pub fn kinds(&self) -> impl Iterator<Item = &str> + Clone {
        self.kind_macs.keys().map(String::as_str)
    }

    /// The MACs of one of `Inspection::calls`, where they are known.
    pub fn of_call(&self, call: usize) -> Option<u64> {
        self.call_macs[call].exact().ok().filter(|_| !self.turned_off)
    }

    /// `metric` must not be timed.
    pub fn value(&self, subject: &Subject, metric: Metric) -> Result<u64, Uncounted> {
        match metric {
            Metric::Params => self.params(subject.name()),
            Metric::Memory => self.sees_all_of(subject).and(self.peak_bytes.clone()),
            Metric::Flops => self.macs(subject).map(|macs| macs.saturating_mul(2)),
            _ => self.macs(subject),
        }
    }

    fn sees_all_of(&self, subject: &Subject) -> Result<(), Uncounted> {
        let is_unseen = !matches!(subject, Subject::Op(_)) && self.work_unseen.contains(subject.name());
        self.operators_hidden.clone().or(is_unseen.then_some(Uncounted::OutsideOperators)).map_or(Ok(()), Err)
    }

    fn macs(&self, subject: &Subject) -> Result<u64, Uncounted> {
        self.sees_all_of(subject)?;
        let macs = match subject {
            _ if self.turned_off => return Err(Uncounted::TurnedOff),
            Subject::Op(kind) => self.kind_macs.get(kind),
            _ => self.layer_macs.get(subject.name()),
        };
        macs.ok_or(Uncounted::DidNotRun)?.exact().map_err(Uncounted::NoFormula)
    }

    fn params(&self, layer: &str) -> Result<u64, Uncounted> {
        let obstacle = self.parameters_hidden.as_ref().or_else(|| self.parameters_unseen.get(layer));
        obstacle.cloned().map_or(Ok(self.params.get(layer).copied().unwrap_or(0)), Err)
    }
}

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
