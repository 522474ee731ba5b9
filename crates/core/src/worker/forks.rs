//! A worker that is given no job can make copies of itself. A copy starts without linking a runtime
//! again, so a comparison can average over many layouts of memory.

use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, WaitOptions, getpid, setpgid, waitpid};
use rustix::stdio::{dup2_stderr, dup2_stdout};

use crate::protocol::receive_file;
use crate::system::heap_layout::shuffle_heap;
use crate::system::process;

pub enum Forked {
    /// In the original: the copy's id, or why there is none.
    Original(Result<i32>),
    /// In the copy: its own channel to the harness.
    Copy(UnixStream),
}

pub fn fork(channel: &UnixStream, layout: u64, scratch: Option<&Path>) -> Result<Forked> {
    let (own_channel, output, original) = (receive_file(channel)?, receive_file(channel)?, getpid());
    match process::fork(scratch) {
        Err(error) => Ok(Forked::Original(Err(error.into()))),
        // Here, so that the group exists by the time the harness knows of it.
        Ok(Some(copy)) => {
            setpgid(Pid::from_raw(copy), None)?;
            Ok(Forked::Original(Ok(copy)))
        }
        Ok(None) => {
            end_with_parent(original.as_raw_nonzero().get())?;
            dup2_stdout(&output).and_then(|()| dup2_stderr(&output))?;
            shuffle_heap(layout);
            Ok(Forked::Copy(own_channel.into()))
        }
    }
}

/// The copy's status, as `wait` gives it.
pub fn reap(copy: i32) -> Result<i32> {
    Ok(waitpid(Pid::from_raw(copy), WaitOptions::empty())?.context("it has not ended")?.1.as_raw())
}

/// Has the kernel end this process when its parent ends.
pub(super) fn end_with_parent(parent: i32) -> Result<()> {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    // It may have died before that took effect.
    ensure!(rustix::process::getppid().is_some_and(|it| it.as_raw_nonzero().get() == parent), "the harness has gone");
    Ok(())
}
