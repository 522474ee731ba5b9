//! One measurement at a time on a machine.

use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// Not under `TMPDIR`, which differs between the jobs and the users of one machine.
const DEFAULT_PATH: &str = "/tmp/latency-budget.lock";
const VARIABLE: &str = "LATENCY_LOCK";

/// Held until dropped. The kernel releases it when its process dies, so it cannot go stale.
pub struct MachineLock {
    _file: File,
}

/// Calls `on_wait` first if another process holds the lock.
pub fn acquire(on_wait: impl FnOnce()) -> Result<MachineLock> {
    let path = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map_or(DEFAULT_PATH.into(), PathBuf::from);
    let lock = || {
        if let Ok(created) = File::create_new(&path) {
            // Reading is enough to lock it, so every user can, whatever this one's umask.
            created.set_permissions(Permissions::from_mode(0o644))?;
        }
        let file = File::open(&path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            on_wait();
        }
        file.lock().map(|()| MachineLock { _file: file })
    };
    lock().with_context(|| {
        format!("cannot lock {}; set {VARIABLE} to a file that every job on this machine can open", path.display())
    })
}
