//! The worker: the test binary started again, to load one job and run it on request.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::protocol::{Inspections, Job, Loaded, Reply, Request, receive, send};
use super::sampler::Sampler;
use crate::runtime::{Model, Probe, Runtime, RustModels, Unavailable};

/// Set, to the harness's process id, in a worker.
pub const VARIABLE: &str = "LATENCY_BUDGET_WORKER";
/// The least time between two signs of life.
pub const HEARTBEAT: Duration = Duration::from_millis(250);

/// Serves the harness if this process is a worker, and returns its exit status.
pub fn serve_if_asked(models: &RustModels) -> Option<i32> {
    let harness: i32 = std::env::var(VARIABLE).ok()?.parse().ok()?;
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    // The harness may have died before that took effect.
    if rustix::process::getppid().is_none_or(|parent| parent.as_raw_nonzero().get() != harness) {
        return Some(1);
    }
    Some(match serve(models) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("{error:#}");
            1
        }
    })
}

fn serve(models: &RustModels) -> Result<()> {
    // The channel is on standard input, where nothing that a model prints can corrupt it.
    let channel = &UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    // A process that the model starts would otherwise hold it open, and a crash would look like a hang.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let Request::Load(job) = receive(&mut &*channel)? else { bail!("the first request must be a job") };
    let (mut sampler, loaded) = match load(&job, models, channel) {
        Ok(started) => started,
        Err(error) => return reply::<()>(channel, Err(error)),
    };
    reply(channel, Ok(loaded))?;
    while let Ok(request) = receive(&mut &*channel) {
        match request {
            Request::Load(_) => bail!("a worker takes one job"),
            Request::Inspect => reply(channel, inspect(&mut sampler, channel)),
            Request::WarmUp(lanes, runs) => reply(channel, sampler.warm_up(lanes, runs)),
            Request::Sample(round) => reply(channel, sampler.sample(round)),
            Request::Details => reply(channel, sampler.details()),
        }?;
    }
    Ok(())
}

fn reply<T: Serialize>(mut channel: &UnixStream, result: Result<T>) -> Result<()> {
    crate::runtime::process::flush_output();
    let reply = match result {
        Ok(value) => Reply::Done(value),
        Err(error) if error.is::<Unavailable>() => Reply::Unavailable(error.to_string()),
        Err(error) => Reply::Failed(crate::runtime::explain(&error)),
    };
    Ok(send(&mut channel, &reply)?)
}

fn say_alive(mut channel: &UnixStream) -> Result<()> {
    Ok(send(&mut channel, &Reply::<()>::Alive)?)
}

fn load<'a>(job: &Job, rust_models: &RustModels, channel: &'a UnixStream) -> Result<(Sampler<'a>, Loaded)> {
    let runtime = Runtime::start(&job.setup)?;
    let load_baseline = || {
        let baseline = job.baseline.as_ref().map(|source| runtime.load(source, rust_models));
        say_alive(channel).map(|()| baseline)
    };
    let baseline_first = job.baseline.is_some() && job.ordinal % 2 == 1;
    let early = if baseline_first { load_baseline()? } else { None };
    let start = Instant::now();
    let model = runtime.load(&job.model, rust_models)?;
    let mut loaded = Loaded {
        device: runtime.device_name().to_owned(),
        threads: runtime.threads,
        allocator: runtime.allocator,
        load: start.elapsed().as_nanos() as f64,
        warnings: runtime.warnings.clone(),
        ..Loaded::default()
    };
    say_alive(channel)?;

    let mut models: Vec<Box<dyn Model>> = vec![Box::new(model)];
    match if baseline_first { early } else { load_baseline()? } {
        Some(Ok(baseline)) => models.push(Box::new(baseline)),
        Some(Err(error)) => loaded.baseline_error = Some(crate::runtime::explain(&error)),
        None => {}
    }
    let mut last_beat = Instant::now();
    let heartbeat = move || match last_beat.elapsed() >= HEARTBEAT {
        true => say_alive(channel).inspect(|()| last_beat = Instant::now()),
        false => Ok(()),
    };
    let mut sampler =
        Sampler::new(models, runtime.threads, job.ordinal, Box::new(runtime.reference()?), Box::new(heartbeat));
    if job.timed && !baseline_first {
        loaded.first_run = Some(sampler.run(0, Probe::Plain)?.time);
    }
    Ok((sampler, loaded))
}

fn inspect(sampler: &mut Sampler, channel: &UnixStream) -> Result<Inspections> {
    let model = sampler.model(0).context("no model")?.inspect()?;
    say_alive(channel)?;
    let baseline = sampler.model(1).map(|baseline| baseline.inspect().context("the baseline")).transpose()?;
    Ok(Inspections { model, baseline })
}
