//! One run: from the profile file to the printed cases and the written report.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::arguments::{self, Arguments};
use super::invocation::Invocation;
use super::progress::Progress;
use super::{compare, listing, nextest, output, recording, trials};
use crate::backend::Backends;
use crate::gate::Gate;
use crate::launcher::Processes;
use crate::plan::Plan;
use crate::prepare::BaselineResolver;
use crate::profile::{self, NewMachine, ParseOptions, ProfileSpec, Source};
use crate::quantity::Nanos;
use crate::report::{self, Machine, Provenance, Report, Shard, Verdict};
use crate::util::files;

pub fn empty_report(file: &Path, machine: Option<String>, backends: &Backends) -> Report {
    Report {
        version: report::VERSION,
        machine: Machine::this(machine, backends.version_of("libtorch").unwrap_or_default()),
        file: Some(files::within_repository(file).display().to_string()),
        ..Report::default()
    }
}

/// Returns whether the run passed.
pub fn run(arguments: &Arguments, backends: &Backends) -> Result<bool> {
    ensure!(
        arguments.record || (arguments.headroom.is_none() && !arguments.force),
        "--headroom and --force go with --record"
    );
    let (out, machine) = (arguments.out(), arguments.machine.as_deref());
    let empty_report = Report {
        shard: arguments.shard.clone(),
        ..empty_report(&arguments.profiles(), arguments.machine.clone(), backends)
    };
    let new_machine = if arguments.record { NewMachine::Allow } else { NewMachine::Refuse };
    let options = ParseOptions { machine, new_machine, registered: &backends.registered(), ..ParseOptions::default() };
    let (source, mut specs) =
        read_profiles(arguments, options).inspect_err(|error| report_unusable_file(arguments, &empty_report, error))?;
    if arguments.compare {
        compare::lend_inputs(&mut specs);
    }
    let (launcher, cache) = (Processes::default(), arguments::cache(&out)?);
    let gate = Gate {
        resolver: BaselineResolver::new(&launcher, backends, &cache, &source, &specs, machine, |line| {
            eprintln!("{line}")
        }),
        baseline: arguments.baseline(),
        html: Some(files::shortened(&out.join(report::HTML_FILE)).display().to_string()),
    };
    let plans = in_shard(specs.clone(), arguments.shard.as_ref()).into_iter().map(Plan::new).collect();
    let invocation = Invocation { arguments, gate, plans, scratch: out.join("cache"), empty_report };
    if arguments.libtest.list {
        list(&invocation);
        Ok(true)
    } else if let Some(turn) = nextest::Turn::from_environment(arguments) {
        ensure!(!arguments.record, "record with `cargo test`, since nextest would do it once for every case");
        turn.take(&invocation)
    } else if arguments.compare {
        compare::compare(&invocation)
    } else if arguments.record {
        recording::record(&invocation, options).map(|()| true)
    } else {
        check(&invocation)
    }
}

fn list(invocation: &Invocation) {
    let libtest = &invocation.arguments.libtest;
    let mut names = Vec::new();
    for plan in &invocation.plans {
        let skipped = libtest.is_from_nextest().then(|| listing::skipped_in_advance(invocation, plan)).flatten();
        let skipped: HashSet<_> = skipped.into_iter().flat_map(|(cases, _)| cases).map(|case| case.id).collect();
        let listed = listing::list(invocation, plan, libtest);
        names.extend(listed.iter().map(|case| (case.id.to_string(), skipped.contains(&case.id))));
    }
    trials::list(libtest, &names);
}

fn check(invocation: &Invocation) -> Result<bool> {
    let Invocation { arguments, gate, plans, .. } = invocation;
    let (out, libtest, began) = (arguments.out(), &arguments.libtest, Instant::now());
    let (wanted, unwanted): (Vec<&Plan>, Vec<&Plan>) = plans.iter().partition(|plan| plan.is_wanted_by(libtest));
    // Finds an unwritable folder before measuring, and leaves no earlier verdicts to pass for new ones.
    report::clear(&out, &arguments.exports)?;
    let mut report = invocation.new_report();
    let prepared: Vec<_> = wanted.iter().map(|plan| gate.prepare(plan, libtest)).collect();
    let start = Instant::now();
    let progress = Progress::new(wanted.len());
    let mut filtered_out: Vec<String> =
        unwanted.iter().flat_map(|plan| &plan.declared).map(|case| case.id.to_string()).collect();
    for (plan, prepared) in wanted.into_iter().zip(prepared) {
        let mut checked = progress.step(&plan.spec.name, |stage| gate.check(plan, prepared, libtest, stage))?;
        filtered_out.append(&mut checked.filtered_out);
        checked.add_to(&mut report);
    }
    let measured = format!("measured in {}", Nanos::from(start.elapsed()));
    let saved = progress.finish(|| report.save(&out, &arguments.exports));

    let ending = if saved.is_ok() {
        format!("{measured}; reports are in {}", files::shortened(&out).display())
    } else {
        measured
    };
    output::print(arguments, &report, &filtered_out, began.elapsed(), &ending)?;
    saved?;
    if report.verdict() == Verdict::Skipped && libtest.runs_cases() {
        // Whether a split run checked anything is for the merge to say.
        let is_whole = filtered_out.is_empty() && arguments.shard.as_ref().is_none_or(|shard| shard.count == 1);
        ensure!(!is_whole, "every case was skipped, so nothing was checked");
        let why = if report.cases.is_empty() { "no case was selected" } else { "every selected case was skipped" };
        eprintln!("warning: {why}, so nothing was checked");
    }
    Ok(!report.failed())
}

fn read_profiles(arguments: &Arguments, options: ParseOptions) -> Result<(Source, Vec<ProfileSpec>)> {
    let source = Source::read(&files::shortened(&arguments.profiles()))?;
    let specs = profile::parse(&source, options)?;
    ensure!(
        !specs.is_empty(),
        "every profile in {} is for other `machines`; choose one with --machine",
        source.path.display()
    );
    Ok((source, specs))
}

/// Deals the profiles out in the order of their names. A sweep stays on one machine, to be comparable.
fn in_shard(mut specs: Vec<ProfileSpec>, shard: Option<&Shard>) -> Vec<ProfileSpec> {
    if let Some(shard) = shard {
        let names: BTreeSet<String> = specs.iter().map(|spec| spec.table.clone()).collect();
        let mine: Vec<String> = names.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        specs.retain(|spec| mine.contains(&spec.table));
    }
    specs
}

/// Whatever reads the report must not find an earlier, green one.
fn report_unusable_file(arguments: &Arguments, empty_report: &Report, error: &anyhow::Error) {
    if !arguments.libtest.list {
        let name = empty_report.file.clone().unwrap_or_default();
        let case = report::Case { name, message: format!("{error:#}"), failed: true, ..report::Case::default() };
        let provenance =
            Some(Provenance::now(&arguments.profiles(), Source::read(&arguments.profiles()).ok().as_ref()));
        let report = Report { provenance, cases: vec![case], ..empty_report.clone() };
        // The file's error is the one to show.
        let _ = report.save(&arguments.out(), &arguments.exports);
        let _ = output::tell_github(arguments, &report);
    }
}
