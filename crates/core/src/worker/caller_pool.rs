//! Simulates the clients of a load test. A profile's `load` asks for some number of *callers*, which are threads that
//! call one shared model at the same time.
//!
//! A single caller is the worker's own thread. Several callers each have a thread that lasts, as a server's do. A
//! `Dispatcher` hands each a ticket for its next request, which says when that arrives and what input it has. "Load" in
//! docs/reference/serving.md has the rules.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::dispatcher::{Dispatcher, Ticket};
use super::inputs::InputDriver;
use super::timer::Timer;
use crate::backend::{Caller, Instrumentation, Work};
use crate::profile::allowed_cpus;
use crate::protocol::{HEARTBEAT, InputChoice, InputSchedule, ServedRound, Threading, Timing, Traffic};
use crate::quantity::{Fraction, Nanos};
use crate::system::cpu_usage::{process_cpu_time, thread_cpu_time};
use crate::system::thread_accounts::ThreadAccounts;

/// If other threads use more than this part of the callers' CPU time, they are taken to be at work for the callers.
const IDLE_HELPERS: Fraction = Fraction(0.05);
const NO_CALL: u64 = u64::MAX;

/// A task that every caller does once.
type Job = Arc<dyn Fn(&mut dyn PooledCaller) -> Result<()> + Send + Sync>;

/// What a job needs of a caller.
trait PooledCaller {
    /// Sets the next call's input. `draw` seeds its random values, and 0 is for warming up.
    fn prepare(&mut self, input: InputChoice, draw: u64) -> Result<()>;
    fn call(&mut self) -> Result<Timing>;
    /// Tells the controller that the caller is waiting, and has not hung.
    fn idle(&mut self) -> Result<()>;
}

struct OnTheMainThread<'a> {
    driver: &'a mut InputDriver,
    timer: &'a Timer,
}

impl PooledCaller for OnTheMainThread<'_> {
    fn prepare(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        self.driver.set_input(input, draw)?;
        self.driver.runner.model.prepare(Instrumentation::Plain)?;
        self.driver.runner.model.synchronize()
    }

    fn call(&mut self) -> Result<Timing> {
        let model = &mut self.driver.runner.model;
        let timing = self.timer.time(|| model.launch().and_then(|()| model.synchronize()))?;
        model.finish().and_then(|_| self.idle()).map(|()| timing)
    }

    fn idle(&mut self) -> Result<()> {
        (self.driver.runner.heartbeat)()
    }
}

struct OnAThread {
    caller: Box<dyn Caller + Send>,
    timer: Timer,
    /// The number of the call that this caller is in, counted over all the callers, or `NO_CALL`.
    in_call: Arc<AtomicU64>,
    calls: Arc<AtomicU64>,
}

impl PooledCaller for OnAThread {
    fn prepare(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        self.caller.prepare(input.variant, draw)
    }

    fn call(&mut self) -> Result<Timing> {
        self.in_call.store(self.calls.fetch_add(1, Relaxed), Relaxed);
        let timing = self.timer.time(|| self.caller.launch());
        let timing = self.caller.finish().and(timing);
        self.in_call.store(NO_CALL, Relaxed);
        timing
    }

    fn idle(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The pool's end of one caller's thread.
struct Thread {
    jobs: Sender<Job>,
    in_call: Arc<AtomicU64>,
}

/// The callers of one worker.
pub struct CallerPool {
    /// This is empty if there is only one caller.
    threads: Vec<Thread>,
    /// This receives the CPU time of each job that has ended.
    done: Receiver<Result<Nanos>>,
    timer: Timer,
    /// Whether the runtime's own thread pool or an accelerator does the work, and not the caller's thread.
    runs_off_thread: bool,
}

fn with_cpu_time(job: &Job, caller: &mut dyn PooledCaller) -> Result<Nanos> {
    let before = thread_cpu_time();
    job(caller).map(|()| thread_cpu_time() - before)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes requests until the round ends. A caller holds a ticket at all times, from before its thread wakes, so that no
/// wait for a CPU falls between two requests.
fn take_requests(
    caller: &mut dyn PooledCaller,
    first: Option<Ticket>,
    dispatcher: &Mutex<Dispatcher>,
    schedule: &InputSchedule,
    epoch: Instant,
) -> Result<()> {
    let mut next = first;
    let mut last_call_ended = Duration::ZERO;
    while let Some(ticket) = next {
        let input = schedule.read(ticket.input_ticket);
        caller.prepare(input, ticket.number + 1)?;
        while let Some(wait) = ticket.arrival.and_then(|arrival| arrival.checked_sub(epoch.elapsed())) {
            std::thread::sleep(wait.min(HEARTBEAT));
            caller.idle()?;
        }
        let start = epoch.elapsed();
        let call = caller.call()?;
        let end = start + call.wall.duration();
        let mut dispatcher = lock(dispatcher);
        dispatcher.record(&ticket, std::mem::replace(&mut last_call_ended, end), start, Timing { input, ..call });
        next = dispatcher.take(epoch.elapsed());
    }
    Ok(())
}

impl CallerPool {
    /// Starts `count` callers. `threads` is the number of threads that the runtime uses within one call.
    pub fn new(driver: &mut InputDriver, count: usize, threads: usize, accounts: ThreadAccounts) -> Result<Self> {
        let model = &mut driver.runner.model;
        ensure!(
            count == 1 || !model.is_asynchronous(),
            "on an accelerator, waiting for one caller's work waits for the others' too; set concurrency = 1"
        );
        let (report, done) = mpsc::channel();
        let calls = Arc::new(AtomicU64::new(0));
        let start = |caller| {
            let (jobs, given) = mpsc::channel::<Job>();
            let in_call = Arc::new(AtomicU64::new(NO_CALL));
            let own_call = Arc::clone(&in_call);
            let report = report.clone();
            let calls = Arc::clone(&calls);
            let work = move || {
                let mut caller =
                    OnAThread { caller, timer: Timer::new(Threading::Single, accounts), in_call: own_call, calls };
                let serve = || given.into_iter().try_for_each(|job| report.send(with_cpu_time(&job, &mut caller)));
                // The other callers would wait for its request for ever. The harness reports what the panic printed.
                catch_unwind(AssertUnwindSafe(serve)).unwrap_or_else(|_| std::process::abort())
            };
            // A caller gets as much stack as the main thread has, for code that recurses.
            std::thread::Builder::new().stack_size(8 << 20).spawn(work).context("cannot start a caller")?;
            Ok(Thread { jobs, in_call })
        };
        let callers = if count > 1 { model.callers(count)? } else { Vec::new() };
        let runs_off_thread = Threading::of(&**model, threads) == Threading::Pool;
        let threads = callers.into_iter().map(start).collect::<Result<_>>()?;
        Ok(Self { threads, done, timer: Timer::new(Threading::Single, accounts), runs_off_thread })
    }

    pub fn count(&self) -> usize {
        self.threads.len().max(1)
    }

    /// Has every caller do `job`, and returns their summed CPU time.
    fn each(&self, driver: &mut InputDriver, job: Job) -> Result<Nanos> {
        if self.threads.is_empty() {
            return with_cpu_time(&job, &mut OnTheMainThread { driver, timer: &self.timer });
        }
        self.threads.iter().for_each(|thread| _ = thread.jobs.send(Arc::clone(&job)));
        (0..self.threads.len())
            .map(|_| self.wait_for_one(&mut driver.runner.heartbeat)?)
            .collect::<Vec<_>>()
            .into_iter()
            .sum()
    }

    /// Waits for one caller to end its job. Meanwhile this tells the controller that the worker is alive, unless one
    /// call is stuck, so that the controller's `timeout` ends a call that hangs.
    fn wait_for_one(&self, heartbeat: &mut Work) -> Result<Result<Nanos>> {
        let oldest_call = || self.threads.iter().map(|thread| thread.in_call.load(Relaxed)).min().unwrap_or(NO_CALL);
        loop {
            let before = oldest_call();
            match self.done.recv_timeout(HEARTBEAT) {
                Ok(result) => return heartbeat().map(|()| result),
                Err(RecvTimeoutError::Disconnected) => bail!("the callers have ended"),
                Err(RecvTimeoutError::Timeout) if before == NO_CALL || before != oldest_call() => heartbeat()?,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    /// Every caller runs every shape, since some of a runtime's caches belong to a thread.
    pub fn warm_up(&self, driver: &mut InputDriver) -> Result<()> {
        let shapes = driver.shapes();
        let job = move |caller: &mut dyn PooledCaller| {
            shapes.iter().try_for_each(|variant| {
                caller.prepare(InputChoice { variant: *variant, step: 0 }, 0).and_then(|()| caller.call()).map(drop)
            })
        };
        self.each(driver, Arc::new(job)).map(drop)
    }

    /// Serves one round of requests.
    pub fn serve(&self, driver: &mut InputDriver, traffic: Traffic) -> Result<ServedRound> {
        // If the load's own threads compete for the CPUs, their waits count as the model's time and not as noise.
        let is_crowded = self.runs_off_thread || self.count() > allowed_cpus();
        let dispatcher = Arc::new(Mutex::new(Dispatcher::new(traffic, self.count(), is_crowded)));
        let first: Mutex<VecDeque<Ticket>> =
            Mutex::new((0..self.count()).filter_map(|_| lock(&dispatcher).take(Duration::ZERO)).collect());
        let shared = Arc::clone(&dispatcher);
        let schedule = driver.schedule.clone();
        let epoch = Instant::now();
        let job = move |caller: &mut dyn PooledCaller| {
            let first = lock(&first).pop_front();
            take_requests(caller, first, &shared, &schedule, epoch).inspect_err(|_| lock(&shared).abandon())
        };
        let others = || process_cpu_time() - if self.threads.is_empty() { Nanos::ZERO } else { thread_cpu_time() };
        let before = others();
        let of_callers = self.each(driver, Arc::new(job))?;
        // If other threads did some of the work, a caller's own CPU time says little of how long a request took.
        let has_helpers = self.runs_off_thread
            || others() - before - of_callers > (of_callers * IDLE_HELPERS).max(Nanos::micros(1000.0));
        Ok(lock(&dispatcher).finish(has_helpers))
    }
}
