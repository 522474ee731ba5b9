//! A file lock that lets only one measurement run on a machine at a time.
//!
//! Two jobs that measured at once would disturb each other, whether they are shards, nextest's processes or other
//! users' runs.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The lock is not under `TMPDIR`, since that differs between the jobs and the users of one machine.
const DEFAULT_PATH: &str = "/tmp/latency-budget.lock";
const VARIABLE: &str = "LATENCY_LOCK";

/// The lock, which is held until this is dropped. The kernel releases it when its process dies, so it cannot go stale.
pub struct MachineLock {
    _file: File,
}

/// NFS locks only a file that is open for writing. Elsewhere reading is enough, as for another user's file.
fn open(path: &Path) -> io::Result<File> {
    if let Ok(created) = File::create_new(path) {
        // Every user must be able to open it, whatever this user's umask is.
        created.set_permissions(Permissions::from_mode(0o666))?;
    }
    File::options().write(true).open(path).or_else(|_| File::open(path))
}

/// Waits for the lock. If another process holds it, this calls `on_wait` first.
pub fn acquire(on_wait: impl FnOnce()) -> Result<MachineLock> {
    let path = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map_or(DEFAULT_PATH.into(), PathBuf::from);
    let lock = || {
        let file = open(&path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            on_wait();
        }
        file.lock().map(|()| MachineLock { _file: file })
    };
    lock().with_context(|| {
        format!("cannot lock {}; set {VARIABLE} to a file that every job on this machine can write to", path.display())
    })
}

#[test]
fn every_user_can_open_the_lock_for_writing() {
    let folder = tempfile::tempdir().unwrap();
    for _made_and_then_found in 0..2 {
        let file = open(&folder.path().join("lock")).unwrap();
        assert!(rustix::fs::fcntl_getfl(&file).unwrap().contains(rustix::fs::OFlags::WRONLY));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o666);
    }
}
