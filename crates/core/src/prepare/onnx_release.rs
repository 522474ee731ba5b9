//! Finds the release of ONNX Runtime that a revision pins in its Python requirements or lock file.
//!
//! An ONNX model is measured on that release, so that the gate runs what the project deploys, and a pull request that
//! upgrades ONNX Runtime is compared with the release before it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::profile::onnx_release;
use crate::python::declarations::{self, Declaration, Requirement};
use crate::util::files;

/// What one revision asks for of ONNX Runtime.
#[derive(Debug, Default, PartialEq)]
pub struct LockedOnnxRuntime {
    /// The requirements of the first file that pins a release. If none does, these are the loose ones of all files.
    requirements: Vec<Requirement>,
}

/// Whether a Python package's canonical name is that of ONNX Runtime.
pub fn is_onnx_runtime(name: &str) -> bool {
    ["onnxruntime", "onnxruntime-gpu"].contains(&name)
}

impl LockedOnnxRuntime {
    /// Reads one revision's declarations. The nearest project counts first. Within a project, a lock file counts before
    /// `requirements.txt`, and that before any other file.
    pub fn of(declarations: &[Declaration]) -> Result<Self> {
        let by_rank = declarations.iter().sorted_by_key(|declaration| {
            let depth = declarations::project_of(&declaration.path).iter().count();
            (std::cmp::Reverse(depth), !declaration.kind.is_lock(), !declaration.path.ends_with("requirements.txt"))
        });
        let mut loose = Vec::new();
        for declaration in by_rank {
            let requirements = declaration
                .requirements_for(is_onnx_runtime)
                .with_context(|| format!("cannot read {}", files::shortened(&declaration.path).display()))?;
            if requirements.iter().any(|requirement| matches!(requirement, Requirement::Exact(_))) {
                return Ok(Self { requirements });
            }
            loose.extend(requirements);
        }
        Ok(Self { requirements: loose })
    }

    /// Reads the work tree's declarations in and above `folder`, which holds the profile file.
    pub fn in_work_tree(folder: &Path) -> Result<Self> {
        let root = files::repository_root(folder).unwrap_or(folder);
        let paths = declarations::paths(&[folder.to_owned()], root, std::iter::empty());
        Self::of(&declarations::read(&paths, &files::read_text)?)
    }

    fn pins(&self) -> impl Iterator<Item = String> {
        self.requirements.iter().filter_map(|requirement| match requirement {
            Requirement::Exact(version) => onnx_release(version),
            _ => None,
        })
    }

    /// Returns the pinned release. Of several pins, each for some platforms, this is the one that is `installed`, or
    /// else the newest.
    pub fn release(&self, installed: impl FnOnce() -> Option<String>) -> Option<String> {
        let numbers =
            |version: &String| version.split('.').filter_map(|number| number.parse::<u32>().ok()).collect_vec();
        let pins = self.pins().unique().collect_vec();
        let chosen = (pins.len() > 1).then(installed).flatten().filter(|version| pins.contains(version));
        chosen.or_else(|| pins.into_iter().max_by_key(numbers))
    }

    pub fn is_pinned(&self) -> bool {
        self.pins().next().is_some()
    }

    /// Whether this revision pins no release, and yet may forbid the one that the harness takes by default.
    fn may_forbid_the_default(&self) -> bool {
        let has_a_ceiling = |requirement: &Requirement| match requirement {
            Requirement::Exact(_) => false,
            Requirement::Loose(line) => {
                let without_marker = line.split(';').next().unwrap_or_default();
                ["<", "~=", "=="].iter().any(|operator| without_marker.contains(operator))
            }
            Requirement::Unparsed(_) => true,
        };
        !self.is_pinned() && self.requirements.iter().any(has_a_ceiling)
    }

    /// Fails if the requirement has changed since `base` and does not give each side a release. A side that pins
    /// nothing runs on the harness's default, which could hide the change.
    pub fn check_change_is_pinned(&self, base: &Self) -> Result<()> {
        ensure!(
            self == base
                || base.requirements.is_empty()
                || !(self.may_forbid_the_default() || base.may_forbid_the_default()),
            "what declares onnxruntime has changed, and does not give one release for each side. {HOW_TO_PIN}"
        );
        Ok(())
    }
}

/// The advice that ends the errors about a release that is not pinned.
pub const HOW_TO_PIN: &str = "Set `onnx.version`, or first merge a pin with `==` in requirements.txt";
