//! Holds all that the workers have found of one profile: what the models are, their counts, and their samples.
//!
//! Verdicts, failure messages and the report are all made from a [`Measured`], after its workers have ended or between
//! two rounds.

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
use crate::stats::{DisturbedRunView, Statistic};

/// Storing one run takes about this much, besides its layers' times.
const BYTES_FOR_A_RUN: usize = 300;

/// All that is known of one profile. The profile has been timed only if `samples` has a process.
pub struct Measured {
    pub loaded: Loaded,
    /// What a traced run of the candidate showed.
    pub inspection: Inspection,
    /// The same of the baseline, or the reason why that did not run. It is `None` if no baseline was asked for.
    pub baseline: Option<Result<Inspection, String>>,
    pub counts: Counts,
    pub samples: Samples,
    /// For each variant of the inputs, this is the number of items in a run.
    pub items: Vec<u64>,
    /// For each variant, these are its variables with their values.
    pub labels: Vec<Vec<(String, String)>>,
    /// The variant that does most work, which `inspection` and `counts` are of.
    pub counted_variant: usize,
    /// This and `load_times` come from workers of their own, and only if a budget asks for them.
    pub footprint: Footprint,
    pub load_times: Vec<Nanos>,
    /// The baseline's are empty if it did not run.
    pub details: Sides<Details>,
    /// The end of what the workers printed.
    pub printed: String,
}

impl Measured {
    pub fn baseline(&self) -> Option<&Inspection> {
        self.baseline.as_ref()?.as_ref().ok()
    }

    /// Returns the subject of the baseline that the candidate's `subject` is compared with, if the baseline has one.
    pub fn counterpart(&self, subject: &Subject) -> Option<Subject> {
        self.samples.counterpart(subject).filter(|subject| self.baseline().is_some_and(|it| it.has(subject)))
    }

    /// Returns the median of each layer's time without its children's. Without layers, all the time is the whole
    /// model's own.
    pub fn self_times(&self) -> HashMap<&str, Nanos> {
        let median = |(name, times): (_, Vec<Nanos>)| Some((name, Series::of_one_process(times).median()?));
        let mut times: HashMap<&str, Nanos> = self.samples.self_times().into_iter().filter_map(median).collect();
        if self.inspection.structure.capabilities.layers.why_untimed().is_some() {
            times = self.times(&Subject::Total).median().map(|total| ("", total)).into_iter().collect();
        }
        times
    }

    /// Returns the memory that storing one side's iteration takes.
    pub fn bytes_for_a_run(&self) -> usize {
        BYTES_FOR_A_RUN + size_of::<f32>() * self.inspection.layers.len()
    }

    /// Returns the bytes that a run allocates, if it is so long that each sliced run is to have its tensors moved.
    pub fn padding(&self) -> Option<u64> {
        let typical = self.samples.processes.first()?.warmed_up.candidate.typical;
        self.inspection.peak_bytes.filter(|_| typical >= Some(LONG_RUN))
    }

    /// Returns every layer that ran. A model with state may call a layer in some runs only.
    pub fn layers(&self) -> LayerTree {
        let mut tree = LayerTree::default();
        let sampled = self.samples.processes.iter().flat_map(|process| &process.names.candidate.layers);
        self.inspection.layers.keys().chain(sampled).for_each(|name| _ = tree.insert(name));
        tree
    }

    /// Returns the times to show. Unlike those that are judged, they may include disturbed runs.
    pub fn times(&self, subject: &Subject) -> Series<Nanos> {
        let read = |view| self.samples.times(Role::Candidate, subject, view);
        if self.samples.drive.shows_disturbed_runs { read(DisturbedRunView::AtMost) } else { Series::cleanest(read) }
    }

    pub fn share(&self, subject: &Subject) -> Option<Fraction> {
        Series::cleanest(|view| self.samples.shares(subject, view)).median()
    }

    /// Returns the mean number of items in a run.
    pub fn mean_items(&self) -> f64 {
        let items: Vec<f64> =
            self.samples.schedule.variants().map(|variant| self.items[variant].max(1) as f64).collect();
        Statistic::Mean.of(&items)
    }

    /// Returns the items that arrive each second, if the profile has a `rate`.
    pub fn offered(&self) -> Option<Rate> {
        Some(Rate(self.samples.drive.rate()? * self.mean_items()))
    }

    /// Returns the time that each run takes for one item. Under load, the callers work on items side by side.
    pub fn times_for_an_item(&self, view: DisturbedRunView) -> Series<Nanos> {
        let drive = self.samples.drive;
        let times = match drive.times_include_queueing {
            true => self.samples.service_times(view),
            false => self.samples.levelled_times(&Subject::Total, view),
        };
        times.divided_by(drive.callers as f64 * self.mean_items())
    }

    /// Returns the statistic of `times_for_an_item` that `throughput` limits. The median of a mix would leave out its
    /// slow inputs.
    pub fn throughput_statistic(&self) -> Statistic {
        if self.samples.drive.times_include_queueing || self.items.len() > 1 { Statistic::Mean } else { Statistic::P50 }
    }

    /// Returns the throughput to show, from the same runs as `times`.
    pub fn throughput(&self) -> Option<Rate> {
        let times = match self.samples.drive.times_include_queueing {
            true => self.times_for_an_item(DisturbedRunView::AtMost),
            false => self.times(&Subject::Total).divided_by(self.mean_items()),
        };
        times.statistic(self.throughput_statistic()).map(|time| self.throughput_at(time))
    }

    /// Converts a time for one item to a throughput. No more items can be completed than arrive.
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

    /// Returns the factor for time limits on this machine, or why they apply unscaled. It is `None` without a
    /// calibration.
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
