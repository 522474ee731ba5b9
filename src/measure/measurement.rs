//! One profile's workers, from the first load to the last round.

use std::time::Duration;

use anyhow::{Context, Result};

use super::interleave::{CACHE_SENSITIVE, Handover, Rota, Runner, interleave};
use super::readings::{Batch, Details, Lanes, Loaded};
use super::samples::ProcessSamples;
use super::{Launcher, Measured, Samples, Side, Threading, Worker, placement};
use crate::count::Counts;
use crate::display::plural;
use crate::profile::Settings;
use crate::quantity::Nanos;
use crate::stats::{Costs, Round, Sampler, Spent};

/// What one process's samples may take in the harness.
const BYTES_FOR_A_PROCESS: usize = 3 << 20;
const BYTES_FOR_A_RUN: usize = 300;

/// A worker that has loaded its side.
struct Ready<'a> {
    worker: Box<dyn Worker + 'a>,
    loaded: Loaded,
}

pub struct Measurement<'a> {
    launcher: &'a dyn Launcher,
    settings: &'a Settings,
    progress: &'a dyn Fn(&str),
    /// The model, and then its baseline if that runs.
    sides: Vec<Side>,
    workers: Vec<Ready<'a>>,
    /// Set this before sampling begins.
    pub lanes: Lanes,
    rota: Rota,
    /// How long the first workers took to start and load.
    launch: Duration,
    sampling_began: Duration,
    pub measured: Measured,
}

/// Which side goes first changes with each process, since that decides whose memory lies where.
fn in_turn<Item, Answer>(process: usize, sides: Vec<Item>, mut act: impl FnMut(usize, Item) -> Answer) -> Vec<Answer> {
    let mut sides: Vec<(usize, Item)> = sides.into_iter().enumerate().collect();
    let first = process % sides.len();
    sides.rotate_left(first);
    let mut answers: Vec<Answer> = sides.into_iter().map(|(index, side)| act(index, side)).collect();
    answers.rotate_right(first);
    answers
}

/// The sides start together, since linking a runtime takes a while. They load one after the other,
/// so that the model's load and first run are timed alone.
fn launch<'a>(
    launcher: &'a dyn Launcher,
    sides: &[Side],
    process: usize,
    timeout: Duration,
    timed: bool,
) -> Vec<Result<Ready<'a>>> {
    let started = in_turn(process, sides.iter().collect(), |_, side| launcher.start(side, timeout));
    let greeted = started.into_iter().map(|worker| worker.and_then(|mut it| it.greet().map(|()| it))).collect();
    in_turn(process, greeted, |index, worker| {
        let mut worker = worker?;
        let loaded = worker.load(timed && index == 0)?;
        // An idle thread pool spins for a while, on the CPUs that the other side needs.
        if sides.len() > 1 && loaded.threading != Threading::Single {
            worker.stop_when_idle();
        }
        Ok(Ready { worker, loaded })
    })
}

impl<'a> Measurement<'a> {
    /// Loads and inspects each side. A baseline that does not run is left out, with the reason.
    pub fn open(
        launcher: &'a dyn Launcher,
        settings: &'a Settings,
        mut sides: Vec<Side>,
        timed: bool,
        progress: &'a dyn Fn(&str),
    ) -> Result<Self> {
        progress("loading");
        let start = launcher.now();
        let mut launched = self::launch(launcher, &sides, 0, settings.timeout, timed).into_iter();
        let launch = launcher.now() - start;
        let mut workers = vec![launched.next().context("there is no model")??];
        let inspection = workers[0].worker.inspect()?;
        let baseline = launched.next().map(|baseline| {
            let inspected = baseline.and_then(|mut ready| ready.worker.inspect().inspect(|_| workers.push(ready)));
            inspected.map_err(|error| format!("{error:#}"))
        });
        sides.truncate(workers.len());
        let measured = Measured {
            loaded: workers[0].loaded.clone(),
            counts: Counts::new(&inspection, settings),
            inspection,
            baseline,
            samples: Samples::default(),
            details: Details::default(),
            printed: workers[0].worker.printed(),
        };
        let rota = Rota { probes: Vec::new(), workload: false, handover: Handover::default(), ordinal: 0 };
        let lanes = Lanes::default();
        Ok(Self { launcher, settings, progress, sides, workers, lanes, rota, launch, sampling_began: start, measured })
    }

    /// Returns what warming up took, and what one iteration will.
    fn warm_up(&mut self) -> Result<(Duration, Duration)> {
        let (process, lanes, runs) = (self.measured.samples.processes.len(), self.lanes, self.settings.warmup);
        let warmed = in_turn(process, self.workers.iter_mut().collect(), |index, side| match index {
            0 => side.worker.warm_up(lanes, runs),
            _ => side.worker.warm_up(Lanes { workload: false, ..lanes }, runs).context("the baseline"),
        });
        let warmed = warmed.into_iter().collect::<Result<Vec<_>>>()?;
        let is_short = warmed.iter().filter_map(|side| side.typical).any(|run| run < CACHE_SENSITIVE);
        self.rota.handover.rewarm = warmed.len() > 1 && is_short;
        self.rota.probes = warmed.iter().map(|side| side.probes.clone()).collect();
        self.rota.workload = self.lanes.workload;

        let took = warmed.iter().map(|side| side.took).sum();
        let one_run_each = warmed.iter().filter_map(|side| side.typical).sum::<Nanos>().duration();
        let runs_each = self.rota.probes[0].len() as u32 * (1 + u32::from(self.rota.handover.rewarm));
        let first_run = self.workers[0].loaded.first_run;
        self.measured.samples.processes.push(ProcessSamples::new(first_run, warmed));
        Ok((took, one_run_each * runs_each))
    }

    fn replace_workers(&mut self) -> Result<()> {
        // The last ones go first, so that two never hold one side's memory at once.
        self.workers.clear();
        let process = self.measured.samples.processes.len();
        let mut launched = launch(self.launcher, &self.sides, process, self.settings.timeout, true).into_iter();
        self.workers.extend(launched.next().transpose()?);
        self.workers.extend(launched.next().transpose().context("the baseline loaded once but not again")?);
        self.warm_up().map(drop)
    }

    fn take(&mut self, round: Round) -> Result<Batch> {
        self.rota.ordinal += 1;
        if let [alone] = self.workers.as_mut_slice() {
            return alone.worker.sample(&self.rota, round);
        }
        let has_a_pool = self.workers.iter().any(|side| side.loaded.threading == Threading::Pool);
        self.rota.handover.cpu = placement::current_cpu().filter(|_| !has_a_pool);
        let mut sides: Vec<_> = self.workers.iter_mut().map(|side| &mut *side.worker as &mut dyn Runner).collect();
        interleave(&mut sides, &self.rota, round, &|| self.launcher.now())
    }

    /// Threads that waited for a CPU while no other process wanted one waited for each other.
    fn take_with_own_threads(&mut self, round: Round) -> Result<Batch> {
        let accounts = |this: &mut Self| -> Result<_> {
            let workers = this.workers.iter_mut().map(|side| side.worker.cpu_time()).sum::<Result<Nanos>>()?;
            Ok(this.launcher.cpu_accounts().map(|accounts| accounts.with_workers(workers)))
        };
        let (before, mut batch, after) = (accounts(self)?, self.take(round)?, accounts(self)?);
        if before.zip(after).is_none_or(|(before, after)| !after.had_neighbours_since(&before)) {
            let sides = batch.iterations.iter_mut().flat_map(|iteration| iteration.sides.iter_mut().zip(&self.workers));
            let own = sides.filter(|(_, side)| side.loaded.threading == Threading::Own);
            for timing in own.flat_map(|(lanes, _)| lanes.iter_mut()).filter(|timing| timing.disturbed) {
                (timing.disturbed, timing.waited) = (false, Nanos::ZERO);
            }
        }
        Ok(batch)
    }

    /// The summed time of `subject` over `runs` more runs, which are not kept.
    #[cfg(feature = "criterion")]
    pub fn time(&mut self, subject: &crate::profile::Subject, runs: usize) -> Result<Nanos> {
        let mut process = ProcessSamples::default();
        process.add(self.take(Round::in_same_process(runs, Duration::MAX))?);
        let times = Samples { processes: vec![process] }.times(super::Role::Model, subject, super::View::AtMost);
        Ok(times.pooled().into_iter().map(Nanos).sum())
    }
}

impl Sampler for Measurement<'_> {
    type Error = anyhow::Error;

    fn begin(&mut self) -> Result<Costs> {
        (self.progress)("warming up");
        let (warming_up, iteration) = self.warm_up()?;
        self.measured.details = self.workers[0].worker.details()?;
        self.measured.printed = self
            .workers
            .iter()
            .rev()
            .map(|side| side.worker.printed())
            .collect::<Vec<_>>()
            .join("\n")
            .trim()
            .to_owned();
        self.sampling_began = self.launcher.now();
        let bytes = self.sides.len() * (BYTES_FOR_A_RUN + size_of::<f32>() * self.measured.inspection.layers.len());
        Ok(Costs { process: self.launch + warming_up, run: iteration, room: (BYTES_FOR_A_PROCESS / bytes).max(1) })
    }

    fn sample(&mut self, round: Round, open_cases: usize) -> Result<()> {
        (self.progress)(&format!("{} so far, {} open", plural(self.spent().runs, "run"), plural(open_cases, "case")));
        if round.fresh_process {
            self.replace_workers()?;
        }
        let throttled = self.launcher.throttled();
        let batch = match self.workers.iter().any(|side| side.loaded.threading == Threading::Own) {
            true => self.take_with_own_threads(round)?,
            false => self.take(round)?,
        };
        let process = self.measured.samples.processes.last_mut().context("sampling has not begun")?;
        process.add(batch);
        process.throttled += self.launcher.throttled() - throttled;
        Ok(())
    }

    fn spent(&self) -> Spent {
        let samples = &self.measured.samples;
        let runs = samples.plain_runs().filter(|run| !run.disturbed).count();
        Spent { elapsed: self.launcher.now() - self.sampling_began, runs, processes: samples.processes.len() }
    }
}
