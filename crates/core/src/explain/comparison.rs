//! Compares the candidate with its baseline, for the messages and the report: how the time of each subject changed,
//! which layers changed, and how the two sides differ in what they were given. No verdict depends on this file.

use itertools::Itertools;

use super::changes::{Changes, weights};
use crate::count::Counts;
use crate::formats::onnx;
use crate::model::{Inspection, Sides, Subject};
use crate::prepare::BaselineInfo;
use crate::profile::Settings;
use crate::quantity::{Fraction, Nanos};
use crate::samples::Measured;
use crate::util::display::exact;

pub struct Comparison<'a> {
    /// A measurement of both sides. If no case needed the baseline, it was taken after the verdicts, to explain them.
    pub measured: &'a Measured,
    pub baseline_counts: Counts,
    pub changes: Changes<'a>,
}

/// How the time of one subject changed. The figures are those of the typical call, or of the mean if the verdict rests
/// on the stream of calls.
pub struct TimeChange {
    pub baseline: Nanos,
    pub slowdown: Fraction,
    pub added: Nanos,
}

impl<'a> Comparison<'a> {
    /// Compares the two sides, or returns `None` if no baseline was loaded.
    pub fn new(measured: &'a Measured, baseline_info: &BaselineInfo, settings: &Settings) -> Option<Self> {
        let baseline_counts = Counts::new(measured.baseline()?, settings);
        let changes = Changes::of(measured, &baseline_counts, &differences(measured, baseline_info));
        Some(Self { measured, baseline_counts, changes })
    }

    /// Returns how the time of `subject` changed, or `None` if the baseline lacks it or no pair of runs timed it.
    pub fn time_change(&self, subject: &Subject) -> Option<TimeChange> {
        self.measured.counterpart(subject)?;
        let (baseline, ratio) = self.measured.samples.compare(subject)?;
        Some(TimeChange { baseline, slowdown: ratio.increase(), added: baseline * ratio.increase() })
    }

    /// Returns what the baseline calls one of the candidate's layers, if that is another name.
    pub fn name_in_baseline<'b>(&'b self, layer: &'b str) -> Option<&'b str> {
        let has_layers = self.measured.baseline()?.structure.capabilities.layers.are_visible();
        self.measured.samples.pairing.counterpart(layer).filter(|name| has_layers && *name != layer)
    }
}

/// Returns a line for each way in which the two sides differ besides their layers, such as "threads: 2 → 1".
///
/// `baseline_info` has those that were known before loading. A model's own inputs, its weights and its page faults show
/// only once it has run.
pub fn differences(measured: &Measured, baseline_info: &BaselineInfo) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(baseline) = measured.baseline() {
        let models = Sides { candidate: &measured.inspection, baseline };
        let explains_inputs = |line: &String| line.starts_with("inputs:") || line.starts_with("dtype:");
        if !baseline_info.differences.iter().any(explains_inputs) {
            lines.extend(difference_in_inputs(models));
        }
        lines.extend(weights::difference(models));
    }
    lines.extend(baseline_info.differences.iter().cloned());
    if let Some(faults) = measured.samples.differing_faults() {
        lines.push(format!("page faults in a call: {} → {}", exact(faults.baseline), exact(faults.candidate)));
    }
    lines
}

fn difference_in_inputs(models: Sides<&Inspection>) -> Option<String> {
    let candidate = models.candidate.inputs.as_ref()?;
    let baseline = models.baseline.inputs.as_ref()?;
    // ONNX names every input, and PyTorch only those that are passed by keyword, so the names say nothing there.
    let has_onnx = [models.candidate, models.baseline].iter().any(|model| model.structure.format == onnx::FORMAT);
    let differ = if has_onnx { without_names(baseline) != without_names(candidate) } else { baseline != candidate };
    differ.then(|| format!("inputs: {baseline} → {candidate}"))
}

/// Splits a description of inputs, such as "ids: int64 1×8, mask: bool 1×8", into their types.
fn without_names(inputs: &str) -> Vec<&str> {
    inputs.split(", ").map(|input| input.split_once(": ").map_or(input, |(_, r#type)| r#type)).collect_vec()
}
