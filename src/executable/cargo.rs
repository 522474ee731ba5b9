//! Has Cargo build a program's own target again, with the same features and another profile.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::Executable;
use super::fingerprint::{BuildRecord, LinkedCrate};

const ERROR_LINES_KEPT: usize = 30;
/// What Cargo sets for a test. Build scripts that watch these would rerun, here and in the user's next build.
const SET_FOR_A_TEST: [&str; 4] = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_EXE_", "OUT_DIR"];

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
    optional: bool,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum CargoMessage {
    CompilerArtifact { target: ArtifactTarget, executable: Option<PathBuf> },
    CompilerMessage { message: Diagnostic },
    BuildScriptExecuted { linked_paths: Vec<String> },
}

#[derive(Deserialize)]
struct ArtifactTarget {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

/// In the package's folder, where Cargo finds its configuration. All that it needs is on disk already.
fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args([subcommand, "--frozen", "--color", "never"]).stdin(Stdio::null());
    command.current_dir(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| ".".into()));
    for (name, _) in std::env::vars_os() {
        if SET_FOR_A_TEST.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

fn member(package: &str) -> Result<Member> {
    let output = cargo("metadata").args(["--no-deps", "--format-version", "1"]).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let workspace: Workspace = serde_json::from_slice(&output.stdout)?;
    let member = workspace.packages.into_iter().find(|member| member.name == package);
    member.with_context(|| format!("the workspace here has no package `{package}`; run the test through Cargo"))
}

/// The package's own, and those of its dependencies, which `--features` can name too.
fn features(record: &BuildRecord, member: &Member) -> String {
    let of_dependency = |linked: &LinkedCrate| {
        let declared = || member.dependencies.iter().filter(|declared| declared.name == linked.package);
        let renamed = declared().filter_map(|it| it.rename.as_ref()).find(|it| it.replace('-', "_") == linked.name);
        let name = renamed.unwrap_or(&linked.package);
        // Without the question mark, this would also turn on any feature that has the dependency's name.
        let weak = if declared().all(|it| it.optional) { "?" } else { "" };
        linked.features.iter().map(|feature| format!("{name}{weak}/{feature}")).collect::<Vec<_>>()
    };
    record.features.iter().cloned().chain(record.dependencies.iter().flat_map(of_dependency)).join(",")
}

fn arguments(record: &BuildRecord, member: &Member, profile: &str) -> Vec<OsString> {
    let target = &record.target;
    let mut words = vec![format!("--profile={profile}"), "--no-default-features".to_owned()];
    words.push(format!("--features={}", features(record, member)));
    words.push(if target.kind == "lib" { "--lib".to_owned() } else { format!("--{}={}", target.kind, target.name) });
    words.extend(target.as_test.then(|| "--no-run".to_owned()));
    let mut target_folder = record.build_folder.as_path();
    if let Some(parent) = target_folder.parent().filter(|_| target_folder.ends_with(env!("LATENCY_BUILT_FOR"))) {
        words.push(concat!("--target=", env!("LATENCY_BUILT_FOR")).to_owned());
        target_folder = parent;
    }
    let paths =
        ["--manifest-path".into(), member.manifest_path.clone().into(), "--target-dir".into(), target_folder.into()];
    words.into_iter().map(OsString::from).chain(paths).collect()
}

pub fn build(record: &BuildRecord, profile: &str, say: fn(&str)) -> Result<Executable> {
    let mut messages = tempfile::tempfile()?;
    let mut command = cargo(if record.target.as_test { "test" } else { "build" });
    command.args(arguments(record, &member(&record.package)?, profile)).arg("--message-format=json");
    let mut build = command.stdout(messages.try_clone()?).stderr(Stdio::piped()).spawn().context("cannot run cargo")?;

    // A build that has nothing to do is not worth a word.
    let mut announcement = Some(format!("building the worker with Cargo's `{profile}` profile; later runs reuse it"));
    let mut errors = Vec::new();
    for line in build.stderr.take().into_iter().flat_map(|stderr| BufReader::new(stderr).lines().map_while(Result::ok))
    {
        if line.trim_start().starts_with("Compiling ") || line.contains("file lock on build") {
            announcement.take().into_iter().chain([line]).for_each(|line| say(&line));
        } else if line.starts_with("error") || !errors.is_empty() {
            errors.push(line);
        }
    }
    let succeeded = build.wait()?.success();
    messages.rewind()?;
    let messages = BufReader::new(messages).lines().map_while(Result::ok);
    let messages: Vec<CargoMessage> = messages.filter_map(|line| serde_json::from_str(&line).ok()).collect();
    ensure!(
        succeeded,
        "\n{}",
        compiler_errors(&messages).chain(errors.iter().map(String::as_str)).take(ERROR_LINES_KEPT).join("\n")
    );
    executable(record, &messages).context("Cargo built no program")
}

fn compiler_errors(messages: &[CargoMessage]) -> impl Iterator<Item = &str> {
    let errors = messages.iter().filter_map(|message| match message {
        CargoMessage::CompilerMessage { message } if message.level == "error" => Some(message.rendered.lines()),
        _ => None,
    });
    errors.flatten()
}

fn executable(record: &BuildRecord, messages: &[CargoMessage]) -> Option<Executable> {
    let (mut path, mut library_folders) = (None, Vec::new());
    for message in messages {
        match message {
            CargoMessage::CompilerArtifact { target, executable: Some(executable) } => {
                // A test's build includes the package's binaries, and one of them may have its name.
                let is_same_kind = record.target.kind == "lib" || target.kind == [record.target.kind];
                if is_same_kind && target.name == record.target.name {
                    path = Some(executable.clone());
                }
            }
            // As Cargo does for a test: the search paths that lie within its own folder.
            CargoMessage::BuildScriptExecuted { linked_paths } => {
                let folders =
                    linked_paths.iter().map(|it| Path::new(it.split_once('=').map_or(&**it, |(_, path)| path)));
                library_folders.extend(folders.filter(|it| it.starts_with(&record.build_folder)).map(Path::to_owned));
            }
            _ => {}
        }
    }
    let path = path?;
    library_folders.extend(path.parent().map(Path::to_owned));
    Some(Executable { path, library_folders })
}
