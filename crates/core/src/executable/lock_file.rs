//! Reads which release of a package a `Cargo.lock` holds.
//!
//! The harness compares the lock files of the work tree and of the base, to see whether a change upgrades tch or the
//! harness itself.

/// One package's entry in a lock file.
#[derive(PartialEq)]
pub struct LockedPackage {
    pub version: String,
    /// The registry or the git commit. It is `None` for a package in a local folder.
    source: Option<String>,
}

impl LockedPackage {
    /// Returns the first entry for `package` in the text of a lock file.
    pub fn find(lock_file: &str, package: &str) -> Option<Self> {
        let lock_file: toml::Table = lock_file.parse().ok()?;
        let field = |entry: &toml::Value, key: &str| Some(entry.get(key)?.as_str()?.to_owned());
        let entries = lock_file.get("package")?.as_array()?;
        let entry = entries.iter().find(|entry| field(entry, "name").as_deref() == Some(package))?;
        Some(Self { version: field(entry, "version")?, source: field(entry, "source") })
    }
}
