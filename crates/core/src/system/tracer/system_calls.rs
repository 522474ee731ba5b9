//! The table of the system calls that name a path, and the code that reads those paths out of a stopped process.
//! `ptrace` stops a process at each call in the table, and asks here what the call is about to do.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{c_int, c_long, pid_t};

use super::events::Access::{self, Connect, Look, Read, Write};
use Argument::{At, Plain};

/// A system call that a stopped process is about to make.
pub struct SystemCall {
    pub process: pid_t,
    pub number: c_long,
    /// The first four arguments, which are all that any watched call needs.
    pub arguments: [u64; 4],
}

/// The position of an argument that is a path.
#[derive(Clone, Copy)]
pub enum Argument {
    /// A relative path starts from the working directory.
    Plain(usize),
    /// A relative path starts from the open folder that the argument before it gives.
    At(usize),
}

/// What a system call does with its arguments.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// The call uses one path, always in the same way.
    One(Access, Argument),
    /// The call opens a path, and the argument after the path holds the flags of `open`.
    Open(Argument),
    /// The file at the first path gets the second as a name.
    NewName(Argument, Argument),
    /// The second argument is a socket's address.
    Socket(Access),
    /// The call lets the process open files with no further system call.
    Opaque,
}

/// The system calls at which a process is stopped, by their numbers.
pub const WATCHED: &[(c_long, Meaning)] = &[
    (libc::SYS_openat, Meaning::Open(At(1))),
    (libc::SYS_openat2, Meaning::One(Read, At(1))),
    (libc::SYS_newfstatat, Meaning::One(Look, At(1))),
    (libc::SYS_statx, Meaning::One(Look, At(1))),
    (libc::SYS_faccessat, Meaning::One(Look, At(1))),
    (libc::SYS_faccessat2, Meaning::One(Look, At(1))),
    (libc::SYS_readlinkat, Meaning::One(Look, At(1))),
    (libc::SYS_chdir, Meaning::One(Look, Plain(0))),
    (libc::SYS_symlinkat, Meaning::One(Write, At(2))),
    (libc::SYS_linkat, Meaning::NewName(At(1), At(3))),
    (libc::SYS_renameat2, Meaning::NewName(At(1), At(3))),
    (RENAMEAT, Meaning::NewName(At(1), At(3))),
    (libc::SYS_connect, Meaning::Socket(Connect)),
    (libc::SYS_bind, Meaning::Socket(Write)),
    (libc::SYS_io_uring_setup, Meaning::Opaque),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Meaning::Open(Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Meaning::One(Write, Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, Meaning::One(Look, Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, Meaning::One(Look, Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, Meaning::One(Look, Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, Meaning::One(Look, Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Meaning::One(Write, Plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Meaning::NewName(Plain(0), Plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Meaning::NewName(Plain(0), Plain(1))),
];

/// The number of `renameat`, for which the libc crate has no name on aarch64.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

fn access_by_open_flags(flags: c_int) -> Access {
    match flags {
        _ if flags & libc::O_PATH != 0 => Look,
        _ if flags & libc::O_TMPFILE == libc::O_TMPFILE => Look,
        _ if flags & libc::O_ACCMODE == libc::O_WRONLY || flags & libc::O_TRUNC != 0 => Write,
        _ => Read,
    }
}

/// Returns the path in a C string, which ends before its first NUL.
fn until_nul(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
}

impl SystemCall {
    /// Reads up to `length` bytes of the process's memory. A bad address gives no bytes, and the call itself will then
    /// fail. The result is `None` if the process's memory cannot be opened at all.
    fn memory(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length.min(libc::PATH_MAX as usize)];
        let length = File::open(format!("/proc/{}/mem", self.process)).ok()?.read_at(&mut bytes, address);
        bytes.truncate(length.unwrap_or(0));
        Some(bytes)
    }

    /// Resolves `path` against the process's `open_folder`, which is a file descriptor or `AT_FDCWD`. The result is
    /// empty if `path` is, as when a process asks about a file that it already has open.
    fn absolute(&self, path: &Path, open_folder: c_int) -> PathBuf {
        if path.is_absolute() || path.as_os_str().is_empty() {
            return path.to_owned();
        }
        let link = if open_folder == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{open_folder}") };
        fs::read_link(format!("/proc/{}/{link}", self.process)).map(|folder| folder.join(path)).unwrap_or_default()
    }

    fn path(&self, argument: Argument) -> Option<PathBuf> {
        let (index, open_folder) = match argument {
            Plain(index) => (index, libc::AT_FDCWD),
            At(index) => (index, self.arguments[index - 1] as c_int),
        };
        Some(self.absolute(until_nul(&self.memory(self.arguments[index], usize::MAX)?), open_folder))
    }

    /// Returns the path in the address of a `connect` or a `bind`. It is empty unless the socket is a file.
    fn socket_path(&self) -> Option<PathBuf> {
        let [_socket, pointer, length, _] = self.arguments;
        let address = self.memory(pointer, length as u32 as usize)?;
        let name = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()).unwrap_or_default();
        Some(self.absolute(until_nul(name), libc::AT_FDCWD))
    }
}

/// Returns the paths that a call uses and what it does with each, or `None` if that cannot be seen.
pub fn paths(call: SystemCall) -> Option<Vec<(Access, PathBuf)>> {
    let (_, meaning) = WATCHED.iter().find(|(number, _)| *number == call.number)?;
    let mut paths = match *meaning {
        Meaning::One(access, argument) => vec![(access, call.path(argument)?)],
        Meaning::Open(argument @ (Plain(index) | At(index))) => {
            vec![(access_by_open_flags(call.arguments[index + 1] as c_int), call.path(argument)?)]
        }
        Meaning::NewName(old, new) => vec![(Read, call.path(old)?), (Write, call.path(new)?)],
        Meaning::Socket(access) => vec![(access, call.socket_path()?)],
        Meaning::Opaque => return None,
    };
    paths.retain(|(_, path)| path.is_absolute());
    Some(paths)
}
