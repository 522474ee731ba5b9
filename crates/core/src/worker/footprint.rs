//! Measures a model's load time, its resident memory and its growth, in a process that has nothing else to do.
//!
//! The sampling workers keep their timings and change their allocator, so their memory says little of the model's. The
//! budgets `load_time`, `resident` and `growth` therefore get workers of their own.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::loaded_model::LoadedModel;
use super::timer::Timer;
use crate::backend::{Backends, LoadError, Work};
use crate::profile::{ModelSource, Setup};
use crate::protocol::{Footprint, Growth, MemoryRequest, Resident, Threading, Traffic};
use crate::stats::{Round, median};
use crate::system::malloc::{heap, trim_heap};
use crate::system::thread_accounts::ThreadAccounts;

const ONLY_LINUX: &str = "this system does not tell a process's memory in /proc, as Linux does";
const ON_A_DEVICE: &str = "what a model keeps on an accelerator cannot be seen";
/// Growth counts anonymous pages only. A mapped table of embeddings comes in row by row, and that is no leak.
const OWN_PAGES: &str = "RssAnon";
/// This many runs take a runtime past its compiling and planning, and the first filling of its caches.
const WARM_RUNS: usize = 8;
const WARM_TIME: Duration = Duration::from_millis(300);
/// Growth is the median of this many stretches of runs, so that one step up does not count as lasting.
const STRETCHES: usize = 3;
const LEAST_RUNS: usize = 32;
const LEAST_TIME: Duration = Duration::from_millis(500);
/// A heap's resident size wavers by some pages. So a stretch has enough runs that a model at its limit would keep this
/// much.
const TELLING_BYTES: f64 = (256 << 10) as f64;
/// A stretch that has kept this much has shown enough, and ends.
const AMPLE_BYTES: u64 = 64 << 20;

/// Reads a figure in bytes from a line of `/proc/self/status`, such as `VmRSS:  1024 kB`.
fn status(key: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')?.strip_suffix("kB"))?;
    kibibytes.trim().parse::<u64>().ok().map(|it| it << 10)
}

/// Reads such a figure after malloc has given back the free pages that it was holding.
fn held(key: &str) -> Option<u64> {
    trim_heap();
    status(key)
}

/// The bytes that one run keeps, by two accounts that each miss some.
struct KeptByARun {
    /// This misses pages that were never written.
    resident: f64,
    /// This is malloc's account, which misses other allocators.
    heap: f64,
}

/// Makes runs as the profile's scenario has them, and keeps nothing of them.
struct Runs {
    side: LoadedModel,
    callers: usize,
    made: usize,
}

impl Runs {
    /// Makes one more block of runs.
    fn some_more(&mut self) -> Result<()> {
        let (mut schedule, first) = (self.side.driver.schedule.clone(), self.made as u64);
        if self.callers > 1 {
            let round = Round::in_same_process(8 * self.callers * schedule.block_length(), Duration::MAX);
            self.made += self.side.serve(Traffic { rate: None, schedule, first, round })?.calls;
            return Ok(());
        }
        self.made += schedule.block_length();
        let driver = &mut self.side.driver;
        (first..self.made as u64)
            .try_for_each(|run| driver.run_untimed(driver.input_for(Some(schedule.ticket_for(run))), run))
    }

    fn has_kept_plenty(since: Option<u64>) -> bool {
        status(OWN_PAGES).zip(since).is_some_and(|(now, before)| now > before + AMPLE_BYTES)
    }

    /// Runs the model until its caches are full. Each input has its runs, however long that takes.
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

    /// Makes one stretch of runs, and returns what each run kept.
    fn stretch(&mut self, runs: usize, deadline: Duration) -> Result<KeptByARun> {
        let resident = held(OWN_PAGES);
        let before = heap();
        let made = self.made;
        let start = Instant::now();
        let is_enough = |made: usize| (made >= runs && start.elapsed() >= LEAST_TIME) || start.elapsed() >= deadline;
        while self.made == made || !(is_enough(self.made - made) || Self::has_kept_plenty(resident)) {
            self.some_more()?;
        }
        let of_resident =
            held(OWN_PAGES).zip(resident).map(|(now, before)| now as f64 - before as f64).context(ONLY_LINUX)?;
        let of_heap = heap().zip(before).map_or(0, |(now, before)| now.in_use.wrapping_sub(before.in_use) as i32);
        let runs = (self.made - made) as f64;
        Ok(KeptByARun { resident: of_resident / runs, heap: f64::from(of_heap) / runs })
    }

    fn growth(&mut self, limit: f64, max_time: Duration) -> Result<Growth> {
        let (runs, before) = (LEAST_RUNS.max((TELLING_BYTES / limit) as usize), self.made);
        let stretches: Vec<_> =
            (0..STRETCHES).map(|_| self.stretch(runs, max_time / STRETCHES as u32)).collect::<Result<_>>()?;
        let resident = median(&stretches.iter().map(|kept| kept.resident).collect::<Vec<_>>());
        // Lists and arenas take twice the room at a time, so malloc's account counts only by its lowest.
        let heap = stretches.iter().map(|kept| kept.heap).fold(f64::INFINITY, f64::min);
        Ok(Growth { bytes: resident.max(heap).round() as u64, runs: self.made - before })
    }
}

/// Loads the model and measures what `wanted` asks for. Call this in a fresh worker, whose malloc is as it started.
pub fn measure_memory(
    backends: &Backends,
    model: &ModelSource,
    setup: &Setup,
    wanted: MemoryRequest,
    heartbeat: Work,
) -> Result<Footprint, LoadError> {
    let idle = status("VmRSS");
    let runtime = backends.start(model, setup)?;
    let mut rest = None;
    let timer = Timer::new(Threading::Single, ThreadAccounts::of_this_system());
    let load = timer.time(|| runtime.load_as_served(model).map(|loaded| rest = Some(loaded)))?.time;
    let Some(rest) = rest.filter(|_| wanted.resident || wanted.growth.is_some()) else {
        return Ok(Footprint { load, ..Footprint::default() });
    };
    let loading_peak = status("VmHWM");
    // The rest of loading makes the harness's own inputs, whose memory is not the model's.
    let without_ours = held("VmRSS");
    let side = LoadedModel::new(rest()?, setup, (Box::new(|| Ok(())), 1), heartbeat)?;
    let ours = held("VmRSS").zip(without_ours).map(|(with, without)| with.saturating_sub(without));
    // This resets the kernel's record of the peak. Where that is not allowed, the figure can only be too high.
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
        Some(_) if runs.side.driver.runner.model.is_asynchronous() => Some(Err(ON_A_DEVICE.to_owned())),
        Some(_) if status(OWN_PAGES).is_none() => Some(Err(ONLY_LINUX.to_owned())),
        Some(limit) => Some(Ok(runs.growth(limit, wanted.max_time)?)),
    };
    Ok(Footprint { load, resident, growth })
}
