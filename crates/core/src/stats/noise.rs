//! Lists the noise that is assumed for each kind of sample. Every process is consistently a little fast or slow, and
//! the first few processes cannot show by how much. The intervals use these assumptions until there are enough
//! processes to measure that bias. "Assumed noise" in `docs/internals/statistics.md` says where the values come from.

/// The worst noise that one kind of sample is assumed to have.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// The standard deviation β of a process's bias, in natural logarithms, so that 0.04 is about 4%.
    pub assumed_bias: f64,
    /// Whether a process gives only one sample, all of whose error is then that process's bias.
    pub once_per_process: bool,
    /// Whether the samples follow machine drift, which is a change in speed that lasts for several processes.
    pub has_machine_drift: bool,
    /// The number of successive runs that count as one independent run, as the steps of one generation do.
    pub cluster_size: f64,
}

impl Noise {
    /// The noise of times that have neither a baseline nor a calibration.
    pub const ABSOLUTE: Self = Self { has_machine_drift: true, ..Self::with_bias(0.12) };
    /// The noise of times under calibration, which cancels machine drift.
    pub const CALIBRATED: Self = Self::with_bias(0.05);
    /// The noise of first runs and of load times.
    pub const FIRST_RUN: Self = Self { once_per_process: true, ..Self::with_bias(0.25) };
    /// The noise of a layer's or an operator's share of the total.
    pub const SHARE: Self = Self::with_bias(0.05);
    /// The noise of paired ratios, whose bias comes from where each side's memory happens to lie.
    pub const PAIRED: Self = Self::with_bias(0.04);
    /// The noise of the total's paired ratios if tensors are moved for each run, which averages most of that bias out.
    pub const PAIRED_AND_MOVED: Self = Self::with_bias(0.008);
    /// The noise of runs that spend much of their time in page faults, as one process may do and the next may not.
    pub const FAULTING: Self = Self::with_bias(0.15);

    /// Describes independent runs whose only trouble is the bias of their process.
    const fn with_bias(process_spread: f64) -> Self {
        Self { assumed_bias: process_spread, once_per_process: false, has_machine_drift: false, cluster_size: 1.0 }
    }
}
