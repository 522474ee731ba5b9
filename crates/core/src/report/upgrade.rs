//! Fills in what the first release's reports lack.

use super::{Case, Report};
use crate::model::Subject;

impl Report {
    /// Those reports say what a case is on only through its name.
    pub(super) fn restore_subjects(&mut self) {
        for case in self.cases.iter_mut().filter(|case| case.subject.is_none()) {
            (case.subject, case.metric) = subject_and_metric(case).unzip();
        }
    }
}

fn subject_and_metric(case: &Case) -> Option<(Subject, String)> {
    let (subject, metric) = case.name.strip_prefix(case.profile.as_ref()?)?.strip_prefix("::")?.rsplit_once("::")?;
    let subject = match subject.split_once("::") {
        Some(("layer", name)) => Subject::Layer(name.to_owned()),
        Some(("op", kind)) => Subject::Op(kind.to_owned()),
        _ => Subject::Total,
    };
    Some((subject, metric.to_owned()))
}
