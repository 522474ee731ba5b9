//! The controller's end of one real worker process. It sends requests and waits for their replies.
//!
//! A worker can crash, hang, be killed or send nonsense. Each of those becomes an error that names the cause, says what
//! the worker was doing, and shows the end of what it printed.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;

use super::printed_output::PrintedOutput;
use super::spec::WorkerSpec;
use super::traits::Worker;
use crate::backend::{Instrumentation, LoadError, NO_TELEMETRY};
use crate::model::{Arguments, Evaluation, Inspection};
use crate::protocol;
use crate::protocol::{
    Batch, Details, Footprint, HEARTBEAT, Job, Loaded, MemoryRequest, PartNames, Reply, Request, RunOptions, RunOrder,
    Runner, ServedRound, Timing, Traffic, WORKER_VARIABLE, WarmUp, WarmedUp, receive, send,
};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::process;

/// The controller waits at most this long for a worker to obey the signal that stops it.
const PATIENCE_WITH_A_STOP: Duration = Duration::from_millis(20);

/// A worker with no job, which other workers are forked from.
pub type Original = Rc<RefCell<WorkerProcess>>;

/// The process that must wait for a worker's end.
enum Parent {
    ThisProcess(Child),
    Original(Original),
}

/// A running worker. Dropping it kills the worker and whatever that has started.
pub struct WorkerProcess {
    side: WorkerSpec,
    id: Pid,
    parent: Parent,
    ended: bool,
    stops_when_idle: bool,
    /// Errors use these words for what the worker was last asked to do.
    activity: &'static str,
    channel: UnixStream,
    timeout: Duration,
    output: Arc<PrintedOutput>,
    /// A runtime may unpack packages into the temporary folder, and a killed worker cannot tidy up.
    _scratch: Option<tempfile::TempDir>,
}

fn scratch_folder() -> Option<tempfile::TempDir> {
    tempfile::Builder::new().prefix("latency-budget-").tempdir().ok()
}

impl WorkerProcess {
    /// Starts the side's executable as a worker.
    pub fn spawn(side: &WorkerSpec, timeout: Duration) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        let (reader, writer) = io::pipe()?;
        let scratch = scratch_folder();
        let mut command = side.executable.command();
        if side.fixed_addresses {
            process::fix_addresses(&mut command);
        }
        let child = command
            // A program that measures may need its arguments to get as far as the harness.
            .args(std::env::args_os().skip(1))
            .env(WORKER_VARIABLE, std::process::id().to_string())
            .envs([NO_TELEMETRY])
            .envs(scratch.as_ref().map(|folder| ("TMPDIR", folder.path())))
            .envs(side.environment())
            .stdin(OwnedFd::from(theirs))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            // Only the controller is to get Ctrl-C.
            .process_group(0)
            .spawn()?;
        // The command holds the worker's ends of the channel and the pipe, which must close when the worker ends.
        drop(command);
        Self::new(side, (Pid::from_child(&child), Parent::ThisProcess(child)), channel, timeout, reader, scratch)
    }

    pub fn can_be_copied_for(&self, side: &WorkerSpec) -> bool {
        !self.ended && self.side.starts_like(side)
    }

    /// Has `original` make a copy of itself, which becomes the worker.
    pub fn fork(original: &Original, side: &WorkerSpec, timeout: Duration, layout: u64) -> Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        let (reader, writer) = io::pipe()?;
        let scratch = scratch_folder();
        let request = Request::Fork {
            layout,
            scratch: scratch.as_ref().map(|folder| folder.path().to_owned()),
            imports: side.imports.to_vec(),
        };
        let id = original.borrow_mut().ask_with(&request, &[theirs.as_fd(), writer.as_fd()])?;
        let id = Pid::from_raw(id).context("the copy has no id")?;
        Ok(Self::new(side, (id, Parent::Original(Rc::clone(original))), channel, timeout, reader, scratch)?)
    }

    fn new(
        side: &WorkerSpec,
        (id, parent): (Pid, Parent),
        channel: UnixStream,
        timeout: Duration,
        output: io::PipeReader,
        scratch: Option<tempfile::TempDir>,
    ) -> io::Result<Self> {
        let worker = Self {
            side: side.clone(),
            id,
            parent,
            ended: false,
            stops_when_idle: false,
            activity: "starting",
            channel,
            timeout,
            output: PrintedOutput::collect(output),
            _scratch: scratch,
        };
        worker.channel.set_read_timeout(Some(timeout + HEARTBEAT)).map(|()| worker)
    }

    fn job(&self, time_first_run: bool) -> Box<Job> {
        Box::new(Job { model: self.side.model.clone(), setup: self.side.setup.clone(), time_first_run })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.ask_with(request, &[])
    }

    fn ask_with<T: DeserializeOwned>(&mut self, request: &Request, files: &[BorrowedFd]) -> Result<T> {
        self.tell(request, files)?;
        self.answer()
    }

    fn signal_if_stopping(&self, signal: Signal) {
        if self.stops_when_idle && !self.ended {
            let _ = kill_process_group(self.id, signal);
        }
    }

    /// Stops the worker, if it is to be stopped when idle, and waits for that. Its threads spin on until one of them
    /// has had a CPU to take the signal, and the other side's threads would deny it one.
    fn stop_if_asked(&self) {
        self.signal_if_stopping(Signal::STOP);
        let is_running = || {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id.as_raw_nonzero())).unwrap_or_default();
            stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'S']))
        };
        let patience = Instant::now() + PATIENCE_WITH_A_STOP;
        while self.stops_when_idle && is_running() && Instant::now() < patience {
            std::thread::sleep(Duration::from_micros(20));
        }
    }

    /// Sends a request, and does not wait for the reply.
    fn tell(&mut self, request: &Request, files: &[BorrowedFd]) -> Result<()> {
        let is_sliced = matches!(request, Request::Run(_, RunOptions { slices: Some(_), .. }));
        self.activity = match request {
            Request::Fork { .. } | Request::Reap(_) => "starting",
            Request::Load(_) | Request::MeasureMemory(..) => "loading or first running the model",
            _ if is_sliced => "running the model in turns with the other side",
            _ => "running the model",
        };
        // A sliced run's answer waits for both sides' runs.
        self.channel.set_read_timeout(Some(self.timeout * if is_sliced { 3 } else { 1 } + HEARTBEAT))?;
        self.signal_if_stopping(Signal::CONT);
        let sent = send(&mut self.channel, request);
        let sent = sent.and_then(|()| files.iter().try_for_each(|file| protocol::send_file(&self.channel, *file)));
        sent.map_err(|error| self.lost(&error))
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(self.answer_to_a_job()?)
    }

    /// Only a worker that starts a back end can find that the machine lacks the device.
    fn answer_to_a_job<T: DeserializeOwned>(&mut self) -> Result<T, LoadError> {
        let answer = loop {
            match receive(&mut self.channel).map_err(|error| self.lost(&error))? {
                Reply::Alive => {}
                Reply::Done(value) => break Ok(value),
                Reply::Failed(message) => break Err(LoadError::Failed(anyhow!(message))),
                Reply::Unavailable(reason) => break Err(LoadError::Unavailable(reason)),
            }
        };
        self.stop_if_asked();
        answer
    }

    /// Kills the worker and its process group, and returns its status.
    fn end(&mut self) -> Result<ExitStatus> {
        ensure!(!std::mem::replace(&mut self.ended, true), "it had ended");
        // This is done after a crash too, to end whatever the model started. Until the worker has been waited for, no
        // other group can have its id.
        let _ = kill_process_group(self.id, Signal::KILL);
        match &mut self.parent {
            Parent::ThisProcess(child) => Ok(child.wait()?),
            Parent::Original(original) => {
                original.borrow_mut().ask(&Request::Reap(self.id.as_raw_nonzero().get())).map(ExitStatus::from_raw)
            }
        }
    }

    /// Ends a worker whose channel has failed, and returns the error that says why.
    fn lost(&mut self, error: &io::Error) -> anyhow::Error {
        let status = self.end();
        let activity = self.activity;
        let cause = match (error.kind(), status.map(|status| (status.signal(), status))) {
            (io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, _) => {
                format!("was ended by the `timeout` of {}", Nanos::from(self.timeout))
            }
            (io::ErrorKind::InvalidData, _) => format!("sent a damaged message ({error})"),
            (_, Ok((Some(libc::SIGKILL), _))) => "was killed, from outside or for running out of memory,".to_owned(),
            (_, Ok((Some(_), status))) => format!("crashed with {status}"),
            (_, Ok((None, status))) => format!("ended with {status}"),
            (_, Err(error)) => format!("was lost ({error})"),
        };
        match self.printed() {
            printed if printed.is_empty() => anyhow!("the worker {cause} while {activity}"),
            printed => anyhow!("the worker {cause} while {activity}. It printed:\n{printed}"),
        }
    }
}

impl Runner for WorkerProcess {
    fn start_run(&mut self, instrumentation: Instrumentation, options: RunOptions) -> Result<()> {
        self.tell(&Request::Run(instrumentation, options), &[])
    }

    fn finish_run(&mut self) -> Result<Timing> {
        self.answer()
    }

    fn time_workload(&mut self) -> Result<Option<Nanos>> {
        self.ask(&Request::TimeWorkload)
    }

    fn part_names(&mut self) -> Result<PartNames> {
        self.ask(&Request::PartNames)
    }
}

impl Worker for WorkerProcess {
    fn greet(&mut self) -> Result<()> {
        let greeting = protocol::exchange_greetings(&mut self.channel);
        protocol::check_greeting("worker", &greeting.map_err(|error| self.lost(&error))?)
    }

    fn start_load(&mut self, time_first_run: bool) -> Result<()> {
        self.tell(&Request::Load(self.job(time_first_run)), &[])
    }

    fn finish_load(&mut self) -> Result<Loaded, LoadError> {
        self.answer_to_a_job()
    }

    fn measure_memory(&mut self, wanted: MemoryRequest) -> Result<Footprint, LoadError> {
        self.tell(&Request::MeasureMemory(self.job(false), wanted), &[])?;
        self.answer_to_a_job()
    }

    fn serve(&mut self, traffic: Traffic) -> Result<ServedRound> {
        self.ask(&Request::Serve(traffic))
    }

    fn inspect(&mut self, variant: usize) -> Result<Inspection> {
        self.ask(&Request::Inspect(variant))
    }

    fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation> {
        self.ask(&Request::Evaluate(variant, inputs))
    }

    fn start_warm_up(&mut self, wanted: WarmUp) -> Result<()> {
        self.tell(&Request::WarmUp(wanted), &[])
    }

    fn finish_warm_up(&mut self) -> Result<WarmedUp> {
        self.answer()
    }

    fn start_keeping_heap(&mut self, bytes: u64) -> Result<()> {
        self.tell(&Request::KeepHeap(bytes), &[])
    }

    fn finish_keeping_heap(&mut self) -> Result<bool> {
        self.answer()
    }

    fn connect_time_slicer(&mut self, socket: OwnedFd) -> Result<bool> {
        self.ask_with(&Request::ConnectTimeSlicer, &[socket.as_fd()])
    }

    fn sample(&mut self, order: &RunOrder, round: Round) -> Result<Batch> {
        self.ask(&Request::Sample(order.clone(), round))
    }

    fn start_details(&mut self) -> Result<()> {
        self.tell(&Request::Details, &[])
    }

    fn finish_details(&mut self) -> Result<Details> {
        self.answer()
    }

    fn cpu_time(&mut self) -> Result<Nanos> {
        self.ask(&Request::CpuTime)
    }

    fn stop_when_idle(&mut self) {
        self.stops_when_idle = true;
        self.stop_if_asked();
    }

    fn printed(&self) -> String {
        self.output.text()
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::executable::Executable;
    use crate::profile::{ModelSource, Settings};

    /// What becomes of greeting a worker that is this shell script.
    fn greeting_error(script: &str, fixed_addresses: bool) -> String {
        let folder = tempfile::tempdir().unwrap();
        // Written by another process, or a test that forks meanwhile would keep it open and unable to run.
        let write = format!("printf '#!/bin/sh\\n%s\\n' '{script}' >worker && chmod +x worker");
        assert!(Command::new("sh").args(["-c", &write]).current_dir(&folder).status().unwrap().success());
        let (executable, model) = (Executable::at(folder.path().join("worker")), ModelSource::Rust("m".into()));
        let side = WorkerSpec { fixed_addresses, ..WorkerSpec::new(executable, model, Settings::default().setup) };
        WorkerProcess::spawn(&side, Duration::from_secs(60)).unwrap().greet().unwrap_err().to_string()
    }

    #[test]
    fn a_worker_of_another_version_is_refused_before_it_is_asked_anything() {
        for (script, cause) in [
            ("echo latency-budget protocol 2 >&0; cat", "the worker speaks `latency-budget protocol 2`, not `"),
            ("echo no greeting; exit 1", "ended with exit status: 1 while starting. It printed:\nno greeting"),
        ] {
            let error = greeting_error(script, false);
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn workers_share_their_addresses_wherever_the_system_allows_it() {
        const STACK: &str = "grep stack /proc/self/maps";
        let asked_directly = || Command::new("setarch").args(["-R", "sh", "-c", STACK]).output().unwrap().stdout;
        let is_allowed = !asked_directly().is_empty() && asked_directly() == asked_directly();
        assert_eq!(greeting_error(STACK, true) == greeting_error(STACK, true), is_allowed);
    }
}
