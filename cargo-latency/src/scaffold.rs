//! Works out what a project lacks for `cargo test --test latency` to run.
//!
//! That can be a `Cargo.toml`, the dependency on the harness, the test target and its `main`, nextest's configuration,
//! the scripts that fetch libtorch, and lines in `.gitignore`. The result is a list of edits, which the caller applies.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike, value};

use crate::dependency::{self, Backends};
use crate::edits::{Edits, read, read_toml};
use crate::origin::Origin;
use crate::project::Project;
use crate::templates::{CARGO_CONFIG, LIBTORCH_SCRIPTS, NEXTEST_CONFIG};

const TEST_FILE: &str = "tests/latency.rs";
const TEST_MAIN: &str = "\
//! Holds the models in profiles.toml to their budgets.

fn main() -> std::process::ExitCode {
    latency_budget::main()
}
";
/// The manifest for a repository that has no Rust code yet.
const NEW_MANIFEST: &str = "\
[package]
name = \"latency-gate\"
edition = \"2024\"
publish = false

# The gate builds sooner without debug information.
[profile.dev]
debug = false
";

/// Returns the edits that give `project` a gate with the `needed` back ends. `built_files` are for git to ignore.
pub fn plan(project: &Project, origin: &Origin, needed: Backends, built_files: &[PathBuf]) -> Result<Edits> {
    let manifest_path = project.package.join("Cargo.toml");
    let is_new = !manifest_path.exists();
    let mut manifest = if is_new { new_manifest(project)? } else { read_toml(&manifest_path)? };
    ensure!(
        manifest.contains_key("package"),
        "{} is a workspace with no package of its own; run this in the member that is to hold the gate",
        project.package.display()
    );
    let test = project.package.join(TEST_FILE);
    ensure!(
        !test.exists() || read(&test)?.contains("latency_budget"),
        "{} is another test; rename it first",
        test.display()
    );
    let mut workspace_manifest = read_toml(&project.workspace.join("Cargo.toml"))?;
    let backends = dependency::require(&mut manifest, &workspace_manifest, origin, needed)?;
    add_test_target(&mut manifest)?;

    let mut edits = Edits::default();
    if backends.python && project.workspace == project.package {
        optimise_layer_timers(&mut manifest)?;
    } else if backends.python {
        optimise_layer_timers(&mut workspace_manifest)?;
        edits.update(project.workspace.join("Cargo.toml"), &workspace_manifest.to_string())?;
    }
    edits.update(manifest_path, &manifest.to_string())?;
    edits.create(test, TEST_MAIN);
    edits.create(project.workspace.join(".config/nextest.toml"), NEXTEST_CONFIG);
    let mut ignored = Vec::from_iter(is_new.then(|| "/target".to_owned()));
    if backends.libtorch && !has_libtorch(project)? {
        add_libtorch(project, &mut edits)?;
        ignored.push("/.cargo/libtorch".to_owned());
    }
    ignored.extend(built_files.iter().filter_map(|path| gitignore_pattern(project, path)));
    add_to_gitignore(project, &ignored, &mut edits)?;
    Ok(edits)
}

/// Returns the edits for the wheel's gate, which only needs git to ignore its reports, its cache and `built_files`.
pub fn plan_for_the_wheel(project: &Project, built_files: &[PathBuf]) -> Result<Edits> {
    let built = built_files.iter().filter_map(|path| gitignore_pattern(project, path));
    let mut edits = Edits::default();
    let ignored: Vec<String> = ["/target/latency*".to_owned()].into_iter().chain(built).collect();
    add_to_gitignore(project, &ignored, &mut edits).map(|()| edits)
}

/// Has Cargo optimise the packages whose code runs around each layer of a Python model, unless the workspace's
/// `manifest` already has settings for them. Without that, timing the layers costs several times as much.
fn optimise_layer_timers(manifest: &mut DocumentMut) -> Result<()> {
    for package in ["latency-budget-python", "pyo3"] {
        let mut table: &mut dyn TableLike = manifest.as_table_mut();
        for key in ["profile", "dev", "package", package] {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let inner = table.entry(key).or_insert(Item::Table(implicit)).as_table_like_mut();
            table = inner.with_context(|| format!("`{key}` is not a table"))?;
        }
        table.entry("opt-level").or_insert(value(3));
        table.entry("debug-assertions").or_insert(value(false));
    }
    Ok(())
}

fn new_manifest(project: &Project) -> Result<DocumentMut> {
    let mut manifest: DocumentMut = NEW_MANIFEST.parse()?;
    // Below another manifest, the package must be a workspace of its own. Elsewhere it must not be, since a workspace
    // would claim any crates in the folders below it.
    if project.package.ancestors().any(|folder| folder.join("Cargo.toml").exists()) {
        manifest["workspace"] = toml_edit::table();
    }
    Ok(manifest)
}

/// Returns the line of `.gitignore` that matches one file, or `None` if that lies outside the workspace.
fn gitignore_pattern(project: &Project, path: &Path) -> Option<String> {
    let relative = path.strip_prefix(&project.workspace).ok().filter(|relative| !relative.starts_with(".."))?;
    Some(format!("/{}", relative.display()).replace('[', "\\["))
}

/// Adds those of `patterns` that the workspace's `.gitignore` lacks.
fn add_to_gitignore(project: &Project, patterns: &[String], edits: &mut Edits) -> Result<()> {
    let path = project.workspace.join(".gitignore");
    let mut text = read(&path)?;
    for pattern in patterns {
        if !text.lines().any(|line| line.trim_matches('/') == pattern.trim_matches('/')) {
            let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{line_end}{pattern}\n");
        }
    }
    edits.update(path, &text)
}

/// Returns the manifest's entry for the test target `latency`, if it has one.
fn test_target(manifest: &DocumentMut) -> Option<&Item> {
    let targets = manifest.get("test")?;
    (0..)
        .map_while(|index| targets.get(index))
        .find(|target| target.get("name").and_then(Item::as_str) == Some("latency"))
}

fn add_test_target(manifest: &mut DocumentMut) -> Result<()> {
    if let Some(existing) = test_target(manifest) {
        ensure!(
            existing.get("harness").and_then(Item::as_bool) == Some(false),
            "the test target `latency` is another test; rename it first"
        );
        return Ok(());
    }
    let target = Table::from_iter([("name", value("latency")), ("harness", value(false))]);
    match manifest.entry("test").or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
        Item::ArrayOfTables(tables) => tables.push(target),
        targets => targets.as_array_mut().context("`test` is not an array")?.push(target.into_inline_table()),
    }
    Ok(())
}

/// Whether the project already says where libtorch comes from.
fn has_libtorch(project: &Project) -> Result<bool> {
    for path in project.configurations() {
        let configuration = read_toml(&path)?;
        if ["LIBTORCH", "LIBTORCH_USE_PYTORCH"]
            .iter()
            .any(|name| configuration.get("env").and_then(|env| env.get(name)).is_some())
        {
            return Ok(true);
        }
    }
    let manifests = read(&project.package.join("Cargo.toml"))? + &read(&project.workspace.join("Cargo.toml"))?;
    Ok(manifests.lines().any(|line| line.split('#').next().is_some_and(|code| code.contains("\"download-libtorch\""))))
}

/// Adds the scripts that fetch libtorch during the first build, and the variables that make Cargo use them.
fn add_libtorch(project: &Project, edits: &mut Edits) -> Result<()> {
    for (name, text) in LIBTORCH_SCRIPTS {
        edits.create(project.workspace.join(name), text);
    }
    let existing = project.configurations().find(|path| path.parent() == Some(&project.workspace.join(".cargo")));
    let Some(path) = existing else {
        edits.create(project.workspace.join(".cargo/config.toml"), CARGO_CONFIG);
        return Ok(());
    };
    let mut configuration = read_toml(&path)?;
    let ours: DocumentMut = CARGO_CONFIG.parse()?;
    let variables = configuration
        .entry("env")
        .or_insert_with(toml_edit::table)
        .as_table_like_mut()
        .context("`env` is not a table")?;
    for (name, setting) in ours["env"].as_table().into_iter().flatten() {
        if variables.insert(name, setting.clone()).is_some() {
            bail!(
                "{} sets {name}, which the libtorch set-up needs; set CXX there instead, or LIBTORCH to your own libtorch",
                path.display()
            );
        }
    }
    edits.update(path, &configuration.to_string())
}

#[test]
fn the_layer_timers_are_optimised_unless_the_user_has_chosen_otherwise() {
    let mut manifest = "[profile.dev.package]\npyo3.opt-level = 1 # mine\n".parse().unwrap();
    optimise_layer_timers(&mut manifest).unwrap();
    let written: DocumentMut = manifest.to_string().parse().unwrap();
    let level = |package: &str| written["profile"]["dev"]["package"][package]["opt-level"].as_integer();
    assert_eq!([level("latency-budget-python"), level("pyo3")], [Some(3), Some(1)]);
    assert!(written.to_string().contains("# mine"));
}
