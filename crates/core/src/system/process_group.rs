//! Processes that end, with all that they start, when the harness has done with them or dies.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Its leader waits for a pipe that only this process holds open, so not even SIGKILL leaves the group running.
pub struct ProcessGroup(Child);

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read -r _; kill -s KILL 0"]).process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        self.joiner()(command);
        command.spawn()
    }

    /// Has a command start in this group, for a thread that does not hold the group itself.
    pub fn joiner(&self) -> impl Fn(&mut Command) + Copy + Send + use<> {
        let leader = self.0.id() as i32;
        move |command| _ = command.process_group(leader).stdin(Stdio::null())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::KILL,
        );
        let _ = self.0.wait();
    }
}
