//! The verdict on a model against its baseline, whole: "A comparison" in docs/verdicts.md.
//!
//! Each pair of worker processes is one independent sample. It gives two figures: the ratio of a typical call, and the
//! ratio of all its calls together. Each figure gets a confidence sequence, which is an interval that may be looked at
//! after every process. Errors and widths are in natural logarithms, where 0.01 is about 1%.

use std::time::Duration;

use statrs::statistics::Statistics;

use super::{Assessment, Decision, Interval, Terms, median};

/// c²: the precision of the normal prior on the standardised effect. It sets only where a sequence is narrowest.
const PRIOR_PRECISION: f64 = 0.25;
/// The part of a risk that goes to a fallback: the bound on assumed noise, or the long processes alone.
const FOR_A_FALLBACK: f64 = 0.1;
/// The standard error of a median over that of a mean, for normal samples.
const ERROR_OF_A_MEDIAN: f64 = 1.25;
/// The longest process is cut into this many batches.
const BATCHES: usize = 12;
/// Batches that vary this many times as much as independent runs would have bursts in them. A burst outlasts its batch,
/// which hides a part of the variance, so that is multiplied by the second.
const SIGN_OF_BURSTS: f64 = 2.0;
const FOR_BURSTS: f64 = 8.0;
/// The widest that the stream's interval is taken in logarithms.
const MOST_SKEW: f64 = 2.0;
/// Short processes contradict the long ones if over this part of them is on the other side of the limit.
const CONTRADICTION: f64 = 0.75;
/// TimeSlices add to the time of both sides, so they show at least this part of a change.
const SHOWN_BY_SLICES: f64 = 0.9;
/// A long process makes the calls that fit this time, up to the most.
const LONG_TIME: Duration = Duration::from_millis(1200);
const MOST_CALLS: f64 = 1200.0;
/// A slower model makes the calls that fit this time, and from 10 to 20 of them.
const LONG_TIME_IF_SLOW: Duration = Duration::from_secs(4);

/// The calls in a row that a long process makes, of a model that takes `call`.
pub fn long_process(call: Duration) -> usize {
    let fewest = LONG_TIME_IF_SLOW.div_duration_f64(call).clamp(10.0, 20.0);
    LONG_TIME.div_duration_f64(call).clamp(fewest, MOST_CALLS) as usize
}

/// The radius of Robbins's normal mixture sequence, in standard errors that are known.
pub(super) fn normal_radius(samples: f64, risk: f64) -> f64 {
    let shrinkage = PRIOR_PRECISION / (samples + PRIOR_PRECISION);
    (-(shrinkage * (2.0 * risk).powi(2)).ln() / (1.0 - shrinkage)).sqrt()
}

/// The radius of the t-sequence of Wang and Ramdas (2024, theorem 4.9), in standard errors that are estimated.
/// It is infinite for the first few samples.
fn student_radius(samples: f64, risk: f64) -> f64 {
    let shrinkage = PRIOR_PRECISION / (samples + PRIOR_PRECISION);
    let threshold = (shrinkage * (2.0 * risk).powi(2)).powf(1.0 / samples);
    if threshold <= shrinkage || samples < 2.0 {
        return f64::INFINITY;
    }
    ((samples - 1.0) * (1.0 - threshold) / (threshold - shrinkage)).sqrt()
}

/// A radius in logarithms. An infinite one stays so, even for samples that are all equal.
fn scaled(radius: f64, standard_error: f64) -> f64 {
    if radius.is_finite() { radius * standard_error } else { radius }
}

/// How far the truth can lie to one side of the mean of `processes`, whose standard deviation is `spread`.
///
/// A few processes say little of their own spread, so until the t-sequence is the narrower, that is taken to be at most
/// `assumed_spread`. `of_runs` gives the further width that the scatter within the processes leaves, at a risk.
pub(super) fn half_width(
    processes: f64,
    spread: f64,
    assumed_spread: f64,
    of_runs: impl Fn(f64) -> f64,
    risk: f64,
) -> f64 {
    let measured = scaled(student_radius(processes, risk * (1.0 - FOR_A_FALLBACK)), spread / processes.sqrt());
    let assumed = normal_radius(processes, risk * FOR_A_FALLBACK) * spread.max(assumed_spread) / processes.sqrt();
    measured.min(assumed.hypot(of_runs(risk * FOR_A_FALLBACK)))
}

/// The most that whole runs could show, of a ratio that slices gave.
fn unsliced(ratio: f64) -> f64 {
    ratio.max(1.0 + (ratio - 1.0) / SHOWN_BY_SLICES)
}

/// The times of the two sides on the same input.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub candidate: f64,
    pub baseline: f64,
}

/// What one pair of worker processes gave. Neither list may be empty.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// The candidate's time over the baseline's, for the typical call.
    pub ratios: Vec<f64>,
    /// The times, for the stream of calls.
    pub pairs: Vec<Pair>,
    /// The calls that each side made in a row.
    pub calls: usize,
}

impl Process {
    fn mean(&self) -> Pair {
        let mean = |side: fn(&Pair) -> f64| self.pairs.iter().map(side).mean();
        Pair { candidate: mean(|it| it.candidate), baseline: mean(|it| it.baseline) }
    }

    fn is_beyond(&self, limit: f64) -> bool {
        let mean = self.mean();
        median(&self.ratios) > limit || mean.candidate > limit * mean.baseline
    }
}

/// One of the two figures that a `slowdown` limits.
pub struct Figure {
    pub estimate: f64,
    /// Each process's deviation from the estimate.
    between: Vec<f64>,
    /// For each process, each pair's deviation from that process.
    within: Vec<Vec<f64>>,
}

impl Figure {
    /// The geometric mean of the processes' median ratios.
    pub fn typical(processes: &[&Process]) -> Self {
        let medians: Vec<f64> = processes.iter().map(|process| median(&process.ratios)).collect();
        let estimate = medians.iter().geometric_mean();
        let within = |(process, median): (&&Process, &f64)| {
            process.ratios.iter().map(|ratio| ERROR_OF_A_MEDIAN * (ratio / median).ln()).collect()
        };
        Self {
            estimate,
            between: medians.iter().map(|median| (median / estimate).ln()).collect(),
            within: processes.iter().zip(&medians).map(within).collect(),
        }
    }

    /// The candidate's mean time over the baseline's. The deviations are those of a ratio estimator, by the delta method.
    pub fn stream(processes: &[&Process]) -> Self {
        let means: Vec<Pair> = processes.iter().map(|process| process.mean()).collect();
        let candidate = means.iter().map(|mean| mean.candidate).mean();
        let estimate = candidate / means.iter().map(|mean| mean.baseline).mean();
        let deviation = |pair: &Pair, ratio: f64| (pair.candidate - ratio * pair.baseline) / candidate;
        let within = |(process, mean): (&&Process, &Pair)| {
            process.pairs.iter().map(|pair| deviation(pair, mean.candidate / mean.baseline)).collect()
        };
        Self {
            estimate,
            between: means.iter().map(|mean| deviation(mean, estimate)).collect(),
            within: processes.iter().zip(&means).map(within).collect(),
        }
    }

    /// The variance of one pair, as the means of `batch` successive ones show it, and its degrees of freedom.
    fn variance_in_batches(&self, batch: usize) -> (f64, f64) {
        let batches = || self.within.iter().map(|pairs| pairs.chunks_exact(batch)).filter(|batches| batches.len() > 1);
        let freedom = batches().map(|batches| batches.len() as f64 - 1.0).sum::<f64>();
        let squares = batches().flatten().map(|pairs| pairs.iter().sum::<f64>().powi(2) / batch as f64).sum::<f64>();
        (squares / freedom.max(1.0), freedom)
    }

    /// The standard error that the scatter of the runs leaves, as if the processes had no bias, and its degrees of
    /// freedom. This is the method of batch means, since runs can be slow in bursts.
    fn error_of_runs(&self) -> (f64, f64) {
        let batch = self.within.iter().map(|pairs| pairs.len() / BATCHES).fold(1, usize::max);
        let (variance, freedom) = self.variance_in_batches(batch);
        let has_bursts = variance > SIGN_OF_BURSTS * self.variance_in_batches(1).0;
        let variance = if has_bursts { FOR_BURSTS * variance } else { variance };
        let of_processes = self.within.iter().map(|pairs| variance / pairs.len() as f64);
        ((of_processes.mean() / self.within.len() as f64).sqrt(), freedom)
    }

    /// Short processes can all fall in one burst, so their agreement counts for no more than the runs allow.
    fn half_width(&self, assumed_spread: f64, has_short_processes: bool, risk: f64) -> f64 {
        let (processes, (error, freedom)) = (self.between.len() as f64, self.error_of_runs());
        let spread = if processes > 1.0 { self.between.iter().std_dev() } else { 0.0 };
        let of_runs = |risk| scaled(student_radius(freedom + 1.0, risk), error);
        let least = if has_short_processes { normal_radius(processes, risk) * error } else { 0.0 };
        half_width(processes, spread, assumed_spread, of_runs, risk).max(least)
    }

    /// What it would add if each process had its worst stall once more. A regular stall is no more frequent than that.
    /// The baseline's worst counts against it, so that noise which both sides have adds nothing in the long run.
    fn one_more_stall(&self) -> f64 {
        let of_process = |pairs: &Vec<f64>| (Statistics::max(pairs) + Statistics::min(pairs)) / pairs.len() as f64;
        self.within.iter().map(of_process).mean().max(0.0)
    }
}

/// Which processes, and which of their two figures, an estimate is of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Basis {
    pub is_stream: bool,
    /// Shorter processes are left out.
    pub least_calls: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// For the ratio, so that 3% is 1.03.
    pub limit: f64,
    pub terms: Terms,
    /// β: the most that the standard deviation of a process's bias is assumed to be.
    pub assumed_spread: f64,
    pub is_sliced: bool,
    /// The calls that make a process long.
    pub long_process: usize,
    /// The calls that a verdict needs in all. They are more than those only where time cut the first process short.
    pub calls_for_a_verdict: usize,
}

/// The two figures of some processes.
#[derive(Clone, Copy)]
struct Reading {
    typical: Interval,
    stream: Interval,
}

impl Reading {
    fn greater(&self) -> f64 {
        self.typical.estimate.max(self.stream.estimate)
    }

    /// Raises the stream's upper bound by what stalls add within the `long` processes, where their bias cancels.
    fn with_stalls_of(mut self, long: &[&Process]) -> Self {
        let stream = Figure::stream(long);
        let of_stalls = stream.estimate / Figure::typical(long).estimate * (1.0 + stream.one_more_stall());
        self.stream.upper = self.stream.upper.max(self.typical.upper * of_stalls);
        self
    }
}

impl Comparison {
    /// A pass needs both figures, so each has all of that risk. Either can fail, so each has half of that one.
    fn read(&self, processes: &[&Process], part_of_risk: f64) -> Reading {
        let has_short = processes.iter().any(|process| process.calls < self.calls_for_a_verdict);
        let interval = |figure: Figure, factor_above: fn(f64) -> f64| {
            let below =
                figure.half_width(self.assumed_spread, has_short, part_of_risk * self.terms.risk_of_failing / 2.0);
            let above = figure.half_width(self.assumed_spread, has_short, part_of_risk * self.terms.risk_of_passing);
            let estimate = figure.estimate;
            Interval { estimate, lower: estimate / below.exp(), upper: estimate * factor_above(above) }
        };
        // The stream's deviations are parts of its estimate. Slow runs skew a mean upwards, so they count as logarithms,
        // but only so far, or one long stall would leave a far faster model without a bound.
        Reading {
            typical: interval(Figure::typical(processes), f64::exp),
            stream: interval(Figure::stream(processes), |width| width.min(MOST_SKEW).exp().max(1.0 + width)),
        }
    }

    /// The bounds of the greater figure, as whole runs would show it.
    fn bounds(&self, reading: &Reading) -> (f64, f64) {
        let Reading { typical, stream } = reading;
        let (lower, upper) = (typical.lower.max(stream.lower), typical.upper.max(stream.upper));
        if self.is_sliced { (1.0 / unsliced(1.0 / lower), unsliced(upper)) } else { (lower, upper) }
    }

    /// A failure also needs two processes that each show it.
    fn decide(&self, reading: &Reading, processes: &[&Process]) -> Decision {
        let (lower, upper) = self.bounds(reading);
        let is_shown_twice = processes.iter().filter(|process| process.is_beyond(self.limit)).count() > 1;
        // No number of slices would decide a figure that only their allowance puts over the limit.
        let is_left_to_slices =
            self.is_sliced && upper <= unsliced(self.limit) && unsliced(reading.greater()) > self.limit;
        match self.calls_lacking(processes) {
            0 if upper <= self.limit => Decision::Pass,
            0 if lower > self.limit && is_shown_twice => Decision::Fail,
            _ if upper <= self.limit => Decision::NeedsRuns,
            _ if is_left_to_slices => Decision::NeedsWholeRuns,
            _ => Decision::NeedsProcesses,
        }
    }

    /// Once sampling is over, a verdict settles for the calls that there are.
    fn calls_lacking(&self, processes: &[&Process]) -> usize {
        let calls = processes.iter().map(|process| process.calls).sum();
        if self.terms.is_last { 0 } else { self.calls_for_a_verdict.saturating_sub(calls) }
    }

    /// `None` without processes.
    pub fn judge(&self, processes: &[Process]) -> Option<(Assessment, Basis)> {
        let all: Vec<&Process> = processes.iter().collect();
        let longest = all.iter().map(|process| process.calls).max()?;
        let least_calls = if self.terms.is_last { self.long_process.min(longest) } else { self.long_process };
        let (long, short): (Vec<&Process>, Vec<&Process>) = all.iter().partition(|it| it.calls >= least_calls);
        let of_all = self.read(&all, 1.0 - FOR_A_FALLBACK);
        if long.is_empty() {
            return Some(self.assess(Decision::NeedsLongProcess, &of_all, &all, 0));
        }

        // All the processes decide, if the long ones bear them out.
        let (decision, with_stalls) = (self.decide(&of_all, &all), of_all.with_stalls_of(&long));
        let of_long = self.read(&long, FOR_A_FALLBACK).with_stalls_of(&long);
        let long_are_beyond = of_long.greater() > self.limit;
        let is_borne_out = match decision {
            Decision::Pass => !long_are_beyond && self.decide(&with_stalls, &all) == Decision::Pass,
            Decision::Fail => long_are_beyond,
            _ => {
                let against = short.iter().filter(|process| process.is_beyond(self.limit) != long_are_beyond).count();
                short.len() <= long.len() + 1 || against as f64 <= CONTRADICTION * short.len() as f64
            }
        };
        if is_borne_out {
            return Some(self.assess(decision, &of_all, &all, 0));
        }

        // Short processes may miss a stall, or a slowdown that comes with age. So the long ones decide alone.
        let of_long_alone = self.decide(&of_long, &long);
        if of_long_alone.is_final() {
            return Some(self.assess(of_long_alone, &of_long, &long, least_calls));
        }
        let (mut assessment, basis) = self.assess(Decision::NeedsLongProcess, &of_all, &all, 0);
        if decision.is_final() {
            // The interval must show why it decides nothing.
            assessment.interval.lower = assessment.interval.lower.min(self.bounds(&of_long).0);
            assessment.interval.upper = self.bounds(&with_stalls).1.max(of_long.greater());
        }
        assessment.is_beyond |= long_are_beyond;
        assessment.is_always_beyond = long.len() > 1 && long.iter().all(|process| process.is_beyond(self.limit));
        Some((assessment, basis))
    }

    /// The estimate is the typical call's, which is the steadier, unless the stream's says something else.
    fn assess(
        &self,
        decision: Decision,
        reading: &Reading,
        processes: &[&Process],
        least_calls: usize,
    ) -> (Assessment, Basis) {
        let Reading { typical, stream } = reading;
        let is_alone_beyond = typical.estimate <= self.limit && stream.estimate > self.limit;
        let is_stream = is_alone_beyond || stream.lower > typical.estimate;
        let estimate = if is_stream { stream.estimate } else { typical.estimate };
        let (lower, upper) = self.bounds(reading);
        let runs = processes.iter().map(|process| process.ratios.len()).sum();
        let assessment = Assessment {
            decision,
            interval: Interval { estimate, lower, upper },
            limit: self.limit,
            runs,
            processes: processes.len(),
            long_process: self.long_process,
            runs_needed: runs + self.calls_lacking(processes),
            is_beyond: estimate > self.limit,
            is_always_beyond: processes.iter().all(|process| process.is_beyond(self.limit)),
            is_drowned_by_waits: false,
            cut_short_to: None,
        };
        (assessment, Basis { is_stream, least_calls })
    }
}

#[cfg(test)]
mod tests;
