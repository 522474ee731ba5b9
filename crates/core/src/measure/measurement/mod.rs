//! One profile's workers, from the first load to the last round.

mod rounds;
mod under_load;

use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

pub use under_load::Overloaded;

use super::demand::{Demands, Quota};
use super::inspections::{Inspected, inspect};
use super::interleave::{CACHE_SENSITIVE, Handover, LONG_RUN, Lane, Rota, Runner, interleave, of_side, slice_for};
use super::launch::{FirstRun, Ready, have_chosen_alike, in_turn, keep_found_contents, launch};
use super::load::Queue;
use super::readings::Batch;
use super::samples::ProcessSamples;
use super::scenario::Deck;
use super::warmup::{self, Length, WarmUp};
use super::{Launcher, Measured, Samples, Threading, WorkerSpec, layout, placement};
use crate::backend::Instrumentation;
use crate::count::Counts;
use crate::model::Pairing;
use crate::profile::{Allocator, Settings, Variant};
use crate::quantity::Nanos;
use crate::stats::{Costs, Round};

pub struct Measurement<'a> {
    launcher: &'a dyn Launcher,
    settings: &'a Settings,
    progress: &'a dyn Fn(&str),
    /// The model, and then its baseline if that runs.
    sides: Vec<WorkerSpec>,
    workers: Vec<Ready<'a>>,
    /// For each of the sides, the variant that does most.
    costliest: Vec<usize>,
    queue: Queue,
    /// The iterations that have been dealt, for each kind of `Turns`.
    dealt: [u64; 3],
    /// Whether these workers hold the two ends of a baton.
    can_slice: bool,
    /// Whether any case of the model's own has been sampled.
    has_sampled_alone: bool,
    /// Set this before sampling begins.
    pub demands: Demands,
    rounds: usize,
    costs: Costs,
    /// From which `max_time` counts.
    pub began: Duration,
    pub measured: Measured,
}

/// This reads the whole file, so it is done once for a measurement and not in each worker.
fn check_for_damage(side: &WorkerSpec) -> Result<()> {
    match side.model.file() {
        Some(path) => {
            crate::formats::pytorch::check_for_damage(path).with_context(|| format!("cannot load {}", side.model))
        }
        _ => Ok(()),
    }
}

impl<'a> Measurement<'a> {
    /// Loads and inspects each side. A baseline that does not run is left out, with the reason.
    pub fn open(
        launcher: &'a dyn Launcher,
        settings: &'a Settings,
        mut sides: Vec<WorkerSpec>,
        first_run: FirstRun,
        progress: &'a dyn Fn(&str),
    ) -> Result<Self> {
        progress("loading");
        let began = launcher.now();
        let (mut launched, mut last_launch) = (launch(launcher, &sides, 0, settings.timeout, first_run), began);
        // A trial run has spoilt the load time and the first run, so the workers start again with what it found.
        if keep_found_contents(&mut sides, &launched) {
            launched.clear();
            last_launch = launcher.now();
            launched = launch(launcher, &sides, 0, settings.timeout, first_run);
        }
        let costs = Costs { process: launcher.now() - last_launch, ..Costs::default() };
        let mut launched = launched.into_iter().zip(&sides).map(|(ready, side)| check_for_damage(side).and(ready));
        let mut workers = vec![launched.next().context("there is no model")??];
        let Inspected { costliest: inspection, variant, items } = inspect(&mut workers[0], &sides[0], settings)?;
        let mut costliest = vec![variant];
        let baseline = launched.next().map(|baseline| {
            let inspected = baseline
                .and_then(|ready| have_chosen_alike(&sides, [&workers[0], &ready]).map(|()| ready))
                .and_then(|mut ready| inspect(&mut ready, &sides[1], settings).inspect(|_| workers.push(ready)));
            inspected
                .inspect(|it| costliest.push(it.variant))
                .map(|it| it.costliest)
                .map_err(|error| format!("{error:#}"))
        });
        sides.truncate(workers.len());
        let pairing = baseline.as_ref().and_then(|it| it.as_ref().ok()).map(|it| Pairing::of(&inspection, it));
        let (deck, load) = (Deck::of(&sides[0].setup), sides[0].setup.scenario.load);
        // Callers hold each other up, so under load a request's time depends on the mix that it is in.
        let other = sides.get(1).filter(|_| load.is_none()).map(|baseline| Deck::of(&baseline.setup));
        let samples = Samples {
            pairing: pairing.unwrap_or_default(),
            paired_deck: other.map_or_else(|| deck.clone(), |other| deck.weighted_against(&other)),
            deck,
            load,
            // Sides that differ in this setting are each left on their own.
            allocator: sides.iter().map(|side| side.setup.allocator).all_equal_value().unwrap_or(Allocator::System),
            ..Samples::default()
        };
        let measured = Measured {
            loaded: workers[0].loaded.clone(),
            counts: Counts::new(&inspection, settings),
            inspection,
            baseline,
            samples,
            items,
            labels: sides[0].setup.variants().iter().map(Variant::labels).collect(),
            counted_variant: variant,
            footprint: Default::default(),
            load_times: Vec::new(),
            details: Default::default(),
            printed: workers[0].worker.printed(),
        };
        let (can_slice, has_sampled_alone, demands, rounds, queue, dealt) = Default::default();
        Ok(Self {
            launcher,
            settings,
            progress,
            sides,
            workers,
            costliest,
            queue,
            dealt,
            can_slice,
            has_sampled_alone,
            demands,
            rounds,
            costs,
            began,
            measured,
        })
    }

    /// Where settling again would be most of its cost, a later process takes as many runs as the first one needed.
    fn warm_up(&mut self, probes: Vec<Instrumentation>) -> Result<()> {
        let (processes, settings) = (&self.measured.samples.processes, self.settings);
        let longest = settings.max_time.map_or(warmup::LONGEST, |time| warmup::LONGEST.min(time / 4));
        let is_pair = self.workers.len() > 1;
        // The same for both sides, so that their heaps have the same history.
        let first_sides = processes.first().map_or(&[][..], |first| &first.warmed_up[..self.workers.len()]);
        let enough = first_sides.iter().map(|side| side.enough).max().unwrap_or(0);
        let start = |index: usize, side: &mut Ready| {
            let made = usize::from(side.loaded.first_run.is_some());
            let as_before =
                first_sides.get(index).filter(|first| is_pair || first.typical.is_some_and(|run| run >= LONG_RUN));
            let automatic =
                as_before.map_or(Length::UntilSettled(longest), |_| Length::AsBefore(enough.saturating_sub(made)));
            let length = settings.warmup.map_or(automatic, Length::Runs);
            let workload = self.demands.workload && index == 0;
            // Only the first process has inspected the model, and knows all that cannot be instrumented.
            let is_possible =
                |probe: &Instrumentation| first_sides.get(index).is_none_or(|first| first.probes.contains(probe));
            let probes = probes.iter().copied().filter(is_possible).collect();
            of_side(index, side.worker.start_warm_up(WarmUp { probes, workload, length, usual: self.costliest[index] }))
        };
        let together = self.sides.iter().all(WorkerSpec::keeps_to_one_cpu);
        if together {
            self.workers.iter_mut().enumerate().try_for_each(|(index, side)| start(index, side))?;
        }
        let warmed = in_turn(processes.len(), self.workers.iter_mut().collect(), |index, side| {
            if !together {
                start(index, side)?;
            }
            of_side(index, side.worker.finish_warm_up())
        });
        let process = ProcessSamples::new(self.workers[0].loaded.first_run, warmed.into_iter().collect::<Result<_>>()?);
        self.measured.samples.processes.push(process);
        self.can_slice = self.workers.len() > 1
            && self.measured.samples.load.is_none()
            && self.measured.samples.suits_slices()
            && self.hand_out_baton()?;
        Ok(())
    }

    /// Ends the workers.
    pub fn end(self) -> Measured {
        self.measured
    }

    fn watch_operators(&mut self) -> Result<()> {
        let together = self.sides.iter().all(WorkerSpec::keeps_to_one_cpu);
        let start = |index: usize, side: &mut Ready| of_side(index, side.worker.start_details());
        if together {
            self.workers.iter_mut().enumerate().try_for_each(|(index, side)| start(index, side))?;
        }
        for (index, side) in self.workers.iter_mut().enumerate() {
            if !together {
                start(index, side)?;
            }
            self.measured.details[index] = of_side(index, side.worker.finish_details())?;
        }
        Ok(())
    }

    /// More runs that time the model's layers, once the verdicts are in.
    pub fn probe_layers(&mut self, runs: usize, deadline: Duration) -> Result<()> {
        self.keep(Round::in_same_process(runs, deadline), Quota([0, runs, 0]), Turns::Alone)
    }

    fn hand_out_baton(&mut self) -> Result<bool> {
        let ends = <[UnixStream; 2]>::from(UnixStream::pair()?);
        let taken = self.workers.iter_mut().zip(ends).map(|(side, end)| side.worker.take_baton(end.into()));
        Ok(taken.collect::<Result<Vec<_>>>()?.into_iter().all(|is_taken| is_taken))
    }

    /// Before a process's first pair, has its workers keep their freed memory if the comparison is to be made so.
    fn settle_heaps(&mut self) -> Result<()> {
        let samples = &self.measured.samples;
        let Some(process) = samples.processes.last().filter(|it| it.paired_calls() == 0) else { return Ok(()) };
        if !samples.counts_kept_heaps() && samples.allocator != Allocator::Steady {
            return Ok(());
        }
        // Both sides get the same room, so that their heaps have the same history.
        let faults = process.warmed_up.iter().filter_map(|side| side.page_faults).max().unwrap_or(0);
        let peaks = self.measured.baseline().into_iter().chain([&self.measured.inspection]);
        let in_a_run =
            peaks.filter_map(|side| side.peak_bytes).fold(faults * rustix::param::page_size() as u64, u64::max);
        let on_the_cpu = if self.measured.loaded.device == "cpu" { 2 * in_a_run } else { 0 };
        let bytes = on_the_cpu + self.measured.padding().filter(|_| self.can_slice).map_or(0, layout::room_for_padding);
        let start = self.launcher.now();
        self.workers.iter_mut().try_for_each(|side| side.worker.start_keeping_heap(bytes))?;
        let are_kept: Vec<bool> =
            self.workers.iter_mut().map(|side| side.worker.finish_keeping_heap()).try_collect()?;
        self.costs.process += self.launcher.now() - start;
        let samples = &mut self.measured.samples;
        match samples.processes.last_mut().filter(|_| !are_kept.contains(&false)) {
            Some(process) => process.keeps_heap = samples.allocator == Allocator::Auto,
            None => samples.allocator = Allocator::System,
        }
        Ok(())
    }

    /// Starts the first so many `sides` again, and warms the lanes of `quota`.
    fn replace_workers(&mut self, quota: Quota, sides: usize, first_run: FirstRun) -> Result<()> {
        let start = self.launcher.now();
        // The last ones go first, so that two never hold one side's memory at once.
        self.workers.clear();
        let (process, sides) = (self.measured.samples.processes.len(), &self.sides[..sides]);
        let mut launched = launch(self.launcher, sides, process, self.settings.timeout, first_run).into_iter();
        self.workers.extend(launched.next().transpose()?);
        self.workers.extend(launched.next().transpose().context("the baseline loaded once but not again")?);
        self.warm_up(Instrumentation::ALL.into_iter().filter(|probe| quota.0[*probe as usize] > 0).collect())?;
        self.costs.process = self.launcher.now() - start;
        Ok(())
    }

    /// Makes the runs of `quota`, in place of the round's own number of them.
    fn take(&mut self, round: Round, quota: Quota, turns: Turns) -> Result<Batch> {
        self.rounds += 1;
        let warmed = &self.measured.samples.processes[0].warmed_up;
        let sides = if turns == Turns::Alone { &warmed[..1] } else { &warmed[..] };
        let probes =
            Instrumentation::ALL.into_iter().filter(|probe| sides.iter().all(|side| side.probes.contains(probe)));
        let wanted: Vec<_> = probes.map(|probe| (probe, quota.0[probe as usize])).filter(|it| it.1 > 0).collect();
        let Some(runs) = wanted.iter().map(|(_, runs)| *runs).max() else { return Ok(Batch::default()) };
        let lane = |(probe, own): (Instrumentation, usize)| Lane { probe, share: own as f64 / runs as f64 };
        let samples = &self.measured.samples;
        let keeps_heap = samples.processes.last().is_some_and(|process| samples.frees_nothing(process));
        let is_short = warmed.iter().filter_map(|side| side.typical).any(|run| run < CACHE_SENSITIVE);
        let rota = Rota {
            lanes: wanted.into_iter().map(lane).collect(),
            workload: self.demands.workload && turns == Turns::Alone,
            handover: Handover {
                cpu: placement::current_cpu().filter(|_| turns != Turns::Alone),
                rewarm: turns == Turns::InTurn && is_short,
                padding: self.measured.padding().filter(|_| keeps_heap),
                ..Handover::default()
            },
            slice: warmed[0].typical.filter(|_| turns == Turns::Sliced).map(slice_for),
            ordinal: self.rounds,
            deck: if turns == Turns::Alone { &samples.deck } else { &samples.paired_deck }.clone(),
            first: self.dealt[turns as usize],
        };
        let round = round.with_runs(runs);
        let batch = if turns == Turns::Alone {
            self.workers[0].worker.sample(&rota, round)
        } else {
            let mut sides: Vec<_> = self.workers.iter_mut().map(|side| &mut *side.worker as &mut dyn Runner).collect();
            interleave(&mut sides, &rota, round, &|| self.launcher.now())
        };
        batch.inspect(|batch| self.dealt[turns as usize] += batch.iterations.len() as u64)
    }

    /// Also returns whether other processes were seen to use the CPUs meanwhile.
    fn watching_neighbours<T>(&mut self, act: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, bool)> {
        let accounts = |this: &mut Self| -> Result<_> {
            let workers = this.workers.iter_mut().map(|side| side.worker.cpu_time()).sum::<Result<Nanos>>()?;
            Ok(this.launcher.cpu_accounts().map(|accounts| accounts.with_workers(workers)))
        };
        let (before, result, after) = (accounts(self)?, act(self)?, accounts(self)?);
        Ok((result, before.zip(after).is_some_and(|(before, after)| after.had_neighbours_since(&before))))
    }

    /// Threads that waited for a CPU while no other process wanted one waited for each other.
    fn take_with_own_threads(&mut self, round: Round, quota: Quota, turns: Turns) -> Result<Batch> {
        let (mut batch, had_neighbours) = self.watching_neighbours(|this| this.take(round, quota, turns))?;
        if !had_neighbours {
            let sides = batch.iterations.iter_mut().flat_map(|iteration| iteration.sides.iter_mut().zip(&self.workers));
            let own = sides.filter(|(_, side)| side.loaded.threading == Threading::Own);
            for timing in own.flat_map(|(lanes, _)| lanes.iter_mut()).filter(|timing| timing.disturbed) {
                (timing.disturbed, timing.waited) = (false, Nanos::ZERO);
            }
        }
        Ok(batch)
    }

    fn keep(&mut self, round: Round, quota: Quota, turns: Turns) -> Result<()> {
        if quota.most() == 0 {
            return Ok(());
        }
        let throttled = self.launcher.throttled();
        let batch = match self.workers.iter().any(|side| side.loaded.threading == Threading::Own) {
            true => self.take_with_own_threads(round, quota, turns)?,
            false => self.take(round, quota, turns)?,
        };
        let process = self.measured.samples.processes.last_mut().context("sampling has not begun")?;
        process.add(batch);
        process.throttled += self.launcher.throttled() - throttled;
        Ok(())
    }

    /// The summed time of `subject` over `runs` more runs, which are not kept.
    #[cfg(feature = "criterion")]
    pub fn time(&mut self, subject: &crate::model::Subject, runs: usize) -> Result<Nanos> {
        let (mut quota, round) = (Quota::default(), Round::in_same_process(runs, Duration::MAX));
        quota.0[super::demand::probe_for(subject) as usize] = runs;
        match self.measured.samples.load {
            Some(_) if *subject == crate::model::Subject::Total => self.keep_served(round)?,
            Some(_) => anyhow::bail!(super::LAYERS_UNDER_LOAD),
            None => self.keep(round, quota, Turns::Alone)?,
        }
        // A mix and a generation come in whole blocks, which may be more runs than were asked for.
        let mean = self
            .measured
            .samples
            .times(super::Role::Model, subject, super::View::AtMost)
            .statistic(crate::stats::Statistic::Mean);
        self.measured.samples.processes.iter_mut().for_each(|process| process.iterations.clear());
        Ok(mean.unwrap_or_default() * crate::quantity::Ratio(runs as f64))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Turns {
    Alone,
    /// Whole runs.
    InTurn,
    Sliced,
}
