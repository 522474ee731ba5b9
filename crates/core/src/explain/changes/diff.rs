//! Compares the candidate with its baseline layer by layer, and gives each layer a cause and an added time.
//!
//! `model::Pairing` has already said which of the baseline's layers is the partner of each of the candidate's. A layer
//! without a partner is new or gone, either as a whole or as a wrapper around layers that both sides have.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::added_time::{AddedTime, PairedLayerTimes};
use super::cause::Cause;
use super::edits::{self, Edit};
use super::layer_change::LayerChange;
use super::renames::{Rename, Renames};
use super::work::{LayerWork, ModelWork};
use super::{edited, unedited, weights};
use crate::count::Counts;
use crate::model::{Inspection, Pairing, Sides, lineage};
use crate::quantity::{Fraction, Nanos};
use crate::samples::Measured;

/// A layer that does the same work has clearly changed only if its time differs by more than this part.
const MIN_CLEAR_CHANGE: Fraction = Fraction(0.1);
/// The differences between the two sides that begin with these labels do not explain why the same work has another
/// speed. Any other difference is a setting that might.
const NOT_SETTINGS: [&str; 9] =
    ["packages:", "sources:", "build:", "code:", "other files:", "files that", "model:", "sweep:", weights::LABEL];

/// How the candidate's layers differ from the baseline's. It is empty unless both sides can time their layers.
#[derive(Default)]
pub struct Changes<'a> {
    /// This has every layer of the candidate, and then those that only the baseline has.
    pub(super) layers: Vec<LayerChange<'a>>,
    pub added_layers: Vec<&'a str>,
    pub removed_layers: Vec<&'a str>,
    /// The outermost of the added layers, leaving out wrappers around layers that both sides have.
    pub added_blocks: Vec<&'a str>,
    /// The outermost of the removed layers, likewise without wrappers.
    pub removed_blocks: Vec<&'a str>,
    pub renames: Renames<'a>,
    /// Whether the two sides were given inputs of different shapes or types.
    pub(super) inputs_differ: bool,
}

impl<'a> Changes<'a> {
    /// Compares the two sides of `measured`. `differences` are the lines that say how their settings and files differ.
    pub fn of(measured: &'a Measured, baseline_counts: &Counts, differences: &[String]) -> Self {
        let candidate = &measured.inspection;
        let times_layers = |model: &Inspection| model.structure.capabilities.layers.are_timed();
        let Some(baseline) = measured.baseline().filter(|baseline| times_layers(baseline) && times_layers(candidate))
        else {
            return Self::default();
        };
        let times = PairedLayerTimes::new(measured);
        let self_times = times.self_times();
        let models = Sides {
            candidate: ModelWork::new(candidate, &measured.counts, &measured.details.candidate, self_times.candidate),
            baseline: ModelWork::new(baseline, baseline_counts, &measured.details.baseline, self_times.baseline),
        };
        let settings = differing_settings(Sides { candidate, baseline }, differences);
        Self::between(models, &measured.samples.pairing, &|names| times.added(names), &settings)
    }

    /// Returns whether any layer was compared besides the root.
    pub fn has_layers(&self) -> bool {
        self.layers.len() > 1
    }

    /// Compares two models. `added_time` is given a layer's name on each side that has it, and `settings` are the lines
    /// that say which settings differ.
    pub(super) fn between(
        mut models: Sides<ModelWork<'a>>,
        pairing: &'a Pairing,
        added_time: &dyn Fn(Sides<Option<&str>>) -> Option<AddedTime>,
        settings: &[String],
    ) -> Self {
        let candidate_layers = take_candidate_layers(&mut models, pairing);
        let removed_layers = take_layers(&mut models.baseline);
        let diff = ModelDiff {
            origins: edits::trace_origins(candidate_layers.iter().flat_map(|layer| &layer.edits), &models.candidate),
            new_blocks: unpaired_blocks(models.candidate.inspection, |name| pairing.partner(name).is_some()),
            removed_blocks: unpaired_blocks(models.baseline.inspection, |name| pairing.successor(name).is_some()),
            models,
            pairing,
            added_time,
            settings,
        };

        let renames = Renames::classify(candidate_layers.iter().filter_map(CandidateLayer::rename), pairing);
        // A wrapper that took a layer's name goes on as that layer, so it is not new. Nor is a name gone if a layer
        // took it over from its wrapper.
        let is_new = |layer: &&CandidateLayer| layer.partner.is_none() && pairing.counterpart(layer.name).is_none();
        let is_gone = |name: &&str| !renames.unwrapped.iter().any(|rename| rename.to == *name);
        let new_names = candidate_layers.iter().filter(is_new).map(|layer| layer.name);
        let gone_names = removed_layers.iter().map(|layer| layer.name).filter(is_gone);
        let mut changes = Self {
            layers: Vec::new(),
            added_layers: new_names.filter(|name| !name.is_empty()).collect(),
            removed_layers: gone_names.filter(|name| !name.is_empty()).collect(),
            added_blocks: diff.new_blocks.values().copied().unique().collect(),
            removed_blocks: diff.removed_blocks.values().copied().unique().collect(),
            renames,
            inputs_differ: settings.iter().any(|setting| setting.starts_with("inputs:")),
        };
        changes.layers.extend(candidate_layers.into_iter().map(|layer| diff.change_of_candidate_layer(layer)));
        changes.layers.extend(removed_layers.into_iter().map(|layer| diff.change_of_removed_layer(layer)));
        changes
    }
}

/// Picks from `differences` the lines that could explain why the same work has another speed, and adds the formats if
/// those differ.
fn differing_settings(models: Sides<&Inspection>, differences: &[String]) -> Vec<String> {
    let is_setting = |line: &&String| !NOT_SETTINGS.iter().any(|label| line.starts_with(label));
    let mut settings = differences.iter().filter(is_setting).cloned().collect_vec();
    let formats = models.map(|model| &model.structure.format);
    if formats.baseline != formats.candidate {
        settings.push(format!("format: {} → {}", formats.baseline, formats.candidate));
    }
    settings
}

struct NamedLayer<'a> {
    name: &'a str,
    work: LayerWork<'a>,
}

/// One of the candidate's layers, with its partner in the baseline and the calls in which the two differ.
struct CandidateLayer<'a> {
    name: &'a str,
    work: LayerWork<'a>,
    partner: Option<NamedLayer<'a>>,
    edits: Vec<Edit<'a>>,
}

impl<'a> CandidateLayer<'a> {
    /// Returns both names if the partner has another. The root, whose name is empty, is never called renamed.
    fn rename(&self) -> Option<Rename<'a>> {
        let rename = Rename { from: self.partner.as_ref()?.name, to: self.name };
        (rename.from != rename.to && !rename.from.is_empty() && !rename.to.is_empty()).then_some(rename)
    }
}

/// Takes all the remaining layers out of `model`, in the order of its inspection.
fn take_layers<'a>(model: &mut ModelWork<'a>) -> Vec<NamedLayer<'a>> {
    let order = &model.inspection.layers;
    let layers = model.layers.drain().map(|(name, work)| NamedLayer { name, work });
    layers.sorted_by_key(|layer| (order.get_index_of(layer.name).unwrap_or(usize::MAX), layer.name)).collect()
}

/// Takes out the candidate's layers and their partners. The baseline is left with the layers that are gone.
fn take_candidate_layers<'a>(models: &mut Sides<ModelWork<'a>>, pairing: &'a Pairing) -> Vec<CandidateLayer<'a>> {
    let is_same_format = models.baseline.inspection.structure.format == models.candidate.inspection.structure.format;
    let mut layers = Vec::new();
    for NamedLayer { name, work } in take_layers(&mut models.candidate) {
        let partner = pairing.partner(name).and_then(|partner| models.baseline.layers.remove_entry(partner));
        let partner = partner.map(|(name, work)| NamedLayer { name, work });
        let edits = partner.as_ref().map_or_else(Vec::new, |partner| {
            let calls = Sides { candidate: &work.calls[..], baseline: &partner.work.calls[..] };
            edits::find(calls, &models.candidate, is_same_format)
        });
        layers.push(CandidateLayer { name, work, partner, edits });
    }
    layers
}

/// Finds the layers that neither have a partner nor hold a layer that has one. Each is mapped to the outermost such
/// layer around it, which is the block that was added or removed as a whole.
fn unpaired_blocks<'a>(model: &'a Inspection, is_paired: impl Fn(&'a str) -> bool) -> IndexMap<&'a str, &'a str> {
    let (paired, unpaired): (Vec<&str>, Vec<&str>) = model.layer_names().into_iter().partition(|name| is_paired(name));
    let paired_or_around: HashSet<&str> = paired.into_iter().flat_map(lineage).chain([""]).collect();
    let block_of = |name| lineage(name).take_while(|ancestor| !paired_or_around.contains(ancestor)).last();
    unpaired.into_iter().filter_map(|name| Some((name, block_of(name)?))).collect()
}

/// What is known of the two models as a whole, from which each single layer's change is worked out.
struct ModelDiff<'a, 'b> {
    models: Sides<ModelWork<'a>>,
    pairing: &'a Pairing,
    added_time: &'b dyn Fn(Sides<Option<&str>>) -> Option<AddedTime>,
    settings: &'b [String],
    /// For each of the candidate's calls whose input changed, this has the call at which that change began.
    origins: HashMap<usize, usize>,
    /// These are what `unpaired_blocks` finds in the candidate and in the baseline.
    new_blocks: IndexMap<&'a str, &'a str>,
    removed_blocks: IndexMap<&'a str, &'a str>,
}

impl<'a> ModelDiff<'a, '_> {
    fn change_of_candidate_layer(&self, layer: CandidateLayer<'a>) -> LayerChange<'a> {
        let CandidateLayer { name, work, partner, edits } = layer;
        let candidate = &self.models.candidate;
        let partner_name = partner.as_ref().map(|partner| partner.name);
        let baseline_work = partner.map(|partner| partner.work);
        let added = (self.added_time)(Sides { candidate: Some(name), baseline: partner_name });
        let added_time = added.map(|added| added.time);
        let mut cause = match &baseline_work {
            Some(baseline) => self.cause_of_paired_layer(Sides { candidate: &work, baseline }, &edits, added_time),
            None => self.cause_of_new_layer(name, &work),
        };
        cause.source = cause.source.or_else(|| candidate.sources.get(name).copied());
        let threshold = baseline_work.as_ref().and_then(|work| work.self_time).unwrap_or_default() * MIN_CLEAR_CHANGE;
        let time_differs = added.is_some_and(|added| added.stands_out && added.time.0.abs() > threshold.0);
        LayerChange {
            name,
            block: self.new_blocks.get(name).copied().unwrap_or(name),
            place_in_candidate: name,
            class: candidate.inspection.type_of(name),
            work: Sides { candidate: Some(work), baseline: baseline_work },
            added_time,
            has_clearly_changed: cause.is_different_work || time_differs,
            cause,
        }
    }

    fn cause_of_paired_layer(
        &self,
        work: Sides<&LayerWork<'a>>,
        edits: &[Edit<'a>],
        added: Option<Nanos>,
    ) -> Cause<'a> {
        let candidate = &self.models.candidate;
        let cause = edited::cause_from_edits(work, edits, added, candidate, &self.origins).unwrap_or_else(|| {
            unedited::same_work(work, added.unwrap_or_default(), candidate.inspection, self.settings)
        });
        weights::lead_cause(cause, work.map(|work| work.has_weight_inputs))
    }

    fn cause_of_new_layer(&self, name: &'a str, work: &LayerWork<'a>) -> Cause<'a> {
        let Sides { candidate, baseline } = &self.models;
        let class = candidate.inspection.type_of(name);
        let cause = match unedited::fusion("no longer fused into", baseline.inspection, name) {
            Some(cause) => cause,
            None if self.new_blocks.contains_key(name) => unedited::whole_layer("new layer", class),
            None => unedited::added_wrapper(work, class, candidate),
        };
        if baseline.inspection.hosts_of(name).is_empty() {
            return cause;
        }
        // The baseline fused this layer away. It may be a batch norm, say, that could be folded only while its weights
        // were constants.
        let had_weight_inputs = !baseline.inspection.weight_inputs.is_empty();
        weights::lead_cause(cause, Sides { candidate: work.has_weight_inputs, baseline: had_weight_inputs })
    }

    fn change_of_removed_layer(&self, layer: NamedLayer<'a>) -> LayerChange<'a> {
        let NamedLayer { name, work } = layer;
        let class = self.models.baseline.inspection.type_of(name);
        let cause = match unedited::fusion("fused into", self.models.candidate.inspection, name) {
            Some(cause) => cause,
            None if self.removed_blocks.contains_key(name) => unedited::whole_layer("removed layer", class),
            None => unedited::removed_wrapper(&work, class),
        };
        LayerChange {
            name,
            block: self.removed_blocks.get(name).copied().unwrap_or(name),
            place_in_candidate: lineage(name).find_map(|ancestor| self.pairing.successor(ancestor)).unwrap_or_default(),
            class,
            work: Sides { candidate: None, baseline: Some(work) },
            added_time: (self.added_time)(Sides { candidate: None, baseline: Some(name) }).map(|added| added.time),
            has_clearly_changed: true,
            cause,
        }
    }
}
