//! Reads from the paired runs how much time each layer added since the baseline, and whether that is more than noise.
//!
//! A layer's added time is the median of the paired differences in its self time, or their mean if the verdict rests on
//! the stream of calls. Paired runs have another pace than runs alone, so every time is scaled to that of the
//! candidate's runs alone. A layer then has one time in every table.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use statrs::statistics::{Data, OrderStatistics};

use crate::model::{Sides, Subject};
use crate::quantity::{Fraction, Nanos, Ratio};
use crate::samples::Measured;

/// Fewer pairs than this cannot show that a difference is consistent.
const MIN_PAIRS: usize = 3;
/// Stalls hit few pairs. Where the verdict rests on them, a layer stands out by this part of what the total added.
const SHARE_OF_THE_STALLS: Fraction = Fraction(0.25);

/// How much longer one layer takes in the candidate than in the baseline. It is negative if the layer became faster.
#[derive(Clone, Copy)]
pub struct AddedTime {
    pub time: Nanos,
    /// Whether most pairs agree on the direction, or the layer has a large part of the time that stalls added.
    pub stands_out: bool,
}

/// The self times of both sides' layers in the paired runs.
pub struct PairedLayerTimes<'a> {
    measured: &'a Measured,
    paired: Sides<IndexMap<&'a str, Vec<Nanos>>>,
    /// The self time of each of the candidate's layers in its runs alone.
    alone: HashMap<&'a str, Nanos>,
    /// The scale for a layer that has none of its own.
    default_scale: Ratio,
    /// A layer that adds more than this stands out. It is `None` unless the verdict rests on stalls.
    stall_threshold: Option<f64>,
}

impl<'a> PairedLayerTimes<'a> {
    pub fn new(measured: &'a Measured) -> Self {
        let samples = &measured.samples;
        let total = samples.compare(&Subject::Total).filter(|_| samples.basis.is_stream);
        Self {
            measured,
            paired: samples.paired_self_times(),
            alone: measured.self_times(),
            default_scale: samples.whole_over_paired(),
            stall_threshold: total.map(|(baseline, ratio)| (baseline * ratio.increase() * SHARE_OF_THE_STALLS).0.abs()),
        }
    }

    /// Returns the self time of each layer of each side. A baseline's layer is scaled as its partner is.
    pub fn self_times(&self) -> Sides<IndexMap<&'a str, Nanos>> {
        let samples = &self.measured.samples;
        let scaled = |layers: &IndexMap<&'a str, Vec<Nanos>>, scale: &dyn Fn(&str) -> Ratio| {
            layers
                .iter()
                .filter_map(|(name, times)| Some((*name, samples.shown_figure(times)? * scale(name))))
                .collect()
        };
        Sides {
            candidate: scaled(&self.paired.candidate, &|name| self.scale(Some(name))),
            baseline: scaled(&self.paired.baseline, &|name| self.scale(samples.pairing.successor(name))),
        }
    }

    /// Returns what the layer with these names added, or `None` if no pair timed it. A name is `None` on a side that
    /// lacks the layer.
    pub fn added(&self, names: Sides<Option<&str>>) -> Option<AddedTime> {
        let differences = paired_differences(Sides {
            candidate: names.candidate.and_then(|name| self.paired.candidate.get(name)),
            baseline: names.baseline.and_then(|name| self.paired.baseline.get(name)),
        });
        let time = self.measured.samples.shown_figure(&differences)? * self.scale(names.candidate);
        let has_the_stalls = self.stall_threshold.is_some_and(|threshold| time.0.abs() > threshold);
        Some(AddedTime { time, stands_out: mostly_have_one_sign(&differences) || has_the_stalls })
    }

    /// Returns the factor that takes the paired times of one of the candidate's layers to its time in runs alone.
    fn scale(&self, layer: Option<&str>) -> Ratio {
        let own_scale = |name: &str| {
            self.measured.samples.scale_to(self.alone.get(name).copied(), self.paired.candidate.get(name)?)
        };
        layer.and_then(own_scale).unwrap_or(self.default_scale)
    }
}

/// Returns the candidate's time less the baseline's, for each pair. A layer that one side lacks takes no time there.
fn paired_differences(times: Sides<Option<&Vec<Nanos>>>) -> Vec<Nanos> {
    let in_pair =
        |side: Option<&Vec<Nanos>>, pair: usize| side.and_then(|side| side.get(pair)).copied().unwrap_or_default();
    let pairs = times.baseline.or(times.candidate).map_or(0, Vec::len);
    (0..pairs).map(|pair| in_pair(times.candidate, pair) - in_pair(times.baseline, pair)).collect()
}

/// Returns whether three quarters of the differences have the same sign.
fn mostly_have_one_sign(differences: &[Nanos]) -> bool {
    let mut data = Data::new(differences.iter().map(|time| time.0).collect_vec());
    differences.len() >= MIN_PAIRS && data.quantile(0.25) * data.quantile(0.75) > 0.0
}
