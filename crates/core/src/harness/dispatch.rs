//! Reads the profile file, sets up the gate, and starts what the command line asks for. Without any flag, that is to
//! check every case.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};

use super::arguments::Arguments;
use super::invocation::{Invocation, empty_report};
use super::nextest::NextestCase;
use super::{bisecting, checking, compare, listing, locations, output, recording};
use crate::backend::Backends;
use crate::gate::Gate;
use crate::launcher::Processes;
use crate::plan::Plan;
use crate::prepare::BaselineResolver;
use crate::profile::{self, NewMachine, ParseOptions, ProfileSpec, Source};
use crate::report::{self, Provenance, Report, Shard};
use crate::util::files;

/// Does what `arguments` ask for, and returns whether the run passed.
pub fn run(arguments: &Arguments, backends: &Backends) -> Result<bool> {
    ensure!(
        arguments.record || (arguments.headroom.is_none() && !arguments.force),
        "--headroom and --force go with --record"
    );
    let report_folder = arguments.report_folder();
    let machine = arguments.machine.as_deref();
    let empty_report = Report {
        shard: arguments.shard.clone(),
        ..empty_report(&arguments.profile_file(), arguments.machine.clone(), backends)
    };
    let new_machine = if arguments.record { NewMachine::Allow } else { NewMachine::Refuse };
    let options = ParseOptions { machine, new_machine, registered: &backends.registered(), ..ParseOptions::default() };
    let (source, mut specs) =
        read_profiles(arguments, options).inspect_err(|error| report_unusable_file(arguments, &empty_report, error))?;
    if arguments.compare {
        compare::share_inputs(&mut specs);
    }

    let launcher = Processes::default();
    let cache = locations::cache(&arguments.profile_file(), &report_folder)?;
    let gate = Gate {
        resolver: BaselineResolver::new(&launcher, backends, &cache, &source, &specs, machine, |line| {
            eprintln!("{line}")
        }),
        baseline: arguments.baseline(),
        html: Some(files::shortened(&report_folder.join(report::HTML_FILE)).display().to_string()),
        how_to_accept: Some(arguments.how_to_accept()),
    };
    let plans = in_shard(specs.clone(), arguments.shard.as_ref()).into_iter().map(Plan::new).collect();
    let invocation = Invocation { arguments, gate, plans, scratch: report_folder.join("cache"), empty_report };

    if arguments.libtest.list {
        listing::print(&invocation);
        Ok(true)
    } else if let Some(case) = NextestCase::from_environment(arguments) {
        ensure!(!arguments.record, "record with `cargo test`, since nextest would do it once for every case");
        case.run(&invocation)
    } else if let [good, bad] = &arguments.bisect[..] {
        bisecting::bisect(&invocation, good, bad)
    } else if arguments.compare {
        compare::compare(&invocation)
    } else if arguments.record {
        recording::record(&invocation, options).map(|()| true)
    } else {
        checking::check(&invocation)
    }
}

fn read_profiles(arguments: &Arguments, options: ParseOptions) -> Result<(Source, Vec<ProfileSpec>)> {
    let file = files::shortened(&arguments.profile_file());
    let advice = if file.exists() { "" } else { "; the command `init` writes one" };
    let source = Source::read(&file).map_err(|error| anyhow!("{error:#}{advice}"))?;
    let specs = profile::parse(&source, options)?;
    ensure!(
        !specs.is_empty(),
        "every profile in {} is for other `machines`; choose one with --machine",
        source.path.display()
    );
    Ok((source, specs))
}

/// Keeps the profiles of one shard. They are dealt out in the order of their names, and all the points of a sweep go to
/// the same shard, so that they are measured on one machine and can be compared.
fn in_shard(mut specs: Vec<ProfileSpec>, shard: Option<&Shard>) -> Vec<ProfileSpec> {
    if let Some(shard) = shard {
        let names: BTreeSet<String> = specs.iter().map(|spec| spec.table.clone()).collect();
        let names_in_shard: Vec<String> = names.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        specs.retain(|spec| names_in_shard.contains(&spec.table));
    }
    specs
}

/// Saves a report whose one case fails with the file's error, so that nothing finds an earlier, green report instead.
fn report_unusable_file(arguments: &Arguments, empty_report: &Report, error: &anyhow::Error) {
    if arguments.libtest.list || !arguments.bisect.is_empty() {
        return;
    }
    let name = empty_report.file.clone().unwrap_or_default();
    let case = report::Case { name, message: format!("{error:#}"), failed: true, ..report::Case::default() };
    let file = arguments.profile_file();
    let provenance = Some(Provenance::now(&file, Source::read(&file).ok().as_ref()));
    let report = Report { provenance, cases: vec![case], ..empty_report.clone() };
    // Errors here are dropped, because the file's own error is the one to show.
    let _ = report.save(&arguments.report_folder(), &arguments.exports);
    let _ = output::tell_github(arguments, &report);
}
