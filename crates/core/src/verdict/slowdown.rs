//! Judges one `slowdown` budget from the pairs that have been taken so far.
//!
//! `stats::paired` gives the confidence sequence. This file chooses the noise to assume, lets a layer pass if it adds
//! too little to matter, and holds back a verdict that page faults could overturn.

use super::timed::Judgement;
use crate::model::{Metric, Subject};
use crate::profile::ProfileSpec;
use crate::quantity::{Fraction, Quantity, Ratio};
use crate::samples::{Measured, Samples, Trends};
use crate::stats::paired::{Basis, Comparison, Process};
use crate::stats::{AnalysisTerms, Assessment, Decision, DisturbedRunView, Interval, Noise};

/// What all of a profile's `slowdown` budgets share at one interim analysis.
pub struct SlowdownJudge<'a> {
    samples: &'a Samples,
    is_crowded: bool,
    /// The process bias that is assumed for the total. `of_part` is that for a layer or an operator.
    of_total: Noise,
    of_part: Noise,
    /// The calls of the first process, which are fewer than those of a long one if time cut it short.
    first_process: usize,
    /// The factor by which the slowdown has grown within a process, if there is any trend.
    growth: Option<f64>,
    /// What page faults that the pairs leave out might add to the total.
    untimed_faults: Fraction,
    /// A part passes if it adds less than this to the total.
    min_effect: Fraction,
}

impl<'a> SlowdownJudge<'a> {
    pub fn new(measured: &'a Measured, spec: &ProfileSpec) -> Self {
        let samples = &measured.samples;
        let keeps_heap = samples.compared().iter().all(|process| samples.keeps_freed_memory(process));
        let of_part = if !keeps_heap && samples.pays_for_faults() { Noise::FAULTING } else { Noise::PAIRED };
        let moves_tensors =
            keeps_heap && measured.padding().is_some() && samples.any_sliced() && samples.suits_slices();
        Self {
            samples,
            is_crowded: samples.are_pairs_crowded(),
            of_total: if moves_tensors { Noise::PAIRED_AND_MOVED } else { of_part },
            of_part,
            first_process: samples.processes.iter().map(|it| it.paired_calls()).find(|calls| *calls > 0).unwrap_or(0),
            growth: Trends::of(measured).growth_of(Metric::Slowdown),
            untimed_faults: samples.untimed_faults().unwrap_or(Fraction(0.0)),
            min_effect: spec.settings.min_effect,
        }
    }

    /// Returns `None` while there are no pairs to go on.
    pub fn judge(&self, subject: &Subject, limit: Fraction, terms: AnalysisTerms) -> Option<Judgement> {
        let pairs = |view| self.samples.pairs(subject, view);
        // A part that must be faster cannot pass by adding little.
        let has_min_effect = *subject != Subject::Total && limit.0 > 0.0;
        let terms = AnalysisTerms {
            risk_of_wrong_pass: terms.risk_of_wrong_pass / if has_min_effect { 2.0 } else { 1.0 },
            ..terms
        };
        let noise = if *subject == Subject::Total { self.of_total } else { self.of_part };
        let (assessment, basis) = self.assess(pairs, limit, noise.assumed_bias, terms)?;
        let is_plain =
            *subject == Subject::Total || (assessment.decision == Decision::Pass && self.untimed_faults.0 <= 0.0);
        let share = if is_plain { 1.0 } else { self.samples.paired_share(subject)?.0 };
        let mut assessment = self.unless_faults_are_untimed(assessment, share);
        let mut negligible = false;
        if has_min_effect && assessment.decision != Decision::Pass {
            // A part's bias reaches the total in proportion to its share.
            let effects = |view| self.samples.effects(subject, view);
            let (effect, _) = self.assess(effects, self.min_effect, noise.assumed_bias * share, terms)?;
            let effect = self.unless_faults_are_untimed(effect, 1.0);
            negligible = effect.decision == Decision::Pass;
            assessment = combined_with_effect(assessment, effect);
        }
        // Whole runs are far noisier, so only the total may ask for them.
        if *subject != Subject::Total && assessment.decision == Decision::NeedsWholeRuns {
            assessment.decision = Decision::NeedsProcesses;
        }
        let increase = |ratio: Ratio| Quantity::Fraction(ratio.increase());
        Some(Judgement { negligible, basis, ..Judgement::new(assessment, Quantity::Fraction(limit), increase) })
    }

    /// Holds the pairs that `read` gives to `limit`.
    fn assess(
        &self,
        read: impl Fn(DisturbedRunView) -> Vec<Process>,
        limit: Fraction,
        assumed_spread: f64,
        terms: AnalysisTerms,
    ) -> Option<(Assessment, Basis)> {
        let comparison = Comparison {
            limit: limit.as_increase().0,
            terms,
            assumed_bias: assumed_spread,
            is_sliced: self.samples.any_sliced(),
            long_process_calls: self.samples.long_process.min(self.first_process),
            calls_for_a_verdict: self.samples.long_process,
        };
        let judge = |view| comparison.judge(&read(view));
        let (assessment, basis) = match self.is_crowded {
            true => {
                let assessment = Assessment::of_disturbed(comparison.limit, |view| Some(judge(view)?.0))?;
                (assessment, judge(DisturbedRunView::Undisturbed).or_else(|| judge(DisturbedRunView::AsTimed))?.1)
            }
            false => judge(DisturbedRunView::AsTimed)?,
        };
        let block = self.samples.pairs_in_a_block();
        let assessment = Assessment {
            runs: assessment.runs * block,
            runs_needed: assessment.runs * block + assessment.runs_lacking(),
            fraction_sampled_if_cut_short: Some(self.first_process as f64 / self.samples.long_process as f64)
                .filter(|part| *part < 1.0),
            ..assessment.with_growth(self.growth, terms.is_final_analysis)
        };
        Some((assessment, basis))
    }

    /// Pairs that kept their heaps leave out page faults that only one side pays, so a verdict that those could overturn
    /// waits. `share` is the part of the total that the figure is of, since all of the faults may fall in that.
    fn unless_faults_are_untimed(&self, assessment: Assessment, share: f64) -> Assessment {
        let (added, Interval { lower, upper, .. }) = (self.untimed_faults.0 / share, assessment.interval);
        let is_in_doubt = match assessment.decision {
            Decision::Pass => upper + added > assessment.limit,
            Decision::Fail => lower + added <= assessment.limit,
            _ => false,
        };
        Assessment { decision: if is_in_doubt { Decision::NeedsPageFaults } else { assessment.decision }, ..assessment }
    }
}

/// Combines a part's own slowdown with its effect on the total. The part passes by either, and fails only by both.
fn combined_with_effect(own: Assessment, effect: Assessment) -> Assessment {
    let is_nearer_to_passing = matches!(effect.decision, Decision::Pass | Decision::NeedsRuns | Decision::Rising);
    let mut combined = own;
    if is_nearer_to_passing || own.decision == Decision::Fail {
        combined.decision = effect.decision;
        combined.runs_needed = effect.runs_needed;
    } else if own.decision == Decision::NeedsLongProcess && !effect.is_beyond_limit {
        combined.decision = Decision::NeedsProcesses;
    }
    combined.is_beyond_limit &= effect.is_beyond_limit;
    combined.is_every_process_beyond_limit &= effect.is_every_process_beyond_limit;
    combined
}
