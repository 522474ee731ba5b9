//! Holds a statistic to a ceiling.

use super::distributions::normal_quantile;
use super::{Interval, Noise, Statistic, Terms, moods, spells};

#[derive(Clone, Copy, Debug)]
pub struct Check {
    pub statistic: Statistic,
    pub ceiling: f64,
    pub terms: Terms,
    pub noise: Noise,
    /// τ, in samples of this series.
    pub spell: f64,
    /// Where the model keeps getting slower or larger: its latest runs over its typical ones.
    pub growth: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Pass,
    Fail,
    /// Beyond the ceiling, but no fresh process has confirmed it, or there have been too few runs.
    Suspect,
    /// So far within the ceiling that only the number of runs is lacking.
    NeedsRuns,
    /// Close enough to the ceiling that one process's bias could explain the difference.
    NeedsProcesses,
    /// Within the ceiling without the waits of its disturbed runs, and beyond it with them.
    NeedsQuiet,
    /// Within the ceiling so far, and on its way up.
    Rising,
}

/// What the samples so far say of one check.
#[derive(Clone, Copy, Debug)]
pub struct Assessment {
    pub decision: Decision,
    pub interval: Interval,
    pub runs: usize,
    pub processes: usize,
    /// The most runs that one of them has.
    pub longest_process: usize,
    pub runs_needed: usize,
    /// Whether the estimate is beyond the ceiling.
    pub is_beyond: bool,
    /// Whether each process's own is.
    pub is_always_beyond: bool,
    /// Where sampling ended too soon for spells of the assumed length: the part of it that was allowed for.
    pub part_of_spell: Option<f64>,
}

impl Decision {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

impl Assessment {
    /// For samples that each add up so many runs.
    pub fn in_runs(self, block: usize) -> Self {
        Self {
            runs: self.runs * block,
            longest_process: self.longest_process * block,
            runs_needed: self.runs_needed * block,
            ..self
        }
    }

    pub fn runs_lacking(&self) -> usize {
        self.runs_needed.saturating_sub(self.runs)
    }
}

impl AsRef<Assessment> for Assessment {
    fn as_ref(&self) -> &Assessment {
        self
    }
}

/// Whether the processes that ran longest are all beyond `bound`, beside others that were too short to say.
fn is_slow_with_age(processes: &[Vec<f64>], statistic: Statistic, bound: f64) -> bool {
    let longest = processes.iter().map(Vec::len).max().unwrap_or(0);
    let (long, short): (Vec<_>, Vec<_>) = processes.iter().partition(|runs| 2 * runs.len() > longest);
    !short.is_empty() && long.iter().all(|runs| statistic.of(runs) > bound)
}

impl Check {
    /// `None` without samples. No process may be empty.
    pub fn judge(&self, processes: &[Vec<f64>]) -> Option<Assessment> {
        let (latest, earlier) = processes.split_last()?;
        let Self { statistic, ceiling, terms, noise, .. } = *self;
        let runs = processes.iter().map(Vec::len).sum();
        let Interval { estimate, lower, upper } = Interval::of(processes, statistic, terms.risk, noise);
        let is_beyond = estimate > ceiling;

        // Step 9: the side that would decide stays open until a spell would have shown.
        let hidden = spells::hidden_part(statistic, estimate, ceiling);
        let spell_risk = terms.spell_risks[usize::from(!is_beyond)];
        let for_spells = spells::runs_to_meet(hidden, self.spell, spell_risk);
        let shorter_spell =
            (terms.is_last && runs < for_spells).then(|| spells::spell_met_within(runs, hidden, spell_risk));
        let for_a_bound =
            if noise.once_per_process { 1 } else { statistic.clustered_runs_needed(terms.risk, noise.cluster) };
        let lacks_runs = runs < for_spells && !terms.is_last;
        // Step 10: spells that were seen widen both sides.
        let is_stalled =
            terms.is_last && statistic != Statistic::Mean && spells::are_stalls(processes, ceiling, is_beyond);
        let spell = if is_stalled { noise.cluster } else { shorter_spell.unwrap_or(self.spell) };
        let [spell_lower, spell_upper] = spells::bounds(processes, statistic, ceiling, spell, terms.spell_risks);
        // Step 11: so do the machine's moods.
        let clearance = (normal_quantile(terms.risk) * noise.process_spread).exp();
        let [below, above] =
            if noise.has_moods { moods::margins(processes, statistic, clearance, terms.is_last) } else { [1.0; 2] };
        let lower = if lacks_runs && is_beyond { 0.0 } else { lower.min(spell_lower).min(estimate / below) };
        let upper = if lacks_runs && !is_beyond { f64::INFINITY } else { upper.max(spell_upper).max(estimate * above) };

        let beyond = |process: &Vec<f64>| statistic.of(process) > ceiling;
        // Bias may explain a long process that is a little over, but only a second one can show that.
        let for_long_processes = if upper <= ceiling && !terms.is_last { ceiling } else { ceiling * clearance };
        let is_beyond_bias = |process: &Vec<f64>| statistic.of(process) > ceiling * clearance;
        let all_are_far_beyond = !terms.is_last && processes.iter().all(is_beyond_bias);
        let decision = if lower <= ceiling && is_slow_with_age(processes, statistic, for_long_processes) {
            Decision::Suspect
        } else if upper <= ceiling {
            let has_room = |growth: f64| terms.is_last && upper * growth <= ceiling;
            if self.growth.is_none_or(has_room) { Decision::Pass } else { Decision::Rising }
        } else if lower > ceiling {
            if beyond(latest) && earlier.iter().any(beyond) { Decision::Fail } else { Decision::Suspect }
        } else if noise.once_per_process {
            Decision::NeedsProcesses
        } else if estimate * clearance < ceiling {
            Decision::NeedsRuns
        } else if estimate > ceiling * clearance && (lacks_runs || all_are_far_beyond) {
            Decision::Suspect
        } else {
            Decision::NeedsProcesses
        };
        Some(Assessment {
            decision,
            interval: Interval { estimate, lower, upper },
            runs,
            processes: processes.len(),
            longest_process: processes.iter().map(Vec::len).max().unwrap_or(0),
            runs_needed: match (terms.is_last || noise.once_per_process, is_beyond && statistic != Statistic::P50) {
                (true, _) => for_a_bound,
                // A tail that is too high shows long before there are runs for an upper bound.
                (false, true) => for_spells,
                (false, false) => for_a_bound.max(for_spells),
            },
            is_beyond,
            is_always_beyond: is_beyond && processes.iter().all(beyond),
            part_of_spell: shorter_spell.map(|shorter| shorter / self.spell),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    const TERMS: Terms = Terms { risk: 0.001, spell_risks: [0.005; 2], is_last: false };
    const CHECK: Check = Check {
        statistic: Statistic::P50,
        ceiling: 100.0,
        terms: TERMS,
        noise: Noise::ABSOLUTE,
        spell: 1.0,
        growth: None,
    };

    fn assess(check: Check, levels: &[f64], runs: usize) -> Assessment {
        check.judge(&levels.iter().map(|level| vec![*level; runs]).collect::<Vec<_>>()).unwrap()
    }

    fn decide(levels: &[f64], runs: usize) -> Decision {
        assess(CHECK, levels, runs).decision
    }

    #[test]
    fn a_clear_pass_needs_one_process_and_a_close_one_more() {
        assert_eq!(decide(&[30.0], 20), Decision::Pass);
        assert_eq!(decide(&[30.0], 3), Decision::NeedsRuns);
        assert_eq!(decide(&[95.0], 2000), Decision::NeedsProcesses);
        assert_eq!([decide(&[95.0; 11], 20), decide(&[95.0; 12], 20)], [Decision::NeedsProcesses, Decision::Pass]);
    }

    #[test]
    fn a_value_equal_to_its_limit_passes() {
        assert_eq!(decide(&[100.0; 12], 20), Decision::Pass);
    }

    #[test]
    fn a_failure_stands_only_when_a_fresh_process_agrees() {
        assert_eq!(decide(&[1000.0], 2000), Decision::Suspect);
        assert_eq!(decide(&[1000.0, 1000.0], 20), Decision::Fail);
        assert!(!decide(&[1000.0, 50.0], 20).is_final());
    }

    #[test]
    fn a_verdict_waits_for_spells_and_at_the_end_says_which_it_has_ruled_out() {
        let check = Check { spell: 20.0, ..CHECK };
        let decide = |levels: &[f64], runs| assess(check, levels, runs).decision;
        assert_eq!([decide(&[1.0], 209), decide(&[1.0], 210)], [Decision::NeedsRuns, Decision::Pass]);
        assert_eq!([decide(&[1e4; 2], 104), decide(&[1e4; 2], 105)], [Decision::Suspect, Decision::Fail]);
        let last = assess(Check { terms: Terms { is_last: true, ..TERMS }, ..check }, &[1.0], 105);
        assert_eq!((last.decision, (100.0 * last.part_of_spell.unwrap()).round()), (Decision::Pass, 51.0));
    }

    #[test]
    fn at_the_end_a_stall_across_the_limit_holds_up_no_verdict_and_a_spell_does() {
        let check = Check { spell: 100.0, terms: Terms { is_last: true, ..TERMS }, ..CHECK };
        let decide = |usual, odd, runs, spell: Range<usize>| {
            let first = (0..runs).map(|run| if spell.contains(&run) { odd } else { usual }).collect();
            check.judge(&[first, vec![usual; 4]]).unwrap().decision
        };
        for runs in [20, 100, 750, 1100] {
            for lone in [0..1, 10..12] {
                assert_eq!(decide(1.0, 1e4, runs, lone.clone()), Decision::Pass, "{runs}");
                assert_eq!(decide(1e4, 1.0, runs, lone), Decision::Fail, "{runs}");
            }
        }
        assert!(!decide(1.0, 1e4, 750, 300..303).is_final());
    }

    #[test]
    fn a_rising_model_passes_only_at_the_end_and_if_its_latest_runs_do() {
        let decide = |growth, is_last| {
            assess(Check { growth: Some(growth), terms: Terms { is_last, ..TERMS }, ..CHECK }, &[30.0], 20).decision
        };
        assert_eq!(
            [decide(1.5, false), decide(1.5, true), decide(3.0, true)],
            [Decision::Rising, Decision::Pass, Decision::Rising]
        );
    }
}
