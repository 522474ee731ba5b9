//! A profile as the merge base has it: its settings, the files that it builds, and its code and runtime.

mod built_files;
mod libraries;
mod loans;
mod packages;
mod tools;
mod worker;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::counterpart::Counterpart;
use super::revision::Revision;
use super::runtime::Runtimes;
use super::{BUILD_EXAMPLE, BaselineInfo, BaselineResolver, ResolvedBaseline, differences};
use crate::formats;
use crate::launcher::WorkerSpec;
use crate::profile::{ModelSource, ProfileSpec, Setup};
use crate::util::files;
use crate::util::hash::hash;

const WITH_ITSELF: &str = "this commit was compared with itself, since it is its own merge base. \
    To check what a push added, pass the commit before it as --baseline-rev";

pub(super) struct Base<'a> {
    resolver: &'a BaselineResolver<'a>,
    revision: &'a Revision,
    old: Counterpart,
    now: &'a ProfileSpec,
    runtimes: Rc<Runtimes>,
    /// The files that were made in the checkout, by their paths in the work tree.
    made: BTreeSet<PathBuf>,
    /// The files of the work tree's builds that the base has in another form, or not at all.
    built_otherwise: Vec<PathBuf>,
    about: BaselineInfo,
}

impl<'a> Base<'a> {
    pub fn new(
        resolver: &'a BaselineResolver,
        revision: &'a Revision,
        old: Counterpart,
        now: &'a ProfileSpec,
    ) -> Result<Self> {
        let read = || Runtimes::read(revision, &resolver.package(), &old.folder).map(Rc::new);
        let runtimes = revision.runtimes.get(old.folder.clone(), read)?;
        let about = BaselineInfo { label: revision.label.clone(), notes: old.notes.clone(), ..BaselineInfo::default() };
        Ok(Self { resolver, revision, old, now, runtimes, made: BTreeSet::new(), built_otherwise: Vec::new(), about })
    }

    /// `model` is the work tree's side.
    pub fn compare_with(mut self, model: &WorkerSpec) -> Result<ResolvedBaseline> {
        self.make_files()?;
        let mut baseline = WorkerSpec {
            model: self.old.spec.model().clone(),
            setup: self.old.spec.settings.setup.clone(),
            ..model.clone()
        };
        baseline.setup.longest_generation = model.setup.longest_generation;
        take_same_samples(&mut baseline.setup, &model.setup, self.revision)?;
        self.locate_files(&mut baseline, model)?;
        self.choose_onnx_runtime(&mut baseline, model)?;
        self.check_libraries_can_be_reproduced(&baseline, model)?;
        self.about.differences.splice(0..0, differences::of_settings(&self.old.spec, self.now));
        self.about.differences.extend(self.runtimes.differences());
        self.about.differences.extend(self.runtimes.differences_of_loaded_libraries());

        let mut model = model.clone();
        (model.executable, baseline.executable) = self.executables(&model)?;
        let mut found = ResolvedBaseline::of(model, baseline, self.about);
        if let (ResolvedBaseline::Same(about), true) = (&mut found, self.revision.is_head) {
            about.warnings.push(WITH_ITSELF.to_owned());
        }
        Ok(found)
    }

    fn copy_of(&self, path: &Path) -> Result<Option<PathBuf>> {
        match self.made.contains(&files::normalised(path)) {
            true => self.revision.in_checkout(path).map(Some),
            false => self.revision.file(path).with_context(|| format!("cannot read {}", self.revision.name_of(path))),
        }
    }

    /// Whether the base has the bytes that the work tree has at `path`.
    fn has_same_file(&self, path: &Path) -> bool {
        self.copy_of(path).is_ok_and(|copy| copy.is_some_and(|copy| formats::are_same_files(&copy, path)))
    }

    /// With its external data beside it.
    fn copy_of_model(&self, path: &Path) -> Result<PathBuf> {
        let required = |path: &Path| {
            let name = self.revision.name_of(path);
            self.copy_of(path)?.with_context(|| {
                format!("git does not have {name}. Commit it, or have it made for both sides: {BUILD_EXAMPLE}")
            })
        };
        let copy = required(path)?;
        let data = formats::data_files(&copy);
        if data.is_empty() || self.made.contains(&files::normalised(path)) {
            return Ok(copy);
        }
        let own_name = PathBuf::from(path.file_name().unwrap_or_default());
        let together = self.revision.entry.folder(format!("model-{:016x}", hash(path)), {
            let copies =
                [&own_name].into_iter().chain(&data).map(|name| Ok((name, required(&path.with_file_name(name))?)));
            let copies: Vec<_> = copies.collect::<Result<_>>()?;
            move |folder| copies.iter().try_for_each(|(name, copy)| files::replace_with_copy(copy, &folder.join(name)))
        });
        Ok(together?.join(&own_name))
    }

    /// Points `baseline` at the base's files, or at the work tree's where they hold the same.
    fn locate_files(&mut self, baseline: &mut WorkerSpec, model: &WorkerSpec) -> Result<()> {
        if let ModelSource::File(path) = &mut baseline.model {
            ensure!(
                self.revision.relative(path).is_some(),
                "its `model` is outside the repository, so git has no earlier one"
            );
            *path = self.copy_of_model(path)?;
        }
        let (mut present, mut declared) = (model.setup.files().into_iter(), baseline.setup.clone());
        for (path, as_declared) in baseline.setup.files_mut().into_iter().zip(declared.files_mut()) {
            let has_changed = self.revision.has_changed(&files::normalised(path));
            let copy = self.copy_of(path).or_else(|error| if has_changed { Err(error) } else { Ok(None) })?;
            if copy.is_none() {
                self.check_is_for_both(path)?;
                let name = self.revision.name_of(path);
                self.about.warnings.push(format!("git does not have {name}, so both sides use this one; commit it, or name it in the `outputs` of a `build`"));
            }
            let (copy, now) = (copy.unwrap_or_else(|| path.clone()), present.next());
            match now {
                Some(now) if files::have_same_bytes(&copy, &now) => (*path, *as_declared) = (now.clone(), now),
                _ => {
                    self.about.differences.extend(
                        (now.as_ref() == Some(&*path))
                            .then(|| format!("the contents of {}", self.revision.name_of(path))),
                    );
                    *path = copy;
                }
            }
        }
        declared.scenario.files.clear();
        self.old.spec.settings.setup = declared;
        self.about.differences = std::mem::take(&mut self.about.differences).into_iter().unique().collect();
        Ok(())
    }
}

/// A pair means something only on one sample, so the base takes the `files` that the model does, as far as it has as many patterns.
fn take_same_samples(baseline: &mut Setup, model: &Setup, revision: &Revision) -> Result<()> {
    let (patterns, lists) = (baseline.file_patterns(), model.scenario.files.values().cloned());
    if patterns.len() != lists.len() {
        let deleted = revision.changes.iter().map(|(path, _)| path.clone()).filter(|path| !path.exists());
        return baseline.find_files_with(&deleted.collect_vec());
    }
    baseline.scenario.files = patterns.into_iter().zip(lists).collect();
    Ok(())
}
