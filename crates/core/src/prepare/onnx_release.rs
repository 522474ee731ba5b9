//! The release of ONNX Runtime that a revision locks.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::profile::onnx_release;
use crate::python::declarations::{self, Declaration, Wanted};
use crate::util::files;

/// What the nearest file that names ONNX Runtime asks for. A lock file counts before any other.
#[derive(Debug, Default, PartialEq)]
pub struct LockedRuntime(Vec<Wanted>);

pub fn is_onnx_runtime(name: &str) -> bool {
    ["onnxruntime", "onnxruntime-gpu"].contains(&name)
}

impl LockedRuntime {
    pub fn of(declarations: &[Declaration]) -> Result<Self> {
        let mut loose = Vec::new();
        let is_main_file = |it: &Declaration| it.path.ends_with("requirements.txt");
        let by_rank = declarations.iter().sorted_by_key(|it| {
            let depth = declarations::project_of(&it.path).iter().count();
            (std::cmp::Reverse(depth), !it.kind.is_lock(), !is_main_file(it))
        });
        for declaration in by_rank {
            let wanted = declaration.wanted(is_onnx_runtime);
            let wanted =
                wanted.with_context(|| format!("cannot read {}", files::shortened(&declaration.path).display()))?;
            if wanted.iter().any(|it| matches!(it, Wanted::Exactly(_))) {
                return Ok(Self(wanted));
            }
            loose.extend(wanted);
        }
        Ok(Self(loose))
    }

    /// For a profile file in `folder`.
    pub fn in_work_tree(folder: &Path) -> Result<Self> {
        let root = files::repository_root(folder).unwrap_or(folder);
        let paths = declarations::paths(&[folder.to_owned()], root, std::iter::empty());
        Self::of(&declarations::read(&paths, &files::read_text)?)
    }

    fn pins(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|it| if let Wanted::Exactly(version) = it { onnx_release(version) } else { None })
    }

    /// Of several pins, each for some platforms, this is the one that is `installed`, or else the newest.
    pub fn release(&self, installed: impl FnOnce() -> Option<String>) -> Option<String> {
        let numbers = |version: &String| version.split('.').filter_map(|it| it.parse::<u32>().ok()).collect_vec();
        let pins = self.pins().unique().collect_vec();
        let chosen = (pins.len() > 1).then(installed).flatten().filter(|version| pins.contains(version));
        chosen.or_else(|| pins.into_iter().max_by_key(numbers))
    }

    pub fn is_pinned(&self) -> bool {
        self.pins().next().is_some()
    }

    /// Whether it leaves the choice to the harness, and may forbid the release that the harness takes.
    fn may_forbid_the_default(&self) -> bool {
        let has_a_ceiling = |wanted: &Wanted| match wanted {
            Wanted::Exactly(_) => false,
            Wanted::Loosely(line) => {
                line.split(';').next().is_some_and(|it| ["<", "~=", "=="].iter().any(|op| it.contains(op)))
            }
            Wanted::Somehow(_) => true,
        };
        !self.is_pinned() && self.0.iter().any(has_a_ceiling)
    }

    /// A side that pins nothing runs the harness's own release, which could hide the change.
    pub fn check_change_is_pinned(&self, base: &Self) -> Result<()> {
        ensure!(
            self == base || base.0.is_empty() || !(self.may_forbid_the_default() || base.may_forbid_the_default()),
            "what declares onnxruntime has changed, and does not give one release for each side. {HOW_TO_PIN}"
        );
        Ok(())
    }
}

pub const HOW_TO_PIN: &str = "Set `onnx.version`, or first merge a pin with `==` in requirements.txt";
