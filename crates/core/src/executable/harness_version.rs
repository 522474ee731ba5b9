//! Moves another checkout to this version of the harness, so that both sides speak one protocol and use one timer.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, Item, TableLike, value};

use super::cargo::{Built, Workspace};
use crate::measure::GREETING;

/// The package that users depend on.
const NAME: &str = "latency-budget";
/// Where Cargo compiled this crate from, which is in its own cache for a release or a commit.
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const SOURCE_KEYS: [&str; 7] = ["version", "registry", "git", "rev", "branch", "tag", "path"];

/// The version and the source that a lock file has for `package`.
pub fn locked(lock_file: &str, package: &str) -> Option<(String, Option<String>)> {
    let lock_file: toml::Table = lock_file.parse().ok()?;
    let entry = lock_file
        .get("package")?
        .as_array()?
        .iter()
        .find(|it| it.get("name").and_then(|it| it.as_str()) == Some(package))?;
    let text = |key| Some(entry.get(key)?.as_str()?.to_owned());
    Some((text("version")?, text("source")))
}

/// For a folder with the harness's source.
fn speaks_this_protocol(harness: &Path) -> bool {
    fs::read_to_string(harness.join("crates/core/src/measure/protocol.rs"))
        .is_ok_and(|code| code.contains(&format!("{GREETING:?}")))
}

/// The folder of the package `latency-budget` that went into `build`.
pub fn folder_in(build: &Built) -> Result<&Path> {
    let library = build.artifacts.iter().find(|artifact| artifact.target.name == NAME.replace('-', "_"));
    Ok(library.with_context(|| format!("the test does not depend on {NAME}"))?.package_folder())
}

/// `other` lies in `checkout`, which is private.
pub fn align(other: &Workspace, own: &Workspace, checkout: &Path, harness: &Path) -> Result<()> {
    if let Some(member) = other.packages.iter().find(|member| member.name == NAME) {
        ensure!(
            speaks_this_protocol(&member.manifest_path.with_file_name("")),
            "its workspace holds another release of {NAME}, whose workers do not speak `{GREETING}`"
        );
        return Ok(());
    }
    let in_lock =
        |workspace: &Workspace| locked(&fs::read_to_string(workspace.workspace_root.join("Cargo.lock")).ok()?, NAME);
    let will_do = |path: &Path| {
        let is_this_one = |path: &Path| harness.canonicalize().is_ok_and(|source| source == path);
        path.canonicalize().is_ok_and(|it| is_this_one(&it) || it.starts_with(checkout) && speaks_this_protocol(&it))
    };
    let declared = other.packages.iter().flat_map(|member| &member.dependencies).filter(|it| it.name == NAME);
    if in_lock(other) == in_lock(own) && declared.filter_map(|it| it.path.as_deref()).all(will_do) {
        return Ok(());
    }
    let root = other.workspace_root.join("Cargo.toml");
    for manifest in other.packages.iter().map(|member| &member.manifest_path).chain([&root]) {
        let before = fs::read_to_string(manifest)?;
        let after = pointed_here(&before, harness).with_context(|| format!("cannot parse {}", manifest.display()))?;
        if after != before {
            fs::remove_file(manifest).and_then(|()| fs::write(manifest, after))?;
        }
    }
    Ok(())
}

fn pointed_here(manifest: &str, harness: &Path) -> Result<String> {
    let mut manifest: DocumentMut = manifest.parse()?;
    point_here(manifest.as_table_mut(), false, harness);
    Ok(manifest.to_string())
}

fn point_here(table: &mut dyn TableLike, lists_dependencies: bool, harness: &Path) {
    for (key, item) in table.iter_mut() {
        let is_ours = lists_dependencies && item.get("package").and_then(Item::as_str).unwrap_or(&key) == NAME;
        if is_ours && item.is_str() {
            *item = value(toml_edit::InlineTable::new());
        }
        match item.as_table_like_mut() {
            Some(dependency) if is_ours && !dependency.contains_key("workspace") => {
                SOURCE_KEYS.iter().for_each(|key| _ = dependency.remove(key));
                dependency.insert("path", value(&*harness.to_string_lossy()));
            }
            Some(inner) if !lists_dependencies => point_here(inner, key.ends_with("dependencies"), harness),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_this_release_is_known_by_its_protocol() {
        assert!(
            speaks_this_protocol(&Path::new(SOURCE).join("../.."))
                && !speaks_this_protocol(&Path::new(SOURCE).join("docs"))
        );
    }

    #[test]
    fn every_way_to_depend_on_the_harness_is_pointed_here_with_its_features() {
        let manifest = "[dependencies]\nserde = '1'\nlatency-budget = '0.1'\n\
            [dev-dependencies]\nlatency-budget.workspace = true\n\
            [target.'cfg(unix)'.dev-dependencies.gate]\npackage = 'latency-budget'\ngit = 'URL'\nrev = 'abc'\n\
            [workspace.dependencies]\nlatency-budget = { version = '0.1', features = ['tracing'] }\n";
        let expected = format!(
            "[dependencies]\nserde = '1'\nlatency-budget.path = '{SOURCE}'\n\
            [dev-dependencies]\nlatency-budget.workspace = true\n\
            [target.'cfg(unix)'.dev-dependencies.gate]\npackage = 'latency-budget'\npath = '{SOURCE}'\n\
            [workspace.dependencies]\nlatency-budget = {{ path = '{SOURCE}', features = ['tracing'] }}\n"
        );
        let after = pointed_here(manifest, Path::new(SOURCE)).unwrap();
        assert_eq!(after.parse::<toml::Table>().unwrap(), expected.parse::<toml::Table>().unwrap());
        assert_eq!(pointed_here(&after, Path::new(SOURCE)).unwrap(), after);
    }
}
