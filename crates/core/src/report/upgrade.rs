//! Fills in what the first release's reports lack, so that they load whole. Their cases have no `subject` or `metric`,
//! and say what they limit only through their names. `Report::load` calls this on every report.

use super::types::{Case, Report};
use crate::model::Subject;

impl Report {
    /// Gives a subject and a metric to each case that lacks them and whose name has them.
    pub(super) fn restore_subjects(&mut self) {
        for case in self.cases.iter_mut().filter(|case| case.subject.is_none()) {
            (case.subject, case.metric) = subject_and_metric(case).unzip();
        }
    }
}

/// Parses a name such as `resnet18::layer::conv1::p50`. A layer's name may itself hold `::`.
fn subject_and_metric(case: &Case) -> Option<(Subject, String)> {
    let (subject, metric) = case.name.strip_prefix(case.profile.as_ref()?)?.strip_prefix("::")?.rsplit_once("::")?;
    let subject = match subject.split_once("::") {
        Some(("layer", name)) => Subject::Layer(name.to_owned()),
        Some(("op", kind)) => Subject::Op(kind.to_owned()),
        _ => Subject::Total,
    };
    Some((subject, metric.to_owned()))
}
