//! Decides which heap a comparison runs on, under `allocator = "auto"`. See "Page faults" in docs/internals/method.md.
//!
//! malloc gives large temporaries back to the system, and the next call pays page faults for them. Whether it does can
//! hang on where one small block lies, so two copies of one model differ by tens of percent from process to process.
//! Each process therefore warms up on the system's heap and counts its faults. It then keeps its freed memory for the
//! pairs, except for the blocks that every program maps afresh. If one side has paid more for faults in most processes,
//! a verdict that this could overturn waits. Once the difference is proven, only pairs on the system's heap count.

use super::store::{ProcessSamples, Samples};
use crate::model::{Role, Sides};
use crate::profile::Allocator;
use crate::protocol::{Iteration, WarmedUp};
use crate::quantity::{Fraction, Nanos, Ratio};
use crate::stats::{Statistic, median};

/// One fault takes about this long in a virtual machine. This only decides when to time the faults, and no figure is
/// made of it.
const ONE_FAULT: Nanos = Nanos::micros(2.0);
/// A side pays more if its further faults take this part of a run.
const NOTICEABLE: Fraction = Fraction(0.005);
/// Between equal sides, each pays more for faults in half of the processes. Wald's sequential test holds that against
/// one side paying more in this fraction of them.
const IF_THEY_DIFFER: f64 = 0.85;
/// The sides differ once the test's likelihood ratio has reached this.
const PROOF: f64 = 1000.0;
/// A run that spends this part of its time on faults makes one process's figure a matter of luck.
const MUCH: Fraction = Fraction(0.05);

/// Returns the fraction of a side's last warm-up run that went on page faults.
fn paid(side: &WarmedUp) -> Option<f64> {
    Some((ONE_FAULT * Ratio(side.page_faults? as f64) / side.typical?).0)
}

/// Returns what the candidate paid beyond the baseline, as a fraction of a run. It is `None` for a process that had no
/// baseline or no warm-up.
fn excess(process: &ProcessSamples) -> Option<f64> {
    let model = &process.warmed_up.candidate;
    let baseline = process.warmed_up.baseline.as_ref()?;
    let faults = model.page_faults? as f64 - baseline.page_faults? as f64;
    Some((ONE_FAULT * Ratio(faults) / baseline.typical?).0)
}

impl Samples {
    /// Yields the likelihood ratio for `role` paying more than the other side, after each process in which the sides
    /// differ.
    fn evidence_against(&self, role: Role) -> impl Iterator<Item = f64> {
        let sign = if role == Role::Candidate { 1.0 } else { -1.0 };
        self.processes.iter().filter_map(excess).filter(|excess| excess.abs() > NOTICEABLE.0).scan(
            1.0,
            move |ratio, excess| {
                *ratio *= if sign * excess > 0.0 { IF_THEY_DIFFER } else { 1.0 - IF_THEY_DIFFER } / 0.5;
                Some(*ratio)
            },
        )
    }

    /// Whether pairs are made with their freed memory kept, and are the ones that count.
    pub fn counts_kept_heaps(&self) -> bool {
        let is_proven = |role| self.evidence_against(role).any(|ratio| ratio >= PROOF);
        let has_counted = self.processes.iter().any(|process| excess(process).is_some());
        self.allocator == Allocator::Auto && has_counted && !is_proven(Role::Candidate) && !is_proven(Role::Baseline)
    }

    /// Whether a process's pairs have their freed memory kept, by this rule or by the profile's `allocator`.
    pub fn keeps_freed_memory(&self, process: &ProcessSamples) -> bool {
        process.kept_heap_for_pairs || self.allocator == Allocator::Steady
    }

    /// If one side seems to pay more for page faults than the pairs show, this returns about what that would add to the
    /// candidate's time.
    pub fn untimed_faults(&self) -> Option<Fraction> {
        let seems_to = |role: Role| self.evidence_against(role).last().is_some_and(|ratio| ratio > 1.0);
        let is_in_doubt = self.counts_kept_heaps() && (seems_to(Role::Candidate) || seems_to(Role::Baseline));
        is_in_doubt.then(|| Fraction(Statistic::Mean.of(&self.processes.iter().filter_map(excess).collect::<Vec<_>>())))
    }

    /// Runs that are only for the report must be like the pairs that they give a scale to, so this drops those from
    /// another kind of heap. It returns whether none are left, and new ones must be taken.
    pub fn discard_own_runs_on_another_heap(&mut self) -> bool {
        let keeps_heap = self.processes.last().is_some_and(|process| process.kept_heap_for_pairs);
        for process in self.processes.iter_mut().filter(|process| process.kept_heap_for_pairs != keeps_heap) {
            process.iterations.retain(Iteration::is_paired);
        }
        self.iterations().all(Iteration::is_paired)
    }

    /// Returns each side's median faults in a run, once they are a proven difference between the two.
    pub fn differing_faults(&self) -> Option<Sides<u64>> {
        let median = |role: Role| {
            let faults = self.processes.iter().filter_map(|it| it.warmed_up.get(role)?.page_faults);
            Some(faults.map(|it| it as f64).collect::<Vec<_>>())
                .filter(|it| !it.is_empty())
                .map(|it| median(&it) as u64)
        };
        (self.allocator == Allocator::Auto && !self.counts_kept_heaps())
            .then(|| Some(Sides { candidate: median(Role::Candidate)?, baseline: median(Role::Baseline)? }))?
    }

    /// Whether page faults were much of a run, on either side, in any process.
    pub fn pays_for_faults(&self) -> bool {
        self.processes.iter().flat_map(|process| process.warmed_up.iter()).filter_map(paid).any(|part| part > MUCH.0)
    }
}
