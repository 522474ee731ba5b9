//! Starts the workers of one process of a profile, and has them load their models.
//!
//! A comparison takes many such processes, so the two sides start in whatever way is quickest and still fair to both.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::backend::LoadError;
use crate::launcher::{COMPILER_CACHE_VARIABLE, Launcher, Worker, WorkerSpec};
use crate::model::{Role, Sides};
use crate::profile::DeviceChoice;
use crate::protocol::{Loaded, PerSide, Threading};

/// A worker that has loaded its side.
pub struct Ready<'a> {
    pub worker: Box<dyn Worker + 'a>,
    pub loaded: Loaded,
}

/// Whether the candidate's very first run is timed, and what for.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstRun {
    Untimed,
    /// It is timed for the report.
    Timed,
    /// It is timed for a verdict, so it runs in a process that has inherited nothing.
    Judged,
}

/// Refuses a pair whose sides chose different devices under `device = "auto"`. A baseline whose runtime lacks the GPU
/// would be so slow that any change to the candidate passed.
pub fn check_same_device(specs: &PerSide<WorkerSpec>, loaded: Sides<&Loaded>) -> Result<()> {
    let Sides { candidate, baseline } = loaded.map(|loaded| &loaded.device);
    ensure!(
        candidate == baseline || specs.iter().any(|spec| spec.setup.device != DeviceChoice::Auto),
        "`auto` chose {baseline} for it and {candidate} for the model; give both runtimes that device, or name one in `device`"
    );
    Ok(())
}

/// Keeps the values that any worker found for its inputs by a trial run, and returns whether one did.
pub fn keep_found_contents(specs: &mut PerSide<WorkerSpec>, launched: &PerSide<Result<Ready, LoadError>>) -> bool {
    let mut has_kept = false;
    for (spec, ready) in specs.iter_mut().zip(launched.iter()) {
        if let Some(found) = ready.as_ref().ok().and_then(|ready| ready.loaded.found_contents.clone()) {
            spec.setup.found_contents = found;
            has_kept = true;
        }
    }
    has_kept
}

/// Starts a worker for each side, and has it load its model. `process` counts the profile's processes so far.
///
/// The sides start together, since linking a runtime takes a while. They load together too, unless one could then hold
/// up the other, or a verdict rests on the candidate's first run. The side that goes first changes with each process,
/// since that decides whose memory lies where.
pub fn launch<'a>(
    launcher: &'a dyn Launcher,
    specs: &PerSide<WorkerSpec>,
    process: usize,
    timeout: Duration,
    first_run: FirstRun,
) -> PerSide<Result<Ready<'a>, LoadError>> {
    // A fork saves linking the runtime. A model that is timed alone starts as a plain program does. Python takes so
    // long to start that it is forked even where the two sides cannot come from one original.
    let may_fork = |side: &WorkerSpec| match &specs.baseline {
        Some(baseline) => {
            first_run != FirstRun::Judged && (side.runs_python() || specs.candidate.starts_like(baseline))
        }
        None => first_run == FirstRun::Untimed,
    };
    // A forked Python worker finds its model compiled already, so its first run says nothing.
    let times_first_run =
        first_run != FirstRun::Untimed && !(specs.candidate.runs_python() && may_fork(&specs.candidate));
    let first = specs.first_on(process);
    let heap_layout = fastrand::u64(..);
    let started = specs.clone().map_starting_with(first, |role, mut spec| {
        spec.setup.process = process;
        if times_first_run && role == Role::Candidate && spec.runs_python() {
            spec.executable.remove_variable(COMPILER_CACHE_VARIABLE);
        }
        if may_fork(&spec) { launcher.fork(&spec, timeout, heap_layout) } else { launcher.start(&spec, timeout) }
    });
    let greeted = started.map(|_, worker| worker.and_then(|mut worker| worker.greet().map(|()| worker)));

    let start_load = |role: Role, worker: Result<Box<dyn Worker + 'a>>| -> Result<_> {
        let mut worker = worker?;
        worker.start_load(times_first_run && role == Role::Candidate)?;
        Ok(worker)
    };
    let finish_load = |worker: Result<Box<dyn Worker + 'a>>| {
        let mut worker = worker?;
        let loaded = worker.finish_load()?;
        // An idle thread pool spins for a while, on the CPUs that the other side needs.
        if specs.is_pair() && loaded.threading != Threading::Single {
            worker.stop_when_idle();
        }
        Ok(Ready { worker, loaded })
    };
    if first_run != FirstRun::Judged && specs.iter().all(WorkerSpec::keeps_to_one_cpu) {
        greeted.map_starting_with(first, start_load).map(|_, worker| finish_load(worker))
    } else {
        greeted.map_starting_with(first, |role, worker| finish_load(start_load(role, worker)))
    }
}
