//! The callers of one worker. One is the worker's own thread; several each have a thread that lasts, as a server's do.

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
use crate::system::process::{process_cpu_time, thread_cpu_time};
use crate::system::thread_accounts::ThreadAccounts;

/// Other threads that use more than this beside the callers' CPU time are at work for them.
const IDLE_HELPERS: Fraction = Fraction(0.05);
const NO_CALL: u64 = u64::MAX;

type Job = Arc<dyn Fn(&mut dyn Member) -> Result<()> + Send + Sync>;

/// What a job needs of a caller.
trait Member {
    fn prepare(&mut self, input: InputChoice, draw: u64) -> Result<()>;
    fn call(&mut self) -> Result<Timing>;
    /// Shows that it is waiting, and not hung.
    fn idle(&mut self) -> Result<()>;
}

struct Alone<'a> {
    driver: &'a mut InputDriver,
    timer: &'a Timer,
}

impl Member for Alone<'_> {
    fn prepare(&mut self, input: InputChoice, draw: u64) -> Result<()> {
        self.driver.set_input(input, draw)?;
        self.driver.stage.model.prepare(Instrumentation::Plain)?;
        self.driver.stage.model.synchronize()
    }

    fn call(&mut self) -> Result<Timing> {
        let model = &mut self.driver.stage.model;
        let timing = self.timer.time(|| model.launch().and_then(|()| model.synchronize()))?;
        model.finish().and_then(|_| self.idle()).map(|()| timing)
    }

    fn idle(&mut self) -> Result<()> {
        (self.driver.stage.heartbeat)()
    }
}

struct OnAThread {
    caller: Box<dyn Caller + Send>,
    timer: Timer,
    /// The number of the call that it is in, among those of all the callers.
    in_call: Arc<AtomicU64>,
    calls: Arc<AtomicU64>,
}

impl Member for OnAThread {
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

struct Thread {
    jobs: Sender<Job>,
    in_call: Arc<AtomicU64>,
}

pub struct CallerPool {
    /// Empty for one caller.
    threads: Vec<Thread>,
    /// The CPU time of each job that has ended.
    done: Receiver<Result<Nanos>>,
    timer: Timer,
    /// Whether a runtime's pool or an accelerator does the work.
    has_pool: bool,
}

fn with_cpu_time(job: &Job, member: &mut dyn Member) -> Result<Nanos> {
    let before = thread_cpu_time();
    job(member).map(|()| thread_cpu_time() - before)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A caller holds a ticket at all times, from before its thread wakes, so that no wait for a CPU falls between two requests.
fn take_requests(
    member: &mut dyn Member,
    first: Option<Ticket>,
    dispatcher: &Mutex<Dispatcher>,
    schedule: &InputSchedule,
    epoch: Instant,
) -> Result<()> {
    let (mut next, mut free) = (first, Duration::ZERO);
    while let Some(ticket) = next {
        let input = schedule.read(ticket.input_ticket);
        member.prepare(input, ticket.number + 1)?;
        while let Some(wait) = ticket.arrival.and_then(|arrival| arrival.checked_sub(epoch.elapsed())) {
            std::thread::sleep(wait.min(HEARTBEAT));
            member.idle()?;
        }
        let (start, call) = (epoch.elapsed(), member.call()?);
        let (end, mut dispatcher) = (start + call.wall.duration(), lock(dispatcher));
        dispatcher.record(&ticket, [std::mem::replace(&mut free, end), start], Timing { input, ..call });
        next = dispatcher.take(epoch.elapsed());
    }
    Ok(())
}

impl CallerPool {
    pub fn new(driver: &mut InputDriver, count: usize, threads: usize, accounts: ThreadAccounts) -> Result<Self> {
        let model = &mut driver.stage.model;
        ensure!(
            count == 1 || !model.is_asynchronous(),
            "on an accelerator, waiting for one caller's work waits for the others' too; set concurrency = 1"
        );
        let ((report, done), calls) = (mpsc::channel(), Arc::new(AtomicU64::new(0)));
        let start = |caller| {
            let ((jobs, given), in_call) = (mpsc::channel::<Job>(), Arc::new(AtomicU64::new(NO_CALL)));
            let (report, calls, own_call) = (report.clone(), Arc::clone(&calls), Arc::clone(&in_call));
            let work = move || {
                let mut member =
                    OnAThread { caller, timer: Timer::new(Threading::Single, accounts), in_call: own_call, calls };
                let serve = || given.into_iter().try_for_each(|job| report.send(with_cpu_time(&job, &mut member)));
                // The other callers would wait for its request for ever. The harness reports what the panic printed.
                catch_unwind(AssertUnwindSafe(serve)).unwrap_or_else(|_| std::process::abort())
            };
            // As much as the main thread has, for code that recurses.
            std::thread::Builder::new().stack_size(8 << 20).spawn(work).context("cannot start a caller")?;
            Ok(Thread { jobs, in_call })
        };
        let callers = if count > 1 { model.callers(count)? } else { Vec::new() };
        let has_pool = Threading::of(&**model, threads) == Threading::Pool;
        let threads = callers.into_iter().map(start).collect::<Result<_>>()?;
        Ok(Self { threads, done, timer: Timer::new(Threading::Single, accounts), has_pool })
    }

    pub fn count(&self) -> usize {
        self.threads.len().max(1)
    }

    /// Returns the callers' CPU time.
    fn each(&self, driver: &mut InputDriver, job: Job) -> Result<Nanos> {
        if self.threads.is_empty() {
            return with_cpu_time(&job, &mut Alone { driver, timer: &self.timer });
        }
        self.threads.iter().for_each(|thread| _ = thread.jobs.send(Arc::clone(&job)));
        (0..self.threads.len())
            .map(|_| self.wait_for_one(&mut driver.stage.heartbeat)?)
            .collect::<Vec<_>>()
            .into_iter()
            .sum()
    }

    /// The `timeout` is for one call, so there is no sign of life while the oldest goes on.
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
        let job = move |member: &mut dyn Member| {
            shapes.iter().try_for_each(|variant| {
                member.prepare(InputChoice { variant: *variant, step: 0 }, 0).and_then(|()| member.call()).map(drop)
            })
        };
        self.each(driver, Arc::new(job)).map(drop)
    }

    pub fn serve(&self, driver: &mut InputDriver, traffic: Traffic) -> Result<ServedRound> {
        let dispatcher = Arc::new(Mutex::new(Dispatcher::new(
            traffic,
            self.count(),
            self.has_pool || self.count() > allowed_cpus(),
        )));
        let first: Mutex<VecDeque<Ticket>> =
            Mutex::new((0..self.count()).filter_map(|_| lock(&dispatcher).take(Duration::ZERO)).collect());
        let (shared, schedule, epoch) = (Arc::clone(&dispatcher), driver.schedule.clone(), Instant::now());
        let job = move |member: &mut dyn Member| {
            let first = lock(&first).pop_front();
            take_requests(member, first, &shared, &schedule, epoch).inspect_err(|_| lock(&shared).abandon())
        };
        let others = || process_cpu_time() - if self.threads.is_empty() { Nanos::ZERO } else { thread_cpu_time() };
        let (before, of_callers) = (others(), self.each(driver, Arc::new(job))?);
        let has_helpers =
            self.has_pool || others() - before - of_callers > (of_callers * IDLE_HELPERS).max(Nanos::micros(1000.0));
        Ok(lock(&dispatcher).shift(has_helpers))
    }
}
