//! Joins the layers that changed alike, and ranks them.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::cause::Reach;
use super::side::{Own, Step};
use super::{Changes, LayerChange};
use crate::model::{SourceLine, Subject, is_within, pattern_of, skeleton};
use crate::quantity::Nanos;
use crate::util::display::{count, layer_name, layers_name};
use crate::util::hash::hash;

/// A layer leads those that it slowed down, if it adds this part of what the worst of them does.
const WORTH_LEADING: f64 = 0.05;

/// What a ranking is by.
#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    Time,
    Macs,
    Params,
}

/// One layer, or the same one in several blocks.
pub struct Culprit<'a> {
    /// The one that added most comes first.
    pub(super) members: Vec<&'a LayerChange<'a>>,
    /// For each of them, the name that it goes by.
    pub(super) units: Vec<&'a str>,
    /// Of the figure that it was ranked by.
    pub added: f64,
}

fn macs(own: &Option<Own>) -> Option<u64> {
    own.iter().flat_map(|own| &own.steps).map(|step| step.macs).sum()
}

impl LayerChange<'_> {
    /// `None` unless it changed that figure of `subject`.
    fn adds(&self, subject: &Subject, figure: Figure) -> Option<f64> {
        let params = |own: &Option<Own>| own.as_ref().map_or(0.0, |own| own.params as f64);
        match (subject, figure) {
            (_, Figure::Time) if !self.is_clear => None,
            (Subject::Op(kind), _) => self.adds_to_kind(kind, figure),
            _ if !is_within(self.home, subject.name()) => None,
            (_, Figure::Time) => self.added.map(|time| time.0),
            (_, Figure::Macs) => Some(macs(&self.now)? as f64 - macs(&self.then)? as f64),
            (_, Figure::Params) => Some(params(&self.now) - params(&self.then)),
        }
    }

    fn adds_to_kind(&self, kind: &str, figure: Figure) -> Option<f64> {
        let [then, now] = [&self.then, &self.now]
            .map(|own| own.iter().flat_map(|own| &own.steps).filter(|step| step.operator.kind == kind).collect_vec());
        let are_as_before = then.iter().map(|step| step.signature).eq(now.iter().map(|step| step.signature));
        let sum = |steps: Vec<&Step>| match figure {
            Figure::Time => steps.iter().map(|step| Some(step.time?.0)).sum::<Option<f64>>(),
            _ => steps.iter().map(|step| Some(step.macs? as f64)).sum(),
        };
        // Then its cause is about other operators.
        if are_as_before && self.cause.is_other_work { None } else { Some(sum(now)? - sum(then)?) }
    }
}

impl<'a> Changes<'a> {
    /// Each layer by itself, clear or not, if it takes longer. The worst is first.
    pub fn ranking(&'a self) -> impl Iterator<Item = Culprit<'a>> {
        let slower =
            self.layers.iter().filter_map(|layer| Some((layer, layer.added.filter(|it| *it >= Nanos(1.0))?.0)));
        let culprit =
            |(layer, added): (&'a LayerChange, f64)| Culprit { members: vec![layer], units: vec![layer.name], added };
        slower.sorted_by(|a, b| b.1.total_cmp(&a.1)).map(culprit)
    }

    /// The same for all the culprits that one change to the model made, whichever budget they were ranked for.
    pub fn identity_of(&self, culprit: &Culprit) -> u64 {
        let mut layer = culprit.members[0];
        if self.inputs_differ && layer.cause.is_another_shape() {
            return hash("the model's inputs");
        }
        if let Some((kind, origin)) = layer.cause.origin {
            match self.layers.iter().find(|it| it.name == origin && it.now.is_some() && it.cause.is_other_work) {
                Some(edited) => layer = edited,
                None => return hash((kind, skeleton(origin))),
            }
        }
        match (layer.cause.reach, layer.cause.source) {
            (Reach::Model, _) => hash(&layer.cause.gist),
            (Reach::Line, Some(source)) => hash((&layer.cause.gist, source)),
            _ => hash((&layer.cause.gist, skeleton(layer.unit))),
        }
    }

    /// Those that add to `figure` come first, each before the ones that it caused, and those that save most last.
    pub fn culprits(&'a self, subject: &Subject, figure: Figure) -> Vec<Culprit<'a>> {
        let changed = self.layers.iter().filter_map(|layer| Some((layer, layer.adds(subject, figure)?)));
        let classes: HashMap<(&str, bool), &str> =
            changed.clone().map(|(it, _)| ((it.name, it.now.is_some()), it.class)).collect();
        let mut groups: IndexMap<_, Culprit> = IndexMap::new();
        for (layer, added) in changed.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())) {
            let origin = layer.cause.origin.map(|(kind, layer)| (kind, skeleton(layer)));
            // A subject that is new has no use for the name of what lies around it.
            let unit = if matches!(subject, Subject::Layer(name) if is_within(name, layer.unit)) {
                layer.name
            } else {
                layer.unit
            };
            let key = (skeleton(unit), classes.get(&(unit, layer.now.is_some())), &layer.cause.gist, origin);
            let group = groups.entry(key).or_insert(Culprit { members: Vec::new(), units: Vec::new(), added: 0.0 });
            group.members.push(layer);
            group.units.push(unit);
            group.added += added;
        }
        let groups = groups.into_values().filter(|group| group.added.abs() >= 1.0);
        with_origins_first(groups.sorted_by(|a, b| b.added.total_cmp(&a.added)).collect())
    }
}

/// `culprits` are in order of what each adds itself.
fn with_origins_first(culprits: Vec<Culprit>) -> Vec<Culprit> {
    let edited = culprits.iter().enumerate().filter(|(_, it)| it.members[0].cause.is_other_work);
    let holders: HashMap<&str, usize> =
        edited.flat_map(|(index, it)| it.members.iter().map(move |it| (it.name, index))).collect();
    let leader_of = |(index, culprit): (usize, &Culprit)| {
        let origin = culprit.members[0].cause.origin.and_then(|(_, layer)| holders.get(layer).copied());
        origin
            .filter(|origin| culprit.added > 0.0 && culprits[*origin].added >= WORTH_LEADING * culprit.added)
            .unwrap_or(index)
    };
    let leaders = culprits.iter().enumerate().map(leader_of).collect_vec();
    let families = leaders.iter().copied().zip(culprits.iter().map(|it| it.added)).into_grouping_map().sum();
    let ordered = culprits.into_iter().zip(leaders).enumerate().sorted_by(|(one, (_, a)), (other, (_, b))| {
        families[b].total_cmp(&families[a]).then((a, one != a).cmp(&(b, other != b)))
    });
    ordered.map(|(_, (culprit, _))| culprit).collect()
}

impl<'a> Culprit<'a> {
    pub(super) fn layers(&self) -> Vec<&'a str> {
        self.units.iter().copied().unique().sorted_by_key(|name| (name.len(), *name)).collect()
    }

    pub fn name(&self) -> String {
        pattern_of(self.layers())
    }

    pub fn label(&self) -> String {
        layers_name(&self.name(), &self.layers())
    }

    /// The member that speaks for all: for a block that is new, the block itself.
    fn spokesman(&self) -> &'a LayerChange<'a> {
        self.members.iter().find(|layer| layer.name == self.units[0]).unwrap_or(&self.members[0])
    }

    pub fn source(&self) -> Option<&'a SourceLine> {
        self.members[0].cause.source
    }

    /// Whether what changed for it began in `other`.
    pub fn follows(&self, other: &Self) -> bool {
        self.members[0].cause.origin.is_some_and(|(_, origin)| other.members.iter().any(|it| it.name == origin))
    }

    /// Without the figures, and the same for all the layers that one change slowed.
    pub fn root_cause(&self) -> String {
        let cause = &self.spokesman().cause;
        cause
            .origin
            .map_or(cause.text.clone(), |(kind, layer)| format!("the output of {kind} in {}", layer_name(layer)))
    }

    pub fn cause(&self) -> String {
        let (spokesman, members) = (self.spokesman(), || self.members.iter());
        let mut text = spokesman.cause.text.clone();
        if !members().map(|it| &it.cause.particulars).all_equal() {
            text += &format!(" in {}, and likewise in the others", spokesman.name);
        }
        if let Some((kind, _)) = spokesman.cause.origin {
            let layers = pattern_of(members().filter_map(|it| Some(it.cause.origin?.1)));
            text += &format!(", because of {kind} in {}", layer_name(&layers));
        }
        let sum = |side: fn(&LayerChange) -> Option<u64>| {
            members().map(|it| side(it)).sum::<Option<u64>>().map(|it| count(it as f64))
        };
        match sum(|it| macs(&it.then)).zip(sum(|it| macs(&it.now))).filter(|(then, now)| then != now) {
            Some((_, now)) if spokesman.then.is_none() => format!("{text}, with {now} MACs"),
            Some((then, _)) if spokesman.now.is_none() => format!("{text}, with {then} MACs"),
            Some((then, now)) => format!("{text} ({then} → {now} MACs)"),
            None => text,
        }
    }
}
