//! All that the workers have found of one profile.

use std::collections::HashMap;

use super::calibration::{self, Unscaled};
use super::interleave::LONG_RUN;
use super::readings::{Details, Loaded};
use super::{Footprint, Role, Samples, Series, View};
use crate::count::Counts;
use crate::model::{Inspection, LayerTree, Subject};
use crate::profile::ProfileSpec;
use crate::quantity::{Fraction, Nanos, Rate, Ratio};
use crate::stats::Statistic;

const BYTES_FOR_A_RUN: usize = 300;

/// It is timed only if `samples` has a process.
pub struct Measured {
    pub loaded: Loaded,
    pub inspection: Inspection,
    /// `None` if no baseline was asked for. The error is why it did not run.
    pub baseline: Option<Result<Inspection, String>>,
    pub counts: Counts,
    pub samples: Samples,
    /// For each variant, the items of a run.
    pub items: Vec<u64>,
    /// And its variables with their values.
    pub labels: Vec<Vec<(String, String)>>,
    /// The variant that does most work, which `inspection` is of.
    pub counted_variant: usize,
    /// These two are from other workers, and only if a budget asks for them.
    pub footprint: Footprint,
    pub load_times: Vec<Nanos>,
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
        if self.inspection.structure.capabilities.layers.why_untimed().is_some() {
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
        let read = |view| self.samples.times(Role::Model, subject, view);
        // The requests that escape a busy machine are those that never queued.
        if self.samples.load.is_some() { read(View::AtMost) } else { Series::cleanest(read) }
    }

    pub fn share(&self, subject: &Subject) -> Option<Fraction> {
        Series::cleanest(|view| self.samples.shares(subject, view)).median()
    }

    /// Of a run, on average.
    pub fn mean_items(&self) -> f64 {
        let items: Vec<f64> = self.samples.deck.variants().map(|variant| self.items[variant].max(1) as f64).collect();
        Statistic::Mean.of(&items)
    }

    /// Under a `rate`, the items that arrive.
    pub fn offered(&self) -> Option<Rate> {
        Some(Rate(self.samples.load?.rate? * self.mean_items()))
    }

    /// The time that each run takes for one item. Under load, the callers take it side by side.
    pub fn times_for_an_item(&self, view: View) -> Series<Nanos> {
        match self.samples.load {
            Some(load) => self.samples.service_times(view).over(load.concurrency as f64 * self.mean_items()),
            None => self.samples.levelled_times(&Subject::Total, view).over(self.mean_items()),
        }
    }

    /// What `throughput` takes of `times_for_an_item`. The median of a mix would leave out its slow inputs.
    pub fn throughput_statistic(&self) -> Statistic {
        if self.samples.load.is_some() || self.items.len() > 1 { Statistic::Mean } else { Statistic::P50 }
    }

    /// To show, as `times` are.
    pub fn throughput(&self) -> Option<Rate> {
        let times = match self.samples.load {
            Some(_) => self.times_for_an_item(View::AtMost),
            None => self.times(&Subject::Total).over(self.mean_items()),
        };
        times.statistic(self.throughput_statistic()).map(|time| self.throughput_at(time))
    }

    /// No more can be completed than arrive.
    pub fn throughput_at(&self, time_for_an_item: Nanos) -> Rate {
        Rate(Rate::of(1, time_for_an_item).0.min(self.offered().map_or(f64::INFINITY, |offered| offered.0)))
    }

    /// Whether the calibration workload is worth running.
    pub fn can_calibrate(&self, spec: &ProfileSpec) -> bool {
        self.samples.load.is_none()
            && spec
                .settings
                .calibration
                .as_ref()
                .is_some_and(|recorded| calibration::applies(recorded, &self.loaded).is_ok())
    }

    /// The scale for time limits, or why they apply unscaled. `None` without a calibration.
    pub fn scale(&self, spec: &ProfileSpec) -> Option<Result<Ratio, Unscaled>> {
        let recorded = spec.settings.calibration.as_ref().filter(|_| !self.samples.processes.is_empty())?;
        match calibration::applies(recorded, &self.loaded) {
            _ if self.samples.load.is_some() => Some(Err(Unscaled::UnderLoad)),
            Ok(()) => Some(
                self.samples.workload_time().map_or(Err(Unscaled::Disturbed), |now| calibration::scale(recorded, now)),
            ),
            Err(unscaled) => Some(Err(unscaled)),
        }
    }
}
