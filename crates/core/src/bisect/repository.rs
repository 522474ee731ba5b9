//! The real commits of a bisection, for one profile. This builds each commit that the search asks about, and has the gate
//! compare two of them as it compares a pull request with its base.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::saved_steps::SavedSteps;
use super::search::{Change, Effort, History, LayerChange, Stretch};
use crate::gate::{Checked, Gate, Prepared};
use crate::launcher::{WorkerSpec, runs_once};
use crate::model::{Metric, Sides, Subject};
use crate::plan::Plan;
use crate::prepare::Snapshot;
use crate::profile::{Budgets, Limit, ProfileSpec};
use crate::quantity::{Fraction, Quantity};
use crate::report::bisection::{Commit, Step};
use crate::report::{Machine, Verdict};
use crate::util::display::abridged;
use crate::util::git::Git;
use crate::util::git_history::short_id;
use crate::util::hash::hash;

/// Building every commit first shows which need no timing. That stops after this long.
const TIME_FOR_BUILDING_AHEAD: Duration = Duration::from_secs(600);
/// An undecided change is sampled again for this many times the profile's `max_time`, or else for `FURTHER_TIME`.
const FURTHER_TIME_FACTOR: u32 = 4;
const FURTHER_TIME: Duration = Duration::from_secs(600);

/// What is to be searched.
pub struct Request<'a> {
    /// The commits from the good one to the bad one.
    pub commits: &'a [Commit],
    pub min_slowdown: Fraction,
    pub machine: &'a Machine,
}

/// Shows the progress of a search.
pub trait Observer {
    fn say(&self, line: &str);

    /// Has the gate check a prepared comparison while it holds the machine's lock, and shows its stages under `name`.
    fn check(&self, name: &str, gate: &Gate, plan: &Plan, prepared: Prepared) -> Result<Checked>;
}

pub struct RepositoryHistory<'a> {
    gate: &'a Gate<'a>,
    /// The profile as the work tree has it, and its worker.
    spec: &'a ProfileSpec,
    candidate: WorkerSpec,
    request: &'a Request<'a>,
    observer: &'a dyn Observer,
    git: Git,
    /// The first commit, and each that changes a file which could affect the profile.
    pub points: BTreeSet<usize>,
    /// Those of them that change more than documents and the profile file, and so may change its program.
    changes_of_code: BTreeSet<usize>,
    /// The version of each commit that has been built, or why it could not be.
    pub versions: BTreeMap<usize, Result<u64, String>>,
    versions_that_ran: HashSet<u64>,
    /// The latest comparison of each two versions.
    steps: HashMap<[Option<u64>; 2], Step>,
    pub timed_comparisons: usize,
    pub saved: SavedSteps<'a>,
    began: Instant,
}

impl<'a> RepositoryHistory<'a> {
    pub fn new(
        gate: &'a Gate<'a>,
        spec: &'a ProfileSpec,
        request: &'a Request<'a>,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let resolver = &gate.resolver;
        let git = resolver.git()?;
        let (candidate, _) =
            resolver.candidate(spec).map_err(anyhow::Error::from).context("it must work in the work tree first")?;
        let neighbours = request.commits.iter().tuple_windows();
        let changes: Vec<Vec<PathBuf>> =
            neighbours.map(|(older, newer)| git.changes_between(&older.commit, &newer.commit)).try_collect()?;
        let mut harmless =
            resolver.harmless_files(spec, &candidate, &changes.iter().flatten().unique().cloned().collect_vec())?;
        let commits_changing_more_than = |files: &HashSet<PathBuf>| {
            let later = changes.iter().positions(|paths| paths.iter().any(|path| !files.contains(path)));
            [0].into_iter().chain(later.map(|index| index + 1)).collect()
        };
        // Any other kind of model shows what it reads at each commit, at little cost if that has not changed.
        let points = match spec.model().is_rust_code() {
            true => commits_changing_more_than(&harmless),
            false => commits_changing_more_than(&HashSet::new()),
        };
        harmless.insert(resolver.source.full_path());
        let changes_of_code = commits_changing_more_than(&harmless);
        let ends = [request.commits.first(), request.commits.last()].map(|end| end.map(|it| &it.commit));
        let search = format!("{:?}", (ends, &spec.name, &resolver.source.text, request.min_slowdown, request.machine));
        Ok(Self {
            gate,
            spec,
            candidate,
            request,
            observer,
            git,
            points,
            changes_of_code,
            versions: BTreeMap::new(),
            versions_that_ran: HashSet::new(),
            steps: HashMap::new(),
            timed_comparisons: 0,
            saved: SavedSteps::of(resolver.cache(), &search),
            began: Instant::now(),
        })
    }

    pub fn id(&self, commit: usize) -> &str {
        &self.request.commits[commit].commit
    }

    /// Returns what is known of any commit, which has the model of the last point at or before it.
    pub fn version_at(&self, commit: usize) -> Option<&Result<u64, String>> {
        self.versions.get(self.points.range(..=commit).next_back()?)
    }

    fn versions_of(&self, stretch: Stretch) -> [Option<u64>; 2] {
        [stretch.older, stretch.newer].map(|commit| self.version_at(commit)?.clone().ok())
    }

    /// Returns the report's entry for a stretch that the search has compared. One that needed no timing passes.
    pub fn step(&self, stretch: Stretch) -> Step {
        let timed = self.steps.get(&self.versions_of(stretch));
        Step {
            from: self.id(stretch.older).to_owned(),
            to: self.id(stretch.newer).to_owned(),
            verdict: timed.map_or(Verdict::Pass, |step| step.verdict),
            comparison: timed.and_then(|step| step.comparison.clone()),
        }
    }

    fn snapshot(&self, commit: usize) -> Result<Snapshot> {
        self.gate.resolver.snapshot(self.spec, &self.candidate, self.id(commit))
    }

    /// Builds a commit and returns its version. A model that fails to run is no more use than one that does not build.
    fn build(&mut self, commit: usize) -> Result<u64> {
        let resolver = &self.gate.resolver;
        resolver.forget_earlier_commits();
        let snapshot = self.snapshot(commit)?;
        let code = self.changes_of_code.range(..=commit).next_back().filter(|_| snapshot.has_own_program);
        let version = hash((snapshot.contents, code));
        // A Python model has had its trial run.
        if !snapshot.worker.runs_python() && !self.versions_that_ran.contains(&version) {
            runs_once(resolver.launcher, &snapshot.worker, self.spec.settings.timeout)?;
            self.versions_that_ran.insert(version);
        }
        Ok(version)
    }

    /// Returns a plan whose only budget is the least slowdown that is sought.
    fn plan(&self, newer: &Snapshot, effort: Effort) -> Plan {
        let limit = Limit { value: Quantity::Fraction(self.request.min_slowdown), line: self.spec.line };
        let budgets = Budgets::from([((Subject::Total, Metric::Slowdown), Some(limit))]);
        let mut settings = self.spec.settings.clone();
        settings.setup.clone_from(&newer.spec.settings.setup);
        if effort == Effort::Further {
            settings.samples = None;
            settings.max_time = Some(settings.max_time.map_or(FURTHER_TIME, |time| time * FURTHER_TIME_FACTOR));
        }
        Plan::new(ProfileSpec { settings, budgets, ..self.spec.clone() })
    }

    fn time(&self, stretch: Stretch, effort: Effort, name: &str) -> Result<Step> {
        let resolver = &self.gate.resolver;
        resolver.forget_earlier_commits();
        let snapshots = Sides { baseline: self.snapshot(stretch.older)?, candidate: self.snapshot(stretch.newer)? };
        let plan = self.plan(&snapshots.candidate, effort);
        let (from, to) = (self.id(stretch.older), self.id(stretch.newer));
        // The files of the commits that are known to change nothing are left out of the list.
        let changed = self.git.changes_between(self.id(self.last_like_the_older(stretch)), to)?;
        let names = changed.iter().map(|path| path.strip_prefix(self.git.folder()).unwrap_or(path).display());
        let (newer, older) = resolver.between(snapshots, format!("sources: {}", abridged(names)))?;

        let checked = self.observer.check(name, self.gate, &plan, Prepared::against(newer, older))?;
        let case = checked.cases.first().context("it has no result")?;
        let comparison = checked.profile.and_then(|profile| profile.baseline);
        ensure!(comparison.is_some() && case.verdict != Verdict::Error, "{}", case.message);
        Ok(Step { from: from.to_owned(), to: to.to_owned(), verdict: case.verdict, comparison })
    }

    /// Returns the last commit of a stretch that is known to have the same model as its older end.
    pub fn last_like_the_older(&self, Stretch { older, newer }: Stretch) -> usize {
        let is_like_it = |commit: &usize| self.versions.get(commit) == self.versions.get(&older);
        let last_point = self.points.range(older..newer).copied().rfind(is_like_it).unwrap_or(older);
        self.points.range(last_point + 1..=newer).next().map_or(last_point, |next| next - 1)
    }
}

impl History for RepositoryHistory<'_> {
    fn version(&mut self, commit: usize) -> Option<u64> {
        if !self.versions.contains_key(&commit) {
            let name = format!(
                "{}: commit {commit} of {} ({})",
                self.spec.name,
                self.request.commits.len() - 1,
                short_id(self.id(commit))
            );
            self.observer.say(&format!("{name} is being prepared"));
            let version = self.build(commit).map_err(|error| format!("{error:#}"));
            if version.is_err() {
                self.observer.say(&format!("{name} cannot be built, and is skipped"));
            }
            self.versions.insert(commit, version);
        }
        self.versions[&commit].clone().ok()
    }

    fn has_time_to_build(&self) -> bool {
        self.began.elapsed() < TIME_FOR_BUILDING_AHEAD
    }

    fn compare(&mut self, stretch: Stretch, effort: Effort) -> Result<Change> {
        let Stretch { older, newer } = stretch;
        let name = format!("{}: commit {newer} against {older}", self.spec.name);
        let saved_as = format!("{older}-{newer}{}.json", if effort == Effort::Further { "-further" } else { "" });
        let (step, remark) = match self.saved.find(&saved_as) {
            Some(step) => (step, ", from the interrupted search"),
            None => {
                let failed =
                    || format!("cannot compare {} with {}", short_id(self.id(newer)), short_id(self.id(older)));
                let step = self.time(stretch, effort, &name).with_context(failed)?;
                self.saved.save(&saved_as, &step)?;
                (step, "")
            }
        };
        self.timed_comparisons += 1;
        self.observer.say(&format!("{name} is {}{remark}", step.size()));

        let comparison = step.comparison.as_ref().context("it was not timed")?;
        let edited_by = |line: &String| {
            let id = self.git.commit_that_edited(line, self.id(newer))?;
            self.request.commits.iter().position(|commit| commit.commit == id)
        };
        let layers = comparison.changes.iter().map(|layer| LayerChange {
            added: layer.added_ns / comparison.total.baseline_ns,
            edited_by: layer.source.as_ref().and_then(edited_by),
        });
        let change = Change { slowdown: step.slowdown(), verdict: step.verdict, layers: layers.collect() };
        self.steps.insert(self.versions_of(stretch), step);
        Ok(change)
    }
}
