//! A model against its baseline.

use super::changes::{Changes, weights};
use crate::count::Counts;
use crate::formats::onnx;
use crate::model::Subject;
use crate::prepare::BaselineInfo;
use crate::profile::Settings;
use crate::quantity::{Fraction, Nanos};
use crate::samples::Measured;
use crate::util::display::exact;

/// Of the typical call, or of the mean where the verdict was on the stream of calls.
pub struct Difference {
    pub baseline: Nanos,
    pub slowdown: Fraction,
    pub added: Nanos,
}

pub struct Comparison<'a> {
    /// It has both sides, and may be another measurement than the verdicts'.
    pub measured: &'a Measured,
    pub baseline_counts: Counts,
    pub changes: Changes<'a>,
}

impl<'a> Comparison<'a> {
    /// `None` unless a baseline was loaded.
    pub fn new(measured: &'a Measured, about: &BaselineInfo, settings: &Settings) -> Option<Self> {
        let baseline_counts = Counts::new(measured.baseline()?, settings);
        let changes = Changes::of(measured, &baseline_counts, &differences(measured, about));
        Some(Self { measured, baseline_counts, changes })
    }

    pub fn of(&self, subject: &Subject) -> Option<Difference> {
        self.measured.counterpart(subject)?;
        let (baseline, ratio) = self.measured.samples.compare(subject)?;
        Some(Difference { baseline, slowdown: ratio.increase(), added: baseline * ratio.increase() })
    }

    /// What the baseline calls a layer, if not by the same name.
    pub fn old_name<'b>(&'b self, layer: &'b str) -> Option<&'b str> {
        let has_layers = self.measured.baseline()?.structure.capabilities.layers.are_visible();
        self.measured.samples.pairing.counterpart(layer).filter(|old| has_layers && *old != layer)
    }
}

/// In what the two sides were given. A model's own inputs show only once it has loaded.
pub fn differences(measured: &Measured, about: &BaselineInfo) -> Vec<String> {
    let inputs =
        measured.baseline().and_then(|baseline| baseline.inputs.as_ref()).zip(measured.inspection.inputs.as_ref());
    let is_explained = about.differences.iter().any(|it| it.starts_with("inputs:") || it.starts_with("dtype:"));
    // ONNX names every input, and PyTorch only those that are passed by keyword.
    let has_onnx =
        measured.baseline().into_iter().chain([&measured.inspection]).any(|it| it.structure.format == onnx::FORMAT);
    let without_names = |text: &str| {
        text.split(", ").map(|it| it.split_once(": ").map_or(it, |it| it.1).to_owned()).collect::<Vec<_>>()
    };
    let differ = |then: &str, now: &str| if has_onnx { without_names(then) != without_names(now) } else { then != now };
    let inputs = inputs
        .filter(|(then, now)| differ(then, now) && !is_explained)
        .map(|(then, now)| format!("inputs: {then} → {now}"));
    let faults = measured.samples.differing_faults();
    let faults =
        faults.map(|faults| format!("page faults in a call: {} → {}", exact(faults.baseline), exact(faults.candidate)));
    let weights = measured.baseline().and_then(|baseline| weights::difference(baseline, &measured.inspection));
    inputs.into_iter().chain(weights).chain(about.differences.iter().cloned()).chain(faults).collect()
}
