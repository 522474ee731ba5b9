//! Flattens a profile into one list of its total, its layers and its kinds of operator, with the figures that they
//! share. The exports that write a row or a series for each of those all start from this list.

use crate::model::Subject;
use crate::report::types::{Latency, Profile, Report};

/// The figures of the total, of a layer or of a kind of operator.
pub struct Figures<'a> {
    pub subject: Subject,
    /// The class of a layer. It is empty for any other subject.
    pub r#type: &'a str,
    pub calls: u64,
    pub latency: Option<&'a Latency>,
    pub self_ns: Option<f64>,
    pub macs: Option<u64>,
    pub params: Option<u64>,
}

/// Returns the figures of the total, then of each layer, and then of each kind of operator.
pub fn figures(profile: &Profile) -> impl Iterator<Item = Figures<'_>> {
    let total = &profile.total;
    let total = Figures {
        subject: Subject::Total,
        r#type: "",
        calls: 1,
        latency: total.latency_ns.as_ref(),
        self_ns: None,
        macs: total.macs,
        params: total.params,
    };
    let layers = profile.layers.iter().map(|layer| Figures {
        subject: layer.subject(),
        r#type: &layer.r#type,
        calls: layer.calls,
        latency: layer.latency_ns.as_ref(),
        self_ns: layer.self_ns,
        macs: layer.macs,
        params: layer.params,
    });
    let ops = profile.ops.iter().map(|op| Figures {
        subject: Subject::Op(op.kind.clone()),
        r#type: "",
        calls: op.calls,
        latency: op.latency_ns.as_ref(),
        self_ns: None,
        macs: op.macs,
        params: None,
    });
    std::iter::once(total).chain(layers).chain(ops)
}

/// Returns only the total and the subjects that have a budget, since services that keep a history charge for each
/// series.
pub fn tracked<'a>(report: &'a Report, profile: &'a Profile) -> impl Iterator<Item = Figures<'a>> {
    let budgeted = report.budget_use(profile);
    figures(profile).filter(move |figures| figures.subject == Subject::Total || budgeted.contains_key(&figures.subject))
}
