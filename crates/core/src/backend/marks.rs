//! An instrumented run passes marks, which a tape records. This turns a tape into layers and segments.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Deserialize;

use super::{Activity, Segment};
use crate::model::{Call, Inspection, LayerTree, Operator, SourceLine};
use crate::quantity::Nanos;

/// A point in a run at which time begins to belong to another layer. Mark 0 begins each run.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Mark {
    pub owner: String,
    /// The layers whose calls begin here.
    pub entered: Vec<String>,
    /// Where Rust code marks the owner.
    #[serde(default)]
    pub source: Option<SourceLine>,
}

/// Puts the mark with this number on a tape.
pub type PassMark = fn(usize);

/// A stretch of a run, as a tape has it.
#[derive(Clone, Copy, Debug)]
pub struct TapeEntry {
    /// The last mark that was passed.
    pub mark: usize,
    pub starts_at_mark: bool,
    pub activity: Activity,
    pub time: Nanos,
    pub off_cpu: Nanos,
}

/// One call of an operator in a traced run.
#[derive(Clone, Debug)]
pub struct TracedCall {
    /// An index into all the operators seen so far.
    pub operator: usize,
    pub depth: usize,
    pub mark: usize,
    /// The format's own number for the place that made it.
    pub site: Option<usize>,
    /// As in `Call`.
    pub producers: Vec<usize>,
}

/// The layer that each mark gives its time to.
#[derive(Default)]
pub struct Attribution {
    pub layers: LayerTree,
    owners: Vec<Option<usize>>,
}

impl Attribution {
    fn owner_of(&mut self, mark: usize, describe: impl Fn(usize) -> Mark) -> usize {
        if self.owners.len() <= mark {
            self.owners.resize(mark + 1, None);
        }
        *self.owners[mark].get_or_insert_with(|| {
            let mark = describe(mark);
            mark.entered.iter().for_each(|name| _ = self.layers.insert(name));
            self.layers.insert(&mark.owner)
        })
    }

    pub fn segments(&mut self, tape: &[TapeEntry], describe: impl Fn(usize) -> Mark) -> Vec<Segment> {
        let segment = |entry: &TapeEntry| Segment {
            layer: self.owner_of(entry.mark, &describe),
            activity: entry.activity,
            time: entry.time,
            off_cpu: entry.off_cpu,
        };
        tape.iter().map(segment).collect()
    }

    /// Fills in the calls of an inspection that has its layers, with only the operators that they use.
    pub fn record_calls(
        &mut self,
        inspection: &mut Inspection,
        calls: &[TracedCall],
        operators: &[Operator],
        describe: impl Fn(usize) -> Mark,
    ) {
        let mut used = IndexSet::new();
        for call in calls {
            let owner = self.owner_of(call.mark, &describe);
            let layer = inspection.layers.get_index_of(&self.layers.names()[owner]).unwrap_or(0);
            let (operator, _) = used.insert_full(call.operator);
            inspection.calls.push(Call {
                operator,
                depth: call.depth,
                layer,
                producers: call.producers.clone(),
                source: None,
            });
        }
        inspection.operators = used.into_iter().map(|operator| operators[operator].clone()).collect();
    }
}

/// Where the layers on a tape are first marked.
pub fn sources_on(tape: &[TapeEntry], describe: impl Fn(usize) -> Mark) -> IndexMap<String, SourceLine> {
    let marks = tape.iter().map(|entry| entry.mark).unique().map(describe);
    marks.filter_map(|mark| Some((mark.owner, mark.source?))).collect()
}

/// The layers that a tape shows running, with their containers, and the calls of each.
pub fn layers_on(tape: &[TapeEntry], describe: impl Fn(usize) -> Mark) -> IndexMap<String, u64> {
    let mut ran = LayerTree::default();
    let mut calls = vec![1];
    for mark in tape.iter().filter(|entry| entry.starts_at_mark).map(|entry| describe(entry.mark)) {
        let entered: Vec<usize> = mark.entered.iter().map(|name| ran.insert(name)).collect();
        ran.insert(&mark.owner);
        calls.resize(ran.names().len(), 0);
        entered.into_iter().for_each(|layer| calls[layer] += 1);
    }
    ran.names().iter().cloned().zip(calls).collect()
}
