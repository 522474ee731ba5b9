//! `--export junit`: writes the cases as JUnit XML, which most CI systems can show as test results. Each profile is a
//! suite. An undecided case that does not fail the run is written as skipped.

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::report::types::{Case, Report, Verdict};

fn test_case(case: &Case, suite: &str) -> TestCase {
    let mut status = match case.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ if case.failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    status.set_message(case.headline()).set_description(case.message.as_str());
    let mut test = TestCase::new(case.name.as_str(), status);
    test.set_classname(suite);
    test
}

pub fn render(report: &Report) -> Result<String> {
    let mut junit = quick_junit::Report::new("latency");
    for cases in report.cases.chunk_by(|one, next| one.profile == next.profile) {
        let name = cases[0].profile.as_ref().unwrap_or(&cases[0].name);
        let mut suite = TestSuite::new(name.as_str());
        suite.add_test_cases(cases.iter().map(|case| test_case(case, name)));
        junit.add_test_suite(suite);
    }
    Ok(junit.to_string()?)
}
