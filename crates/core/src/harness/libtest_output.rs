//! Prints the cases in the formats of Rust's own test harness, so that CI and editors read them as ordinary tests.
//!
//! libtest-mimic writes those formats, but expects to run each test itself. Here the verdicts are known already, so it
//! is given trials that only replay them. Its output is then captured and corrected, chiefly to show the run's real
//! time.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use libtest_mimic::{ColorSetting, Completion, Failed, Trial};
use regex_lite::Regex;

use super::arguments::Libtest;
use crate::report::{Case, Report, Verdict};

/// Prints `names` as `--list` does.
pub fn print_list(libtest: &Libtest, names: &[String]) {
    let _ = libtest_mimic::run(&without_filters(libtest), names.iter().map(placeholder).collect());
}

/// Prints each case's verdict, the failures' messages and the closing line. `filtered_out` names the cases that were
/// not selected, and `took` is the time of the whole run.
pub fn print_cases(
    libtest: &Libtest,
    report: &Report,
    filtered_out: &[String],
    took: Duration,
    colour: bool,
) -> io::Result<()> {
    let colour = if libtest.logfile.is_some() { libtest.color == Some(ColorSetting::Always) } else { colour };
    let mut arguments = without_filters(libtest);
    arguments.color = Some(if colour { ColorSetting::Always } else { ColorSetting::Never });
    let mut trials = replay(report, libtest);
    // The closing line counts only the cases that libtest-mimic filters out itself. It takes one filter, so it is given
    // the unselected cases only if that filter selects just what ours did.
    let can_filter_alike = libtest.filters.len() <= 1
        && libtest.runs_cases()
        && report.cases.iter().all(|case| libtest.includes_name(&case.name));
    if can_filter_alike {
        arguments.filter = libtest.filters.first().cloned();
        arguments.skip = libtest.skip.clone();
        trials.extend(filtered_out.iter().map(placeholder));
    }
    let text = with_real_time(&without_empty_sections(&capture_output(arguments, trials)?), took);
    match &libtest.logfile {
        Some(path) => std::fs::write(path, text),
        // An error is dropped, because a reader that has gone, such as `head`, changes no verdict.
        None => io::stdout().write_all(text.as_bytes()).or(Ok(())),
    }
}

/// Passes the flags on to libtest-mimic, except for the filters, which have been applied already.
fn without_filters(libtest: &Libtest) -> libtest_mimic::Arguments {
    libtest_mimic::Arguments {
        list: libtest.list,
        format: libtest.format,
        color: libtest.color,
        quiet: libtest.quiet,
        logfile: libtest.logfile.clone(),
        test_threads: Some(1),
        exact: libtest.exact,
        ..Default::default()
    }
}

/// Makes a trial that is only listed or counted, and never runs.
fn placeholder(name: &String) -> Trial {
    Trial::test(name, || Err("this case was not selected".into()))
}

/// Makes a trial for each case, which ends as that case did.
fn replay(report: &Report, libtest: &Libtest) -> Vec<Trial> {
    // People need to read one cause once, so the first case that it fails has the message for all of them. A program
    // that reads JSON gets each case's own message.
    let failures = if libtest.is_json() { Vec::new() } else { report.failures() };
    let mut grouped: HashMap<&str, Failed> = HashMap::new();
    for failure in &failures {
        grouped.insert(&failure.first.name, failure.message().into());
        grouped.extend(failure.others.iter().map(|case| (&*case.name, Failed::without_message())));
    }
    let trial = |case: &Case| {
        let outcome = if case.failed {
            Err(grouped.get(&*case.name).cloned().unwrap_or_else(|| (&case.message).into()))
        } else if case.verdict == Verdict::Pass {
            Ok(Completion::Completed)
        } else if case.is_left_undecided() && !libtest.is_json() {
            // One line of the summary explains all such cases.
            Ok(Completion::ignored_with("undecided"))
        } else {
            Ok(Completion::ignored_with(case.headline()))
        };
        Trial::ignorable_test(&case.name, || outcome)
    };
    report.cases.iter().map(trial).collect()
}

/// Runs the trials, and returns what libtest-mimic printed. It can write only to standard output or to a log file, so
/// it is given a pipe as its log file.
fn capture_output(arguments: libtest_mimic::Arguments, trials: Vec<Trial>) -> io::Result<String> {
    let (reader, writer) = io::pipe()?;
    let reading = std::thread::spawn(|| io::read_to_string(reader));
    let logfile = Some(format!("/dev/fd/{}", writer.as_raw_fd()));
    // Its conclusion is not needed, since the report has the verdicts.
    let _ = libtest_mimic::run(&libtest_mimic::Arguments { logfile, ..arguments }, trials);
    drop(writer);
    reading.join().expect("reading does not panic")
}

/// Puts `took` into the closing line, where libtest-mimic has put the time of the replay.
fn with_real_time(output: &str, took: Duration) -> String {
    let closing_time = Regex::new(r#"(finished in |"exec_time": )[0-9.]+(s?[ }]*\s*)$"#).expect("a valid pattern");
    closing_time.replace(output, format!("${{1}}{:.2}${{2}}", took.as_secs_f64())).into_owned()
}

/// Removes the headings that libtest-mimic prints for failures that have no message of their own.
fn without_empty_sections(output: &str) -> String {
    let is_only_a_heading =
        |section: &str| section.starts_with("---- ") && section.ends_with(" ----\n\n") && section.lines().count() == 2;
    output.split_inclusive("\n\n").filter(|section| !is_only_a_heading(section)).collect()
}
