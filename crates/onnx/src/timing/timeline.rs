//! Reads the file that ONNX Runtime's profiler writes into a [`Timeline`], which has an event for each run of a kernel.
//! The file is JSON in Chrome's trace format, with one record on each line and its times in whole microseconds.

use std::collections::HashMap;

use anyhow::Context;
use latency_budget_core::model::{Detail, Layout, Operand};
use latency_budget_core::quantity::Nanos;
use serde::Deserialize;

use super::error::ProfilerError;

/// The record of a kernel is named after the kernel, with this at the end.
const KERNEL: &str = "_kernel_time";
/// The name of the record of a whole run.
const WHOLE_RUN: &str = "model_run";

/// One run of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// The name of the kernel.
    pub name: String,
    /// The time from the start of the run to the start of the event.
    pub start: Nanos,
    pub length: Nanos,
    /// The index of the event of the `If` or `Loop` that this one ran within. The length of that event includes the
    /// length of this one.
    pub parent: Option<usize>,
    /// The execution provider that ran the kernel. This field and those below it are read only for `Detail::Contents`.
    pub provider: String,
    pub op_type: String,
    /// The shapes of the inputs. Like `outputs`, the list leaves out what is absent or is not a tensor.
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
}

impl Event {
    pub fn end(&self) -> Nanos {
        self.start + self.length
    }
}

/// The kernels that one run executed.
#[derive(Default)]
pub struct Timeline {
    /// The events, in the order in which they began.
    pub events: Vec<Event>,
    /// The length of the whole run.
    pub length: Nanos,
}

/// One line of the file. `ts` is its start and `dur` is its length.
#[derive(Deserialize)]
struct Record {
    name: String,
    ts: f64,
    dur: f64,
    #[serde(default)]
    args: Arguments,
}

/// The details of a kernel's record. Each tensor is a map with one entry, from its element type to its shape.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    provider: String,
    op_name: String,
    input_type_shape: Vec<HashMap<String, Vec<i64>>>,
    output_type_shape: Vec<HashMap<String, Vec<i64>>>,
}

fn operands(tensors: Vec<HashMap<String, Vec<i64>>>) -> Vec<Operand> {
    let operand = |(element, shape): (String, _)| {
        let dtype = match &*element {
            "float" => "float32".to_owned(),
            "double" => "float64".to_owned(),
            other => other.to_lowercase(),
        };
        Operand::Tensor { shape, dtype, layout: Layout::Contiguous }
    };
    tensors.into_iter().flatten().map(operand).collect()
}

/// Parses one line. Its `args` are most of it, and even skipping them is slow in a debug build, so they are cut off
/// unless they are wanted.
fn record(line: &str, detail: Detail) -> serde_json::Result<Record> {
    match line.split_once(r#","args""#).filter(|_| detail == Detail::Shapes) {
        Some((times, _)) => serde_json::from_str(&format!("{times}}}")),
        None => serde_json::from_str(line.trim_end_matches(',')),
    }
}

/// Sets the `parent` of each event. The events are in the order in which they began, with the longer first.
fn link_to_parents(events: &mut [Event]) {
    let mut open: Vec<usize> = Vec::new();
    for index in 0..events.len() {
        while open.pop_if(|outer| events[*outer].end() <= events[index].start).is_some() {}
        events[index].parent = open.last().copied();
        open.push(index);
    }
}

impl Timeline {
    /// Reads the last run in the text of a profiler's file, which should hold this many `runs`. With `Detail::Shapes`,
    /// the lesser detail, only names and times are read.
    pub fn parse(text: &str, runs: usize, detail: Detail) -> Result<Self, ProfilerError> {
        let records = text.lines().filter(|line| line.starts_with('{')).map(|line| record(line, detail));
        let records: Vec<Record> = records.collect::<Result<_, _>>().context("cannot read ONNX Runtime's profile")?;
        // The record of a whole run is written after those of its kernels, so it is missing if any of them were
        // dropped.
        let whole_runs: Vec<&Record> = records.iter().filter(|record| record.name == WHOLE_RUN).collect();
        if whole_runs.len() < runs {
            return Err(ProfilerError::TooManyEvents);
        }
        let began = whole_runs.last().map_or(0.0, |run| run.ts);
        let length = whole_runs.last().map_or(0.0, |run| run.dur);

        let event_of_last_run = |Record { name, ts, dur, args }| {
            Some(Event {
                name: name.strip_suffix(KERNEL).filter(|_| ts >= began)?.to_owned(),
                start: Nanos::micros(ts - began),
                length: Nanos::micros(dur.max(0.0)),
                parent: None,
                provider: args.provider,
                op_type: args.op_name,
                inputs: operands(args.input_type_shape),
                outputs: operands(args.output_type_shape),
            })
        };
        let mut events: Vec<Event> = records.into_iter().filter_map(event_of_last_run).collect();
        events.sort_by(|a, b| a.start.0.total_cmp(&b.start.0).then(b.length.0.total_cmp(&a.length.0)));
        link_to_parents(&mut events);
        Ok(Self { events, length: Nanos::micros(length) })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;
    use crate::timing::kernel_times::{KernelTime, RunClock, kernel_times};

    /// Returns a profiler's file for these events, each of which is a name, a start and a length.
    pub fn text(events: &[(&str, u32, u32)]) -> String {
        let line = |(name, start, length): &(&str, u32, u32)| {
            let name = if *name == WHOLE_RUN { (*name).to_owned() } else { format!("{name}{KERNEL}") };
            format!(
                r#"{{"dur" :{length},"ts" :{start},"name" :{name:?},"args" : {{"input_type_shape" : [{{"float":[2,3]}}]}}}}"#
            )
        };
        format!("[\n{}\n]\n", events.iter().map(line).join(",\n"))
    }

    #[test]
    fn the_last_run_is_read_with_each_body_inside_its_loop() {
        let odd = r#"a","args""#;
        let events =
            [("a", 1, 5), (WHOLE_RUN, 0, 9), ("body", 14, 3), ("loop", 12, 8), (odd, 20, 1), (WHOLE_RUN, 10, 12)];
        for detail in [Detail::Shapes, Detail::Contents] {
            let timeline = Timeline::parse(&text(&events), 2, detail).unwrap();
            let read = timeline.events.iter().map(|it| (&*it.name, it.start.0, it.parent)).collect_vec();
            assert_eq!(read, [("loop", 2e3, None), ("body", 4e3, Some(0)), (odd, 1e4, None)]);
            assert_eq!(timeline.events[0].inputs.len(), usize::from(detail == Detail::Contents));
        }
    }

    #[test]
    fn a_profile_that_the_runtime_cut_short_is_refused() {
        let cut = text(&[("a", 1, 5), (WHOLE_RUN, 0, 9), ("a", 11, 5)]);
        assert!(matches!(Timeline::parse(&cut, 2, Detail::Shapes), Err(ProfilerError::TooManyEvents)));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_events_give_times_that_fit_within_them(spans in prop::collection::vec((0..400_u32, 0..400_u32), 0..12), away in 0..900_u32) {
            let events = spans.iter().map(|(start, length)| ("k", *start, *length)).chain([(WHOLE_RUN, 0, 800)]).collect_vec();
            let timeline = Timeline::parse(&text(&events), 1, Detail::Shapes).unwrap();
            let wait = Nanos::micros(away.into())..Nanos::micros(f64::from(away) + 200.0);
            let clock = RunClock { wall: Nanos::micros(1200.0), waits: vec![wait] };
            let times = kernel_times(&timeline, Default::default(), &clock);
            for (event, KernelTime { time, off_cpu }) in timeline.events.iter().zip(times) {
                prop_assert!(Nanos::ZERO <= off_cpu && off_cpu <= time && time <= event.length + Nanos(1e3));
            }
        }
    }
}
