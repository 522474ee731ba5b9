//! Helpers for files and paths. They write a file whole or not at all, compare files by their contents, and shorten
//! paths for messages.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The first bytes of a file whose content Git LFS has not fetched.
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

/// Reads a text file, or returns `None` if there is no such file. A byte order mark chooses the encoding, which is
/// otherwise UTF-8.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = path.is_file().then(|| fs::read(path)).transpose();
    let bytes = bytes.with_context(|| format!("cannot read {}", shortened(path).display()))?;
    Ok(bytes.map(|bytes| {
        let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
        text.into_owned()
    }))
}

/// Reads a cache entry in JSON. A damaged entry is treated as a missing one.
pub fn read_cached<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Returns the hash of a file's contents.
pub fn digest(path: &Path) -> std::io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize())
}

/// Returns whether two files have the same contents. It returns false if either cannot be read.
pub fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
    let have_same_size = size(one).is_some() && size(one) == size(other);
    have_same_size && digest(one).is_ok_and(|hash| Some(hash) == digest(other).ok())
}

/// Returns whether two paths lead to the same existing file.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|real| Some(real) == other.canonicalize().ok())
}

/// Returns `path` with its `.` and `..` resolved as text, so the path need not exist and links are not followed. A
/// relative path that resolves to nothing becomes `.`.
pub fn normalised(path: &Path) -> PathBuf {
    path_clean::clean(path)
}

/// Returns `path` relative to the working directory if it lies within it, and otherwise as it is.
pub fn shortened(path: &Path) -> PathBuf {
    let within = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    within.unwrap_or(path).to_owned()
}

/// Returns the root of the git repository that holds `path`, without running git.
pub fn repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Returns `path` relative to the root of the git repository that holds it. Outside a repository it is `shortened`.
pub fn within_repository(path: &Path) -> PathBuf {
    let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let root = repository_root(&absolute);
    root.and_then(|root| absolute.strip_prefix(root).ok()).map_or_else(|| shortened(path), Path::to_owned)
}
