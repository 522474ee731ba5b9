//! What a run of the harness left behind, and the assertions that tests make about it.

use latency_budget::Report;
use latency_budget::report::{Case, Comparison, Profile, Verdict};

/// The exit status, the output and the report of one run.
pub struct FinishedRun {
    /// Whether it exited with success.
    pub green: bool,
    pub stdout: String,
    pub stderr: String,
    /// This is empty if the run wrote none.
    pub report: Report,
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

impl FinishedRun {
    #[track_caller]
    pub fn case(&self, name: &str) -> &Case {
        match self.report.cases.iter().find(|case| case.name == name) {
            Some(case) => case,
            None => panic!("no {name} in:\n{}{}", self.stdout, self.stderr),
        }
    }

    #[track_caller]
    pub fn profile(&self, name: &str) -> &Profile {
        match self.report.profile(name) {
            Some(profile) => profile,
            None => panic!("no {name} in:\n{}{}", self.stdout, self.stderr),
        }
    }

    /// How the profile compared with its baseline.
    #[track_caller]
    pub fn comparison(&self, profile: &str) -> &Comparison {
        match &self.profile(profile).baseline {
            Some(comparison) => comparison,
            None => panic!("{profile} was not compared in:\n{}{}", self.stdout, self.stderr),
        }
    }

    /// Whether the harness found the profile to be the same as its baseline, and so did not run the baseline.
    #[track_caller]
    pub fn is_unchanged(&self, profile: &str) -> bool {
        self.profile(profile).same_as.is_some()
    }

    pub fn case_names(&self) -> Vec<&str> {
        self.report.cases.iter().map(|case| case.name.as_str()).collect()
    }

    /// The names that a run with `--list` printed.
    pub fn listed_cases(&self) -> Vec<&str> {
        self.stdout.lines().map(|line| line.strip_suffix(": test").unwrap()).collect()
    }

    /// The names of the cases that made the run red.
    pub fn failures(&self) -> Vec<&str> {
        self.report.cases.iter().filter(|case| case.failed).map(|case| case.name.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_green(self) -> Self {
        assert!(self.green, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the case was measured, and found to be over its budget.
    #[track_caller]
    pub fn assert_over_budget(&self, case: &str) {
        assert_eq!(self.case(case).verdict, Verdict::Fail, "{}{}", self.stdout, self.stderr);
    }

    /// Asserts that the case could not be measured, that its message has `cause` in it, and that the run is red.
    #[track_caller]
    pub fn assert_error(&self, case: &str, cause: &str) {
        assert_contains(&self.case(case).message, cause);
        assert_eq!((self.case(case).verdict, self.green), (Verdict::Error, false));
    }

    /// Asserts that the warning is both in the report and printed.
    #[track_caller]
    pub fn assert_warning(&self, profile: &str, cause: &str) {
        assert_contains(&self.profile(profile).warnings.join("\n"), cause);
        assert_contains(&self.stdout, cause);
    }

    /// Asserts that the run as a whole failed, and gave `cause` on standard error.
    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        assert_contains(&self.stderr, cause);
        assert!(!self.green);
    }
}
