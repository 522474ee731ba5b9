//! Runs each profile, and each layer that has a budget, as a criterion benchmark, for `cargo bench`.
//!
//! criterion decides how many runs to make, and keeps the statistics and the history. The runs are made and timed in a
//! worker, as they are for the gate. No budget is checked.

use anyhow::Result;
use clap::Parser;
use criterion::{Criterion, SamplingMode, Throughput};
use indexmap::IndexSet;
use regex_lite::Regex;

use super::arguments::Arguments;
use super::locations;
use crate::backend::{Backends, LoadError};
use crate::explain;
use crate::gate::{Gate, reason_to_skip};
use crate::launcher::Processes;
use crate::model::Subject;
use crate::plan::{MatchableLayers, Plan, PlannedCase};
use crate::prepare::BaselineResolver;
use crate::profile::{self, ParseOptions, Source};
use crate::protocol::PerSide;
use crate::sampling::FirstRun;
use crate::stats::Sampler;
use crate::system::machine_lock;

/// criterion does not tell its caller the filter, so that is found on the command line. These options of criterion's
/// take a value, which must not be mistaken for it.
const OPTIONS_WITH_A_VALUE: &str = "-c --color -s --save-baseline -b --baseline --baseline-lenient --format \
    --profile-time --load-baseline --sample-size --warm-up-time --measurement-time --nresamples --noise-threshold \
    --confidence-level --significance-level --plotting-backend --output-format";

/// Returns the first argument that is neither an option nor the value of one.
fn filter_among(mut arguments: impl Iterator<Item = String>) -> Option<String> {
    while let Some(argument) = arguments.next() {
        if !argument.starts_with('-') {
            return Some(argument);
        } else if OPTIONS_WITH_A_VALUE.split(' ').any(|option| option == argument) {
            arguments.next();
        }
    }
    None
}

/// Returns the subjects that get a benchmark, which are the total and each layer that has a budget.
fn subjects(cases: &[PlannedCase]) -> IndexSet<Subject> {
    let budgeted = cases.iter().filter_map(|case| Some(case.budget()?.subject.clone()));
    std::iter::once(Subject::Total).chain(budgeted.filter(|subject| !matches!(subject, Subject::Op(_)))).collect()
}

/// Chooses the profiles that may have a benchmark which matches `filter`, so that the others need not be loaded.
///
/// Only loading a model tells which layers a pattern stands for. So a profile is loaded for the sake of its patterns
/// only if the filter names that profile, or matches nothing that is known of any.
fn plans_to_load<'a>(plans: &'a [Plan], filter: Option<&str>) -> Vec<&'a Plan> {
    let Some(filter) = filter else { return plans.iter().collect() };
    let regex = Regex::new(filter).ok();
    let matches = |id: &str| id == filter || regex.as_ref().is_some_and(|regex| regex.is_match(id));
    let is_named = |plan: &Plan| {
        let mut ids = subjects(&plan.declared).into_iter().map(|subject| format!("{}/{subject}", plan.spec.name));
        filter.contains(&format!("{}/", plan.spec.name)) || ids.any(|id| matches(&id))
    };
    let has_pattern = |plan: &Plan| plan.declared.iter().any(|case| case.id.template().is_some());
    let is_any_named = plans.iter().any(is_named);
    plans.iter().filter(|plan| if is_any_named { is_named(plan) } else { has_pattern(plan) }).collect()
}

/// Runs the benchmarks that the command line selects.
pub fn run(backends: &Backends) -> Result<()> {
    // The command line is criterion's, so the harness's own settings come from their variables.
    let arguments = Arguments::try_parse_from(["bench"])?;
    let mut criterion = Criterion::default().configure_from_args();
    let source = Source::read(&arguments.profile_file())?;
    let machine = arguments.machine.as_deref();
    let options = ParseOptions { machine, registered: &backends.registered(), ..ParseOptions::default() };
    let specs = profile::parse(&source, options)?;
    let plans: Vec<Plan> = specs.iter().cloned().map(Plan::new).collect();
    let launcher = Processes::default();
    let cache = locations::cache(&arguments.profile_file(), &arguments.report_folder())?;
    let gate = Gate::new(BaselineResolver::new(&launcher, backends, &cache, &source, &specs, machine, |line| {
        eprintln!("{line}")
    }));
    for plan in plans_to_load(&plans, filter_among(std::env::args().skip(1)).as_deref()) {
        if let Err(error) = bench_profile(&mut criterion, &gate, plan) {
            match reason_to_skip(&plan.spec, &error) {
                Some(reason) => eprintln!("{}: skipped, because {reason}", plan.spec.name),
                None => return Err(anyhow::Error::from(error).context(plan.spec.name.clone())),
            }
        }
    }
    criterion.final_summary();
    Ok(())
}

/// Runs one profile as a group of benchmarks, all in one worker.
fn bench_profile(criterion: &mut Criterion, gate: &Gate, plan: &Plan) -> Result<(), LoadError> {
    let name = &plan.spec.name;
    let (model, warnings) = gate.resolver.candidate(&plan.spec)?;
    warnings.iter().for_each(|warning| eprintln!("{name}: {warning}"));
    let _lock = machine_lock::acquire(|| eprintln!("{name}: waiting for another measurement on this machine"))?;
    let mut measurement = gate.open(&plan.spec, PerSide::alone(model), FirstRun::Timed, &|_| ())?;
    measurement.begin().map_err(anyhow::Error::from)?;
    let inspection = measurement.measured.inspection.clone();
    let mut group = criterion.benchmark_group(name);
    // Linear sampling would take five thousand runs, however slow the model.
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(inspection.items_per_run.unwrap_or(1)));
    let mut cases = plan.expand(&MatchableLayers::of(&inspection));
    // A layer that was fused away has `params`, but nothing to time.
    cases.retain(|case| {
        case.budget().is_none_or(|budget| {
            inspection.has(budget.subject) || !inspection.has_figure(budget.subject, budget.metric)
        })
    });
    for subject in subjects(&cases) {
        if !inspection.has(&subject) {
            return Err(anyhow::Error::msg(explain::why_absent(&subject, &measurement.measured)).into());
        }
        group.bench_function(subject.to_string(), |bencher| {
            bencher.iter_custom(|runs| match measurement.time(&subject, runs as usize) {
                Ok(time) => time.duration(),
                Err(error) => panic!("{name}: {error:#}"),
            });
        });
    }
    Ok(())
}
