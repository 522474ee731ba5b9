//! Sums up the tracer's events for one run of a `build` command, as what the command did to each path.
//!
//! A trace has gaps if the command may have read files unseen, as through Docker or another server. Its result is then
//! taken to depend on the whole repository.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::system::tracer::{Access, Event};
use crate::util::files;

/// `sitecustomize.py` ends a folder's path with this when Python lists it only to find packages' metadata.
const ONLY_FOR_METADATA: &[u8] = b"/./.";
/// `sitecustomize.py` asks about a folder with this at the end of its path, if Python listed that folder for imports as
/// it started. That listing is then not counted.
const WAS_FOR_IMPORTS: &[u8] = b"//.";

/// Parts of the socket paths of the servers that look up names, keep logs or share a GPU. They read no files for a
/// build.
const SYSTEM_SERVICES: [&str; 6] = ["/nscd/", "/systemd/", "/sss/", "/dbus/", "/dev/log", "nvidia"];

/// These programs have a container do the work. They may reach it over the network, which the tracer does not see.
const CONTAINER_CLIENTS: [&str; 3] = ["docker", "podman", "nerdctl"];

/// What the command did with one path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Whether the path existed when the command first named it.
    pub existed: bool,
    /// Whether the command asked about it before writing it.
    pub was_looked_for: bool,
    /// How often the command opened it, for its contents or its listing, before writing it.
    openings: u32,
    pub was_written: bool,
    pub was_executed: bool,
}

impl Usage {
    pub fn was_opened(&self) -> bool {
        self.openings > 0
    }
}

/// What one run of a command did to files.
#[derive(Debug, Default)]
pub struct Trace {
    pub paths: BTreeMap<PathBuf, Usage>,
    /// Whether the command may have read files that are not among `paths`.
    pub has_gaps: bool,
}

/// Removes `.` and `..` from a path. After a symbolic link, `..` is the folder above the link's target.
fn without_dots(path: &Path) -> PathBuf {
    let last_step_up = path.ancestors().find(|folder| folder.components().next_back() == Some(Component::ParentDir));
    let resolved = last_step_up.and_then(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    files::normalised(resolved.as_deref().unwrap_or(path))
}

impl Trace {
    /// Adds an event. This must be called while the process is stopped, before its system call takes effect.
    pub fn add(&mut self, event: Event) {
        match event {
            Event::Unseen => self.has_gaps = true,
            Event::Path(_, path) if path.as_os_str().as_bytes().ends_with(ONLY_FOR_METADATA) => {}
            Event::Path(Access::Look, path) if path.as_os_str().as_bytes().ends_with(WAS_FOR_IMPORTS) => {
                self.paths
                    .entry(without_dots(&path))
                    .and_modify(|usage| usage.openings = usage.openings.saturating_sub(1));
            }
            Event::Path(Access::Connect, socket) => self.has_gaps |= self.is_outside_server(&socket),
            Event::Path(access, path) => self.note(access, &path),
        }
    }

    /// Records one access to a path.
    pub fn note(&mut self, access: Access, path: &Path) {
        let first_use = |path: &PathBuf| Usage { existed: path.exists(), ..Usage::default() };
        let usage = self.paths.entry(without_dots(path)).or_insert_with_key(first_use);
        if !usage.was_written {
            usage.was_looked_for |= access != Access::Write;
            usage.openings += u32::from(matches!(access, Access::Read | Access::Execute));
        }
        usage.was_written |= access == Access::Write;
        usage.was_executed |= access == Access::Execute;
        self.has_gaps |= access == Access::Execute && CONTAINER_CLIENTS.iter().any(|name| path.ends_with(name));
        // A command that reads git's object store can get any file of any commit from it.
        let is_in_the_store = || path.ancestors().any(|folder| folder.ends_with(".git/objects")) && path.is_file();
        self.has_gaps |= access == Access::Read && is_in_the_store();
    }

    /// Whether a socket belongs to a server that the command did not start. Such a server may read files on the
    /// command's behalf, as Docker's does.
    fn is_outside_server(&self, socket: &Path) -> bool {
        let is_own = self.paths.get(&without_dots(socket)).is_some_and(|usage| usage.was_written);
        let is_of_the_system = SYSTEM_SERVICES.iter().any(|part| socket.to_string_lossy().contains(part));
        socket.exists() && !is_own && !is_of_the_system
    }
}
