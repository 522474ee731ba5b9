//! Takes the measurements from which recording chooses its limits.
//!
//! A gate samples until each case is decided. Recording has nothing to decide, so it takes a *survey*: a set amount of
//! runs in each of several processes, whose spread shows how much headroom a limit needs.

use anyhow::Result;

use super::{limits, targets};
use crate::backend::{Instrumentation, LoadError};
use crate::gate::Gate;
use crate::launcher::WorkerSpec;
use crate::model::{Metric, Subject};
use crate::plan::{Budget, Plan, PlannedCase};
use crate::protocol::PerSide;
use crate::quantity::Nanos;
use crate::samples::Measured;
use crate::sampling::{Demand, Demands, FirstRun, LoadTimes, Measurement};
use crate::stats::{Assessment, CaseSpec, Sampler, SequentialTest, StoppingRule, sample_sequentially};
use crate::verdict;

/// The limit of a `load_time` is chosen from this many loads.
const LOADS: usize = 6;

/// Measures all that the limits of `plan` are chosen from. `progress` is told the name of each stage as it begins.
pub fn measure(gate: &Gate, plan: &Plan, model: WorkerSpec, progress: &dyn Fn(&str)) -> Result<Measured, LoadError> {
    let spec = &plan.spec;
    // A `growth` is never recorded, so the process that would measure it is spared.
    let budgets = plan.declared.iter().filter_map(PlannedCase::budget);
    let budgets: Vec<Budget> = budgets.filter(|budget| budget.metric != Metric::Growth).collect();
    let footprint = gate.footprint(spec, &model, &budgets, progress)?;
    let load_times = if budgets.iter().any(|budget| budget.metric == Metric::LoadTime) {
        time_loads(LoadTimes::new(gate.resolver.launcher, &model, spec.settings.timeout, progress))?
    } else {
        Vec::new()
    };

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

fn time_loads(mut loads: LoadTimes) -> Result<Vec<Nanos>, LoadError> {
    loads.begin()?;
    for _ in 0..LOADS {
        loads.take_one()?;
    }
    Ok(loads.times)
}

/// Times the whole model and its layers, and also its operators if one of them has a time budget.
pub fn survey(measurement: &mut Measurement, plan: &Plan) -> Result<()> {
    let budgets = plan.declared.iter().filter_map(PlannedCase::budget);
    let timed_budgets: Vec<Budget> = budgets.filter(|budget| budget.metric.is_timed()).collect();
    let times_operators = timed_budgets.iter().any(|budget| matches!(budget.subject, Subject::Op(_)));
    let is_needed = |kind: &Instrumentation| *kind != Instrumentation::Operators || times_operators;
    measurement.demands = Demands {
        of_cases: Vec::new(),
        always: Instrumentation::ALL.into_iter().filter(is_needed).map(Demand::Times).collect(),
        workload: limits::can_be_calibrated(&measurement.measured),
    };
    let settings = &plan.spec.settings;
    let design = SequentialTest::new(settings.confidence.0, StoppingRule::AfterRecording, settings.max_time);
    let questions: Vec<CaseSpec> = timed_budgets.iter().map(verdict::question).collect();
    let judge_nothing = Vec::<Option<Assessment>>::new;
    sample_sequentially(measurement, design, &questions, |_, _| judge_nothing())?;
    Ok(())
}
