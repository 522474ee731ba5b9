//! Works out from a trace which Python packages a `build` command used.
//!
//! A cached result is valid only where those packages are the same. They are recorded by name and fingerprint, and not
//! file by file, since each side may have them in another folder and PyTorch's files are too large to read in every
//! run. A site, here, is a folder that packages are installed in, such as `site-packages`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::source_tree::BuildTools;
use super::trace::Trace;
use crate::python::Python;

/// What one run of a command needed of its Python environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonReads {
    /// The version of Python.
    version: String,
    /// The fingerprint of each name that the command looked for directly within a site. It is empty if the name was not
    /// there.
    top_level: BTreeMap<String, String>,
    /// The packages that can be loaded without being named. A new one could change the result.
    plugins: BTreeSet<String>,
    /// The names of all installed packages, if the trace may have missed an import that failed.
    every_package: Option<BTreeSet<String>>,
    /// Whether the command ran an installer, which could change the environment that it is given.
    pub may_install: bool,
    /// The site of another Python than the one on the `PATH`, if the command used one.
    pub other_site: Option<String>,
}

/// Returns the site that `path` lies in, judged by the names of its folders.
fn site_of(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages"))
}

/// Whether the command ran pip, Poetry or uv, or wrote to a site.
fn runs_an_installer(trace: &Trace) -> bool {
    const INSTALLERS: [&str; 3] = ["pip/_internal/__init__.py", "poetry/console/application.py", "uv"];
    trace.paths.iter().any(|(path, usage)| {
        let is_bytecode = path.with_file_name("").ends_with("__pycache__");
        let was_installed = usage.was_written && site_of(path).is_some() && !is_bytecode;
        let is_installer = usage.existed && INSTALLERS.iter().any(|name| path.ends_with(name)) && path.is_file();
        was_installed || is_installer
    })
}

/// Whether the command asked about the package with this `metadata` folder in particular. Code that surveys all
/// packages also reads each one's `top_level.txt`, and does not count.
fn asks_for_version(trace: &Trace, metadata: &Path) -> bool {
    trace.paths.contains_key(&metadata.join("METADATA")) && !trace.paths.contains_key(&metadata.join("top_level.txt"))
}

impl PythonReads {
    /// Returns `None` if the command ran no Python. `hook` is the `sitecustomize.py` that the command was given.
    ///
    /// It also returns the sites, whose files need not be recorded one by one.
    pub fn from_trace(trace: &Trace, hook: &Path, tools: &dyn BuildTools) -> Result<(Option<Self>, Vec<PathBuf>)> {
        if runs_an_installer(trace) {
            tools.forget_python();
        }
        let had_the_hook = trace.paths.contains_key(hook);
        let may_run_python = had_the_hook || trace.has_gaps || trace.paths.keys().any(|path| site_of(path).is_some());
        if !may_run_python {
            return Ok((None, Vec::new()));
        }
        let python = tools.python()?;
        // Without the hook, Python does not ask for modules by name, so the trace does not show a failed import.
        let counts_every_package = trace.has_gaps || !had_the_hook;
        Ok((Some(Self::new(trace, &python, counts_every_package)), python.sites.clone()))
    }

    /// With `counts_every_package`, the command is taken to depend on all that is installed.
    fn new(trace: &Trace, python: &Python, counts_every_package: bool) -> Self {
        let mut names = names_used(trace, python);
        if counts_every_package {
            names.extend(python.packages.values().flat_map(|package| package.top_level.clone()));
        }
        Self {
            version: python.version.clone(),
            top_level: names.into_iter().map(|name| (name.clone(), python.fingerprint(&name))).collect(),
            plugins: python.plugins(),
            every_package: counts_every_package.then(|| python.packages.keys().cloned().collect()),
            may_install: runs_an_installer(trace),
            other_site: other_site_used(trace, python).map(|site| site.display().to_string()),
        }
    }

    /// Whether `python` has all that the command used, unchanged, and nothing new that it could have loaded.
    pub fn are_the_same_in(&self, python: &Python) -> bool {
        self.version == python.version
            && self.plugins == python.plugins()
            && self.every_package.as_ref().is_none_or(|names| names.iter().eq(python.packages.keys()))
            && self.top_level.iter().all(|(name, fingerprint)| python.fingerprint(name) == *fingerprint)
    }

    /// Returns the names of the packages of `python` that the command used.
    pub fn packages(&self, python: &Python) -> BTreeSet<String> {
        let present = self.top_level.iter().filter(|(_, fingerprint)| !fingerprint.is_empty());
        present.flat_map(|(name, _)| python.owners(name)).map(|(name, _)| name.clone()).collect()
    }
}

/// Returns the names directly within the sites of `python` that the command used, or looked for in vain.
fn names_used(trace: &Trace, python: &Python) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for path in trace.paths.keys() {
        let in_a_site = python.sites.iter().find_map(|site| Some((site, path.strip_prefix(site).ok()?)));
        let Some((site, within)) = in_a_site else { continue };
        let name = within.iter().next().unwrap_or_default().to_string_lossy();
        let is_used = match name.rsplit('.').next() {
            Some("dist-info" | "egg-info") => asks_for_version(trace, &site.join(&*name)),
            // Python reads every `.pth` file as it starts, and whatever those import shows in the trace by itself.
            Some("" | "pth" | "__pycache__") | None => false,
            // `_virtualenv` belongs to the virtual environment, and not to what is installed in it.
            Some(_) => !name.starts_with("_virtualenv"),
        };
        if is_used {
            names.insert(name.into_owned());
        }
    }
    names
}

/// Returns the site of another Python than `python`, if the command imported a module from one.
fn other_site_used<'a>(trace: &'a Trace, python: &Python) -> Option<&'a Path> {
    trace.paths.iter().find_map(|(path, usage)| {
        let is_module = usage.existed && path.extension().is_some_and(|extension| extension == "py");
        let is_own = || python.sites.iter().any(|site| path.starts_with(site)) || is_link_target(python, path);
        site_of(path).filter(|_| is_module && !is_own())
    })
}

/// Whether `path` is only another name for a file of `python`, as where its site is reached through a link.
fn is_link_target(python: &Python, path: &Path) -> bool {
    let within = site_of(path).and_then(|site| path.strip_prefix(site).ok());
    within.is_some_and(|within| {
        python.sites.iter().any(|site| crate::util::files::is_same_file(&site.join(within), path))
    })
}
