//! Defines the result of judging one case on the samples so far: a confidence interval and a decision. Comparisons and
//! absolute limits both give this result. A decision that is not yet a pass or a failure names what is lacking, so that
//! the schedule knows what to sample next.

/// An estimate with its confidence interval, in the unit of the samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    /// The lower bound is zero while the samples give none.
    pub lower: f64,
    /// The upper bound is infinite while the samples give none.
    pub upper: f64,
}

/// A verdict, or the reason why there is none yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    /// The whole interval is within the limit.
    Pass,
    /// The whole interval is beyond the limit, and at least two processes show it.
    Fail,
    /// The figure is so far within the limit that only the number of runs is lacking.
    NeedsRuns,
    /// The figure is close enough to the limit that the bias of a few processes could explain the difference.
    NeedsProcesses,
    /// A long process has shown something, such as a stall, that only another long process can confirm.
    NeedsLongProcess,
    /// The figure is within the limit as time slices measure it, but whole runs might show it to be beyond.
    NeedsWholeRuns,
    /// One side seems to pay more for page faults, by enough to change the verdict, and further processes must tell.
    NeedsPageFaults,
    /// The figure is within the limit if the runs' waits for a CPU are taken off, and beyond it if they are not.
    NeedsQuietMachine,
    /// The figure is within the limit so far, but the model keeps getting slower or keeps more memory.
    Rising,
}

impl Decision {
    /// Returns whether this is a verdict, so that the case needs no more samples.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

/// What one analysis of the samples says about one case.
#[derive(Clone, Copy, Debug)]
pub struct Assessment {
    pub decision: Decision,
    pub interval: Interval,
    /// The highest value that passes, in the unit of the interval.
    pub limit: f64,
    /// The number of runs, or of pairs, on which the interval rests.
    pub runs: usize,
    /// The number of processes that those runs came from.
    pub processes: usize,
    /// The number of runs that a further long process should make, if the decision asks for one.
    pub long_process_runs: usize,
    /// The number of runs that a verdict needs in all, including those already taken.
    pub runs_needed: usize,
    /// Whether the estimate is beyond the limit.
    pub is_beyond_limit: bool,
    /// Whether every process's own estimate is beyond the limit.
    pub is_every_process_beyond_limit: bool,
    /// Whether waits for a CPU leave so much in doubt that more runs could not make the case pass.
    pub is_machine_too_busy: bool,
    /// If sampling ended too early to rule out the assumed bursts and stalls, this is the fraction of the necessary
    /// runs that it took.
    pub fraction_sampled_if_cut_short: Option<f64>,
}

impl Assessment {
    /// Returns how many more runs a verdict needs.
    pub fn runs_lacking(&self) -> usize {
        self.runs_needed.saturating_sub(self.runs)
    }

    /// Withholds a pass from a model that has a trend. Such a model passes only once sampling has ended, and only if it
    /// would pass at its latest level.
    ///
    /// `growth` is that level divided by the typical one, or `None` if there is no trend.
    pub fn with_growth(self, growth: Option<f64>, is_final_analysis: bool) -> Self {
        let Some(growth) = growth else { return self };
        let passes_at_latest_level = is_final_analysis && self.interval.upper * growth <= self.limit;
        if self.decision == Decision::Pass && !passes_at_latest_level {
            Self { decision: Decision::Rising, ..self }
        } else {
            self
        }
    }
}

impl AsRef<Assessment> for Assessment {
    fn as_ref(&self) -> &Assessment {
        self
    }
}
