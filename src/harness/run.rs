//! One run: from the profile file to the printed cases and the written report.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::arguments::Arguments;
use super::progress::Progress;
use super::{listing, nextest, output, recording, trials};
use crate::gate::{Gate, Selection, cases};
use crate::measure::Processes;
use crate::profile::{self, NewMachine, Profile, Source};
use crate::report::{self, Machine, Report, Shard, Verdict};
use crate::{display, files};

pub fn empty_report(file: &Path, machine: Option<String>) -> Report {
    Report {
        version: report::VERSION,
        machine: Machine::this(machine, crate::runtime::torch_version()),
        file: Some(files::within_repository(file).display().to_string()),
        ..Report::default()
    }
}

/// Returns whether the run passed.
pub fn run(arguments: &Arguments) -> Result<bool> {
    ensure!(
        arguments.record || (arguments.headroom.is_none() && !arguments.force),
        "--headroom and --force go with --record"
    );
    let (out, libtest) = (arguments.out(), &arguments.libtest);
    let mut report =
        Report { shard: arguments.shard.clone(), ..empty_report(&arguments.profiles(), arguments.machine.clone()) };
    let (source, profiles) =
        read_profiles(arguments).inspect_err(|error| report_unusable_file(arguments, &mut report, error))?;
    let gate = Gate {
        launcher: &Processes::default(),
        source: &source,
        machine: arguments.machine.as_deref(),
        baseline: arguments.baseline(),
        scratch: &out.join("cache"),
        html: Some(files::shortened(&out.join(report::HTML_FILE)).display().to_string()),
    };
    if libtest.list {
        list(arguments, &gate, &profiles);
        Ok(true)
    } else if let Some(turn) = nextest::Turn::from_environment(arguments) {
        ensure!(!arguments.record, "record with `cargo test`, since nextest would do it once for every case");
        turn.take(arguments, &gate, &profiles, report)
    } else if arguments.record {
        recording::record(arguments, &gate, &profiles, report).map(|()| true)
    } else {
        check(arguments, &gate, &profiles, report)
    }
}

fn list(arguments: &Arguments, gate: &Gate, profiles: &[Profile]) {
    let mut names = Vec::new();
    for profile in profiles {
        let skipped = if nextest::is_running() { listing::skipped_in_advance(gate, profile) } else { Vec::new() };
        let skipped: HashSet<String> = skipped.into_iter().map(|case| case.name).collect();
        names.extend(listing::list(gate, profile, &arguments.libtest).into_iter().map(|case| {
            let ignored = skipped.contains(&case.name);
            (case.name, ignored)
        }));
    }
    trials::list(&arguments.libtest, &names);
}

fn check(arguments: &Arguments, gate: &Gate, profiles: &[Profile], mut report: Report) -> Result<bool> {
    let (out, libtest) = (arguments.out(), &arguments.libtest);
    let (wanted, unwanted): (Vec<&Profile>, Vec<&Profile>) =
        profiles.iter().partition(|profile| cases(profile, &[]).iter().any(|case| libtest.may_include(case)));
    // Finds an unwritable folder before measuring, and leaves no earlier verdicts to pass for new ones.
    report::clear(&out, &arguments.exports)?;
    let start = Instant::now();
    let progress = Progress::new(wanted.len());
    let mut filtered_out: Vec<String> =
        unwanted.iter().flat_map(|profile| cases(profile, &[])).map(|case| case.name).collect();
    for profile in wanted {
        let mut checked = progress.step(&profile.name, |stage| gate.check(profile, libtest, stage))?;
        filtered_out.append(&mut checked.filtered_out);
        checked.add_to(&mut report);
    }
    let measured = format!("measured in {}", display::duration(start.elapsed().as_nanos() as f64));
    let saved = progress.finish(|| report.save(&out, &arguments.exports));

    let ending = if saved.is_ok() {
        format!("{measured}; reports are in {}", files::shortened(&out).display())
    } else {
        measured
    };
    output::print(arguments, &report, &filtered_out, &ending)?;
    saved?;
    // Whether a split run checked anything is for the merge to say.
    let whole = libtest.is_unfiltered() && arguments.shard.is_none();
    ensure!(!(whole && report.verdict() == Verdict::Skipped), "every case was skipped, so nothing was checked");
    Ok(!report.failed())
}

fn read_profiles(arguments: &Arguments) -> Result<(Source, Vec<Profile>)> {
    let source = Source::read(&files::shortened(&arguments.profiles()))?;
    let new_machine = if arguments.record { NewMachine::Allow } else { NewMachine::Refuse };
    let profiles = profile::parse(&source, arguments.machine.as_deref(), new_machine)?;
    ensure!(
        !profiles.is_empty(),
        "every profile in {} is for other `machines`; choose one with --machine",
        source.path.display()
    );
    Ok((source, in_shard(profiles, arguments.shard.as_ref())))
}

/// Deals the profiles out in the order of their names. A sweep stays on one machine, to be comparable.
fn in_shard(mut profiles: Vec<Profile>, shard: Option<&Shard>) -> Vec<Profile> {
    if let Some(shard) = shard {
        let names: BTreeSet<String> = profiles.iter().map(|profile| profile.table.clone()).collect();
        let mine: Vec<String> = names.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        profiles.retain(|profile| mine.contains(&profile.table));
    }
    profiles
}

/// Whatever reads the report must not find an earlier, green one.
fn report_unusable_file(arguments: &Arguments, report: &mut Report, error: &anyhow::Error) {
    if !arguments.libtest.list {
        let name = report.file.clone().unwrap_or_default();
        report.cases.push(report::Case {
            name,
            message: format!("{error:#}"),
            failed: true,
            ..report::Case::default()
        });
        // The file's error is the one to show.
        let _ = report.save(&arguments.out(), &arguments.exports);
        let _ = output::tell_github(arguments, report);
    }
}
