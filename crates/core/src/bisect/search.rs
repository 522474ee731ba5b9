//! Chooses which commits to compare, so that few comparisons find every commit that is slower than the one before it.
//!
//! A *stretch* is the run of commits from one to a later one. The search divides the history into stretches, each of
//! which it has compared directly, and which is either a single change or *quiet*. Guesses only choose where to divide,
//! so a wrong guess costs a comparison and never changes the answer.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::Excluded;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::report::Verdict;

/// A history with no more changes than this has each of them timed by itself. In a longer one, quiet stretches are
/// divided until this many comparisons have been made, since a speed-up can hide a slowdown beside it.
const COMPARISONS_TO_SPARE: usize = 12;
/// A stretch is looked into if it seems to change the time by this part of the least slowdown that is sought.
const NOTABLE_PART: f64 = 2.0 / 3.0;
/// What is left of a change once one half of its stretch has been measured is noise, if it is less than this part of that
/// half's change.
const NOISE_OF_A_REMAINDER: f64 = 0.25;

/// The commits that are searched, which are numbered from the oldest.
pub trait History {
    /// Builds a commit, and returns a number that commits share only if they have the same model. Returns `None` if it
    /// cannot be built.
    fn version(&mut self, commit: usize) -> Option<u64>;

    /// Returns whether there is still time to build commits that the search may turn out not to need.
    fn has_time_to_build(&self) -> bool;

    /// Times the two ends of a stretch against each other.
    fn compare(&mut self, stretch: Stretch, effort: Effort) -> Result<Change>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stretch {
    pub older: usize,
    pub newer: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Usual,
    /// The usual effort has left a single change undecided.
    Further,
}

/// What a comparison found.
#[derive(Clone)]
pub struct Change {
    pub slowdown: f64,
    /// This is `Fail` if the slowdown is known to be beyond the least that is sought, and `Pass` if it is known not to be.
    pub verdict: Verdict,
    /// Each layer that clearly changed.
    pub layers: Vec<LayerChange>,
}

#[derive(Clone)]
pub struct LayerChange {
    /// The time that it added, as a part of the whole model's.
    pub added: f64,
    /// The commit that last edited the line which is to blame.
    pub edited_by: Option<usize>,
}

/// What the search found.
pub struct Found {
    /// These cover the history in order. One whose verdict is not `Pass` has a single change, at its newer end.
    pub stretches: Vec<Stretch>,
    /// The runs of those stretches that are slower as a whole, although each of them passed.
    pub spread: Vec<Stretch>,
}

pub struct Search<'a, H> {
    history: &'a mut H,
    min_slowdown: f64,
    /// The commits that may have changed the model. Those that turn out not to build are taken out.
    points: BTreeSet<usize>,
    /// The comparisons so far, by the versions that they compared.
    changes: HashMap<[Option<u64>; 2], Change>,
}

impl<'a, H: History> Search<'a, H> {
    /// `points` are the first commit, and each later one that may have changed the model.
    pub fn new(history: &'a mut H, points: BTreeSet<usize>, min_slowdown: f64) -> Self {
        Self { history, min_slowdown, points, changes: HashMap::new() }
    }

    pub fn run(mut self) -> Result<Found> {
        self.drop_commits_that_change_nothing();
        let older =
            self.first_that_builds(self.points.iter().copied().collect()).context("no commit could be built")?;
        let newer = self.first_that_builds(self.points.iter().copied().rev().collect()).unwrap_or(older);
        let mut stretches = Vec::new();
        if self.points.len() <= COMPARISONS_TO_SPARE + 1 {
            let built = self.points.clone().into_iter().filter(|commit| self.builds(*commit)).collect_vec();
            self.explore_between(built, &mut stretches)?;
        } else {
            self.explore(Stretch { older, newer }, &mut stretches)?;
            self.divide_quiet_stretches(&mut stretches)?;
        }
        stretches.sort();
        Ok(Found { spread: self.spread_among(&stretches)?, stretches })
    }

    /// Builds the commits in order for as long as there is time. The rest are built only if the search comes to them.
    fn drop_commits_that_change_nothing(&mut self) {
        let mut previous = None;
        for commit in self.points.clone() {
            if self.points.len() > COMPARISONS_TO_SPARE + 1 && !self.history.has_time_to_build() {
                return;
            }
            match self.history.version(commit) {
                Some(version) if previous != Some(version) => previous = Some(version),
                _ => _ = self.points.remove(&commit),
            }
        }
    }

    fn builds(&mut self, commit: usize) -> bool {
        let builds = self.history.version(commit).is_some();
        if !builds {
            self.points.remove(&commit);
        }
        builds
    }

    fn first_that_builds(&mut self, commits: Vec<usize>) -> Option<usize> {
        commits.into_iter().find(|commit| self.builds(*commit))
    }

    fn points_inside(&self, Stretch { older, newer }: Stretch) -> Vec<usize> {
        self.points.range((Excluded(older), Excluded(newer))).copied().collect()
    }

    /// Returns the commit that builds and is nearest to the middle of a stretch, or `None` if it has a single change.
    fn middle(&mut self, stretch: Stretch) -> Option<usize> {
        let inside = self.points_inside(stretch);
        let from_the_middle =
            (0..inside.len()).sorted_by_key(|index| index.abs_diff(inside.len().saturating_sub(1) / 2));
        self.first_that_builds(from_the_middle.map(|index| inside[index]).collect())
    }

    /// Compares the ends of a stretch, unless they have the same model or two such commits have been compared before.
    fn change(&mut self, stretch: Stretch, effort: Effort) -> Result<Change> {
        let versions = [stretch.older, stretch.newer].map(|commit| self.history.version(commit));
        if versions[0] == versions[1] {
            return Ok(Change { slowdown: 0.0, verdict: Verdict::Pass, layers: Vec::new() });
        }
        if effort == Effort::Further || !self.changes.contains_key(&versions) {
            self.changes.insert(versions, self.history.compare(stretch, effort)?);
        }
        Ok(self.changes[&versions].clone())
    }

    fn is_notable(&self, change: f64) -> bool {
        change.abs() >= NOTABLE_PART * self.min_slowdown
    }

    /// A stretch that is faster, or that has one slower layer, may hold a slowdown that something else has made up for.
    fn is_quiet(&self, change: &Change) -> bool {
        let has_slower_layer = change.layers.iter().any(|layer| self.is_notable(layer.added.max(0.0)));
        change.verdict == Verdict::Pass && !self.is_notable(change.slowdown) && !has_slower_layer
    }

    /// Divides a stretch until each part is quiet or has a single change, and adds the parts to `done`.
    fn explore(&mut self, stretch: Stretch, done: &mut Vec<Stretch>) -> Result<()> {
        let change = self.change(stretch, Effort::Usual)?;
        if self.is_quiet(&change) || self.middle(stretch).is_none() {
            if change.verdict == Verdict::Inconclusive {
                self.change(stretch, Effort::Further)?;
            }
            done.push(stretch);
            return Ok(());
        }
        let mut cuts = self.around_edits(stretch, &change);
        if cuts.is_empty() {
            self.home_in(stretch, change.slowdown.ln_1p(), &mut cuts)?;
        }
        self.explore_between([stretch.older, stretch.newer].into_iter().chain(cuts).collect(), done)
    }

    fn explore_between(&mut self, commits: Vec<usize>, done: &mut Vec<Stretch>) -> Result<()> {
        let mut neighbours = commits.into_iter().sorted().dedup().tuple_windows();
        neighbours.try_for_each(|(older, newer)| self.explore(Stretch { older, newer }, done))
    }

    /// Returns each commit of the stretch that edited the line of a changed layer, and the commit before it.
    fn around_edits(&mut self, stretch: Stretch, change: &Change) -> Vec<usize> {
        let notable = change.layers.iter().filter(|layer| self.is_notable(layer.added));
        let edits = notable.filter_map(|layer| layer.edited_by).collect_vec();
        let mut cuts = Vec::new();
        for edit in edits.into_iter().filter(|edit| (stretch.older + 1..=stretch.newer).contains(edit)) {
            let from_the_edit = self.points.range(edit..=stretch.newer).copied().collect();
            let before_it = self.points.range(stretch.older..edit).rev().copied().collect();
            cuts.extend([from_the_edit, before_it].into_iter().filter_map(|commits| self.first_that_builds(commits)));
        }
        cuts
    }

    /// Halves a stretch until it comes to the single changes that account for `log_ratio`, and adds their ends to `cuts`.
    ///
    /// Only the older half is timed, and the newer one is taken to hold the rest. The newer halves that seem to hold
    /// nothing get no cuts, so that one comparison can then check a whole run of them.
    fn home_in(&mut self, stretch: Stretch, log_ratio: f64, cuts: &mut Vec<usize>) -> Result<()> {
        let Some(middle) = self.middle(stretch) else {
            cuts.extend([stretch.older, stretch.newer]);
            return Ok(());
        };
        let older_half = Stretch { newer: middle, ..stretch };
        let measured = self.change(older_half, Effort::Usual)?.slowdown.ln_1p();
        if self.is_notable(measured) {
            self.home_in(older_half, measured, cuts)?;
        } else {
            cuts.extend([stretch.older, middle]);
        }
        let rest = log_ratio - measured;
        if self.is_notable(rest) && rest.abs() >= NOISE_OF_A_REMAINDER * measured.abs() {
            self.home_in(Stretch { older: middle, ..stretch }, rest, cuts)?;
        }
        Ok(())
    }

    /// Spends the comparisons that are left on halving the longest stretches.
    fn divide_quiet_stretches(&mut self, stretches: &mut Vec<Stretch>) -> Result<()> {
        while self.changes.len() < COMPARISONS_TO_SPARE {
            let longest = stretches.iter().position_max_by_key(|stretch| self.points_inside(**stretch).len());
            let Some((index, middle)) = longest.and_then(|index| Some((index, self.middle(stretches[index])?))) else {
                break;
            };
            let Stretch { older, newer } = stretches.swap_remove(index);
            self.explore_between(vec![older, middle, newer], stretches)?;
        }
        Ok(())
    }

    /// Finds the runs of small steps that add up to a slowdown. The steps' noise adds up too, so each run is confirmed by
    /// comparing its own ends.
    fn spread_among(&mut self, stretches: &[Stretch]) -> Result<Vec<Stretch>> {
        let changes: Vec<_> =
            stretches.iter().map(|it| self.change(*it, Effort::Usual).map(|change| (*it, change))).try_collect()?;
        let is_small = |change: &Change| change.verdict == Verdict::Pass && !self.is_notable(change.slowdown.min(0.0));
        let adds_up = |run: &&[(Stretch, Change)]| {
            run.len() > 1 && run.iter().map(|(_, change)| change.slowdown).sum::<f64>() > self.min_slowdown
        };
        let runs = changes.split(|(_, change)| !is_small(change)).filter(adds_up);
        let mut spread = Vec::new();
        for whole in runs.map(|run| Stretch { older: run[0].0.older, newer: run[run.len() - 1].0.newer }).collect_vec()
        {
            if self.change(whole, Effort::Usual)?.verdict == Verdict::Fail {
                spread.push(whole);
            }
        }
        Ok(spread)
    }
}
