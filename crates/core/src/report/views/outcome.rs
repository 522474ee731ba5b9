//! Sums up the cases of a whole report: the tally, the overall verdict, and the cases that belong to one profile. The
//! summary, the Markdown export and the HTML page all take these from here, so that they agree.

use itertools::Itertools;

use crate::model::Subject;
use crate::report::types::{Case, Profile, Report, Verdict};
use crate::stats::Statistic;
use crate::util::display::{abridged, plural};

impl Report {
    /// Counts the cases in words, such as "2 failed, 40 passed".
    pub(crate) fn tally(&self) -> String {
        let count = |wanted: fn(&Case) -> bool| self.cases.iter().filter(|case| wanted(case)).count();
        let failed = count(|case| case.failed);
        let passed = count(|case| case.verdict == Verdict::Pass);
        let parts = [(failed, "failed"), (passed, "passed"), (self.cases.len() - failed - passed, "not checked")];
        let tally =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}")).join(", ");
        if tally.is_empty() { "no cases".to_owned() } else { tally }
    }

    /// Returns the verdict on the whole run. A run in which nothing failed and nothing passed is `Skipped`, and not a
    /// pass.
    pub(crate) fn verdict(&self) -> Verdict {
        if self.failed() {
            Verdict::Fail
        } else if self.cases.iter().any(|case| case.verdict == Verdict::Pass) {
            Verdict::Pass
        } else {
            Verdict::Skipped
        }
    }

    pub(crate) fn cases_of<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = &'a Case> {
        self.cases.iter().filter(|case| case.profile.as_ref() == Some(&profile.name))
    }

    /// Returns the case that limits this statistic of the whole model's time, if `profile` has one.
    pub(crate) fn budget_on<'a>(&'a self, profile: &'a Profile, statistic: Statistic) -> Option<&'a Case> {
        self.cases_of(profile).find(|case| case.subject == Some(Subject::Total) && case.statistic() == Some(statistic))
    }

    /// Returns the points of each sweep that has more than one.
    pub(crate) fn sweeps(&self) -> impl Iterator<Item = &[Profile]> {
        self.profiles.chunk_by(|one, next| one.sweep_name() == next.sweep_name()).filter(|points| points.len() > 1)
    }

    /// Returns one line that names the undecided cases of `profile` which do not fail the run, if it has any.
    pub(crate) fn left_undecided(&self, profile: &Profile) -> Option<String> {
        let undecided = self.cases_of(profile).filter(|case| case.is_left_undecided());
        let names: Vec<String> = undecided.map(Case::short_name).collect();
        (!names.is_empty()).then(|| format!("{} left undecided: {}", plural(names.len(), "case"), abridged(names)))
    }
}
