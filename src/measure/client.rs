//! Starts workers, and turns every way in which one can end into an error that names the cause.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;

use super::interleave::{Handover, Rota, Runner};
use super::neighbours::{self, CpuAccounts};
use super::protocol::{self, Job, Reply, Request, receive, send};
use super::readings::{Batch, Details, Lanes, Loaded, PartNames, Timing, WarmedUp};
use super::{Launcher, Side, Worker, worker};
use crate::backend::{Probe, Unavailable, process, routine};
use crate::model::{Arguments, Evaluation, Inspection};
use crate::quantity::Nanos;
use crate::stats::Round;

const OUTPUT_KEPT: usize = 2000;

/// Real workers, on this machine.
pub struct Processes {
    epoch: Instant,
}

impl Default for Processes {
    fn default() -> Self {
        Self { epoch: Instant::now() }
    }
}

impl Launcher for Processes {
    fn start(&self, side: &Side, timeout: Duration) -> Result<Box<dyn Worker>> {
        Ok(Box::new(WorkerProcess::spawn(side, timeout).context("cannot start a worker process")?))
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn throttled(&self) -> Nanos {
        neighbours::throttled()
    }

    fn cpu_accounts(&self) -> Option<CpuAccounts> {
        CpuAccounts::read(self.now())
    }
}

struct WorkerProcess {
    side: Side,
    child: Child,
    ended: bool,
    stops_when_idle: bool,
    channel: UnixStream,
    timeout: Duration,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// A runtime may unpack packages into the temporary folder, and a killed worker cannot tidy up.
    _scratch: Option<tempfile::TempDir>,
}

impl WorkerProcess {
    fn spawn(side: &Side, timeout: Duration) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        channel.set_read_timeout(Some(timeout + worker::HEARTBEAT))?;
        let (mut reader, writer) = io::pipe()?;
        let scratch = tempfile::Builder::new().prefix("latency-budget-").tempdir().ok();
        let mut command = side.executable.command();
        if side.fixed_addresses {
            process::fix_addresses(&mut command);
        }
        let child = command
            // A program that measures may need its arguments to get as far as the harness.
            .args(std::env::args_os().skip(1))
            .env(worker::VARIABLE, std::process::id().to_string())
            .envs(scratch.as_ref().map(|folder| ("TMPDIR", folder.path())))
            .envs(routine::environment(&side.model, &side.setup))
            .stdin(OwnedFd::from(theirs))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            // Ctrl-C is the harness's to handle.
            .process_group(0)
            .spawn()?;
        // It holds the worker's ends of the channel and the pipe, which must close when the worker ends.
        drop(command);
        let output = Arc::new(Mutex::new(VecDeque::new()));
        let kept = Arc::clone(&output);
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let (Ok(length @ 1..), Ok(mut kept)) = (reader.read(&mut chunk), kept.lock()) {
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(OUTPUT_KEPT);
                kept.drain(..excess);
            }
        });
        Ok(Self {
            side: side.clone(),
            child,
            ended: false,
            stops_when_idle: false,
            channel,
            timeout,
            output,
            _scratch: scratch,
        })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.signal_if_stopping(Signal::CONT);
        let answer = self.converse(request);
        self.signal_if_stopping(Signal::STOP);
        answer
    }

    fn signal_if_stopping(&self, signal: Signal) {
        if self.stops_when_idle && !self.ended {
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }

    fn converse<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let activity = if matches!(request, Request::Load(_)) {
            "loading or first running the model"
        } else {
            "running the model"
        };
        send(&mut self.channel, request).map_err(|error| self.lost(&error, activity))?;
        loop {
            match receive(&mut self.channel).map_err(|error| self.lost(&error, activity))? {
                Reply::Alive => {}
                Reply::Done(value) => return Ok(value),
                Reply::Failed(message) => bail!(message),
                Reply::Unavailable(reason) => bail!(Unavailable(reason)),
            }
        }
    }

    fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        // Also after a crash, for whatever the model started. Until `wait`, no other group can have this id.
        if !std::mem::replace(&mut self.ended, true) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        self.child.wait()
    }

    fn lost(&mut self, error: &io::Error, activity: &str) -> anyhow::Error {
        let status = self.end();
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
        // Its last words may still be in the pipe. The reader lets go of `output` when it has them.
        let patience = Instant::now() + Duration::from_secs(1);
        while Arc::strong_count(&self.output) > 1 && Instant::now() < patience {
            std::thread::sleep(Duration::from_millis(2));
        }
        match self.printed() {
            printed if printed.is_empty() => anyhow!("the worker {cause} while {activity}"),
            printed => anyhow!("the worker {cause} while {activity}. It printed:\n{printed}"),
        }
    }
}

impl Runner for WorkerProcess {
    fn run(&mut self, probe: Probe, handover: Handover) -> Result<Timing> {
        self.ask(&Request::Run(probe, handover))
    }

    fn time_workload(&mut self) -> Result<Nanos> {
        self.ask(&Request::TimeWorkload)
    }

    fn part_names(&mut self) -> Result<PartNames> {
        self.ask(&Request::PartNames)
    }
}

impl Worker for WorkerProcess {
    fn greet(&mut self) -> Result<()> {
        let greeting = protocol::exchange_greetings(&mut self.channel);
        protocol::check_greeting("worker", &greeting.map_err(|error| self.lost(&error, "starting"))?)
    }

    fn load(&mut self, time_first_run: bool) -> Result<Loaded> {
        let job = Job { model: self.side.model.clone(), setup: self.side.setup.clone(), time_first_run };
        self.ask(&Request::Load(Box::new(job)))
    }

    fn inspect(&mut self) -> Result<Inspection> {
        self.ask(&Request::Inspect)
    }

    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation> {
        self.ask(&Request::Evaluate(inputs))
    }

    fn warm_up(&mut self, lanes: Lanes, runs: Option<usize>) -> Result<WarmedUp> {
        self.ask(&Request::WarmUp(lanes, runs))
    }

    fn sample(&mut self, rota: &Rota, round: Round) -> Result<Batch> {
        self.ask(&Request::Sample(rota.clone(), round))
    }

    fn details(&mut self) -> Result<Details> {
        self.ask(&Request::Details)
    }

    fn cpu_time(&mut self) -> Result<Nanos> {
        self.ask(&Request::CpuTime)
    }

    fn stop_when_idle(&mut self) {
        self.stops_when_idle = true;
        self.signal_if_stopping(Signal::STOP);
    }

    fn printed(&self) -> String {
        let bytes: Vec<u8> = self.output.lock().map(|kept| kept.iter().copied().collect()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim().to_owned()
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
        let side = Side { executable, model, setup: Settings::default().setup, fixed_addresses };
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
