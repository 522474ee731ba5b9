//! The four outcomes that the HTML page shows for a case or a profile. They are simpler than the report's verdicts,
//! since anything that fails the run is shown as failed. The page sorts and colours its parts by them.

use crate::report::types::{Case, Verdict};

/// What became of one case, or of several. The worst status sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Failed,
    Undecided,
    Passed,
    Skipped,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Failed, Self::Undecided, Self::Passed, Self::Skipped];

    pub fn of(case: &Case) -> Self {
        match case.verdict {
            _ if case.failed => Self::Failed,
            Verdict::Pass => Self::Passed,
            Verdict::Inconclusive => Self::Undecided,
            _ => Self::Skipped,
        }
    }

    /// Returns the status's word, which is also the CSS class that gives it its colour.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Undecided => "undecided",
            Self::Passed => "passed",
            Self::Skipped => "skipped",
        }
    }
}
