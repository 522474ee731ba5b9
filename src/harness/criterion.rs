//! Each profile, and each layer that has a budget, as a criterion benchmark.

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use criterion::{Criterion, SamplingMode, Throughput};
use indexmap::IndexSet;
use regex_lite::Regex;

use super::arguments::Arguments;
use crate::gate::{Measurement, cases, is_skipped, missing};
use crate::measure::{Lanes, Processes, lock};
use crate::profile::{self, NewMachine, Profile, Source, Subject, is_pattern};

/// criterion's options that take a value. It has no way to ask for its filter.
const TAKE_A_VALUE: &str = "-c --color -s --save-baseline -b --baseline --baseline-lenient --format --profile-time --load-baseline \
    --sample-size --warm-up-time --measurement-time --nresamples --noise-threshold --confidence-level --significance-level \
    --plotting-backend --output-format";

fn filter_among(mut arguments: impl Iterator<Item = String>) -> Option<String> {
    while let Some(argument) = arguments.next() {
        if !argument.starts_with('-') {
            return Some(argument);
        } else if TAKE_A_VALUE.split(' ').any(|option| option == argument) {
            arguments.next();
        }
    }
    None
}

fn subjects(profile: &Profile, layers: &[String]) -> IndexSet<Subject> {
    let budgeted = cases(profile, layers).into_iter().filter_map(|case| Some(case.budget?.subject));
    std::iter::once(Subject::Total).chain(budgeted.filter(|subject| matches!(subject, Subject::Layer(_)))).collect()
}

/// The profiles that may have a benchmark which matches. Only loading a model tells the layers
/// behind a pattern, so that is left for a filter that points at the profile, or at no other.
fn wanted<'a>(profiles: &'a [Profile], filter: Option<&str>) -> Vec<&'a Profile> {
    let Some(filter) = filter else { return profiles.iter().collect() };
    let expression = Regex::new(filter).ok();
    let matches = |id: &str| id == filter || expression.as_ref().is_some_and(|expression| expression.is_match(id));
    let named = |profile: &Profile| {
        let ids = subjects(profile, &[]).into_iter().map(|subject| format!("{}/{}", profile.name, subject.label()));
        filter.contains(&format!("{}/", profile.name)) || ids.into_iter().any(|id| matches(&id))
    };
    let has_pattern = |profile: &Profile| {
        subjects(profile, &[]).iter().any(|subject| matches!(subject, Subject::Layer(name) if is_pattern(name)))
    };
    let any_named = profiles.iter().any(named);
    profiles.iter().filter(|profile| if any_named { named(profile) } else { has_pattern(profile) }).collect()
}

pub fn run() -> Result<()> {
    // The command line is criterion's, so the harness's own settings come from their variables.
    let arguments = Arguments::try_parse_from(["bench"])?;
    let mut criterion = Criterion::default().configure_from_args();
    let profiles =
        profile::parse(&Source::read(&arguments.profiles())?, arguments.machine.as_deref(), NewMachine::Refuse)?;
    for profile in wanted(&profiles, filter_among(std::env::args().skip(1)).as_deref()) {
        match bench(&mut criterion, profile) {
            Err(error) if is_skipped(profile, &error) => eprintln!("{}: skipped, because {error}", profile.name),
            result => result.map_err(|error| error.context(profile.name.clone()))?,
        }
    }
    criterion.final_summary();
    Ok(())
}

fn bench(criterion: &mut Criterion, profile: &Profile) -> Result<()> {
    let _lock = lock::acquire(|| eprintln!("{}: waiting for another measurement on this machine", profile.name))?;
    let launcher = Processes::default();
    let mut measurement = Measurement::open(&launcher, profile, None, false)?;
    measurement.begin(Lanes::default())?;
    let inspection = measurement.findings.inspection.clone();
    let mut group = criterion.benchmark_group(&profile.name);
    // Linear sampling would take five thousand runs, however slow the model.
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(inspection.items_per_run.unwrap_or(1)));
    for subject in subjects(profile, &inspection.layers.keys().cloned().collect::<Vec<_>>()) {
        if let Some(reason) = missing(&subject, &inspection, &[]) {
            anyhow::bail!(reason);
        }
        group.bench_function(subject.label(), |bencher| {
            bencher.iter_custom(|runs| match measurement.time(&subject, runs as usize) {
                Ok(nanos) => Duration::from_nanos(nanos as u64),
                Err(error) => panic!("{}: {error:#}", profile.name),
            });
        });
    }
    Ok(())
}
