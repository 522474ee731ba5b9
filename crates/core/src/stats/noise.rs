//! What is assumed of each kind of sample: the table under "Assumed noise" in docs/verdicts.md.

/// The worst that a kind of sample is assumed to suffer from, until processes show otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// β, the standard deviation of the logarithm of a process's bias.
    pub process_spread: f64,
    /// Whether a process gives one sample, all of whose error is then that process's bias.
    pub once_per_process: bool,
    /// Whether it follows the machine's speed, whose drift can outlast several processes.
    pub follows_the_machine: bool,
    /// The successive runs that say no more than one, as those of a generation may.
    pub cluster: f64,
}

impl Noise {
    pub const ABSOLUTE: Self = Self { follows_the_machine: true, ..Self::new(0.12) };
    pub const CALIBRATED: Self = Self::new(0.05);
    pub const FIRST_RUN: Self = Self { once_per_process: true, ..Self::new(0.25) };
    pub const SHARE: Self = Self::new(0.05);
    /// Where the memory of each side happens to lie biases a whole process.
    pub const PAIRED: Self = Self::new(0.04);
    /// For totals whose tensors lie elsewhere in every run.
    pub const PAIRED_AND_MOVED: Self = Self::new(0.008);
    /// For runs that take their pages from the system again, as one process may do and the next not.
    pub const FAULTING: Self = Self::new(0.15);

    const fn new(process_spread: f64) -> Self {
        Self { process_spread, once_per_process: false, follows_the_machine: false, cluster: 1.0 }
    }
}
