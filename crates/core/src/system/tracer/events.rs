//! What the tracer reports about a command. There is an event for each path that one of the command's processes gives
//! to the kernel, which says what the process was about to do with it.

use std::path::PathBuf;

/// What a process is about to do with a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// It asks whether the path exists, or for its size or time.
    Look,
    /// It opens a file to read it, or a folder to list it.
    Read,
    /// It makes or replaces what is there.
    Write,
    /// It runs the file as a program.
    Execute,
    /// It connects to a server's socket.
    Connect,
}

/// One thing that a traced process did.
#[derive(Debug)]
pub enum Event {
    /// It used a path. The path is absolute, and otherwise as the process spelt it.
    Path(Access, PathBuf),
    /// It did something whose paths cannot be seen, so the other events may not be all.
    Unseen,
}
