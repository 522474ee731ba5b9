//! Reports cases through libtest-mimic.

use std::collections::HashMap;

use libtest_mimic::{Completion, FormatSetting, Trial};

use super::arguments::Libtest;
use crate::report::{Case, Report, Verdict};

fn run(libtest: &Libtest, trials: Vec<Trial>, filter_again: bool) {
    let arguments = libtest_mimic::Arguments {
        list: libtest.list,
        format: libtest.format,
        color: libtest.color,
        quiet: libtest.quiet,
        logfile: libtest.logfile.clone(),
        test_threads: Some(1),
        exact: libtest.exact,
        filter: libtest.filters.first().filter(|_| filter_again).cloned(),
        skip: if filter_again { libtest.skip.clone() } else { Vec::new() },
        ..Default::default()
    };
    // The report has the verdicts.
    let _ = libtest_mimic::run(&arguments, trials);
}

fn placeholder(name: &String) -> Trial {
    Trial::test(name, || Err("this case was not selected".into()))
}

/// Each name comes with whether it is ignored.
pub fn list(libtest: &Libtest, names: &[(String, bool)]) {
    run(
        libtest,
        names.iter().filter(|(_, ignored)| *ignored || !libtest.ignored).map(|(name, _)| placeholder(name)).collect(),
        false,
    );
}

pub fn report(libtest: &Libtest, report: &Report, filtered_out: &[String]) {
    let cases = &report.cases;
    // People need one cause once. A program that reads JSON gets each case's own message.
    let mut shortened: HashMap<&str, String> = HashMap::new();
    for failure in report.failures().iter().filter(|_| libtest.format != Some(FormatSetting::Json)) {
        shortened.extend(failure.others.iter().map(|case| (&*case.name, format!("as {}", failure.first.name))));
    }
    let trial = |case: &Case| {
        let outcome = match case.verdict {
            _ if case.failed => Err(shortened.get(&*case.name).unwrap_or(&case.message).into()),
            Verdict::Pass => Ok(Completion::Completed),
            _ => Ok(Completion::ignored_with(case.headline())),
        };
        Trial::ignorable_test(&case.name, || outcome)
    };
    // libtest-mimic counts the cases that it filters out itself, where its one filter can.
    let agrees = libtest.filters.len() <= 1
        && libtest.runs_cases()
        && cases.iter().all(|case| libtest.includes_name(&case.name));
    let others = filtered_out.iter().filter(|_| agrees).map(placeholder);
    run(libtest, cases.iter().map(trial).chain(others).collect(), agrees);
}
