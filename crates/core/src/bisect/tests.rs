//! Tests of the search on scripted histories, whose comparisons have seeded noise and take no time.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::search::{Change, Effort, History, LayerChange, Search, Stretch};
use crate::report::Verdict;

const MIN_SLOWDOWN: f64 = 0.03;

/// Commit 0 is the good one, and every commit changes the model unless `versions` says otherwise.
struct Scripted {
    /// What each commit adds to the time of the one before it.
    steps: Vec<f64>,
    versions: Vec<Option<u64>>,
    /// Whether a comparison can tell which commit edited the line of a changed layer.
    blames_lines: bool,
    /// How many commits may be built before the search needs them.
    builds_ahead: usize,
    noise: fastrand::Rng,
    built: BTreeSet<usize>,
    timed: Vec<(Stretch, Effort)>,
}

impl Scripted {
    fn new(commits: usize, changes: &[(usize, f64)]) -> Self {
        let mut steps = vec![0.0; commits + 1];
        changes.iter().for_each(|(commit, step)| steps[*commit] = *step);
        Self {
            steps,
            versions: (0..=commits as u64).map(Some).collect(),
            blames_lines: false,
            builds_ahead: usize::MAX,
            noise: fastrand::Rng::with_seed(0),
            built: BTreeSet::new(),
            timed: Vec::new(),
        }
    }

    fn slowdown(&self, Stretch { older, newer }: Stretch) -> f64 {
        self.steps[older + 1..=newer].iter().map(|step| 1.0 + step).product::<f64>() - 1.0
    }

    /// Returns the stretches that are slower by a single change, and those over which a slowdown is spread.
    fn search(&mut self) -> [Vec<(usize, usize)>; 2] {
        let points = (0..self.steps.len()).collect();
        let found = Search::new(self, points, MIN_SLOWDOWN).run().unwrap();
        assert!(found.stretches.iter().tuple_windows().all(|(one, next)| one.newer == next.older));
        let slower = found.stretches.into_iter().filter(|stretch| self.slowdown(*stretch) > MIN_SLOWDOWN).collect();
        [slower, found.spread].map(|stretches| stretches.iter().map(|it| (it.older, it.newer)).collect())
    }
}

impl History for Scripted {
    fn version(&mut self, commit: usize) -> Option<u64> {
        self.built.insert(commit);
        self.versions[commit]
    }

    fn has_time_to_build(&self) -> bool {
        self.built.len() < self.builds_ahead
    }

    /// The estimate is off by up to half a point, and by up to a twentieth of itself.
    fn compare(&mut self, stretch: Stretch, effort: Effort) -> anyhow::Result<Change> {
        self.timed.push((stretch, effort));
        let truth = self.slowdown(stretch);
        let slowdown = truth + (0.005 + truth.abs() / 20.0) * (2.0 * self.noise.f64() - 1.0);
        let verdict = match truth - MIN_SLOWDOWN {
            excess if excess.abs() < 0.003 && effort == Effort::Usual => Verdict::Inconclusive,
            0.0.. => Verdict::Fail,
            _ => Verdict::Pass,
        };
        let edits =
            (stretch.older + 1..=stretch.newer).filter(|commit| self.blames_lines && self.steps[*commit] != 0.0);
        let layers = edits.map(|commit| LayerChange { added: self.steps[commit], edited_by: Some(commit) }).collect();
        Ok(Change { slowdown, verdict, layers })
    }
}

/// Searches 200 histories of 60 commits, each with two slowdowns, a speed-up and a broken commit at random places. Returns
/// the number of timed comparisons in each.
fn comparisons_in_random_histories(blames_lines: bool) -> Vec<usize> {
    let search = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        // The places are even, so that the broken commit hides no culprit.
        let mut places = (1..=30).map(|half| 2 * half).collect_vec();
        random.shuffle(&mut places);
        let changes = [(places[0], 0.05), (places[1], 0.2), (places[2], -0.1)];
        let mut history = Scripted { blames_lines, noise: random, ..Scripted::new(60, &changes) };
        history.versions[places[3]] = None;
        let [culprits, spread] = history.search();
        let expected = places[..2].iter().sorted().map(|commit| (commit - 1, *commit)).collect_vec();
        assert_eq!((culprits, spread), (expected, Vec::new()), "seed {seed}");
        history.timed.len()
    };
    (0..200).map(search).collect()
}

#[test]
fn every_slowdown_is_found_in_few_comparisons_although_every_commit_changes_the_model() {
    let [with_lines, without] = [true, false].map(comparisons_in_random_histories);
    assert!(with_lines.iter().all(|count| *count <= 13), "{with_lines:?}");
    assert!(without.iter().filter(|count| **count <= 20).count() >= 160, "{without:?}");
    assert!(without.iter().all(|count| *count <= 24), "{without:?}");
}

#[test]
fn a_slowdown_is_found_although_a_later_commit_makes_up_for_it() {
    for commits in [12, 60] {
        let mut history = Scripted::new(commits, &[(commits / 4, 0.25), (commits / 2, -0.2)]);
        assert_eq!(history.search()[0], [(commits / 4 - 1, commits / 4)]);
    }
    // In a long history, only the layers show two that are next to each other.
    let mut history = Scripted { blames_lines: true, ..Scripted::new(60, &[(17, 0.25), (18, -0.2)]) };
    assert_eq!(history.search()[0], [(16, 17)]);
}

#[test]
fn commits_with_the_same_model_are_not_timed() {
    let mut history = Scripted::new(60, &[(40, 0.2)]);
    history.versions = (0..=60).map(|commit| Some(u64::from(commit >= 40))).collect();
    assert_eq!((history.search()[0].clone(), history.timed.len()), (vec![(0, 40)], 1));
}

#[test]
fn commits_that_cannot_be_built_widen_the_answer_or_narrow_the_history() {
    for builds_ahead in [0, usize::MAX] {
        let mut history = Scripted { builds_ahead, ..Scripted::new(60, &[(30, 0.2)]) };
        [0, 29, 30, 60].into_iter().for_each(|commit| history.versions[commit] = None);
        assert_eq!(history.search()[0], [(28, 31)]);
    }
}

#[test]
fn a_long_history_is_built_only_where_the_search_looks() {
    let mut history = Scripted { builds_ahead: 10, ..Scripted::new(2000, &[(1234, 0.2)]) };
    assert_eq!(history.search()[0], [(1233, 1234)]);
    assert!(history.built.len() < 30, "{:?}", history.built);
}

#[test]
fn many_small_steps_are_a_spread_and_no_culprit() {
    for (commits, step) in [(10, 0.02), (60, 0.004)] {
        let mut history = Scripted::new(commits, &(1..=commits).map(|commit| (commit, step)).collect_vec());
        assert_eq!(history.search(), [vec![], vec![(0, commits)]]);
    }
}

#[test]
fn only_an_undecided_single_change_is_sampled_further() {
    let mut history = Scripted::new(60, &[(25, 0.032)]);
    assert_eq!(history.search()[0], [(24, 25)]);
    let further = history.timed.iter().filter(|(_, effort)| *effort == Effort::Further).map(|(stretch, _)| *stretch);
    assert_eq!(further.collect_vec(), [Stretch { older: 24, newer: 25 }]);
}
