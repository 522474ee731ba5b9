//! Starts and loads the workers of one process of a profile.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::readings::Loaded;
use super::{Launcher, Threading, Worker, WorkerSpec};
use crate::profile::DeviceChoice;

/// A worker that has loaded its side.
pub struct Ready<'a> {
    pub worker: Box<dyn Worker + 'a>,
    pub loaded: Loaded,
}

/// What is timed of the model's start.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstRun {
    Untimed,
    /// For the report.
    Timed,
    /// For a verdict, so in a process that has inherited nothing.
    Judged,
}

/// Which side goes first changes with each process, since that decides whose memory lies where.
pub fn in_turn<Item, Answer>(
    process: usize,
    sides: Vec<Item>,
    mut act: impl FnMut(usize, Item) -> Answer,
) -> Vec<Answer> {
    let mut sides: Vec<(usize, Item)> = sides.into_iter().enumerate().collect();
    let first = process % sides.len();
    sides.rotate_left(first);
    let mut answers: Vec<Answer> = sides.into_iter().map(|(index, side)| act(index, side)).collect();
    answers.rotate_right(first);
    answers
}

/// A side whose runtime lacks the GPU would be so slow that any change to the other passed.
pub fn have_chosen_alike(sides: &[WorkerSpec], workers: [&Ready; 2]) -> Result<()> {
    let [model, baseline] = workers.map(|it| &it.loaded.device);
    ensure!(
        model == baseline || sides.iter().any(|side| side.setup.device != DeviceChoice::Auto),
        "`auto` chose {baseline} for it and {model} for the model; give both runtimes that device, or name one in `device`"
    );
    Ok(())
}

/// Keeps the values that any worker found for its inputs by a trial run, and says whether one did.
pub fn keep_found_contents(sides: &mut [WorkerSpec], launched: &[Result<Ready>]) -> bool {
    let mut has_kept = false;
    for (side, ready) in sides.iter_mut().zip(launched) {
        if let Some(found) = ready.as_ref().ok().and_then(|ready| ready.loaded.found_contents.clone()) {
            (side.setup.found_contents, has_kept) = (found, true);
        }
    }
    has_kept
}

/// The sides start together, since linking a runtime takes a while. They load together too, unless
/// the one could then hold up the other, or a verdict rests on the model's first run.
pub fn launch<'a>(
    launcher: &'a dyn Launcher,
    sides: &[WorkerSpec],
    process: usize,
    timeout: Duration,
    first_run: FirstRun,
) -> Vec<Result<Ready<'a>>> {
    // A fork saves linking the runtime. A model that is timed alone starts as a plain program does.
    let may_fork = match sides {
        [one, other] => first_run != FirstRun::Judged && one.starts_like(other),
        _ => first_run == FirstRun::Untimed,
    };
    let layout = fastrand::u64(..);
    let started = in_turn(process, sides.to_vec(), |_, mut side| {
        side.setup.process = process;
        if may_fork { launcher.fork(&side, timeout, layout) } else { launcher.start(&side, timeout) }
    });
    let greeted = started.into_iter().map(|worker| worker.and_then(|mut it| it.greet().map(|()| it))).collect();
    let finish = |mut worker: Box<dyn Worker + 'a>| {
        let loaded = worker.finish_load()?;
        // An idle thread pool spins for a while, on the CPUs that the other side needs.
        if sides.len() > 1 && loaded.threading != Threading::Single {
            worker.stop_when_idle();
        }
        Ok(Ready { worker, loaded })
    };
    let start = |index: usize, worker: Result<Box<dyn Worker + 'a>>| {
        worker.and_then(|mut it| it.start_load(first_run != FirstRun::Untimed && index == 0).map(|()| it))
    };
    if first_run != FirstRun::Judged && sides.iter().all(WorkerSpec::keeps_to_one_cpu) {
        in_turn(process, greeted, start).into_iter().map(|worker| finish(worker?)).collect()
    } else {
        in_turn(process, greeted, |index, worker| finish(start(index, worker)?))
    }
}
