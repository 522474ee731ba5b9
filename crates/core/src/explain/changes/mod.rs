//! What each layer does otherwise than in the baseline, and what that adds. "Causes" in docs/method.md has the rules.

mod arguments;
mod before_and_after;
mod cause;
mod culprits;
mod edits;
mod renames;
mod side;
#[cfg(test)]
mod tests;
mod unedited;
pub mod weights;

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use statrs::statistics::{Data, OrderStatistics};

pub use culprits::Figure;

use crate::count::Counts;
use crate::model::{Inspection, Pairing, Sides, Subject, lineage};
use crate::quantity::{Fraction, Nanos, Ratio};
use crate::samples::Measured;
use cause::Cause;
use renames::Renames;
use side::{Own, Side};
use unedited::{added_wrapper, fusion, removed_wrapper, same_work, whole_layer};

/// The same work must differ by this part of its time, in three quarters of the pairs, to count as changed.
const CLEAR_CHANGE: Fraction = Fraction(0.1);
const PAIRS_FOR_A_SIGN: usize = 3;
/// Where stalls are what is shown, a layer has changed clearly if it has this part of what the total added.
const OF_THE_STALLS: Fraction = Fraction(0.25);
/// Of the differences between two sides, those that say nothing of how the same work runs.
const NOT_SETTINGS: [&str; 9] =
    ["packages:", "sources:", "build:", "code:", "other files:", "files that", "model:", "sweep:", weights::LABEL];

struct LayerChange<'a> {
    name: &'a str,
    /// The outermost layer around it that is new or gone as a whole, and otherwise itself.
    unit: &'a str,
    /// Its name, or if it is gone, that of the nearest container that is not.
    home: &'a str,
    class: &'a str,
    then: Option<Own<'a>>,
    now: Option<Own<'a>>,
    /// `None` if no pair of runs timed the layers.
    added: Option<Nanos>,
    /// Whether it is more than noise.
    is_clear: bool,
    cause: Cause<'a>,
}

/// Empty unless both sides have layers.
#[derive(Default)]
pub struct Changes<'a> {
    layers: Vec<LayerChange<'a>>,
    pub added_layers: Vec<&'a str>,
    pub removed_layers: Vec<&'a str>,
    /// The outermost of those, leaving out wrappers around layers that both sides have.
    pub added_blocks: Vec<&'a str>,
    pub removed_blocks: Vec<&'a str>,
    pub renames: Renames<'a>,
    /// Whether the two sides were given inputs of other shapes or types.
    inputs_differ: bool,
}

/// The paired differences. A layer that one side lacks takes no time there.
fn differences_of([then, now]: [Option<&Vec<Nanos>>; 2]) -> Vec<Nanos> {
    let at = |times: Option<&Vec<Nanos>>, run: usize| times.and_then(|it| it.get(run)).copied().unwrap_or_default();
    (0..then.or(now).map_or(0, Vec::len)).map(|run| at(now, run) - at(then, run)).collect()
}

/// Whether three quarters of them have one sign.
fn are_steady(differences: &[Nanos]) -> bool {
    let mut sorted = Data::new(differences.iter().map(|time| time.0).collect_vec());
    differences.len() >= PAIRS_FOR_A_SIGN && sorted.quantile(0.25) * sorted.quantile(0.75) > 0.0
}

/// Maps each layer that neither is paired nor holds one that is to the outermost such layer around it.
fn blocks<'a>(side: &'a Inspection, is_paired: impl Fn(&'a str) -> bool) -> IndexMap<&'a str, &'a str> {
    let (paired, unpaired): (Vec<&str>, Vec<&str>) = side.layer_names().into_iter().partition(|name| is_paired(name));
    let in_use: HashSet<&str> = paired.into_iter().flat_map(lineage).chain([""]).collect();
    let block = |name| Some((name, lineage(name).take_while(|it| !in_use.contains(it)).last()?));
    unpaired.into_iter().filter_map(block).collect()
}

impl<'a> Changes<'a> {
    /// `old_counts` are the baseline's, and `differences` are those of the two sides' settings and files.
    pub fn of(measured: &'a Measured, old_counts: &Counts, differences: &[String]) -> Self {
        let (model, samples) = (&measured.inspection, &measured.samples);
        let has_layers = |side: &Inspection| side.structure.capabilities.layers.are_timed();
        let Some(baseline) = measured.baseline().filter(|it| has_layers(it) && has_layers(model)) else {
            return Self::default();
        };
        // Each of the model's layers keeps the time that it has in whole runs, and its partner is scaled with it.
        let Sides { candidate: times, baseline: old_times } = samples.paired_self_times();
        let whole_times = measured.self_times();
        let for_any = samples.whole_over_paired();
        let own_scale = |name: &str| samples.scale_to(whole_times.get(name).copied(), times.get(name)?);
        let scale = |name: Option<&str>| name.and_then(own_scale).unwrap_or(for_any);
        let shown = |times: &IndexMap<&'a str, Vec<Nanos>>, scale: &dyn Fn(&str) -> Ratio| {
            times.iter().filter_map(|(name, times)| Some((*name, samples.shown_figure(times)? * scale(name)))).collect()
        };
        let now =
            Side::new(model, &measured.counts, &measured.details.candidate, shown(&times, &|name| scale(Some(name))));
        let old_times_shown = shown(&old_times, &|old| scale(samples.pairing.successor(old)));
        let then = Side::new(baseline, old_counts, &measured.details.baseline, old_times_shown);
        let formats = [baseline, model].map(|side| &side.structure.format);
        let format = (formats[0] != formats[1]).then(|| format!("format: {} → {}", formats[0], formats[1]));
        let is_setting = |text: &&String| !NOT_SETTINGS.iter().any(|label| text.starts_with(label));
        let settings = differences.iter().filter(is_setting).cloned().chain(format).collect_vec();
        let of_stalls = samples.compare(&Subject::Total).filter(|_| samples.basis.is_stream);
        let of_stalls = of_stalls.map(|(baseline, ratio)| (baseline * ratio.increase() * OF_THE_STALLS).0.abs());
        let added = |old: Option<&str>, name: Option<&str>| {
            let differences = differences_of([old.and_then(|it| old_times.get(it)), name.and_then(|it| times.get(it))]);
            let added = samples.shown_figure(&differences)? * scale(name);
            Some((added, are_steady(&differences) || of_stalls.is_some_and(|least| added.0.abs() > least)))
        };
        Self::between([then, now], &samples.pairing, added, &settings)
    }

    pub fn has_layers(&self) -> bool {
        self.layers.len() > 1
    }

    /// `added` takes the old name and the new.
    fn between(
        [mut then, mut now]: [Side<'a>; 2],
        pairing: &'a Pairing,
        added: impl Fn(Option<&str>, Option<&str>) -> Option<(Nanos, bool)>,
        settings: &[String],
    ) -> Self {
        let in_order = |side: &Side<'a>| {
            let place = |name: &&'a str| (side.inspection.layers.get_index_of(*name).unwrap_or(usize::MAX), *name);
            side.layers.keys().copied().sorted_by_key(place).collect_vec()
        };
        let one_format = then.inspection.structure.format == now.inspection.structure.format;
        let (old_names, mut pairs) = (in_order(&then), Vec::new());
        for name in in_order(&now) {
            let old = pairing.partner(name).and_then(|old| then.layers.remove_entry(old));
            let own = now.layers.remove(name).unwrap_or_default();
            let edits =
                old.as_ref().map(|(_, old)| edits::edits(&old.steps, &own.steps, &now, one_format)).unwrap_or_default();
            pairs.push((name, old, own, edits));
        }
        let origins = edits::origins(pairs.iter().flat_map(|(.., edits)| edits), &now);
        let new = blocks(now.inspection, |name| pairing.partner(name).is_some());
        let gone = blocks(then.inspection, |name| pairing.successor(name).is_some());

        let [added_blocks, removed_blocks] = [&new, &gone].map(|blocks| blocks.values().copied().unique().collect());
        let inputs_differ = settings.iter().any(|setting| setting.starts_with("inputs:"));
        let mut changes = Self { added_blocks, removed_blocks, inputs_differ, ..Self::default() };
        let mut moved = Vec::new();
        for (name, old, own, edits) in pairs {
            let (old_name, old) = old.unzip();
            let timed = added(old_name, Some(name));
            let (added, class) = (timed.map(|(added, _)| added), now.inspection.type_of(name));
            let cause = match &old {
                Some(old) => cause::of_edits([old, &own], &edits, added, &now, &origins).unwrap_or_else(|| {
                    same_work(
                        [old, &own],
                        added.unwrap_or_default(),
                        now.inspection.structure.kind.is_rust_code(),
                        settings,
                    )
                }),
                None => fusion("no longer fused into", then.inspection, name).unwrap_or_else(|| {
                    if new.contains_key(name) {
                        whole_layer("new layer", class)
                    } else {
                        added_wrapper(&own, class, &now)
                    }
                }),
            };
            let cause = match &old {
                Some(old) => weights::put_first(cause, old.has_weight_inputs, own.has_weight_inputs),
                // A batch norm, say, that could be folded while its weights were constants.
                None if !then.inspection.hosts_of(name).is_empty() => {
                    weights::put_first(cause, !then.inspection.weight_inputs.is_empty(), own.has_weight_inputs)
                }
                None => cause,
            };
            let least = old.as_ref().and_then(|old| old.time).unwrap_or_default() * CLEAR_CHANGE;
            let is_clear =
                cause.is_other_work || timed.is_some_and(|(added, is_steady)| is_steady && added.0.abs() > least.0);
            let cause = Cause { source: cause.source.or_else(|| now.sources.get(name).copied()), ..cause };
            // A wrapper that took a layer's name goes on as that layer.
            let is_new = old.is_none() && pairing.counterpart(name).is_none();
            changes.added_layers.extend((is_new && !name.is_empty()).then_some(name));
            moved.extend(
                old_name.filter(|old| *old != name && !old.is_empty() && !name.is_empty()).map(|old| (old, name)),
            );
            let unit = new.get(name).copied().unwrap_or(name);
            changes.layers.push(LayerChange {
                name,
                unit,
                home: name,
                class,
                then: old,
                now: Some(own),
                added,
                is_clear,
                cause,
            });
        }
        changes.renames = Renames::of(moved, pairing);
        for (name, old) in old_names.into_iter().filter_map(|name| then.layers.remove_entry(name)) {
            let (unit, class) = (gone.get(name).copied().unwrap_or(name), then.inspection.type_of(name));
            let added = added(Some(name), None).map(|(added, _)| added);
            let cause = fusion("fused into", now.inspection, name).unwrap_or_else(|| {
                if gone.contains_key(name) { whole_layer("removed layer", class) } else { removed_wrapper(&old, class) }
            });
            let is_gone = !changes.renames.unwrapped.iter().any(|(_, new)| *new == name);
            changes.removed_layers.extend((is_gone && !name.is_empty()).then_some(name));
            changes.layers.push(LayerChange {
                name,
                unit,
                home: lineage(name).find_map(|it| pairing.successor(it)).unwrap_or_default(),
                class,
                then: Some(old),
                now: None,
                added,
                is_clear: true,
                cause,
            });
        }
        changes
    }
}
