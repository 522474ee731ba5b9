//! A culprit's work on each side, for the report.

use itertools::Itertools;

use super::LayerChange;
use super::culprits::Culprit;
use super::side::{Own, Step};
use crate::quantity::Nanos;
use crate::report::{self, OpChange, Work};

/// The calls of one kind, or all those of a layer.
fn work_of(steps: &[&Step]) -> Work {
    let heaviest = steps
        .iter()
        .rev()
        .max_by(|a, b| (a.time, a.macs).partial_cmp(&(b.time, b.macs)).unwrap_or(std::cmp::Ordering::Equal));
    let inputs = heaviest.map(|step| step.operator.input_tensors()).unwrap_or_default();
    Work {
        time_ns: steps.iter().map(|step| step.time).sum::<Option<Nanos>>().map(|time| time.0.round()),
        calls: steps.len() as u64,
        macs: steps.iter().map(|step| step.macs).sum::<Option<u64>>().filter(|_| !steps.is_empty()),
        input_shapes: inputs.iter().map(|input| input.shape.to_vec()).collect(),
        dtype: inputs.first().map(|input| input.dtype.to_owned()),
        layout: inputs.first().map(|input| input.layout.to_string()),
    }
}

impl<'a> Culprit<'a> {
    /// For a ranking by time.
    pub fn for_the_report(&self) -> report::Culprit {
        let sides = [|it: &'a LayerChange| it.then.as_ref(), |it: &'a LayerChange| it.now.as_ref()].map(
            |side: fn(&'a LayerChange) -> Option<&'a Own<'a>>| {
                self.members.iter().filter_map(|it| side(it)).collect_vec()
            },
        );
        let time_now: f64 = sides[1].iter().filter_map(|own| own.time).sum::<Nanos>().0;
        // The two times differ by just what was added, which the medians of two sides need not.
        let times = [(time_now - self.added).max(0.0), time_now];
        let steps = [0, 1].map(|side| {
            let factor =
                Nanos(times[side]) / sides[side].iter().filter_map(|own| own.time).sum::<Nanos>().max(Nanos(1.0));
            let steps = sides[side].iter().flat_map(|own| &own.steps);
            steps.map(|step| Step { time: step.time.map(|time| time * factor), ..*step }).collect_vec()
        });
        let [before, after] = [0, 1].map(|side| {
            let calls = self.members.iter().zip(&self.units).filter(|(it, unit)| it.name == **unit);
            let calls = calls.filter_map(|(it, _)| [&it.then, &it.now][side].as_ref()).map(|own| own.calls).sum();
            let work = work_of(&steps[side].iter().collect_vec());
            (!sides[side].is_empty()).then(|| Work { time_ns: Some(times[side].round()), calls, ..work })
        });
        let op = |kind: &String| {
            let [before, after] = steps.each_ref().map(|steps| {
                let of_kind = steps.iter().filter(|step| step.operator.kind == *kind).collect_vec();
                (!of_kind.is_empty()).then(|| work_of(&of_kind))
            });
            OpChange { kind: kind.clone(), before, after }
        };
        let time = |work: &Option<Work>| work.as_ref().and_then(|work| work.time_ns).unwrap_or(0.0);
        let added = |op: &OpChange| time(&op.after) - time(&op.before);
        let ops = steps.iter().flatten().map(|step| &step.operator.kind).unique().map(op);
        let layers = self.layers().into_iter().map(str::to_owned).collect_vec();
        report::Culprit {
            name: self.name(),
            layers: if layers.len() > 1 { layers } else { Vec::new() },
            added_ns: self.added.round(),
            cause: self.cause(),
            source: self.source().map(ToString::to_string),
            ops: ops.sorted_by(|a, b| added(b).total_cmp(&added(a))).collect(),
            before,
            after,
        }
    }
}
