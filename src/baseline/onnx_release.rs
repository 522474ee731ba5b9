//! The release of ONNX Runtime that a revision locks.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::files;
use crate::profile::onnx_release;
use crate::python::declarations::{self, Declaration, Wanted};

/// What the nearest file that names ONNX Runtime asks for. A lock file counts before any other.
#[derive(Debug, Default, PartialEq)]
pub struct LockedRuntime(Vec<Wanted>);

fn is_onnx_runtime(name: &str) -> bool {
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
        let root = folder.ancestors().find(|it| it.join(".git").exists()).unwrap_or(folder);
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

    /// Both sides would otherwise run the harness's own release.
    pub fn check_change_is_pinned(&self, base: &Self) -> Result<()> {
        ensure!(
            self == base || self.0.is_empty() || base.0.is_empty() || self.pins().chain(base.pins()).next().is_some(),
            "the requirement on onnxruntime has changed, and names no one release on either side. \
             Pin it with `==`, or set `onnx.version`"
        );
        Ok(())
    }
}
