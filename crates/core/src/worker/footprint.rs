//! What a model takes in a process that has nothing else to do: its load time, its resident memory and its growth.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::loaded_model::LoadedModel;
use super::timer::Timer;
use crate::backend::{Backends, Work};
use crate::profile::{ModelSource, Setup};
use crate::protocol::{Footprint, Growth, MemoryRequest, Resident, Threading, Traffic};
use crate::stats::{Round, median};
use crate::system::process::{heap, trim_heap};
use crate::system::thread_accounts::ThreadAccounts;

const ONLY_LINUX: &str = "this system does not tell a process's memory in /proc, as Linux does";
const ON_A_DEVICE: &str = "what a model keeps on an accelerator cannot be seen";
/// Not those of files: a mapped table of embeddings comes in row by row, and is no leak.
const OWN_PAGES: &str = "RssAnon";
/// Past a runtime's compiling and planning, and the first filling of its caches.
const WARM_RUNS: usize = 8;
const WARM_TIME: Duration = Duration::from_millis(300);
/// Growth is the middle one of so many stretches, so that one step up does not count as lasting.
const STRETCHES: usize = 3;
const LEAST_RUNS: usize = 32;
const LEAST_TIME: Duration = Duration::from_millis(500);
/// A heap's resident size wavers by some pages, so a stretch is long enough for the limit to come to this.
const TELLING_BYTES: f64 = (256 << 10) as f64;
/// A stretch that has kept this much has shown enough.
const AMPLE_BYTES: u64 = 64 << 20;

/// In bytes, from a line such as `VmRSS:  1024 kB`.
fn status(key: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')?.strip_suffix("kB"))?;
    kibibytes.trim().parse::<u64>().ok().map(|it| it << 10)
}

/// Without the free pages that malloc holds on to.
fn held(key: &str) -> Option<u64> {
    trim_heap();
    status(key)
}

/// Makes runs as the profile's scenario has them, and keeps nothing of them.
struct Runs {
    side: LoadedModel,
    callers: usize,
    made: usize,
}

impl Runs {
    fn some_more(&mut self) -> Result<()> {
        let (mut schedule, first) = (self.side.driver.schedule.clone(), self.made as u64);
        if self.callers > 1 {
            let round = Round::in_same_process(8 * self.callers * schedule.block(), Duration::MAX);
            self.made += self.side.serve(Traffic { rate: None, schedule, first, round })?.calls;
            return Ok(());
        }
        self.made += schedule.block();
        let driver = &mut self.side.driver;
        (first..self.made as u64).try_for_each(|run| driver.run_untimed(driver.read(Some(schedule.deal(run))), run))
    }

    fn has_kept_plenty(since: Option<u64>) -> bool {
        status(OWN_PAGES).zip(since).is_some_and(|(now, before)| now > before + AMPLE_BYTES)
    }

    /// Each input has its runs, however long that takes.
    fn warm_up(&mut self) -> Result<()> {
        let driver = &mut self.side.driver;
        if driver.schedule.steps > 1 {
            // Going straight to a generation's last step finds out whether it ends in time.
            let last = driver.rewind_to_inspected()?;
            driver.run_untimed(last, 0)?;
        }
        let runs = WARM_RUNS.max(2 * self.side.driver.schedule.len());
        while self.made < runs {
            self.some_more()?;
        }
        let (start, before) = (Instant::now(), status(OWN_PAGES));
        while start.elapsed() < WARM_TIME && !Self::has_kept_plenty(before) {
            self.some_more()?;
        }
        Ok(())
    }

    /// What a run adds to the resident memory, and to what malloc has handed out. Each misses some: pages that
    /// were never written, and other allocators.
    fn stretch(&mut self, runs: usize, deadline: Duration) -> Result<[f64; 2]> {
        let (resident, before, made, start) = (held(OWN_PAGES), heap(), self.made, Instant::now());
        let is_enough = |made: usize| (made >= runs && start.elapsed() >= LEAST_TIME) || start.elapsed() >= deadline;
        while self.made == made || !(is_enough(self.made - made) || Self::has_kept_plenty(resident)) {
            self.some_more()?;
        }
        let of_resident =
            held(OWN_PAGES).zip(resident).map(|(now, before)| now as f64 - before as f64).context(ONLY_LINUX)?;
        let of_heap = heap().zip(before).map_or(0, |(now, before)| now.in_use.wrapping_sub(before.in_use) as i32);
        Ok([of_resident, of_heap.into()].map(|bytes| bytes / (self.made - made) as f64))
    }

    fn growth(&mut self, limit: f64, max_time: Duration) -> Result<Growth> {
        let (runs, before) = (LEAST_RUNS.max((TELLING_BYTES / limit) as usize), self.made);
        let stretches: Vec<_> =
            (0..STRETCHES).map(|_| self.stretch(runs, max_time / STRETCHES as u32)).collect::<Result<_>>()?;
        let resident = median(&stretches.iter().map(|[resident, _]| *resident).collect::<Vec<_>>());
        // Lists and arenas take twice the room at a time, so malloc's account counts only by its lowest.
        let heap = stretches.iter().map(|[_, heap]| *heap).fold(f64::INFINITY, f64::min);
        Ok(Growth { bytes: resident.max(heap).round() as u64, runs: self.made - before })
    }
}

/// Call this in a fresh worker. It leaves malloc as it is.
pub fn measure_memory(
    backends: &Backends,
    model: &ModelSource,
    setup: &Setup,
    wanted: MemoryRequest,
    heartbeat: Work,
) -> Result<Footprint> {
    let (idle, runtime, mut rest) = (status("VmRSS"), backends.start(model, setup)?, None);
    let timer = Timer::new(Threading::Single, ThreadAccounts::of_this_system());
    let load = timer.time(|| runtime.load_as_served(model).map(|loaded| rest = Some(loaded)))?.time;
    let Some(rest) = rest.filter(|_| wanted.resident || wanted.growth.is_some()) else {
        return Ok(Footprint { load, ..Footprint::default() });
    };
    let (loading_peak, without_ours) = (status("VmHWM"), held("VmRSS"));
    let side = LoadedModel::new(rest()?, setup, (Box::new(|| Ok(())), 1), heartbeat)?;
    let ours = held("VmRSS").zip(without_ours).map(|(with, without)| with.saturating_sub(without));
    // This starts the kernel's peak again. Where it may not, the figure is only too high.
    let _ = fs::write("/proc/self/clear_refs", "5");
    let mut runs = Runs { side, callers: setup.scenario.callers(), made: 0 };
    runs.warm_up()?;
    let resident = || {
        Some(Resident {
            peak: loading_peak?.max(status("VmHWM")?.saturating_sub(ours?)),
            idle: idle?,
            loading_peak: loading_peak?,
        })
    };
    let resident = wanted.resident.then(|| resident().ok_or_else(|| ONLY_LINUX.to_owned()));
    let growth = match wanted.growth {
        None => None,
        Some(_) if runs.side.driver.stage.model.is_asynchronous() => Some(Err(ON_A_DEVICE.to_owned())),
        Some(_) if status(OWN_PAGES).is_none() => Some(Err(ONLY_LINUX.to_owned())),
        Some(limit) => Some(Ok(runs.growth(limit, wanted.max_time)?)),
    };
    Ok(Footprint { load, resident, growth })
}
