//! Starts workers, and turns every way in which one can end into an error that names the cause.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;

use super::protocol::{Batch, Details, Inspections, Job, Lanes, Loaded, Reply, Request, WarmedUp, receive, send};
use super::{Launcher, Session, worker};
use crate::display;
use crate::runtime::Unavailable;
use crate::stats::Round;

const OUTPUT_KEPT: usize = 2000;

/// Launches this executable as the worker.
pub struct Processes {
    epoch: Instant,
}

impl Default for Processes {
    fn default() -> Self {
        Self { epoch: Instant::now() }
    }
}

impl Launcher for Processes {
    fn launch(&self, job: Job, timeout: Duration) -> Result<(Box<dyn Session>, Loaded)> {
        let mut worker = Worker::spawn(timeout).context("cannot start a worker process")?;
        let loaded = worker.ask(&Request::Load(Box::new(job)))?;
        Ok((Box::new(worker), loaded))
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }
}

struct Worker {
    child: Child,
    ended: bool,
    channel: UnixStream,
    timeout: Duration,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// libtorch unpacks packages into the temporary folder, and a killed worker cannot tidy up.
    _scratch: Option<tempfile::TempDir>,
}

impl Worker {
    fn spawn(timeout: Duration) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        channel.set_read_timeout(Some(timeout + worker::HEARTBEAT))?;
        let (mut reader, writer) = io::pipe()?;
        let scratch = tempfile::Builder::new().prefix("latency-budget-").tempdir().ok();
        let child = Command::new(std::env::current_exe()?)
            // A program that measures may need its arguments to get as far as the harness.
            .args(std::env::args_os().skip(1))
            .env(worker::VARIABLE, std::process::id().to_string())
            .envs(scratch.as_ref().map(|folder| ("TMPDIR", folder.path())))
            .stdin(OwnedFd::from(theirs))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            // Ctrl-C is the harness's to handle.
            .process_group(0)
            .spawn()?;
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
        Ok(Self { child, ended: false, channel, timeout, output, _scratch: scratch })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let activity = if matches!(request, Request::Load(_)) { "loading or first running" } else { "running" };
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
                format!("was ended by the `timeout` of {}", display::duration(self.timeout.as_nanos() as f64))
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
            printed if printed.is_empty() => anyhow!("the worker {cause} while {activity} the model"),
            printed => anyhow!("the worker {cause} while {activity} the model. It printed:\n{printed}"),
        }
    }
}

impl Session for Worker {
    fn inspect(&mut self) -> Result<Inspections> {
        self.ask(&Request::Inspect)
    }

    fn warm_up(&mut self, lanes: Lanes, runs: Option<usize>) -> Result<WarmedUp> {
        self.ask(&Request::WarmUp(lanes, runs))
    }

    fn sample(&mut self, round: Round) -> Result<Batch> {
        self.ask(&Request::Sample(round))
    }

    fn details(&mut self) -> Result<Details> {
        self.ask(&Request::Details)
    }

    fn printed(&self) -> String {
        let bytes: Vec<u8> = self.output.lock().map(|kept| kept.iter().copied().collect()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
