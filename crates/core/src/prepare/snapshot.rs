//! Makes a profile ready to start as any one commit has it, so that a bisection can compare two commits with each other.
//!
//! Each commit is prepared just as a git baseline is, in a private checkout. The work tree takes no part in the timing.
//! It only shows what the model reads, and lends the files that git ignores.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;

use super::base::{PreparedBase, describe_packages};
use super::base_profile::BaseProfile;
use super::changed_files::{ChangedFiles, is_prose};
use super::differences;
use super::open_watcher::may_open;
use super::resolved::{BaselineInfo, ResolvedBaseline};
use super::resolver::BaselineResolver;
use crate::formats;
use crate::launcher::{WorkerSpec, runs_once};
use crate::model::Sides;
use crate::profile::ProfileSpec;
use crate::python::Python;
use crate::util::files;
use crate::util::git::Change;
use crate::util::git_history::short_id;
use crate::util::hash::hash;

/// A profile at one commit, ready to start.
pub struct Snapshot {
    pub worker: WorkerSpec,
    /// The profile as that commit declares it.
    pub spec: ProfileSpec,
    /// A hash of its settings, its files and all that its Python reads. Rust code is not part of this.
    pub contents: u64,
    /// Whether its program or its libraries come from that commit's checkout.
    pub has_own_program: bool,
    label: String,
    warnings: Vec<String>,
    own_python: Option<Rc<Python>>,
}

impl BaselineResolver<'_> {
    /// Prepares `spec` as `commit` has it. `candidate` is what the method of that name gave for `spec`. A commit from before
    /// the profile was written runs under the present settings.
    pub fn snapshot(&self, spec: &ProfileSpec, candidate: &WorkerSpec, commit: &str) -> Result<Snapshot> {
        let work_tree = &self.work_tree;
        let earlier = self.earlier_commit(commit, short_id(commit))?;
        let as_it_is_now = || BaseProfile {
            spec: spec.clone(),
            folder: self.source.folder(),
            profiles: Rc::new(work_tree.profiles.to_vec()),
            notes: Vec::new(),
            is_borrowed: true,
        };
        let old = earlier.search(work_tree, |search| search.find_by_name_or_model(spec))?.unwrap_or_else(as_it_is_now);
        let PreparedBase { sides, info, spec, trial_id, own_python } =
            earlier.prepare(work_tree, old, spec, candidate)?;
        let worker = sides.baseline;
        work_tree.backends.fetch(&worker.model, &worker.setup, work_tree.log)?;

        let paths = worker.model.file().into_iter().flat_map(formats::files_of).chain(worker.setup.files());
        let digests: Vec<_> = paths.map(|path| files::digest(&path).map(|it| it.to_string())).try_collect()?;
        let settings = (differences::settings(&spec), format!("{:?}", spec.settings.setup.inputs));
        let contents = hash((settings, digests, worker.model.code_name(), worker.setup.onnx.release(), trial_id));
        let has_own_program = !worker.runs_python() && worker.executable != candidate.executable;
        Ok(Snapshot { worker, spec, contents, has_own_program, label: info.label, warnings: info.warnings, own_python })
    }

    /// Sets a commit's snapshot against an older one's. `changed_files` says which files differ between the two.
    pub fn between(&self, snapshots: Sides<Snapshot>, changed_files: String) -> Result<(WorkerSpec, ResolvedBaseline)> {
        let Sides { candidate: newer, baseline: older } = snapshots;
        let mut differences = differences::of_settings(&older.spec, &newer.spec);
        if older.own_python.is_some() || newer.own_python.is_some() {
            let users = self.work_tree.builder.python(&self.source.folder())?;
            let [old, new] = [&older, &newer].map(|side| side.own_python.as_ref().unwrap_or(&users));
            differences.extend(describe_packages(old, new, &BTreeSet::new()));
        }
        differences.push(changed_files);
        let warnings = older.warnings.into_iter().chain(newer.warnings).unique().collect();
        let info = BaselineInfo { label: older.label, differences, warnings, ..BaselineInfo::default() };
        Ok((
            newer.worker.clone(),
            ResolvedBaseline::of(Sides { candidate: newer.worker, baseline: older.worker }, info),
        ))
    }

    /// Returns those of `paths` that cannot affect the profile's program, so that a commit which changes only those needs
    /// no new one. They are documents, and for Rust code also whatever else the gate takes to be harmless.
    pub fn harmless_files(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        paths: &[PathBuf],
    ) -> Result<HashSet<PathBuf>> {
        let git = self.git()?;
        let is_rust_code = spec.model().is_rust_code();
        if is_rust_code {
            // Only Cargo can say which files it compiles.
            self.work_tree.executables.own_build(spec.settings.cargo_profile.as_deref())?;
        }
        let changes = paths.iter().map(|path| (path.clone(), Change::Tracked)).collect_vec();
        let profile_file = self.source.full_path();
        let mut unread =
            ChangedFiles::among(&changes, git.folder(), &self.paths_read(spec, candidate)?, &profile_file).to_watch;
        unread.retain(|path| *path != profile_file && (is_rust_code || is_prose(git.folder(), path)));
        let run_once = || runs_once(self.launcher, candidate, spec.settings.timeout).is_ok();
        let may_be_read = is_rust_code && !unread.is_empty() && may_open(&unread, run_once);
        Ok(unread.into_iter().filter(|_| !may_be_read).collect())
    }
}
