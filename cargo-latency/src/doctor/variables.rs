//! Looks up a variable such as `LIBTORCH` as the gate will see it, for `cargo latency doctor`.
//!
//! The shell's value counts first, and then the `[env]` table of the project's Cargo configuration. The doctor says
//! which of those chose a library, since that is where the user must change it.

use std::path::PathBuf;

use crate::edits::read_toml;
use crate::project::Project;

/// The value of a variable that names a path.
pub struct PathVariable {
    pub path: PathBuf,
    /// Where the value was set, for a message.
    pub chosen_by: String,
}

pub fn find(project: Option<&Project>, name: &str) -> Option<PathVariable> {
    if let Some(value) = std::env::var_os(name) {
        return Some(PathVariable { path: value.into(), chosen_by: format!("the {name} variable") });
    }
    project?.configurations().find_map(|file| {
        let configuration = read_toml(&file).ok()?;
        let setting = configuration.get("env")?.get(name)?;
        let value = setting.as_str().or_else(|| setting.get("value")?.as_str())?;
        // A relative path starts from the folder that holds `.cargo`.
        Some(PathVariable { path: file.parent()?.parent()?.join(value), chosen_by: file.display().to_string() })
    })
}
