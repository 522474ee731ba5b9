//! Runs an outside program, such as an export script or uv, within a time limit.
//!
//! The program's output is kept out of the test's own. If the program fails or runs out of time, the error quotes the
//! end of that output. Everything that the program started is ended with it.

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

/// A command with a time limit.
pub struct TimedCommand<'a> {
    /// The command's name in error messages.
    pub name: &'a str,
    /// This function makes the command. It is called again if the first attempt to start it cannot be traced.
    pub command: &'a (dyn Fn() -> Command + Sync),
    pub timeout: Duration,
}

/// Returns a command that has the shell run `line` in `folder`.
pub fn shell(line: &str, folder: &Path, environment: &Environment) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line).current_dir(folder);
    environment.apply(&mut command);
    // Python buffers what it prints to a file, and never writes it if it is killed.
    command.env("PYTHONUNBUFFERED", "1");
    command
}

/// Returns the end of what was written to `log`, as a sentence for an error message.
fn end_of_output(mut log: File) -> io::Result<String> {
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

/// A function that returns a new `Command`, with its output redirected and its process group set.
type MakeCommand<'a> = &'a dyn Fn() -> io::Result<Command>;

impl TimedCommand<'_> {
    /// Runs the command, and fails unless it succeeds in time.
    pub fn run(&self) -> Result<()> {
        self.supervise(|make_command| make_command()?.status()).map(drop)
    }

    /// Runs the command like `run`, and calls `report` for each thing that it does to a file. Returns the end of its
    /// output, as a sentence for an error that the caller may find later.
    pub fn trace(&self, report: &mut (dyn FnMut(Event) + Send)) -> Result<String> {
        self.supervise(|make_command| {
            tracer::run(&mut make_command()?, report).or_else(|_cannot_be_traced| {
                report(Event::Unseen);
                make_command()?.status()
            })
        })
    }

    /// Calls `run` on another thread, and ends the command's process group when it returns or the time is up.
    fn supervise(&self, run: impl FnOnce(MakeCommand) -> io::Result<ExitStatus> + Send) -> Result<String> {
        let log = tempfile::tempfile()?;
        let group = ProcessGroup::new()?;
        let join_the_group = group.joiner();
        let make_command = || {
            let mut command = (self.command)();
            join_the_group(command.stdout(log.try_clone()?).stderr(log.try_clone()?));
            Ok(command)
        };
        let status = std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || sender.send(run(&make_command)));
            let status = receiver.recv_timeout(self.timeout).ok();
            // This ends the program if it is still running, and so lets the thread end.
            drop(group);
            status
        });
        let name = self.name;
        let printed = end_of_output(log)?;
        match status.transpose().with_context(|| format!("cannot start `{name}`"))? {
            Some(status) if status.success() => Ok(printed),
            Some(status) => bail!("`{name}` failed with {status}. {printed}"),
            None => bail!("`{name}` was ended by the `timeout` of {}. {printed}", Nanos::from(self.timeout)),
        }
    }
}
