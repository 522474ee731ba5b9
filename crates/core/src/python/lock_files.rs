//! What uv must be told in order to export the lock files of uv and of Poetry.
//!
//! uv refuses to export all of a `uv.lock` whose extras exclude each other, and cannot read a `poetry.lock` at all.
//! `resolver.rs` calls these functions to get round both.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use regex_lite::Regex;
use toml::{Table, Value};

use super::declarations::{Declaration, locked_packages};
use super::installed::Python;
use super::pins::text_field;
use crate::util::files;

/// Returns the flags of `uv export` that leave out conflicting extras and groups, such as `--no-extra=cuda`.
///
/// A `uv.lock` may have sets of extras or groups that exclude each other, as PyTorch's CPU and CUDA builds do. Of each
/// set, only the one that best matches the installed packages is kept. The work tree's lock file decides that for both
/// sides, since the packages were installed from it.
pub fn flags_to_avoid_conflicts(lock: &Declaration, python: &Python) -> Result<Vec<String>> {
    let packages = locked_packages(files::read_text(&lock.path)?.as_ref().unwrap_or(&lock.text))?;
    let flag_to_leave_out = |choice: &Value| {
        ["extra", "group"].into_iter().find_map(|key| Some(format!("--no-{key}={}", choice.get(key)?.as_str()?)))
    };
    let lock: Table = lock.text.parse()?;
    let mut flags = Vec::new();
    for set in lock.get("conflicts").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_array) {
        let best_first = set.iter().sorted_by_key(|choice| match_with_installed(choice, &packages, python)).rev();
        flags.extend(best_first.skip(1).filter_map(flag_to_leave_out));
    }
    Ok(flags)
}

/// Scores an extra or a group: the number of its dependencies that are installed, less the number that are not.
fn match_with_installed(choice: &Value, packages: &[Table], python: &Python) -> Option<i32> {
    let field = |key| choice.get(key).and_then(Value::as_str);
    let owner = packages.iter().find(|package| text_field(package, "name") == field("package"))?;
    let of_extra = || owner.get("optional-dependencies")?.get(field("extra")?);
    let of_group = || owner.get("dev-dependencies")?.get(field("group")?);
    let dependencies = of_extra().or_else(of_group)?.as_array()?;
    Some(dependencies.iter().map(|dependency| if is_installed(dependency, python) { 1 } else { -1 }).sum())
}

fn is_installed(dependency: &Value, python: &Python) -> bool {
    let field = |key| dependency.get(key).and_then(Value::as_str);
    let installed = field("name").and_then(|name| python.packages.get(name));
    installed.is_some_and(|package| field("version").is_none_or(|version| version == package.version))
}

/// Rewrites a `poetry.lock` that lies in `folder` as a requirements file.
pub fn poetry_requirements(lock: &str, folder: &Path) -> Result<String> {
    let line = |package: &Table| {
        let requirement = poetry_requirement(package, folder)?;
        let markers = poetry_markers(package);
        Some(if markers.is_empty() { requirement } else { format!("{requirement} ; {markers}") })
    };
    Ok(locked_packages(lock)?.iter().filter_map(line).join("\n"))
}

/// Returns the requirement for one locked package, or `None` for a local folder.
fn poetry_requirement(package: &Table, folder: &Path) -> Option<String> {
    let source = |key| package.get("source")?.get(key)?.as_str();
    let name = text_field(package, "name")?;
    let version = text_field(package, "version")?;
    Some(match source("type") {
        None => format!("{name}=={version}"),
        Some("legacy") => format!("--extra-index-url {}\n{name}=={version}", source("url")?),
        Some("git") => {
            let within = source("subdirectory").map(|path| format!("#subdirectory={path}")).unwrap_or_default();
            format!("{name} @ git+{}@{}{within}", source("url")?, source("resolved_reference")?)
        }
        Some("directory") => return None,
        Some("file") => format!("{name} @ {}", folder.join(source("url")?).display()),
        Some(_) => format!("{name} @ {}", source("url")?),
    })
}

/// Returns the condition under which a package is installed, which is empty if it always is.
fn poetry_markers(package: &Table) -> String {
    let markers = match package.get("markers") {
        Some(Value::Table(by_group)) => by_group.values().filter_map(Value::as_str).collect(),
        marker => Vec::from_iter(marker.and_then(Value::as_str)),
    };
    // No extra is chosen in a requirements file, so a test for one is replaced with a test that always holds.
    let any_extra = Regex::new(r#"extra [=!]= "[^"]*""#).expect("it is valid");
    markers.iter().map(|marker| format!("({})", any_extra.replace_all(marker, "os_name != ''"))).join(" or ")
}
