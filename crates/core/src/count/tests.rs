//! Checks that the counts of Rust code are errors, and not zeros, wherever the code may hide work or weights.

use super::*;
use crate::model::{Arithmetic, Call, Operator, Structure, TimeSplit, WeightRead};
use crate::quantity::Nanos;

/// Returns an inspection of Rust code with one layer, which called operators of these MACs and spent these
/// microseconds.
fn rust_layer(macs: &[u64], in_operators: f64, own_code: f64) -> Inspection {
    let split = TimeSplit { in_operators: Nanos::micros(in_operators), own_code: Nanos::micros(own_code) };
    Inspection {
        structure: Structure { kind: crate::model::ModelKind::TchCode, ..Structure::default() },
        layers: ["", "fc"].map(|name| (name.to_owned(), 1)).into(),
        time_splits: ["", "fc"].map(|name| (name.to_owned(), split)).into(),
        operators: macs
            .iter()
            .map(|macs| Operator { arithmetic: Arithmetic::Macs(*macs), ..Operator::default() })
            .collect(),
        calls: (0..macs.len()).map(|operator| Call { operator, layer: 1, ..Call::default() }).collect(),
        peak_bytes: Some(4),
        ..Inspection::default()
    }
}

fn value(inspection: &Inspection, layer: &str, metric: Metric) -> Result<u64, Uncounted> {
    Counts::new(inspection, &Settings::default()).value(&Subject::Layer(layer.to_owned()), metric)
}

#[test]
fn a_zero_is_believed_only_where_operators_account_for_the_time() {
    let unseen = || Err(Uncounted::OutsideOperators);
    let mut routine = rust_layer(&[], 0.0, 0.1);
    routine.structure.kind = crate::model::ModelKind::Routine;
    for (what, inspection, macs) in [
        ("a routine's own code, however short", routine, unseen()),
        (
            "a model that calls no operator",
            Inspection { time_splits: [].into(), ..rust_layer(&[], 0.0, 0.1) },
            unseen(),
        ),
        ("another runtime", rust_layer(&[], 0.0, 900.0), unseen()),
        ("an identity", rust_layer(&[], 0.0, 3.0), Ok(0)),
        ("another runtime, whose result is wrapped in a tensor", rust_layer(&[0, 0], 5.0, 900.0), unseen()),
        ("a view", rust_layer(&[0], 0.5, 3.0), Ok(0)),
        ("a large activation, and freeing its input", rust_layer(&[0], 900.0, 200.0), Ok(0)),
        ("a tokeniser and a model", rust_layer(&[24], 5.0, 900.0), Ok(24)),
    ] {
        assert_eq!(value(&inspection, "fc", Metric::Macs), macs, "{what}");
        assert_eq!(value(&inspection, "", Metric::Memory), macs.map(|_| 4), "{what}");
    }
}

#[test]
fn a_layer_that_reads_weights_from_elsewhere_has_no_parameter_count() {
    let params = |read_from: Option<&str>, takes_weights| {
        let mut inspection = rust_layer(&[24], 5.0, 1.0);
        inspection.operators[0].takes_weights = takes_weights;
        let owner = read_from.filter(|owner| *owner != "another store").map(str::to_owned);
        inspection.structure.parameters.extend(owner.clone().map(|owner| Parameter {
            fingerprint: None,
            owner,
            identity: 0,
            elements: 15,
        }));
        inspection.weights_read.extend(read_from.map(|_| WeightRead { layer: "fc".to_owned(), owner }));
        ["", "fc"].map(|layer| value(&inspection, layer, Metric::Params))
    };
    let unknown = [Err(Uncounted::UnknownWeights), Err(Uncounted::UnknownWeights)];
    assert_eq!(params(Some("fc.inner"), true), [Ok(15), Ok(15)]);
    assert_eq!(params(Some("head"), true), [Ok(15), Err(Uncounted::WeightsUnder("head".to_owned()))]);
    assert_eq!(params(Some("another store"), false), unknown);
    assert_eq!(params(None, true), unknown);
    assert_eq!(params(None, false), [Ok(0), Ok(0)]);
}

#[test]
fn a_metric_that_is_not_a_count_has_no_value() {
    let inspection = rust_layer(&[24], 5.0, 1.0);
    for metric in [Metric::Resident, Metric::Growth, Metric::MEDIAN] {
        assert!(value(&inspection, "", metric).is_err(), "{metric:?}");
    }
}
