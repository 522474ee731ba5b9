//! Only Linux can time a signal for one thread, so elsewhere no absence is found.

use std::io;
use std::ops::Range;

use crate::quantity::Nanos;

pub struct OffCpuWatch;

impl OffCpuWatch {
    pub fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn during<T>(&mut self, work: impl FnOnce() -> T) -> (T, Vec<Range<Nanos>>) {
        (work(), Vec::new())
    }
}
