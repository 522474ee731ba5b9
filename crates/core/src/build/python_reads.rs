//! The Python packages that a build used. They are kept by name and fingerprint, since each side may have them in
//! another folder, and since PyTorch's files are too large to read in every run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::trace::Trace;
use super::tree::Tools;
use crate::python::Python;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonReads {
    version: String,
    /// Each top-level name that it looked for among the packages, whether or not that was there, with its fingerprint.
    top_level: BTreeMap<String, String>,
    /// A new one could be loaded without being asked for.
    plugins: BTreeSet<String>,
    /// All the packages, where a name that was looked for in vain may not have been seen.
    every_package: Option<BTreeSet<String>>,
    /// Whether it ran an installer, which could change the environment that it is given.
    pub may_install: bool,
    /// The folder of another Python's packages, if it used one that is not on the `PATH`.
    pub other_site: Option<String>,
}

fn site_of(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|it| it.ends_with("site-packages") || it.ends_with("dist-packages"))
}

fn runs_an_installer(trace: &Trace) -> bool {
    trace.paths.iter().any(|(path, usage)| {
        let installers = ["pip/_internal/__init__.py", "poetry/console/application.py", "uv"];
        let is_installed =
            usage.was_written && site_of(path).is_some() && !path.with_file_name("").ends_with("__pycache__");
        is_installed || usage.existed && installers.iter().any(|it| path.ends_with(it)) && path.is_file()
    })
}

/// Whether the build asked about this package in particular. A survey of all of them also reads each one's `top_level.txt`.
fn asks_for_version(trace: &Trace, metadata: &Path) -> bool {
    trace.paths.contains_key(&metadata.join("METADATA")) && !trace.paths.contains_key(&metadata.join("top_level.txt"))
}

impl PythonReads {
    /// Also returns the test for a path that is thereby accounted for.
    pub fn from_trace(
        trace: &Trace,
        hook: &Path,
        tools: &dyn Tools,
    ) -> Result<(Option<Self>, impl Fn(&Path) -> bool + use<>)> {
        let had_the_hook = trace.paths.contains_key(hook);
        let may_run_python = had_the_hook || trace.has_gaps || trace.paths.keys().any(|it| site_of(it).is_some());
        if runs_an_installer(trace) {
            tools.forget_python();
        }
        let python = may_run_python.then(|| tools.python()).transpose()?;
        let sites: Vec<PathBuf> = python.iter().flat_map(|python| python.sites.clone()).collect();
        let reads = python.map(|python| Self::new(trace, &python, trace.has_gaps || !had_the_hook));
        Ok((reads, move |path: &Path| sites.iter().any(|site| path.starts_with(site))))
    }

    fn new(trace: &Trace, python: &Python, counts_every_package: bool) -> Self {
        let mut names = BTreeSet::new();
        let mut other_site = None;
        for (path, usage) in &trace.paths {
            let in_a_site = python.sites.iter().find_map(|site| Some((site, path.strip_prefix(site).ok()?)));
            let Some((site, within)) = in_a_site else {
                let is_module = usage.existed && path.extension().is_some_and(|it| it == "py");
                other_site = other_site.or(site_of(path).filter(|_| is_module && !is_link_target(python, path)));
                continue;
            };
            let name = within.iter().next().unwrap_or_default().to_string_lossy();
            let is_used = match name.rsplit('.').next() {
                Some("dist-info" | "egg-info") => asks_for_version(trace, &site.join(&*name)),
                // Python reads every `.pth` file as it starts, and what they import is seen by itself.
                Some("" | "pth" | "__pycache__") | None => false,
                // This belongs to the virtual environment, and not to what is installed in it.
                Some(_) => !name.starts_with("_virtualenv"),
            };
            names.extend(is_used.then(|| name.into_owned()));
        }
        if counts_every_package {
            names.extend(python.packages.values().flat_map(|package| package.top_level.clone()));
        }
        Self {
            version: python.version.clone(),
            top_level: names.into_iter().map(|name| (name.clone(), python.fingerprint(&name))).collect(),
            plugins: python.plugins(),
            every_package: counts_every_package.then(|| python.packages.keys().cloned().collect()),
            may_install: runs_an_installer(trace),
            other_site: other_site.map(|site| site.display().to_string()),
        }
    }

    pub fn are_the_same_in(&self, python: &Python) -> bool {
        self.version == python.version
            && self.plugins == python.plugins()
            && self.every_package.as_ref().is_none_or(|names| names.iter().eq(python.packages.keys()))
            && self.top_level.iter().all(|(name, fingerprint)| python.fingerprint(name) == *fingerprint)
    }

    /// The names of the packages of `python` that were used.
    pub fn packages(&self, python: &Python) -> BTreeSet<String> {
        let present = self.top_level.iter().filter(|(_, fingerprint)| !fingerprint.is_empty());
        present.flat_map(|(name, _)| python.owners(name)).map(|(name, _)| name.clone()).collect()
    }
}

/// Whether `path` is only another name for a file of `python`, as where its site is reached through a link.
fn is_link_target(python: &Python, path: &Path) -> bool {
    let within = site_of(path).and_then(|site| path.strip_prefix(site).ok());
    within.is_some_and(|within| {
        python.sites.iter().any(|site| crate::util::files::is_same_file(&site.join(within), path))
    })
}
