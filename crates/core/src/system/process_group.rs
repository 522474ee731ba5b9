//! Makes sure that child processes do not outlive this process. A command that is started in a [`ProcessGroup`] is
//! killed, with everything that it has started, when the group is dropped or when this process dies.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A process group whose leader is a shell that waits on a pipe, and kills the group when the pipe closes. Only this
/// process holds the pipe open, so the group ends even if this process gets SIGKILL.
pub struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read -r _; kill -s KILL 0"]).process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(|leader| Self { leader })
    }

    /// Starts `command` in this group, with no standard input.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        self.joiner()(command);
        command.spawn()
    }

    /// Returns a function that makes a command start in this group. It is for a thread that does not hold the group
    /// itself.
    pub fn joiner(&self) -> impl Fn(&mut Command) + Copy + Send + use<> {
        let leader = self.leader.id() as i32;
        move |command| _ = command.process_group(leader).stdin(Stdio::null())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.leader),
            rustix::process::Signal::KILL,
        );
        let _ = self.leader.wait();
    }
}
