//! The worker: a test binary started again, to load one side and run it on request.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::footprint::{self, Weighing};
use super::forks::{self, Forked};
use super::interleave::{Handover, Runner, interleave};
use super::layout;
use super::local::LocalSide;
use super::protocol::{self, Job, Reply, Request, receive, send};
use super::readings::Loaded;
use crate::backend::{Backends, Instrumentation, Unavailable, Work, describe_error, print_panics_without_cpp_frames};
use crate::profile::allowed_cpus;
use crate::system::process;

/// Set, to the harness's process id, in a worker.
pub const VARIABLE: &str = "LATENCY_BUDGET_WORKER";
/// The least time between two signs of life.
pub const HEARTBEAT: Duration = Duration::from_millis(250);

/// Serves the harness if this process is a worker, and returns its exit status.
pub fn serve_if_asked(backends: &Backends) -> Option<i32> {
    let harness: i32 = std::env::var(VARIABLE).ok()?.parse().ok()?;
    print_panics_without_cpp_frames();
    Some(match end_with_parent(harness).and_then(|()| serve(backends)) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("{}", describe_error(&error));
            1
        }
    })
}

pub(super) fn end_with_parent(parent: i32) -> Result<()> {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    // It may have died before that took effect.
    ensure!(rustix::process::getppid().is_some_and(|it| it.as_raw_nonzero().get() == parent), "the harness has gone");
    Ok(())
}

/// Makes copies of this process for as long as it is asked to. Whichever gets a job returns with it.
fn await_job(mut channel: UnixStream) -> Result<(UnixStream, Box<Job>, Option<Weighing>)> {
    protocol::check_greeting("harness", &protocol::exchange_greetings(&mut channel)?)?;
    loop {
        match receive(&mut channel)? {
            Request::Load(job) => return Ok((channel, job, None)),
            Request::Weigh(job, wanted) => return Ok((channel, job, Some(wanted))),
            Request::Fork { layout, scratch } => match forks::fork(&channel, layout, scratch.as_deref())? {
                Forked::Original(copy) => reply(&channel, copy)?,
                Forked::Copy(own) => {
                    drop(channel);
                    return await_job(own);
                }
            },
            Request::Reap(copy) => reply(&channel, forks::reap(copy))?,
            _ => bail!("the first request must be a job"),
        }
    }
}

fn serve(backends: &Backends) -> Result<()> {
    // The channel is on standard input, where nothing that a model prints can corrupt it.
    let channel = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    // A process that the model starts would otherwise hold it open, and a crash would look like a hang.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let (ref channel, job, weighing) = await_job(channel)?;
    if let Some(wanted) = weighing {
        return reply(channel, footprint::weigh(backends, &job.model, &job.setup, wanted, heartbeat(channel)?));
    }
    let (mut side, loaded) = match load(&job, backends, channel) {
        Ok(started) => started,
        Err(error) => return reply::<()>(channel, Err(error)),
    };
    reply(channel, Ok(loaded))?;
    let epoch = Instant::now();
    while let Ok(request) = receive(&mut &*channel) {
        match request {
            Request::Load(_) | Request::Weigh(..) | Request::Fork { .. } | Request::Reap(_) => {
                bail!("a worker takes one job")
            }
            Request::Inspect(variant) => reply(channel, side.inspect(variant)),
            Request::Evaluate(variant, inputs) => reply(channel, side.driver.evaluate(variant, inputs)),
            Request::WarmUp(wanted) => reply(channel, side.warm_up(&wanted)),
            Request::KeepHeap(bytes) => reply(channel, Ok(layout::keep_heap(bytes, job.setup.allocator))),
            Request::TakeBaton => reply(channel, Ok(side.take_baton(protocol::receive_file(channel)?))),
            Request::Sample(rota, round) => {
                reply(channel, interleave(&mut [&mut side], &rota, round, &|| epoch.elapsed()))
            }
            Request::Serve(traffic) => reply(channel, side.serve(traffic)),
            Request::Run(probe, handover) => reply(channel, side.run(probe, handover)),
            Request::TimeWorkload => reply(channel, side.time_workload()),
            Request::PartNames => reply(channel, side.part_names()),
            Request::Details => reply(channel, side.details()),
            Request::CpuTime => reply(channel, Ok(process::process_cpu_time())),
        }?;
    }
    Ok(())
}

fn reply<T: Serialize>(mut channel: &UnixStream, result: Result<T>) -> Result<()> {
    process::flush_output();
    let reply = match result {
        Ok(value) => Reply::Done(value),
        Err(error) if error.is::<Unavailable>() => Reply::Unavailable(error.to_string()),
        Err(error) => Reply::Failed(describe_error(&error)),
    };
    Ok(send(&mut channel, &reply)?)
}

fn say_alive(mut channel: &UnixStream) -> Result<()> {
    Ok(send(&mut channel, &Reply::<()>::Alive)?)
}

fn heartbeat(channel: &UnixStream) -> Result<Work> {
    let (channel, mut last_beat) = (channel.try_clone()?, Instant::now());
    Ok(Box::new(move || match last_beat.elapsed() >= HEARTBEAT {
        true => say_alive(&channel).inspect(|()| last_beat = Instant::now()),
        false => Ok(()),
    }))
}

fn load(job: &Job, backends: &Backends, channel: &UnixStream) -> Result<(LocalSide, Loaded)> {
    let allocator = process::use_allocator(job.setup.allocator);
    let runtime = backends.start(&job.model, &job.setup)?;
    let start = Instant::now();
    let model = runtime.load(&job.model)?;
    let load = start.elapsed().into();
    say_alive(channel)?;

    let (threads, cpus) = (job.setup.thread_count(), allowed_cpus());
    let too_many = (threads > cpus).then(|| {
        format!("`threads` is {threads}, but the CPU quota allows {cpus}: they will wait for each other. Use threads = \"all\"")
    });

    let (workload, run_workload) = runtime.workload()?;
    let mut side =
        LocalSide::new(model, &job.setup, (run_workload, workload.threads.unwrap_or(1)), heartbeat(channel)?)?;
    let first_run = job.time_first_run.then(|| side.run(Instrumentation::Plain, Handover::default())).transpose()?;
    let loaded = Loaded {
        device: runtime.device().to_owned(),
        threads,
        threading: side.threading,
        allocator,
        workload,
        load,
        first_run: first_run.map(|timing| timing.time),
        accounts: side.accounts,
        found_contents: side.driver.stage.model.found_contents(),
        alike: side.driver.alike.clone(),
        warnings: too_many.into_iter().chain(runtime.warnings()).collect(),
    };
    Ok((side, loaded))
}
