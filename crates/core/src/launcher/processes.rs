//! The [`Launcher`] that starts real worker processes on this machine.
//!
//! Linking libtorch takes a third of a second, importing it in Python takes several, and a comparison needs many
//! workers. So it keeps an idle worker, and has that fork the others.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::spec::WorkerSpec;
use super::traits::{Launcher, Worker};
use super::worker_process::{Original, WorkerProcess};
use crate::quantity::Nanos;
use crate::system::neighbours;
use crate::system::neighbours::CpuAccounts;

/// Starts real workers, on this machine.
pub struct Processes {
    epoch: Instant,
    /// The idle workers that the last forks were made from, the latest first. Each side may need its own.
    originals: RefCell<Vec<Original>>,
}

impl Default for Processes {
    fn default() -> Self {
        Self { epoch: Instant::now(), originals: RefCell::default() }
    }
}

impl Launcher for Processes {
    fn start(&self, side: &WorkerSpec, timeout: Duration) -> Result<Box<dyn Worker>> {
        Ok(Box::new(WorkerProcess::spawn(side, timeout).context("cannot start a worker process")?))
    }

    /// A program that cannot be copied, as one with threads cannot, is started anew.
    fn fork(&self, side: &WorkerSpec, timeout: Duration, layout: u64) -> Result<Box<dyn Worker>> {
        let fits = |original: &Original| original.borrow().can_be_copied_for(side);
        let mut originals = self.originals.borrow_mut();
        let original = match originals.iter().position(fits) {
            Some(index) => originals.remove(index),
            None => {
                let mut original = WorkerProcess::spawn(side, timeout).context("cannot start a worker process")?;
                original.greet()?;
                Rc::new(RefCell::new(original))
            }
        };
        let copy = WorkerProcess::fork(&original, side, timeout, layout);
        originals.truncate(1);
        originals.insert(0, original);
        match copy {
            Ok(copy) => Ok(Box::new(copy)),
            Err(_) => Ok(Box::new(WorkerProcess::spawn(side, timeout).context("cannot start a worker process")?)),
        }
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn throttled(&self) -> Nanos {
        neighbours::throttled()
    }

    fn cpu_accounts(&self) -> Option<CpuAccounts> {
        CpuAccounts::read(self.now())
    }
}
