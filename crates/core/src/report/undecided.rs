//! The undecided cases that do not fail the run, in one line for each profile.

use super::{Case, Profile, Report, Verdict};
use crate::util::display::{abridged, plural};

impl Case {
    pub(crate) fn is_left_undecided(&self) -> bool {
        self.verdict == Verdict::Inconclusive && !self.failed
    }
}

impl Report {
    pub(crate) fn left_undecided(&self, profile: &Profile) -> Option<String> {
        let is_its = |case: &&Case| case.is_left_undecided() && case.profile.as_ref() == Some(&profile.name);
        let names: Vec<String> = self.cases.iter().filter(is_its).map(Case::short_name).collect();
        (!names.is_empty()).then(|| format!("{} left undecided: {}", plural(names.len(), "case"), abridged(names)))
    }
}
