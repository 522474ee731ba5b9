//! Finds the files of the repository that a model's source lines refer to, so that a failure can name a line.
//!
//! A model file records the paths of the machine that exported it. Those are matched to the repository's files by their
//! endings. They are treated only as text, and no file is opened.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::model::Inspection;
use crate::prepare::CHECKOUT;
use crate::util::files;
use crate::util::git::Git;

/// After one of these markers, and that many more folders, a path goes on with the name of an installed package.
const PACKAGE_FOLDERS: [(&str, usize); 3] = [("/site-packages/", 0), ("/dist-packages/", 0), ("/registry/src/", 1)];

/// A folder that a path may be relative to.
struct Anchor {
    folder: PathBuf,
    /// The root of the folder's repository, or the folder itself if it is in none.
    root: PathBuf,
}

/// Lists the folders from each of `starts` up to the root of its repository.
fn anchors(starts: &[&Path]) -> Vec<Anchor> {
    let mut anchors = Vec::new();
    for start in starts.iter().filter_map(|start| start.canonicalize().ok()) {
        let root = crate::util::files::repository_root(&start).unwrap_or(&start);
        let folders = start.ancestors().take_while(|folder| folder.starts_with(root));
        // Rust's paths are relative to the workspace, whose members may have files of the same names.
        let folders = folders.sorted_by_key(|folder| !folder.join("Cargo.lock").exists());
        anchors.extend(folders.map(|folder| Anchor { folder: folder.to_owned(), root: root.to_owned() }));
    }
    anchors
}

fn within_package(file: &str) -> Option<&str> {
    PACKAGE_FOLDERS.iter().find_map(|(marker, skipped)| file.rsplit_once(marker)?.1.splitn(skipped + 1, '/').last())
}

/// Returns the repository's path for a file of another commit's checkout, which the work tree need not have any more.
fn within_checkout(file: &str, anchors: &[Anchor]) -> Option<String> {
    let (_, in_work_tree) = file.rsplit_once(CHECKOUT).filter(|_| within_package(file).is_none())?;
    let relative = anchors.iter().find_map(|anchor| Path::new(in_work_tree).strip_prefix(&anchor.root).ok())?;
    Some(relative.to_string_lossy().into_owned())
}

/// Finds the file in a repository whose path has the longest end in common with `file`.
fn find(file: &str, anchors: &[Anchor]) -> Option<String> {
    let ends = match within_package(file) {
        // Another package's `utils.py` is not the repository's.
        Some(inner) => vec![inner.to_owned(), format!("src/{inner}")],
        None => {
            let parts = file.split('/').filter(|part| !["", "."].contains(part)).collect_vec();
            let first = parts.iter().rposition(|part| *part == "..").map_or(0, |last| last + 1);
            (first..parts.len()).map(|start| parts[start..].join("/")).collect()
        }
    };
    ends.iter().cartesian_product(anchors).find_map(|(end, Anchor { folder, root })| {
        let path = files::normalised(&folder.join(end));
        let relative = path.strip_prefix(root).ok()?;
        let is_there = path.symlink_metadata().is_ok_and(|it| it.is_file()) && !Git(root.clone()).ignores(&path);
        is_there.then(|| relative.to_string_lossy().into_owned())
    })
}

/// Rewrites each source line's path to the repository's, where there is such a file. `starts` are the folders of the
/// profile file and of the model.
pub fn locate(inspection: &mut Inspection, starts: &[&Path]) {
    let (anchors, mut known) = (anchors(starts), HashMap::new());
    let is_here =
        |file: &str| anchors.iter().any(|anchor| files::normalised(Path::new(file)).starts_with(&anchor.root));
    // If the model was exported here, a path that leads elsewhere is another project's, whatever its file is called.
    let was_exported_here =
        inspection.source_lines_mut().any(|it| within_package(&it.file).is_none() && is_here(&it.file));
    let is_foreign =
        |file: &str| was_exported_here && file.starts_with('/') && within_package(file).is_none() && !is_here(file);
    for source in inspection.source_lines_mut() {
        let found = known.entry(source.file.clone()).or_insert_with(|| {
            within_checkout(&source.file, &anchors)
                .or_else(|| find(&source.file, &anchors).filter(|_| !is_foreign(&source.file)))
        });
        source.in_repository = found.is_some();
        source.file = found.as_deref().or_else(|| within_package(&source.file)).unwrap_or(&source.file).to_owned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SourceLine;

    #[test]
    fn paths_of_any_machine_lead_into_the_repository_and_never_out_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("repo");
        let files = ["../secret.py", "utils.py", "ml/net/model.py", "model.py", "src/pkg/a.py", "target/copy/model.py"];
        files.iter().for_each(|file| files::write_atomically(&root.join(file), b"").unwrap());
        std::fs::write(root.join(".gitignore"), "target\n").unwrap();
        Git(root.clone()).text(&["init"]).unwrap();
        let outside = folder.path().join("secret.py").display().to_string();
        for (file, expected, in_repository) in [
            ("/home/a/project/ml/net/model.py", "ml/net/model.py", true),
            ("/app/net/model.py", "ml/net/model.py", true),
            (&format!("{}/target/copy/model.py", root.display()), "model.py", true),
            (&format!("/cache/{CHECKOUT}{}/gone/model.py", root.display()), "gone/model.py", true),
            ("/venv/site-packages/pkg/a.py", "src/pkg/a.py", true),
            ("/venv/site-packages/other/utils.py", "other/utils.py", false),
            ("/cargo/registry/src/index/tokens-1.0/src/lib.rs", "tokens-1.0/src/lib.rs", false),
            ("../secret.py", "../secret.py", false),
            ("/venv/site-packages/../../secret.py", "../../secret.py", false),
            (&outside, &outside, false),
        ] {
            let mut inspection = Inspection::default();
            inspection.marked_at.insert(String::new(), SourceLine::new(file, 1));
            locate(&mut inspection, &[&root.join("ml")]);
            assert_eq!(inspection.marked_at[0], SourceLine { in_repository, ..SourceLine::new(expected, 1) }, "{file}");
        }
    }

    #[test]
    fn a_model_that_was_exported_here_is_taken_at_its_word() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        ["net.py", "layers.py"].iter().for_each(|file| std::fs::write(root.join(file), "").unwrap());
        let mut inspection = Inspection::default();
        for file in [&root.join("net.py").display().to_string(), "/vendor/layers.py"] {
            inspection.marked_at.insert(file.to_owned(), SourceLine::new(file, 1));
        }
        locate(&mut inspection, &[&root]);
        assert_eq!(inspection.marked_at.values().map(|it| &it.file).collect_vec(), ["net.py", "/vendor/layers.py"]);
    }
}
