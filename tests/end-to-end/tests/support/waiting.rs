//! Waits for other processes, and for other tests.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Only a broken test waits this long, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds, and panics if it never does.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until the process with this id has ended, whether or not its parent has collected it.
#[track_caller]
pub fn wait_until_gone(process_id: &str) {
    let stat = format!("/proc/{}/stat", process_id.trim());
    wait_until(|| fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

/// Hold this while a model runs in the tests' own process. The C++ shim records for one thread at a time, and loading
/// ONNX Runtime changes the environment. Let go of it before running a harness, or other tests wait for nothing.
pub fn in_process_lock() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}
