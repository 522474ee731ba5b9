//! Stands in for the time slicer on systems other than Linux, which cannot send a timer's signal to one thread.
//! Creating one always fails, so the candidate and the baseline take turns by whole runs instead.

use std::io;
use std::os::fd::OwnedFd;

use super::time_slices::{Absence, TimeSlices};

/// This type has no values, so none of its methods but `new` can ever be called.
pub enum TimeSlicer {}

impl TimeSlicer {
    pub fn new(_: OwnedFd) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn await_turn(&mut self, _: bool) {
        match *self {}
    }

    pub fn share<T>(&mut self, _: TimeSlices, _: impl FnOnce() -> T) -> (T, Absence) {
        match *self {}
    }

    pub fn finish(&mut self) {
        match *self {}
    }
}
