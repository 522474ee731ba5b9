//! Lets a worker that has no job make copies of itself.
//!
//! A copy starts without linking a runtime again, and shuffles its heap. So a comparison can afford enough processes to
//! average over many layouts of memory.

use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, WaitOptions, getpid, setpgid, waitpid};
use rustix::stdio::{dup2_stderr, dup2_stdout};

use crate::protocol::receive_file;
use crate::system::heap_layout::shuffle_heap;

/// What `fork` returns in each of the two processes.
pub enum Forked {
    /// The original gets the copy's process id, or the reason why there is no copy.
    Original(Result<i32>),
    /// The copy gets its own channel to the controller.
    Copy(UnixStream),
}

/// `fork_process` returns the copy's id in the original, and `None` in the copy.
pub fn fork(channel: &UnixStream, layout: u64, fork_process: impl FnOnce() -> Result<Option<i32>>) -> Result<Forked> {
    let own_channel = receive_file(channel)?;
    let output = receive_file(channel)?;
    let original = getpid();
    match fork_process() {
        Err(error) => Ok(Forked::Original(Err(error))),
        // The original makes the copy's process group, so that the group exists by the time the controller hears of it.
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

/// Waits for a copy to end, and returns its status as `wait` gives it.
pub fn reap(copy: i32) -> Result<i32> {
    Ok(waitpid(Pid::from_raw(copy), WaitOptions::empty())?.context("it has not ended")?.1.as_raw())
}

/// Has the kernel end this process when its parent ends.
pub(super) fn end_with_parent(parent: i32) -> Result<()> {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    // The parent may have died before that took effect.
    ensure!(rustix::process::getppid().is_some_and(|it| it.as_raw_nonzero().get() == parent), "the harness has gone");
    Ok(())
}
