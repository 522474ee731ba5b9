//! Works out what a project lacks for `cargo test --test latency` to run.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::dependency::{self, Backends};
use crate::origin::Origin;
use crate::project::{Edits, Project, read, read_toml};
use crate::templates::{CARGO_CONFIG, LIBTORCH_SCRIPTS, NEXTEST_CONFIG};

const TEST_FILE: &str = "tests/latency.rs";
const TEST_MAIN: &str = "\
//! Holds the models in profiles.toml to their budgets.

fn main() -> std::process::ExitCode {
    latency_budget::main()
}
";
const NEW_MANIFEST: &str = "\
[package]
name = \"latency-gate\"
edition = \"2024\"
publish = false

# The gate builds sooner without debug information.
[profile.dev]
debug = false
";

/// `built_files` are for git to ignore.
pub fn plan(project: &Project, origin: &Origin, needed: Backends, built_files: &[PathBuf]) -> Result<Edits> {
    let mut edits = Edits::default();
    let manifest_path = project.package.join("Cargo.toml");
    let is_new = !manifest_path.exists();
    let mut manifest = if is_new { NEW_MANIFEST.parse()? } else { read_toml(&manifest_path)? };
    // Only where it must: a workspace would claim the crates in the folders below it.
    if is_new && project.package.ancestors().any(|folder| folder.join("Cargo.toml").exists()) {
        manifest["workspace"] = toml_edit::table();
    }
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

    let backends =
        dependency::require(&mut manifest, &read_toml(&project.workspace.join("Cargo.toml"))?, origin, needed)?;
    add_test_target(&mut manifest)?;
    edits.update(manifest_path, &manifest.to_string())?;
    edits.create(test, TEST_MAIN);
    edits.create(project.workspace.join(".config/nextest.toml"), NEXTEST_CONFIG);

    let mut ignored = Vec::from_iter(is_new.then_some("/target"));
    if backends.libtorch && !has_libtorch(project)? {
        add_libtorch(project, &mut edits)?;
        ignored.push("/.cargo/libtorch");
    }
    let within = built_files
        .iter()
        .filter_map(|path| path.strip_prefix(&project.workspace).ok())
        .filter(|it| !it.starts_with(".."));
    let built_files: Vec<String> = within.map(|path| format!("/{}", path.display()).replace('[', "\\[")).collect();
    ignored.extend(built_files.iter().map(String::as_str));
    let gitignore = project.workspace.join(".gitignore");
    let mut lines = read(&gitignore)?;
    for line in ignored {
        if !lines.lines().any(|known| known.trim_matches('/') == line.trim_matches('/')) {
            lines += &format!("{}{line}\n", if lines.is_empty() || lines.ends_with('\n') { "" } else { "\n" });
        }
    }
    edits.update(gitignore, &lines)?;
    Ok(edits)
}

/// The manifest's entry for the target `latency`.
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

fn add_libtorch(project: &Project, edits: &mut Edits) -> Result<()> {
    for (name, text) in LIBTORCH_SCRIPTS {
        edits.create(project.workspace.join(name), text);
    }
    let existing = project.configurations().find(|path| path.parent() == Some(&project.workspace.join(".cargo")));
    let Some(path) = existing else {
        edits.create(project.workspace.join(".cargo/config.toml"), CARGO_CONFIG);
        return Ok(());
    };
    let (mut configuration, ours) = (read_toml(&path)?, CARGO_CONFIG.parse::<DocumentMut>()?);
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
