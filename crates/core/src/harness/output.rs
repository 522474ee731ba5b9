//! Prints the results of a run: libtest's lines for the cases, any tables, a summary of each profile, the changes to the gate, and the commands
//! for GitHub Actions. `report` writes the text of those, and this file decides where it goes, how wide and in what
//! colour. With `--format json`, standard output is for a program to read, so all that is for people goes to standard
//! error.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use console::Term;
use itertools::Itertools;
use libtest_mimic::ColorSetting;

use super::arguments::Arguments;
use super::libtest_output;
use crate::report::table::{self, Style};
use crate::report::{Report, github, summary};
use crate::util::files;

/// Tables have this many columns if there is no terminal and `COLUMNS` is not set.
const WIDTH_OF_A_LOG: usize = 160;

/// Prints all the results. `filtered_out` names the cases that were not selected, and `took` is the time of the whole
/// run. `last_line` is printed only if there are cases.
pub fn print_results(
    arguments: &Arguments,
    report: &Report,
    filtered_out: &[String],
    took: Duration,
    last_line: &str,
) -> Result<()> {
    let is_json = arguments.libtest.is_json();
    let print = || {
        let colour = style(arguments).colour && !is_json;
        let printed = libtest_output::print_cases(&arguments.libtest, report, filtered_out, took, colour);
        if !report.cases.is_empty() {
            let summaries = report.profiles.iter().map(|profile| summary::summary(report, profile)).join("\n");
            let gate_changes = report.gate_changes.iter().map(|changes| changes.text() + "\n").join("");
            print_line(arguments, &format!("{}{summaries}\n{gate_changes}{last_line}\n", tables(arguments, report)));
        }
        printed.context("cannot write libtest's output")
    };
    // Names and messages come from the model, and GitHub must not take any of their lines for a workflow command.
    if github::is_running() && !is_json {
        github::without_commands(print)?;
    } else {
        print()?;
    }
    tell_github(arguments, report)
}

/// Prints text that is for people to read.
pub fn print_line(arguments: &Arguments, text: &str) {
    // An error is dropped, because a reader that has gone, such as `head`, changes no verdict.
    let _ = if arguments.libtest.is_json() {
        writeln!(std::io::stderr(), "{text}")
    } else {
        writeln!(std::io::stdout(), "{text}")
    };
}

pub fn where_reports_are(arguments: &Arguments) -> String {
    format!("reports are in {}", files::shortened(&arguments.report_folder()).display())
}

/// Returns the tables that `--table` or `--overview` asks for, or nothing without those flags.
pub fn tables(arguments: &Arguments, report: &Report) -> String {
    arguments.tables().map(|extent| table::render(report, extent, style(arguments))).unwrap_or_default()
}

/// Chooses the width and the use of colour for the stream that `print_line` writes to.
pub fn style(arguments: &Arguments) -> Style {
    let (is_terminal, detected_colour) = if arguments.libtest.is_json() {
        (std::io::stderr().is_terminal(), AutoStream::choice(&std::io::stderr()))
    } else {
        (std::io::stdout().is_terminal(), AutoStream::choice(&std::io::stdout()))
    };
    let requested_width = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let terminal_size = [Term::stdout(), Term::stderr()].iter().find_map(Term::size_checked);
    let terminal_width = terminal_size.filter(|_| is_terminal).map(|(_, width)| usize::from(width));
    let width = requested_width.or(terminal_width).filter(|width| *width > 0).unwrap_or(WIDTH_OF_A_LOG);
    let colour = match arguments.libtest.color.unwrap_or_default() {
        ColorSetting::Auto => detected_colour != ColorChoice::Never,
        ColorSetting::Always => true,
        ColorSetting::Never => false,
    };
    Style { width, colour }
}

/// Under GitHub Actions, annotates the failures and adds the report to the job's summary.
pub fn tell_github(arguments: &Arguments, report: &Report) -> Result<()> {
    if !github::is_running() || report.cases.is_empty() {
        return Ok(());
    }
    for command in github::annotations(report) {
        print_line(arguments, &command);
    }
    // nextest runs each case in a process of its own, and only the failures are worth a section each.
    if arguments.libtest.is_from_nextest() && !report.failed() { Ok(()) } else { github::append_step_summary(report) }
}
