//! Runs a program within a time, and keeps the end of its output for errors.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use crate::executable::Environment;
use crate::quantity::Nanos;
use crate::system::process_group::ProcessGroup;
use crate::system::tracer::{self, Event};

const BYTES_SHOWN: u64 = 4000;
const LINES_SHOWN: usize = 20;

pub struct Tool<'a> {
    /// What errors call it.
    pub name: &'a str,
    pub command: &'a (dyn Fn() -> Command + Sync),
    pub timeout: Duration,
}

/// A line for the shell, to be run in `folder`.
pub fn shell(line: &str, folder: &Path, environment: &Environment) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line).current_dir(folder);
    environment.apply(&mut command);
    // Python holds back what it prints to a file, and one that is killed never writes it.
    command.env("PYTHONUNBUFFERED", "1");
    command
}

/// The end of what was written to `log`, as a sentence.
fn ending(mut log: File) -> io::Result<String> {
    let mut end = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(BYTES_SHOWN)))?;
    log.read_to_end(&mut end)?;
    let end = anstream::adapter::strip_str(&String::from_utf8_lossy(&end)).to_string();
    let lines = end.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).tail(LINES_SHOWN);
    Ok(match lines.map(|line| format!("\n    {line}")).join("") {
        lines if lines.is_empty() => "It printed nothing".to_owned(),
        lines => format!("Its output ends:{lines}"),
    })
}

/// Gives the command afresh, ready to start.
type Prepare<'a> = &'a dyn Fn() -> io::Result<Command>;

impl Tool<'_> {
    pub fn run(&self) -> Result<()> {
        self.supervise(|prepare| prepare()?.status()).map(drop)
    }

    /// Reports what it does to files, and returns the end of what it printed, as a sentence for an error.
    pub fn trace(&self, report: &mut (dyn FnMut(Event) + Send)) -> Result<String> {
        self.supervise(|prepare| {
            tracer::run(&mut prepare()?, report).or_else(|_cannot_be_traced| {
                report(Event::Unseen);
                prepare()?.status()
            })
        })
    }

    fn supervise(&self, run: impl FnOnce(Prepare) -> io::Result<ExitStatus> + Send) -> Result<String> {
        let (log, group) = (tempfile::tempfile()?, ProcessGroup::new()?);
        let join_the_group = group.joiner();
        let prepare = || {
            let mut command = (self.command)();
            join_the_group(command.stdout(log.try_clone()?).stderr(log.try_clone()?));
            Ok(command)
        };
        let status = std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || sender.send(run(&prepare)));
            let status = receiver.recv_timeout(self.timeout).ok();
            // This ends the program if it is still running, and so lets the thread end.
            drop(group);
            status
        });
        let (name, printed) = (self.name, ending(log)?);
        match status.transpose().with_context(|| format!("cannot start `{name}`"))? {
            Some(status) if status.success() => Ok(printed),
            Some(status) => bail!("`{name}` failed with {status}. {printed}"),
            None => bail!("`{name}` was ended by the `timeout` of {}. {printed}", Nanos::from(self.timeout)),
        }
    }
}
