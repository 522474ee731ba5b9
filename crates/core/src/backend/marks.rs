//! Works out which layer each part of an instrumented run belongs to. The libtorch back end and routines share it.
//!
//! A *mark* is a numbered point in a model's code at which a layer begins or resumes. A *tape* is the log of one run,
//! which says what marks it passed and how long it took between them. A tape holds only numbers, so that writing it is
//! cheap. The functions here take a closure, `describe`, that gives the [`Mark`] for a number.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Deserialize;

use super::instrumentation::{Activity, Segment};
use crate::model::{Call, Inspection, LayerTree, Operator, SourceLine};
use crate::quantity::Nanos;

/// A point in a run at which time begins to belong to another layer. Mark 0 begins each run.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Mark {
    /// The name of the layer that has the time from this mark to the next.
    pub owner: String,
    /// The layers whose calls begin here.
    pub entered: Vec<String>,
    /// The line at which Rust code marks the owner.
    #[serde(default)]
    pub source: Option<SourceLine>,
}

/// A function that writes the mark with this number to a tape.
pub type RecordMark = fn(usize);

/// One interval of a run, as a tape records it.
#[derive(Clone, Copy, Debug)]
pub struct TapeEntry {
    /// The last mark that the run had passed.
    pub mark: usize,
    /// Whether the interval begins at that mark. Otherwise it begins later, at the start or the end of an operator.
    pub starts_at_mark: bool,
    pub activity: Activity,
    pub time: Nanos,
    /// The part of `time` that the thread spent off its CPU.
    pub off_cpu: Nanos,
}

/// One call of an operator in a traced run, which is an untimed run that records every call.
#[derive(Clone, Debug)]
pub struct TracedCall {
    /// The index of the operator among all those that have been seen so far.
    pub operator: usize,
    /// This is zero if the model made the call, and one more for each operator between the two.
    pub depth: usize,
    /// The last mark that the run had passed.
    pub mark: usize,
    /// The model format's own number for the node or instruction that made the call.
    pub site: Option<usize>,
    /// The indices of the earlier calls whose results this one read.
    pub producers: Vec<usize>,
}

/// Remembers the layer that each mark gives its time to, across all the runs of one model.
#[derive(Default)]
pub struct Attribution {
    /// The layers that have been met so far.
    pub layers: LayerTree,
    /// For each mark that has been met, the index of its owner in `layers`.
    owners: Vec<Option<usize>>,
}

impl Attribution {
    fn owner_of(&mut self, mark: usize, describe: impl Fn(usize) -> Mark) -> usize {
        if self.owners.len() <= mark {
            self.owners.resize(mark + 1, None);
        }
        *self.owners[mark].get_or_insert_with(|| {
            let mark = describe(mark);
            for name in &mark.entered {
                self.layers.insert(name);
            }
            self.layers.insert(&mark.owner)
        })
    }

    /// Returns a segment for each entry of a tape.
    pub fn segments(&mut self, tape: &[TapeEntry], describe: impl Fn(usize) -> Mark) -> Vec<Segment> {
        let segment = |entry: &TapeEntry| Segment {
            layer: self.owner_of(entry.mark, &describe),
            activity: entry.activity,
            time: entry.time,
            off_cpu: entry.off_cpu,
        };
        tape.iter().map(segment).collect()
    }

    /// Fills in the calls and the operators of an inspection whose layers are already there. Of all the `operators`,
    /// the inspection gets only those that the `calls` use.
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

/// Returns, for each layer on a tape, the line of Rust code that first marked it.
pub fn sources_on(tape: &[TapeEntry], describe: impl Fn(usize) -> Mark) -> IndexMap<String, SourceLine> {
    let marks = tape.iter().map(|entry| entry.mark).unique().map(describe);
    marks.filter_map(|mark| Some((mark.owner, mark.source?))).collect()
}

/// Returns the layers that ran on a tape and the layers that contain them, each with its number of calls.
pub fn layers_on(tape: &[TapeEntry], describe: impl Fn(usize) -> Mark) -> IndexMap<String, u64> {
    let mut ran = LayerTree::default();
    // The first layer is the whole model, which is called once.
    let mut calls = vec![1];
    for mark in tape.iter().filter(|entry| entry.starts_at_mark).map(|entry| describe(entry.mark)) {
        let entered: Vec<usize> = mark.entered.iter().map(|name| ran.insert(name)).collect();
        ran.insert(&mark.owner);
        calls.resize(ran.names().len(), 0);
        entered.into_iter().for_each(|layer| calls[layer] += 1);
    }
    ran.names().iter().cloned().zip(calls).collect()
}
