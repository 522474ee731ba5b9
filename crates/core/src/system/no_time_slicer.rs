//! Only Linux can time a signal for one thread, so elsewhere no baton can be made.

use std::io;
use std::os::fd::OwnedFd;

use super::process::Absence;
use super::time_slices::TimeSlices;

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
