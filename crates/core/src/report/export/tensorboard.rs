//! `--export tensorboard`: writes an event file with each subject's median time and MACs as scalars, and a histogram of
//! each layer's times. Every run adds a new file, so TensorBoard shows their history. The few protocol buffer messages
//! that this needs are declared here.

use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;

use super::figures::figures;
use crate::report::types::{Layer, Report};

// The tags are those of TensorBoard's event.proto, summary.proto and histogram.proto.
#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    scalar: Option<f32>,
    #[prost(message, optional, tag = "5")]
    histogram: Option<Histogram>,
}

#[derive(Message)]
struct Histogram {
    #[prost(double, tag = "1")]
    min: f64,
    #[prost(double, tag = "2")]
    max: f64,
    #[prost(double, tag = "3")]
    count: f64,
    #[prost(double, tag = "4")]
    sum: f64,
    #[prost(double, repeated, tag = "6")]
    upper_edges: Vec<f64>,
    #[prost(double, repeated, tag = "7")]
    buckets: Vec<f64>,
}

const NANOS_IN_A_MILLISECOND: f64 = 1e6;

/// Returns a histogram of the layer's times in milliseconds. Its ten buckets end at the deciles, so each has a tenth of
/// the runs.
fn histogram(layer: &Layer, runs: f64) -> Option<Histogram> {
    let latency = layer.latency_ns.as_ref()?;
    let [min, max, mean] = [latency.min?, latency.max?, latency.mean?].map(|nanos| nanos / NANOS_IN_A_MILLISECOND);
    let upper_edges: Vec<f64> =
        layer.deciles_ns.iter().map(|nanos| nanos / NANOS_IN_A_MILLISECOND).chain([max]).collect();
    Some(Histogram {
        min,
        max,
        count: runs,
        sum: mean * runs,
        buckets: vec![runs / upper_edges.len() as f64; upper_edges.len()],
        upper_edges,
    })
}

/// Appends `event` as a TFRecord, which is the length and then the data, each followed by its masked checksum.
fn append(file: &mut Vec<u8>, event: &Event) {
    let data = event.encode_to_vec();
    for part in [&(data.len() as u64).to_le_bytes()[..], &data] {
        file.extend(part);
        file.extend(crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes());
    }
}

/// An event file that is ready to be written.
pub struct EventFile {
    /// The path within the output folder, which is new for each run.
    pub name: String,
    pub events: Vec<u8>,
}

/// Returns the events of `report` at `step`, which by default is the Unix time.
pub fn render(report: &Report, step: Option<i64>) -> EventFile {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let wall_time = now.as_secs_f64();
    let step = step.unwrap_or(now.as_secs() as i64);
    let mut file = Vec::new();
    append(&mut file, &Event { wall_time, step: 0, file_version: Some("brain.Event:2".to_owned()), summary: None });
    for profile in &report.profiles {
        let mut values = Vec::new();
        for figures in figures(profile) {
            let scalars = [
                ("p50_ms", figures.latency.map(|latency| latency.p50 / NANOS_IN_A_MILLISECOND)),
                ("macs", figures.macs.map(|macs| macs as f64)),
            ];
            values.extend(scalars.into_iter().filter_map(|(measure, value)| {
                Some(Entry {
                    tag: format!("{}/{}/{measure}", profile.name, figures.subject),
                    scalar: Some(value? as f32),
                    histogram: None,
                })
            }));
        }
        values.extend(profile.layers.iter().filter_map(|layer| {
            let histogram = Some(histogram(layer, profile.samples as f64)?);
            Some(Entry { tag: format!("{}/layer::{}/ms", profile.name, layer.name), scalar: None, histogram })
        }));
        append(&mut file, &Event { wall_time, step, file_version: None, summary: Some(Summary { values }) });
    }
    let name = format!("tensorboard/events.out.tfevents.{}.{:09}", now.as_secs(), now.subsec_nanos());
    EventFile { name, events: file }
}
