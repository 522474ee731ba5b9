//! A made-up report for the unit tests of the outputs. It has a sweep of two points, a few layers and operators, and
//! three cases, of which one fails. Its figures are fixed, so the tables that are drawn from it can be compared with
//! snapshots.

use indexmap::IndexMap;

use super::*;
use crate::model::Subject;

/// A name that would be markup, a formula or a workflow command in an output that failed to escape it.
pub const AWKWARD: &str = "=<b>&\"a|`b`,%0A\n::x";

fn latency(p50: f64) -> Option<Latency> {
    Some(Latency {
        p50,
        p95: Some(p50 * 1.2),
        mean: Some(p50 * 1.05),
        min: Some(p50 * 0.9),
        max: Some(p50 * 2.0),
        ..Latency::default()
    })
}

/// Returns a layer that takes `time` nanoseconds, of which `own` are outside its children.
pub fn layer(name: &str, r#type: &str, time: f64, own: f64, macs: u64) -> Layer {
    Layer {
        name: name.into(),
        r#type: r#type.into(),
        calls: 1,
        latency_ns: latency(time),
        self_ns: Some(own),
        share: Some(time / 5e6),
        macs: Some(macs),
        params: Some(macs / 1000),
        output_shape: Some(vec![1, 64, 56, 56]),
        ..Layer::default()
    }
}

fn profile(batch: i64) -> Profile {
    let calls = |name: &str, time| OpCalls {
        name: name.into(),
        input_shapes: vec![vec![batch, 64, 56, 56], vec![64, 64, 3, 3]],
        calls: 1,
        time_ns: Some(time),
    };
    let op = |kind: &str, time, macs, shapes: Vec<OpCalls>| Op {
        kind: kind.into(),
        calls: shapes.len() as u64,
        latency_ns: latency(time),
        macs: Some(macs),
        shapes,
    };
    let total = 4.98e6 * (batch as f64).sqrt();
    Profile {
        name: format!("net::batch_{batch}"),
        sweep: IndexMap::from([("batch".to_owned(), batch)]),
        device: "cuda:0".into(),
        total: Total {
            latency_ns: latency(total),
            throughput: Some(batch as f64 * 1e9 / total),
            first_run_ns: Some(80e6),
            flops: Some(240_000_000),
            ..Total::default()
        },
        layer_sum_ns: Some(5e6),
        probe_cost: Some(0.004),
        layers: vec![
            layer("stem", "Conv2d", 1e6, 1e6, 20_000_000),
            layer("block", "BasicBlock", 3.9e6, 0.2e6, 100_000_000),
            layer("block.conv", "Conv2d", 3.4e6, 3.4e6, 100_000_000),
            layer("block.relu", "ReLU", 0.3e6, 0.3e6, 0),
        ],
        ops: vec![
            op("relu", 0.3e6, 0, vec![calls("aten::relu_", 0.3e6)]),
            op("conv2d", 4.3e6, 120_000_000, vec![calls("aten::conv2d", 0.95e6), calls("aten::_convolution", 3.35e6)]),
        ],
        load_ns: Some(30e6),
        warmup_ns: Some(200e6),
        unsynchronised_ns: latency(0.4e6),
        ..Profile::default()
    }
}

/// Returns a budget on the median time of `subject`, which fails if `estimate` is over `limit`.
pub fn case(subject: Subject, estimate: f64, limit: f64) -> Case {
    let name = format!("{subject}::p50");
    let failed = estimate > limit;
    Case {
        name: format!("net::batch_1::{name}"),
        subject: Some(subject),
        metric: Some("p50".into()),
        verdict: if failed { Verdict::Fail } else { Verdict::Pass },
        unit: Some("ns".into()),
        limit: Some(limit),
        estimate: Some(estimate),
        message: format!("{name} takes a while"),
        profile: Some("net::batch_1".into()),
        line: Some(18),
        failed,
        ..Case::default()
    }
}

pub fn report() -> Report {
    let cases = vec![
        case(Subject::Layer("stem".into()), 1e6, 4e6),
        case(Subject::Layer("block.conv".into()), 3.4e6, 2e6),
        case(Subject::Op("relu".into()), 0.3e6, 1e6),
    ];
    Report {
        version: VERSION,
        file: Some("ci/profiles.toml".into()),
        profiles: vec![profile(1), profile(8)],
        cases,
        ..Report::default()
    }
}
