//! Turns a profile's `baseline` setting into a side that is ready to start.
//!
//! The setting has four forms: a model file, a folder that mirrors the profile file's, another profile, and a git
//! branch. `file_baseline.rs` resolves the first two. A git baseline takes far more work, which is in `base/`.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::base::PreparedBase;
use super::base_profile::BaseProfile;
use super::candidate::WorkTree;
use super::differences;
use super::earlier_commit::EarlierCommit;
use super::resolved::{BaselineInfo, ResolvedBaseline};
use super::revision::Revision;
use crate::backend::{Backends, LoadError};
use crate::build::{Builder, Recipe};
use crate::cache::Cache;
use crate::executable::Executables;
use crate::launcher::{Launcher, WorkerSpec};
use crate::model::Sides;
use crate::profile::{Baseline, ProfileSpec, Source};
use crate::util::display::abridged;
use crate::util::git::Git;
use crate::util::memo::Memo;

pub(super) const BASELINE_IS_THE_MODEL: &str =
    "`baseline` names the model itself, so no comparison with it could fail; name another, or set this budget to false";
const COMPARED_WITH_ITSELF: &str = "this commit was compared with itself, since it is its own merge base. \
    To check what a push added, pass the commit before it as --baseline-rev";

/// Prepares the candidates and baselines of one profile file.
///
/// That can take minutes, so it must not be done while holding the lock that keeps other runs from measuring.
pub struct BaselineResolver<'a> {
    /// The profile file.
    pub source: &'a Source,
    pub launcher: &'a dyn Launcher,
    pub(super) work_tree: WorkTree<'a>,
    /// The merge base with each branch that a profile names. It is `None` before the repository's first commit.
    merge_bases: Memo<String, Option<Rc<EarlierCommit>>>,
    /// The other commits that have been looked at, by their ids and labels.
    commits: Memo<(String, String), Rc<EarlierCommit>>,
}

/// Whether a profile existed at the merge base.
enum AtMergeBase {
    Existed(Rc<EarlierCommit>, Box<BaseProfile>),
    /// It is new, and the text says so.
    New(String),
}

impl<'a> BaselineResolver<'a> {
    /// `profiles` are all those of the file `source`. `log` prints the lines that show the progress of builds.
    pub fn new(
        launcher: &'a dyn Launcher,
        backends: &'a Backends<'a>,
        cache: &'a Cache,
        source: &'a Source,
        profiles: &'a [ProfileSpec],
        machine: Option<&'a str>,
        log: fn(&str),
    ) -> Self {
        let work_tree = WorkTree {
            source,
            profiles,
            machine,
            launcher,
            backends,
            cache,
            executables: Executables::new(log),
            builder: Builder::new(cache, log),
            log,
            locked_onnx_runtime: Memo::default(),
        };
        Self { source, launcher, work_tree, merge_bases: Memo::default(), commits: Memo::default() }
    }

    /// Returns the recipes that make the files which `spec` may read in the work tree.
    pub fn recipes(&self, spec: &ProfileSpec) -> Result<Vec<Recipe>> {
        Ok(self.work_tree.recipes(spec)?.needed)
    }

    /// Returns a text that changes whenever anything that a Python model reads does. It is `None` for any other model.
    pub fn trial_id(&self, spec: &ProfileSpec, candidate: &WorkerSpec) -> Result<Option<String>> {
        let builds = candidate.runs_python().then(|| self.work_tree.try_python(spec, candidate)).transpose()?;
        Ok(builds.and_then(|mut builds| builds.pop()).map(|trial| trial.result.id.clone()))
    }

    /// Returns the paths that a profile is known to depend on. `candidate` is what the method of that name gave.
    pub fn paths_read(&self, spec: &ProfileSpec, candidate: &WorkerSpec) -> Result<Vec<PathBuf>> {
        self.work_tree.paths_read(spec, candidate)
    }

    /// Returns the reason to skip a profile, if this machine lacks its device and it has `if_unavailable = "skip"`.
    pub fn why_skipped(&self, spec: &ProfileSpec) -> Option<String> {
        self.work_tree.why_skipped(spec)
    }

    /// Makes a profile of the work tree ready to start. Returns it with the warnings from making its files.
    pub fn candidate(&self, spec: &ProfileSpec) -> Result<(WorkerSpec, Vec<String>), LoadError> {
        // An export may need the device that is missing, so it is not tried.
        let has_files_to_make = spec.settings.build.is_some() || spec.model().file().is_some_and(|path| !path.exists());
        if has_files_to_make && let Some(reason) = self.why_skipped(spec) {
            return Err(LoadError::Unavailable(reason));
        }
        self.work_tree.prepare(spec)
    }

    /// Makes a profile's baseline ready to start. `candidate` is what `model` gave for `spec`.
    pub fn baseline(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        baseline: &Baseline,
    ) -> Result<ResolvedBaseline> {
        let resolved = match baseline {
            Baseline::File(path) => self.compare_with_path(candidate, path),
            Baseline::Dir(folder) => self.compare_with_folder(spec, candidate, folder),
            Baseline::Profile(name) => self.compare_with_profile(spec, candidate, name),
            Baseline::Git(branch) => self.compare_with_branch(spec, candidate, branch),
        }?;
        self.with_runtime(resolved)
    }

    /// Fetches the runtime that the baseline needs, if it is to run.
    pub(super) fn with_runtime(&self, resolved: ResolvedBaseline) -> Result<ResolvedBaseline> {
        if let ResolvedBaseline::Pair(sides, _) = &resolved {
            self.work_tree.backends.fetch(&sides.baseline.model, &sides.baseline.setup, self.work_tree.log)?;
        }
        Ok(resolved)
    }

    /// Returns the reason why a profile has no baseline yet, as far as that can be told without building anything.
    pub fn why_new(&self, spec: &ProfileSpec, baseline: &Baseline) -> Option<String> {
        let Baseline::Git(branch) = baseline else { return None };
        match self.at_merge_base(spec, branch).ok()? {
            AtMergeBase::New(reason) => Some(reason),
            AtMergeBase::Existed(..) => None,
        }
    }

    fn compare_with_branch(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        branch: &str,
    ) -> Result<ResolvedBaseline> {
        let (merge_base, old) = match self.at_merge_base(spec, branch)? {
            AtMergeBase::Existed(merge_base, old) => (merge_base, old),
            AtMergeBase::New(reason) => return Ok(ResolvedBaseline::New(reason)),
        };
        let PreparedBase { sides, info, .. } = merge_base
            .prepare(&self.work_tree, *old, spec, candidate)
            .with_context(|| format!("cannot compare with {}", merge_base.revision.label))?;
        let mut resolved = ResolvedBaseline::of(sides, info);
        if merge_base.revision.is_head
            && let ResolvedBaseline::Same(info) = &mut resolved
        {
            info.warnings.push(COMPARED_WITH_ITSELF.to_owned());
        }
        Ok(resolved)
    }

    /// Looks for a profile at the merge base with `branch`.
    fn at_merge_base(&self, spec: &ProfileSpec, branch: &str) -> Result<AtMergeBase> {
        let Some(merge_base) = self.merge_base(branch)? else {
            return Ok(AtMergeBase::New(format!("`{}` is new, since the repository has no commits yet", spec.name)));
        };
        Ok(match merge_base.search(&self.work_tree, |search| search.find(spec, self.work_tree.profiles))? {
            Some(old) => AtMergeBase::Existed(merge_base, Box::new(old)),
            None => AtMergeBase::New(format!("`{}` is new since {}", spec.name, merge_base.revision.label)),
        })
    }

    pub(super) fn merge_base(&self, branch: &str) -> Result<Option<Rc<EarlierCommit>>> {
        self.merge_bases.get(branch.to_owned(), || {
            let revision = Revision::merge_base(&self.source.folder(), branch, self.work_tree.cache)?;
            Ok(revision.map(EarlierCommit::new).map(Rc::new))
        })
    }

    /// Returns the commit with the full id `commit`, which messages are to call `label`.
    pub(super) fn earlier_commit(&self, commit: &str, label: &str) -> Result<Rc<EarlierCommit>> {
        self.commits.get((commit.to_owned(), label.to_owned()), || {
            let revision = Revision::at(self.git()?, commit.to_owned(), label.to_owned(), self.work_tree.cache)?;
            Ok(Rc::new(EarlierCommit::new(revision)))
        })
    }

    /// Lets the cache remove what was made for earlier commits, so that a run that visits many of them keeps to the
    /// cache's size. Whatever was prepared from those commits must be prepared again.
    pub fn forget_earlier_commits(&self) {
        self.merge_bases.forget();
        self.commits.forget();
        self.work_tree.builder.forget();
        self.work_tree.executables.forget_other_revisions();
        self.work_tree.cache.release_all();
    }

    pub fn cache(&self) -> &Cache {
        self.work_tree.cache
    }

    /// Returns a `Git` at the root of the profile file's repository.
    pub fn git(&self) -> Result<Git> {
        Git::at_root_of(&self.source.folder())
    }

    /// Returns the branch that a change is to be merged into. That is the one which the first of `baselines` in git
    /// names, or else the repository's default branch. It is `None` outside a repository.
    pub fn target_branch<'b>(&self, baselines: impl IntoIterator<Item = &'b Baseline>) -> Option<String> {
        let branch = |baseline: &Baseline| if let Baseline::Git(name) = baseline { Some(name.clone()) } else { None };
        // A change that makes HEAD its own baseline must not hide that from the list of its changes to the gate.
        baselines
            .into_iter()
            .filter_map(branch)
            .find(|name| name != "HEAD")
            .or_else(|| Git(self.source.folder()).default_branch())
    }

    fn compare_with_profile(&self, spec: &ProfileSpec, candidate: &WorkerSpec, name: &str) -> Result<ResolvedBaseline> {
        let other = self.matching_profile(spec, name)?;
        let label = format!("the profile `{}`", other.name);
        ensure!(
            other.scenario().phase() == spec.scenario().phase(),
            "{label} is in another phase of `generate`, so its runs are not like these"
        );
        ensure!(other.name != spec.name, BASELINE_IS_THE_MODEL);
        let prepared = self.candidate(other).map_err(anyhow::Error::from);
        let (baseline, warnings) = prepared.with_context(|| format!("cannot compare with {label}"))?;
        let differences = differences::of_settings(other, spec);
        let info = BaselineInfo { label, differences, warnings, ..BaselineInfo::default() };
        Ok(ResolvedBaseline::of(Sides { candidate: candidate.clone(), baseline }, info))
    }

    /// Finds the profile that `name` stands for. If that is a whole sweep, this is the point that agrees with `spec`.
    fn matching_profile(&self, spec: &ProfileSpec, name: &str) -> Result<&ProfileSpec> {
        let table = name.split("::").next().unwrap_or_default();
        let points = || self.work_tree.profiles.iter().filter(|other| other.table == table);
        ensure!(points().next().is_some(), "the baseline `{table}` does not exist on this machine");

        let phase = spec.scenario().phase();
        let name_in_phase = phase.map(|phase| format!("{name}::{}", phase.name()));
        let is_named = |other: &&ProfileSpec| other.name == name || Some(&other.name) == name_in_phase.as_ref();
        let agrees = |other: &&ProfileSpec| {
            other.scenario().phase() == phase
                && other.sweep.iter().all(|(variable, value)| spec.sweep.get(variable) == Some(value))
        };
        points().find(is_named).or_else(|| points().find(agrees).filter(|_| name == table)).with_context(|| {
            let names = abridged(points().map(|point| &point.name));
            format!("the baseline `{name}` has no point to match this one; name one of {names}")
        })
    }
}
