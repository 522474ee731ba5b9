//! Builds the confidence intervals of a comparison's two figures, the typical call and the stream of calls. It also
//! holds three of the guards under "The guards" in `docs/internals/statistics.md`: for a stall that was seen too
//! seldom, for one very long stall, and for time slices, which can read a change too low.

use super::super::assessment::Interval;
use super::super::risk::AnalysisTerms;
use super::figure::Figure;
use super::process::Process;

/// Up to this half-width, the stream's upper bound is computed on a logarithmic scale.
const MAX_LOGARITHMIC_WIDTH: f64 = 2.0;
/// Time slices add to the time of both sides, which dilutes a change. They show at least this fraction of it.
const FRACTION_SHOWN_BY_TIME_SLICES: f64 = 0.9;

/// The confidence intervals of the two figures, as ratios of the candidate's time to the baseline's.
#[derive(Clone, Copy)]
pub struct Intervals {
    pub typical: Interval,
    pub stream: Interval,
}

impl Intervals {
    /// Computes both intervals from `processes`, with the fraction `risk_fraction` of the case's risks.
    ///
    /// A pass needs both figures, so each has the whole risk of a wrong pass. Either figure can fail the case, so each
    /// has half of the risk of a wrong failure.
    pub fn new(
        processes: &[&Process],
        assumed_bias: f64,
        has_short_processes: bool,
        terms: AnalysisTerms,
        risk_fraction: f64,
    ) -> Self {
        let risk_below = risk_fraction * terms.risk_of_wrong_failure / 2.0;
        let risk_above = risk_fraction * terms.risk_of_wrong_pass;
        let interval = |figure: Figure, upper_factor: fn(f64) -> f64| {
            let below = figure.half_width(assumed_bias, has_short_processes, risk_below);
            let above = figure.half_width(assumed_bias, has_short_processes, risk_above);
            let estimate = figure.estimate;
            Interval { estimate, lower: estimate / below.exp(), upper: estimate * upper_factor(above) }
        };
        Self {
            typical: interval(Figure::typical(processes), f64::exp),
            stream: interval(Figure::stream(processes), upper_factor_of_stream),
        }
    }

    /// Returns the estimate and the bounds of the greater figure, which is what must keep to the limit.
    pub fn of_greater_figure(&self) -> Interval {
        Interval {
            estimate: self.typical.estimate.max(self.stream.estimate),
            lower: self.typical.lower.max(self.stream.lower),
            upper: self.typical.upper.max(self.stream.upper),
        }
    }

    /// Raises the stream's upper bound to the typical call's upper bound times what stalls add in the long processes.
    ///
    /// What stalls add is the ratio of the stream to the typical call, in which the bias of those processes cancels. A
    /// regular stall that was seen once can come nearly twice as often as that suggests, so each process's worst stall
    /// is counted once more.
    pub fn with_stalls_of(mut self, long_processes: &[&Process]) -> Self {
        let stream = Figure::stream(long_processes);
        let typical = Figure::typical(long_processes);
        let stall_factor = stream.estimate / typical.estimate * (1.0 + stream.effect_of_one_more_stall());
        self.stream.upper = self.stream.upper.max(self.typical.upper * stall_factor);
        self
    }
}

/// Returns the factor from the stream's estimate to its upper bound, for the half-width w.
///
/// Slow runs skew a mean upwards, so the factor is exp(w) and not 1 + w. But one long stall makes w large, and exp(w)
/// would then leave even a far faster model without a useful bound. So exp(w) is capped, and 1 + w takes over.
fn upper_factor_of_stream(half_width: f64) -> f64 {
    half_width.min(MAX_LOGARITHMIC_WIDTH).exp().max(1.0 + half_width)
}

/// Returns the highest ratio that whole runs could show, where time slices showed `ratio`.
pub fn highest_in_whole_runs(ratio: f64) -> f64 {
    ratio.max(1.0 + (ratio - 1.0) / FRACTION_SHOWN_BY_TIME_SLICES)
}

/// Returns the lowest ratio that whole runs could show, where time slices showed `ratio`.
pub fn lowest_in_whole_runs(ratio: f64) -> f64 {
    1.0 / highest_in_whole_runs(1.0 / ratio)
}
