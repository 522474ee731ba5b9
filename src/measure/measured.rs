//! All that the workers have found of one profile.

use std::collections::HashMap;

use super::calibration::{self, Unscaled};
use super::interleave::LONG_RUN;
use super::readings::{Details, Loaded};
use super::{Role, Samples, Series};
use crate::count::Counts;
use crate::model::{Inspection, LayerTree};
use crate::profile::{ProfileSpec, Subject};
use crate::quantity::{Fraction, Nanos, Ratio};

const BYTES_FOR_A_RUN: usize = 300;

/// It is timed only if `samples` has a process.
pub struct Measured {
    pub loaded: Loaded,
    pub inspection: Inspection,
    /// `None` if no baseline was asked for. The error is why it did not run.
    pub baseline: Option<Result<Inspection, String>>,
    pub counts: Counts,
    pub samples: Samples,
    /// The model's, and its baseline's.
    pub details: [Details; 2],
    pub printed: String,
}

impl Measured {
    pub fn baseline(&self) -> Option<&Inspection> {
        self.baseline.as_ref()?.as_ref().ok()
    }

    /// The layer of the baseline that is held against the model's, or any other subject that both have.
    pub fn counterpart(&self, subject: &Subject) -> Option<Subject> {
        self.samples.counterpart(subject).filter(|subject| self.baseline().is_some_and(|it| it.has(subject)))
    }

    /// The median of each layer's time without its children's. Without layers, all of it is the model's own.
    pub fn self_times(&self) -> HashMap<&str, Nanos> {
        let median = |(name, times): (_, Vec<Nanos>)| Some((name, Series::of_one_process(times).median()?));
        let mut times: HashMap<&str, Nanos> = self.samples.self_times().into_iter().filter_map(median).collect();
        if self.inspection.structure.without_layers.is_some() {
            times = self.times(&Subject::Total).median().map(|total| ("", total)).into_iter().collect();
        }
        times
    }

    /// What keeping one side's iteration takes.
    pub fn bytes_for_a_run(&self) -> usize {
        BYTES_FOR_A_RUN + size_of::<f32>() * self.inspection.layers.len()
    }

    /// The bytes that a run allocates, if each sliced one is to have its tensors moved.
    pub fn padding(&self) -> Option<u64> {
        let typical = self.samples.processes.first()?.warmed_up[0].typical;
        self.inspection.peak_bytes.filter(|_| typical >= Some(LONG_RUN))
    }

    /// Every layer that ran. A model with state may call one in some runs only.
    pub fn layers(&self) -> LayerTree {
        let mut tree = LayerTree::default();
        let sampled = self.samples.processes.iter().flat_map(|process| process.names.first()).flat_map(|it| &it.layers);
        self.inspection.layers.keys().chain(sampled).for_each(|name| _ = tree.insert(name));
        tree
    }

    /// The times to show, which unlike those that are judged may include disturbed runs.
    pub fn times(&self, subject: &Subject) -> Series<Nanos> {
        Series::cleanest(|view| self.samples.times(Role::Model, subject, view))
    }

    pub fn share(&self, subject: &Subject) -> Option<Fraction> {
        Series::cleanest(|view| self.samples.shares(subject, view)).median()
    }

    /// Whether the calibration workload is worth running.
    pub fn can_calibrate(&self, spec: &ProfileSpec) -> bool {
        spec.settings.calibration.as_ref().is_some_and(|recorded| calibration::applies(recorded, &self.loaded).is_ok())
    }

    /// The scale for time limits, or why they apply unscaled. `None` without a calibration.
    pub fn scale(&self, spec: &ProfileSpec) -> Option<Result<Ratio, Unscaled>> {
        let recorded = spec.settings.calibration.as_ref().filter(|_| !self.samples.processes.is_empty())?;
        match calibration::applies(recorded, &self.loaded) {
            Ok(()) => Some(
                self.samples.workload_time().map_or(Err(Unscaled::Disturbed), |now| calibration::scale(recorded, now)),
            ),
            Err(unscaled) => Some(Err(unscaled)),
        }
    }
}
