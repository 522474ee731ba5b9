//! The main loop of a worker. It greets the controller, takes its one job, and then answers requests until the channel
//! closes.
//!
//! Every entry point of the harness calls [`serve_if_asked`] first, since a worker is the same executable started
//! again.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use anyhow::{Result, bail};
use serde::Serialize;

use super::forks::{Forked, end_with_parent};
use super::loaded_model::LoadedModel;
use super::{footprint, forks};
use crate::backend::{Backends, Instrumentation, LoadError, Work, describe_error, print_panics_without_cpp_frames};
use crate::profile::allowed_cpus;
use crate::protocol;
use crate::protocol::{
    HEARTBEAT, Job, Loaded, MemoryRequest, PerSide, Reply, Request, RunOptions, Runner, WORKER_VARIABLE, interleave,
    receive, send,
};
use crate::system::{cpu_usage, heap_layout, malloc, process};

/// Serves the controller if this process is a worker, and returns its exit status. In any other process it returns
/// `None`.
pub fn serve_if_asked(backends: &Backends) -> Option<i32> {
    let harness: i32 = std::env::var(WORKER_VARIABLE).ok()?.parse().ok()?;
    print_panics_without_cpp_frames();
    Some(match end_with_parent(harness).and_then(|()| serve(backends)) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("{}", describe_error(&error));
            1
        }
    })
}

/// Makes copies of this process for as long as it is asked to. Whichever process gets a job returns with it.
fn await_job(backends: &Backends, mut channel: UnixStream) -> Result<(UnixStream, Box<Job>, Option<MemoryRequest>)> {
    protocol::check_greeting("harness", &protocol::exchange_greetings(&mut channel)?)?;
    loop {
        match receive(&mut channel)? {
            Request::Load(job) => return Ok((channel, job, None)),
            Request::MeasureMemory(job, wanted) => return Ok((channel, job, Some(wanted))),
            Request::Fork { layout, scratch, imports } => {
                let scratch = scratch.as_deref();
                let fork_process =
                    || backends.fork_interpreter(scratch, &imports).unwrap_or_else(|| Ok(process::fork(scratch)?));
                match forks::fork(&channel, layout, fork_process)? {
                    Forked::Original(copy) => reply(&channel, copy)?,
                    Forked::Copy(own) => {
                        drop(channel);
                        return await_job(backends, own);
                    }
                }
            }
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
    let (ref channel, job, memory_request) = await_job(backends, channel)?;
    if let Some(wanted) = memory_request {
        return reply_to_a_job(
            channel,
            footprint::measure_memory(backends, &job.model, &job.setup, wanted, heartbeat(channel)?),
        );
    }
    let (mut side, loaded) = match load(&job, backends, channel) {
        Ok(started) => started,
        Err(error) => return reply_to_a_job::<()>(channel, Err(error)),
    };
    reply(channel, Ok(loaded))?;
    let epoch = Instant::now();
    while let Ok(request) = receive(&mut &*channel) {
        match request {
            Request::Load(_) | Request::MeasureMemory(..) | Request::Fork { .. } | Request::Reap(_) => {
                bail!("a worker takes one job")
            }
            Request::Inspect(variant) => reply(channel, side.inspect(variant)),
            Request::Evaluate(variant, inputs) => reply(channel, side.driver.evaluate(variant, inputs)),
            Request::WarmUp(wanted) => reply(channel, side.warm_up(&wanted)),
            Request::KeepHeap(bytes) => reply(channel, Ok(heap_layout::keep_heap(bytes, job.setup.allocator))),
            Request::ConnectTimeSlicer => {
                reply(channel, Ok(side.connect_time_slicer(protocol::receive_file(channel)?)))
            }
            Request::Sample(order, round) => {
                reply(channel, interleave(PerSide::alone(&mut side), &order, round, &|| epoch.elapsed()))
            }
            Request::Serve(traffic) => reply(channel, side.serve(traffic)),
            Request::Run(instrumentation, options) => reply(channel, side.run(instrumentation, options)),
            Request::TimeWorkload => reply(channel, side.time_workload()),
            Request::PartNames => reply(channel, side.part_names()),
            Request::Details => reply(channel, side.details()),
            Request::CpuTime => reply(channel, Ok(cpu_usage::process_cpu_time())),
        }?;
    }
    Ok(())
}

fn reply<T: Serialize>(channel: &UnixStream, result: Result<T>) -> Result<()> {
    reply_to_a_job(channel, result.map_err(LoadError::Failed))
}

/// Only a job starts a back end, and so only a job can find that the machine lacks the device.
fn reply_to_a_job<T: Serialize>(mut channel: &UnixStream, result: Result<T, LoadError>) -> Result<()> {
    process::flush_output();
    let reply = match result {
        Ok(value) => Reply::Done(value),
        Err(LoadError::Unavailable(reason)) => Reply::Unavailable(reason),
        Err(LoadError::Failed(error)) => Reply::Failed(describe_error(&error)),
    };
    Ok(send(&mut channel, &reply)?)
}

fn say_alive(mut channel: &UnixStream) -> Result<()> {
    Ok(send(&mut channel, &Reply::<()>::Alive)?)
}

/// Returns a function that tells the controller that the worker is alive, unless it has just done so.
fn heartbeat(channel: &UnixStream) -> Result<Work> {
    let channel = channel.try_clone()?;
    let mut last_beat = Instant::now();
    Ok(Box::new(move || match last_beat.elapsed() >= HEARTBEAT {
        true => say_alive(&channel).inspect(|()| last_beat = Instant::now()),
        false => Ok(()),
    }))
}

/// Starts the back end and loads the job's model.
fn load(job: &Job, backends: &Backends, channel: &UnixStream) -> Result<(LoadedModel, Loaded), LoadError> {
    let allocator = malloc::use_allocator(job.setup.allocator);
    let runtime = backends.start(&job.model, &job.setup)?;
    let start = Instant::now();
    let model = runtime.load(&job.model)?;
    let load = start.elapsed().into();
    say_alive(channel)?;

    let threads = job.setup.thread_count();
    let cpus = allowed_cpus();
    let too_many = (threads > cpus).then(|| {
        format!("`threads` is {threads}, but the CPU quota allows {cpus}: they will wait for each other. Use threads = \"all\"")
    });

    let (workload, run_workload) = runtime.calibration_workload()?;
    let mut side =
        LoadedModel::new(model, &job.setup, (run_workload, workload.threads.unwrap_or(1)), heartbeat(channel)?)?;
    let first_run = job.time_first_run.then(|| side.run(Instrumentation::Plain, RunOptions::default())).transpose()?;
    let loaded = Loaded {
        device: runtime.device().to_owned(),
        threads,
        threading: side.threading,
        allocator,
        workload,
        load,
        first_run: first_run.map(|timing| timing.time),
        accounts: side.accounts,
        found_contents: side.driver.runner.model.found_contents(),
        first_with_same_shapes: side.driver.alike.clone(),
        warnings: too_many.into_iter().chain(runtime.warnings()).collect(),
    };
    Ok((side, loaded))
}
