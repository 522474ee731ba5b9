//! Stands in for the off-CPU watch on systems other than Linux, which cannot send a timer's signal to one thread. It
//! runs the work, and never finds that the thread was off its CPU.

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
