//! `--record`: measures a profile and writes budgets for it into the file.

mod edit;
mod limits;
mod proposal;
mod targets;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};

pub use limits::propose;
pub use proposal::Proposal;
pub use targets::is_held_to_a_baseline;

use crate::backend::{Instrumentation, LoadError};
use crate::gate::Gate;
use crate::launcher::WorkerSpec;
use crate::model::{Metric, Subject};
use crate::plan::{Budget, Plan, PlannedCase};
use crate::profile::{self, ParseOptions, Source};
use crate::protocol::PerSide;
use crate::quantity::Nanos;
use crate::samples::Measured;
use crate::sampling::{Demand, Demands, FirstRun, LoadTimes, Measurement};
use crate::stats::{Assessment, Design, Question, Sampler, Stopping, sample_sequentially};
use crate::util::files;
use crate::verdict;

const LOADS: usize = 6;

/// Finds all that the limits of `plan` are chosen from.
pub fn measure(gate: &Gate, plan: &Plan, model: WorkerSpec, progress: &dyn Fn(&str)) -> Result<Measured, LoadError> {
    let spec = &plan.spec;
    let budgets = plan.declared.iter().filter_map(PlannedCase::budget).filter(|it| it.metric != Metric::Growth);
    let budgets: Vec<_> = budgets.collect();
    let footprint = gate.footprint(spec, &model, &budgets, progress)?;
    let loads = LoadTimes::new(gate.resolver.launcher, &model, spec.settings.timeout, progress);
    let load_times = survey_loads(loads, &budgets)?;

    let needs_timing = targets::needs_timing(spec);
    let first_run = if needs_timing { FirstRun::Timed } else { FirstRun::Untimed };
    let mut measurement = gate.open(spec, PerSide::alone(model), first_run, progress)?;
    measurement.measured.footprint = footprint;
    measurement.measured.load_times = load_times;
    if needs_timing {
        survey(&mut measurement, plan)?;
    }
    Ok(measurement.end())
}

/// None unless one of `budgets` is a `load_time`.
fn survey_loads(mut loads: LoadTimes, budgets: &[Budget]) -> Result<Vec<Nanos>, LoadError> {
    if budgets.iter().any(|budget| budget.metric == Metric::LoadTime) {
        loads.begin()?;
        (0..LOADS).try_for_each(|_| loads.take_one())?;
    }
    Ok(loads.times)
}

/// Takes the samples that limits are chosen from.
pub fn survey(measurement: &mut Measurement, plan: &Plan) -> Result<()> {
    let timed = || plan.declared.iter().filter_map(PlannedCase::budget).filter(|budget| budget.metric.is_timed());
    let on_operators = timed().any(|budget| matches!(budget.subject, Subject::Op(_)));
    let instrumentations = Instrumentation::ALL
        .into_iter()
        .filter(|instrumentation| *instrumentation != Instrumentation::Operators || on_operators);
    let (always, workload) =
        (instrumentations.map(Demand::Times).collect(), limits::can_be_calibrated(&measurement.measured));
    measurement.demands = Demands { of_cases: Vec::new(), always, workload };
    let settings = &plan.spec.settings;
    let design = Design::new(settings.confidence.0, Stopping::AfterSurvey, settings.max_time);
    let questions: Vec<Question> = timed().map(|budget| verdict::question(&budget)).collect();
    sample_sequentially(measurement, design, &questions, |_, _| Vec::<Option<Assessment>>::new())?;
    Ok(())
}

/// Replaces the file in one step, or leaves it as it is. `options` are those that it was read with.
pub fn write(source: &Source, options: ParseOptions, proposals: &[Proposal]) -> Result<()> {
    let path = source.path.display();
    let edited =
        edit::apply(&source.text, options.machine, proposals).with_context(|| format!("cannot edit {path}"))?;
    let edited = source.encode(&edited);
    let specs = Source::decode(&source.path, &edited).and_then(|edited| profile::parse(&edited, options));
    let specs = specs.with_context(|| format!("the recorded budgets do not fit into {path}, which is unchanged"))?;
    for proposal in proposals {
        let spec = specs.iter().find(|spec| spec.name == proposal.spec.name);
        for budget in &proposal.budgets {
            ensure!(
                spec.and_then(|spec| budget.limit_in(spec)) == Some(budget.limit),
                "another entry in {path} would override {}; the file is unchanged",
                budget.id(proposal.spec)
            );
        }
    }
    ensure!(
        Source::read(&source.path)?.text == source.text,
        "{path} was edited while it was being recorded, and is left as it is; record again"
    );
    files::write_atomically(&source.path, &edited)
}
