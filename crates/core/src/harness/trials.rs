//! Reports cases through libtest-mimic.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use libtest_mimic::{ColorSetting, Completion, Failed, FormatSetting, Trial};
use regex_lite::Regex;

use super::arguments::Libtest;
use crate::report::{Case, Report, Verdict};

fn arguments(libtest: &Libtest, filter_again: bool) -> libtest_mimic::Arguments {
    libtest_mimic::Arguments {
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
    }
}

/// What libtest-mimic prints of these trials.
fn printed(arguments: libtest_mimic::Arguments, trials: Vec<Trial>) -> io::Result<String> {
    let (reader, writer) = io::pipe()?;
    let reading = std::thread::spawn(|| io::read_to_string(reader));
    let logfile = Some(format!("/dev/fd/{}", writer.as_raw_fd()));
    // The report has the verdicts.
    let _ = libtest_mimic::run(&libtest_mimic::Arguments { logfile, ..arguments }, trials);
    drop(writer);
    reading.join().expect("reading does not panic")
}

/// libtest-mimic times only the replay of the verdicts. Its closing line is the last to have a time.
fn with_time(printed: &str, took: Duration) -> String {
    let closing = Regex::new(r#"(finished in |"exec_time": )[0-9.]+(s?[ }]*\s*)$"#).expect("a valid pattern");
    closing.replace(printed, format!("${{1}}{:.2}${{2}}", took.as_secs_f64())).into_owned()
}

/// libtest-mimic gives a heading even to a failure that has no message of its own.
fn without_empty_sections(printed: &str) -> String {
    let is_only_a_heading =
        |section: &str| section.starts_with("---- ") && section.ends_with(" ----\n\n") && section.lines().count() == 2;
    printed.split_inclusive("\n\n").filter(|section| !is_only_a_heading(section)).collect()
}

fn placeholder(name: &String) -> Trial {
    Trial::test(name, || Err("this case was not selected".into()))
}

/// Each name comes with whether it is ignored.
pub fn list(libtest: &Libtest, names: &[(String, bool)]) {
    let listed = names.iter().filter(|(_, ignored)| *ignored || !libtest.ignored).map(|(name, _)| placeholder(name));
    let _ = libtest_mimic::run(&arguments(libtest, false), listed.collect());
}

pub fn report(
    libtest: &Libtest,
    report: &Report,
    filtered_out: &[String],
    took: Duration,
    colour: bool,
) -> io::Result<()> {
    let (cases, is_json) = (&report.cases, libtest.format == Some(FormatSetting::Json));
    // People need one cause once. A program that reads JSON gets each case's own message.
    let failures = if is_json { Vec::new() } else { report.failures() };
    let mut messages: HashMap<&str, Option<String>> = HashMap::new();
    for failure in &failures {
        messages.insert(&failure.first.name, Some(failure.message()));
        messages.extend(failure.others.iter().map(|case| (&*case.name, None)));
    }
    let trial = |case: &Case| {
        let outcome = match case.verdict {
            _ if case.failed => Err(match messages.get(&*case.name) {
                Some(Some(for_all)) => for_all.into(),
                Some(None) => Failed::without_message(),
                None => (&case.message).into(),
            }),
            Verdict::Pass => Ok(Completion::Completed),
            // One line of the summary speaks for them all.
            _ if case.is_left_undecided() && !is_json => Ok(Completion::ignored_with("undecided")),
            _ => Ok(Completion::ignored_with(case.headline())),
        };
        Trial::ignorable_test(&case.name, || outcome)
    };
    // libtest-mimic counts the cases that it filters out itself, where its one filter can.
    let agrees = libtest.filters.len() <= 1
        && libtest.runs_cases()
        && cases.iter().all(|case| libtest.includes_name(&case.name));
    let others = filtered_out.iter().filter(|_| agrees).map(placeholder);
    let colour = if libtest.logfile.is_some() { libtest.color == Some(ColorSetting::Always) } else { colour };
    let color = Some(if colour { ColorSetting::Always } else { ColorSetting::Never });
    let arguments = libtest_mimic::Arguments { color, ..arguments(libtest, agrees) };
    let text = printed(arguments, cases.iter().map(trial).chain(others).collect())?;
    let text = with_time(&without_empty_sections(&text), took);
    match &libtest.logfile {
        Some(path) => std::fs::write(path, text),
        // A reader that has gone, such as `head`, changes no verdict.
        None => io::stdout().write_all(text.as_bytes()).or(Ok(())),
    }
}
