//! All that a run prints once it has measured.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use console::Term;
use itertools::Itertools;
use libtest_mimic::{ColorSetting, FormatSetting};

use super::arguments::Arguments;
use super::trials;
use crate::report::table::{self, Style};
use crate::report::{Report, github, summary};

const WIDTH_OF_A_LOG: usize = 160;

fn is_json(arguments: &Arguments) -> bool {
    arguments.libtest.format == Some(FormatSetting::Json)
}

/// On standard output, unless that is for a program to read.
pub fn say(arguments: &Arguments, text: &str) {
    // A reader that has gone, such as `head`, changes no verdict.
    let _ =
        if is_json(arguments) { writeln!(std::io::stderr(), "{text}") } else { writeln!(std::io::stdout(), "{text}") };
}

pub fn style(arguments: &Arguments) -> Style {
    let (on_terminal, detected) = match is_json(arguments) {
        true => (std::io::stderr().is_terminal(), AutoStream::choice(&std::io::stderr())),
        false => (std::io::stdout().is_terminal(), AutoStream::choice(&std::io::stdout())),
    };
    let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let terminal = [Term::stdout(), Term::stderr()].iter().find_map(Term::size_checked);
    let terminal = terminal.filter(|_| on_terminal).map(|(_, width)| usize::from(width));
    let colour = match arguments.libtest.color.unwrap_or_default() {
        ColorSetting::Auto => detected != ColorChoice::Never,
        setting => setting == ColorSetting::Always,
    };
    Style { width: columns.or(terminal).filter(|width| *width > 0).unwrap_or(WIDTH_OF_A_LOG), colour }
}

pub fn tables(arguments: &Arguments, report: &Report) -> String {
    arguments.tables().map(|extent| table::render(report, extent, style(arguments))).unwrap_or_default()
}

/// `ending` is the last line, if there are cases.
pub fn print(
    arguments: &Arguments,
    report: &Report,
    filtered_out: &[String],
    took: Duration,
    ending: &str,
) -> Result<()> {
    let print = || {
        let colour = style(arguments).colour && !is_json(arguments);
        let listed = trials::report(&arguments.libtest, report, filtered_out, took, colour);
        if !report.cases.is_empty() {
            let tables = tables(arguments, report);
            say(
                arguments,
                &format!(
                    "{tables}{}\n{ending}\n",
                    report.profiles.iter().map(|profile| summary::summary(report, profile)).join("\n")
                ),
            );
        }
        listed.context("cannot write libtest's output")
    };
    if github::is_running() && !is_json(arguments) { github::without_commands(print) } else { print() }?;
    tell_github(arguments, report)
}

pub fn tell_github(arguments: &Arguments, report: &Report) -> Result<()> {
    if !github::is_running() || report.cases.is_empty() {
        return Ok(());
    }
    github::annotations(report).iter().for_each(|command| say(arguments, command));
    // nextest runs each case in a process of its own, and only the failures are worth a section each.
    if arguments.libtest.is_from_nextest() && !report.failed() { Ok(()) } else { github::append_step_summary(report) }
}
