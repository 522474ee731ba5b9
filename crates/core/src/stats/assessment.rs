//! What the samples so far say of one budget, whether it is a comparison or a limit of its own.

/// A side that too few runs leave open is zero or infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Pass,
    Fail,
    /// The figure is so far within the limit that only the number of runs is lacking.
    NeedsRuns,
    /// The figure is close enough to the limit that the bias of a few processes could explain the difference.
    NeedsProcesses,
    /// A long process has shown something that only another long one can confirm.
    NeedsLongProcess,
    /// The figure is within the limit as slices read it, and may not be as whole runs would.
    NeedsWholeRuns,
    /// One side seems to pay more for page faults, by enough to change the verdict, and further processes must tell.
    NeedsPageFaults,
    /// The figure is within the limit without the waits of its disturbed runs, and beyond it with them.
    NeedsQuiet,
    /// The figure is within the limit so far, and on its way up.
    Rising,
}

#[derive(Clone, Copy, Debug)]
pub struct Assessment {
    pub decision: Decision,
    pub interval: Interval,
    pub limit: f64,
    pub runs: usize,
    pub processes: usize,
    /// The runs of a long process, which is what `NeedsLongProcess` asks for.
    pub long_process: usize,
    pub runs_needed: usize,
    /// Whether the estimate is beyond the limit.
    pub is_beyond: bool,
    /// Whether each process's own estimate is.
    pub is_always_beyond: bool,
    /// Whether waits for a CPU leave so much in doubt that more runs could not pass it.
    pub is_drowned_by_waits: bool,
    /// Where sampling was too short to rule out the assumed bursts: the part of those runs that it had.
    pub cut_short_to: Option<f64>,
}

impl Decision {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

impl Assessment {
    pub fn runs_lacking(&self) -> usize {
        self.runs_needed.saturating_sub(self.runs)
    }

    /// A model that keeps getting slower or larger passes only when sampling ends, and only if it would at its latest
    /// level. `growth` is that level over its typical one.
    pub fn with_growth(self, growth: Option<f64>, is_last: bool) -> Self {
        let has_room = |growth: f64| is_last && self.interval.upper * growth <= self.limit;
        let is_rising = self.decision == Decision::Pass && !growth.is_none_or(has_room);
        Self { decision: if is_rising { Decision::Rising } else { self.decision }, ..self }
    }
}

impl AsRef<Assessment> for Assessment {
    fn as_ref(&self) -> &Assessment {
        self
    }
}
