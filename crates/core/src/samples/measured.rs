//! All that the workers have found of one profile.

use std::collections::HashMap;

use super::calibration;
use super::calibration::Unscaled;
use super::series::Series;
use super::store::Samples;
use crate::count::Counts;
use crate::model::{Inspection, LayerTree, Role, Sides, Subject};
use crate::profile::ProfileSpec;
use crate::protocol::{Details, Footprint, LONG_RUN, Loaded};
use crate::quantity::{Fraction, Nanos, Rate, Ratio};
use crate::stats::{Statistic, View};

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
    /// The baseline's are empty if it did not run.
    pub details: Sides<Details>,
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
        let typical = self.samples.processes.first()?.warmed_up.candidate.typical;
        self.inspection.peak_bytes.filter(|_| typical >= Some(LONG_RUN))
    }

    /// Every layer that ran. A model with state may call one in some runs only.
    pub fn layers(&self) -> LayerTree {
        let mut tree = LayerTree::default();
        let sampled = self.samples.processes.iter().flat_map(|process| &process.names.candidate.layers);
        self.inspection.layers.keys().chain(sampled).for_each(|name| _ = tree.insert(name));
        tree
    }

    /// The times to show, which unlike those that are judged may include disturbed runs.
    pub fn times(&self, subject: &Subject) -> Series<Nanos> {
        let read = |view| self.samples.times(Role::Candidate, subject, view);
        if self.samples.drive.shows_disturbed_runs { read(View::AtMost) } else { Series::cleanest(read) }
    }

    pub fn share(&self, subject: &Subject) -> Option<Fraction> {
        Series::cleanest(|view| self.samples.shares(subject, view)).median()
    }

    /// Of a run, on average.
    pub fn mean_items(&self) -> f64 {
        let items: Vec<f64> =
            self.samples.schedule.variants().map(|variant| self.items[variant].max(1) as f64).collect();
        Statistic::Mean.of(&items)
    }

    /// Under a `rate`, the items that arrive.
    pub fn offered(&self) -> Option<Rate> {
        Some(Rate(self.samples.drive.rate()? * self.mean_items()))
    }

    /// The time that each run takes for one item. Under load, the callers take it side by side.
    pub fn times_for_an_item(&self, view: View) -> Series<Nanos> {
        let drive = self.samples.drive;
        let times = match drive.times_include_queueing {
            true => self.samples.service_times(view),
            false => self.samples.levelled_times(&Subject::Total, view),
        };
        times.over(drive.callers as f64 * self.mean_items())
    }

    /// What `throughput` takes of `times_for_an_item`. The median of a mix would leave out its slow inputs.
    pub fn throughput_statistic(&self) -> Statistic {
        if self.samples.drive.times_include_queueing || self.items.len() > 1 { Statistic::Mean } else { Statistic::P50 }
    }

    /// To show, as `times` are.
    pub fn throughput(&self) -> Option<Rate> {
        let times = match self.samples.drive.times_include_queueing {
            true => self.times_for_an_item(View::AtMost),
            false => self.times(&Subject::Total).over(self.mean_items()),
        };
        times.statistic(self.throughput_statistic()).map(|time| self.throughput_at(time))
    }

    /// No more can be completed than arrive.
    pub fn throughput_at(&self, time_for_an_item: Nanos) -> Rate {
        Rate(Rate::of(1, time_for_an_item).0.min(self.offered().map_or(f64::INFINITY, |offered| offered.0)))
    }

    /// Whether the calibration workload is worth running.
    pub fn can_calibrate(&self, spec: &ProfileSpec) -> bool {
        self.samples.drive.allows_calibration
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
            _ if !self.samples.drive.allows_calibration => Some(Err(Unscaled::UnderLoad)),
            Ok(()) => Some(
                self.samples.workload_time().map_or(Err(Unscaled::Disturbed), |now| calibration::scale(recorded, now)),
            ),
            Err(unscaled) => Some(Err(unscaled)),
        }
    }
}
