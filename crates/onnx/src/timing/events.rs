//! Reads the profile of a run.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use latency_budget_core::model::{Detail, Layout, Operand};
use latency_budget_core::quantity::Nanos;
use latency_budget_core::util::display;
use serde::Deserialize;

/// An event takes over 100 bytes, so this comes before the runtime's own limit of a million, past which it drops them.
pub const MAX_BYTES: u64 = 96 << 20;
const KERNEL: &str = "_kernel_time";
const WHOLE_RUN: &str = "model_run";

#[derive(Debug)]
pub struct TooManyEvents;

impl fmt::Display for TooManyEvents {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let limit = display::bytes(MAX_BYTES as f64);
        write!(formatter, "one run has more kernels than its profile can hold ({limit}, or about 150,000)")
    }
}

impl std::error::Error for TooManyEvents {}

/// One run of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Event {
    pub name: String,
    /// From the start of the run.
    pub start: Nanos,
    pub length: Nanos,
    /// The event of the `If` or `Loop` that it ran within, whose length includes its own.
    pub parent: Option<usize>,
    /// These are read only for `Detail::Contents`. The lists leave out what is absent or is no tensor.
    pub provider: String,
    pub op_type: String,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
}

impl Event {
    pub fn end(&self) -> Nanos {
        self.start + self.length
    }
}

#[derive(Default)]
pub struct Profile {
    /// In the order in which they began.
    pub events: Vec<Event>,
    pub length: Nanos,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    ts: f64,
    dur: f64,
    #[serde(default)]
    args: Arguments,
}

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

/// The file has one on each line. Its `args` are most of it, and slow to pass over in a debug build.
fn record(line: &str, detail: Detail) -> serde_json::Result<Record> {
    match line.split_once(r#","args""#).filter(|_| detail == Detail::Shapes) {
        Some((times, _)) => serde_json::from_str(&format!("{times}}}")),
        None => serde_json::from_str(line.trim_end_matches(',')),
    }
}

impl Profile {
    /// Of the last of the `runs` that the file should hold.
    pub fn parse(text: &str, runs: usize, detail: Detail) -> Result<Self> {
        let records = text.lines().filter(|line| line.starts_with('{')).map(|line| record(line, detail));
        let records: Vec<Record> = records.collect::<Result<_, _>>().context("cannot read ONNX Runtime's profile")?;
        // A run's own event is recorded last, so it is the first to be dropped.
        let wholes: Vec<&Record> = records.iter().filter(|record| record.name == WHOLE_RUN).collect();
        ensure!(wholes.len() >= runs, TooManyEvents);
        let (began, length) = wholes.last().map_or((0.0, 0.0), |run| (run.ts, run.dur));
        let event = |Record { name, ts, dur, args }| {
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
        let mut events: Vec<Event> = records.into_iter().filter_map(event).collect();
        events.sort_by(|a, b| a.start.0.total_cmp(&b.start.0).then(b.length.0.total_cmp(&a.length.0)));
        let mut open: Vec<usize> = Vec::new();
        for index in 0..events.len() {
            while open.pop_if(|outer| events[*outer].end() <= events[index].start).is_some() {}
            events[index].parent = open.last().copied();
            open.push(index);
        }
        Ok(Self { events, length: Nanos::micros(length) })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    /// Each is a name, a start and a length.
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
            let profile = Profile::parse(&text(&events), 2, detail).unwrap();
            let read = profile.events.iter().map(|it| (&*it.name, it.start.0, it.parent)).collect_vec();
            assert_eq!(read, [("loop", 2e3, None), ("body", 4e3, Some(0)), (odd, 1e4, None)]);
            assert_eq!(profile.events[0].inputs.len(), usize::from(detail == Detail::Contents));
        }
    }

    #[test]
    fn a_profile_that_the_runtime_cut_short_is_refused() {
        let cut = text(&[("a", 1, 5), (WHOLE_RUN, 0, 9), ("a", 11, 5)]);
        assert!(Profile::parse(&cut, 2, Detail::Shapes).is_err_and(|error| error.is::<TooManyEvents>()));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_events_give_times_that_fit_within_them(spans in prop::collection::vec((0..400_u32, 0..400_u32), 0..12), away in 0..900_u32) {
            let events = spans.iter().map(|(start, length)| ("k", *start, *length)).chain([(WHOLE_RUN, 0, 800)]).collect_vec();
            let profile = Profile::parse(&text(&events), 1, Detail::Shapes).unwrap();
            let away = [Nanos::micros(away.into())..Nanos::micros(f64::from(away) + 200.0)];
            let times = super::super::kernel_times(&profile, Default::default(), &away, Nanos::micros(1200.0));
            for (event, (time, off_cpu)) in profile.events.iter().zip(times) {
                prop_assert!(Nanos::ZERO <= off_cpu && off_cpu <= time && time <= event.length + Nanos(1e3));
            }
        }
    }
}
