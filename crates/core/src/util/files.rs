//! Writing files whole or not at all, reading and comparing them, and naming them briefly.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

/// How a file begins when Git LFS has not fetched its content.
pub const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// Replaces `path` in one step, keeping its permissions and any symbolic link to it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let mut staged = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        staged.write_all(contents)?;
        if let Ok(existing) = path.metadata() {
            staged.as_file().set_permissions(existing.permissions())?;
            // A crash must not leave an empty file where the user's was.
            staged.as_file().sync_all()?;
        }
        staged.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", shortened(path).display()))
}

/// Makes `to` a new file with the bytes of `from`, in one step. A link at `to` is replaced, and never written through.
pub fn replace_with_copy(from: &Path, to: &Path) -> Result<()> {
    let staged = to.with_file_name(format!(".{}.partial", to.file_name().unwrap_or_default().to_string_lossy()));
    let _ = fs::remove_file(&staged);
    let copied = fs::create_dir_all(to.with_file_name(""))
        .and_then(|()| fs::copy(from, &staged))
        .and_then(|_| fs::rename(&staged, to))
        .inspect_err(|_| _ = fs::remove_file(&staged));
    copied.with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// `None` if there is no such file. A byte order mark chooses the encoding, which is otherwise UTF-8.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = path.is_file().then(|| fs::read(path)).transpose();
    let bytes = bytes.with_context(|| format!("cannot read {}", shortened(path).display()))?;
    Ok(bytes.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// A cache entry in JSON. A damaged one is the same as none.
pub fn read_cached<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn digest(path: &Path) -> std::io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize())
}

/// False if either cannot be read.
pub fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|file| file.len());
    size(one).is_some() && size(one) == size(other) && digest(one).is_ok_and(|it| Some(it) == digest(other).ok())
}

/// Whether two paths lead to one file.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|it| Some(it) == other.canonicalize().ok())
}

/// `path` without `.` and `..`, whether or not it exists.
pub fn normalised(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            Component::CurDir => {}
            _ => normal.push(component),
        }
    }
    normal
}

/// `path` relative to the working directory, if it lies within it.
pub fn shortened(path: &Path) -> PathBuf {
    let within = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    within.unwrap_or(path).to_owned()
}

/// The root of the git repository that holds `path`, found without running git.
pub fn repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// `path` relative to the root of the git repository that holds it, or else `shortened`.
pub fn within_repository(path: &Path) -> PathBuf {
    let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let root = repository_root(&absolute);
    root.and_then(|root| absolute.strip_prefix(root).ok()).map_or_else(|| shortened(path), Path::to_owned)
}
