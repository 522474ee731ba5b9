//! Runs Cargo, and reads what it built.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;

use super::fingerprint::Target;
use super::{Environment, Executable};
use crate::system::process_group::ProcessGroup;

const ERROR_LINES_KEPT: usize = 30;

/// Where Cargo runs, and how.
pub struct Cargo {
    pub folder: PathBuf,
    pub environment: Environment,
    pub flags: Vec<OsString>,
}

#[derive(Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    pub packages: Vec<Member>,
}

#[derive(Deserialize)]
pub struct Member {
    id: String,
    pub name: String,
    pub manifest_path: PathBuf,
    pub dependencies: Vec<Dependency>,
    /// Each with what it turns on.
    pub features: IndexMap<String, Vec<String>>,
    pub targets: Vec<CargoTarget>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    pub rename: Option<String>,
    pub optional: bool,
    pub path: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct CargoTarget {
    pub name: String,
    pub kind: Vec<String>,
    #[serde(default, rename = "required-features")]
    pub required_features: Vec<String>,
}

/// One target of one package, compiled.
#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    pub manifest_path: PathBuf,
    pub target: CargoTarget,
    pub filenames: Vec<PathBuf>,
    /// Whether Cargo found it compiled already.
    pub fresh: bool,
    executable: Option<PathBuf>,
}

/// One run of a build script.
#[derive(Deserialize)]
pub struct ScriptRun {
    pub package_id: String,
    pub out_dir: PathBuf,
    linked_paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum CargoMessage {
    CompilerArtifact(Artifact),
    CompilerMessage { message: Diagnostic },
    BuildScriptExecuted(ScriptRun),
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

pub struct Order<'a> {
    pub package: &'a Member,
    pub target: &'a Target,
    pub features: &'a [String],
    pub profile: &'a str,
    pub target_folder: &'a Path,
    /// Whether to name the platform with `--target`.
    pub names_platform: bool,
}

/// A program, and all that went into it.
pub struct Built {
    pub executable: Executable,
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<ScriptRun>,
}

impl Cargo {
    /// In the package's folder, where Cargo finds its configuration. All that it needs is on disk already.
    pub fn here() -> Self {
        let folder = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| ".".into()).into();
        Self { folder, environment: Environment::of_the_shell(), flags: vec!["--frozen".into()] }
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(self.environment.get("CARGO").unwrap_or_else(|| "cargo".into()));
        command.args([subcommand, "--color", "never"]).args(&self.flags).current_dir(&self.folder);
        self.environment.apply(&mut command);
        command
    }

    pub fn workspace(&self, manifest: Option<&Path>) -> Result<Workspace> {
        let mut command = self.command("metadata");
        command.args(["--no-deps", "--format-version", "1"]);
        command.args(manifest.into_iter().flat_map(|path| [Path::new("--manifest-path"), path]));
        Ok(serde_json::from_str(&output_of(&mut command)?)?)
    }

    /// `announcement` is said if there is anything to compile.
    pub fn build(&self, order: &Order, announcement: String, say: fn(&str)) -> Result<Built> {
        let built = self.build_once(order, announcement.clone(), say)?;
        let stale = super::vendored::stale_packages(&built)?;
        if stale.is_empty() {
            return Ok(built);
        }
        let mut clean = self.command("clean");
        clean.args(order.place()).arg("--manifest-path").arg(&order.package.manifest_path);
        output_of(clean.args(stale.iter().unique().flat_map(|id| ["--package", id])))?;
        let built = self.build_once(order, announcement, say)?;
        ensure!(super::vendored::stale_packages(&built)?.is_empty(), "Cargo did not compile {} again", stale[0]);
        Ok(built)
    }

    fn build_once(&self, order: &Order, announcement: String, say: fn(&str)) -> Result<Built> {
        let mut messages = tempfile::tempfile()?;
        let mut command = self.command(if order.target.as_test { "test" } else { "build" });
        command.args(order.arguments()).arg("--message-format=json");
        let group = ProcessGroup::new()?;
        let mut build =
            group.spawn(command.stdout(messages.try_clone()?).stderr(Stdio::piped())).context("cannot run cargo")?;

        let (mut announcement, mut errors) = (Some(announcement), Vec::new());
        for line in
            build.stderr.take().into_iter().flat_map(|stderr| BufReader::new(stderr).lines().map_while(Result::ok))
        {
            if line.trim_start().starts_with("Compiling ") || line.contains("file lock on build") {
                announcement.take().into_iter().chain([line]).for_each(|line| say(&line));
            } else if line.starts_with("error") || !errors.is_empty() {
                errors.push(line);
            }
        }
        let succeeded = build.wait()?.success();
        messages.rewind()?;
        let (mut artifacts, mut scripts, mut compiler_errors) = (Vec::new(), Vec::new(), Vec::new());
        for line in BufReader::new(messages).lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(CargoMessage::CompilerArtifact(artifact)) => artifacts.push(artifact),
                Ok(CargoMessage::BuildScriptExecuted(run)) => scripts.push(run),
                Ok(CargoMessage::CompilerMessage { message }) if message.level == "error" => {
                    compiler_errors.extend(message.rendered.lines().map(str::to_owned));
                }
                _ => {}
            }
        }
        // A build script's failure lists its instructions to Cargo before it gives the cause.
        let errors = compiler_errors.iter().chain(&errors).filter(|line| !is_chatter(line));
        ensure!(succeeded, "\n{}", errors.take(ERROR_LINES_KEPT).join("\n"));
        let executable = order.executable(&artifacts, &scripts).context("Cargo built no program")?;
        Ok(Built { executable, artifacts, scripts })
    }
}

fn is_chatter(line: &str) -> bool {
    let line = line.trim_start();
    (line.starts_with("cargo:") && !line.contains("warning=") && !line.contains("error=")) || line.ends_with(" = None")
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Member {
    /// A root manifest alone selects the workspace's default members.
    pub fn selection(&self) -> [OsString; 4] {
        ["--manifest-path".into(), self.manifest_path.clone().into(), "--package".into(), self.id.clone().into()]
    }
}

impl Order<'_> {
    /// The flags that say where its products lie.
    fn place(&self) -> Vec<OsString> {
        let mut flags =
            vec![format!("--profile={}", self.profile).into(), "--target-dir".into(), self.target_folder.into()];
        flags.extend(self.names_platform.then(|| concat!("--target=", env!("LATENCY_BUILT_FOR")).into()));
        flags
    }

    fn arguments(&self) -> Vec<OsString> {
        let target = self.target;
        let mut words = vec!["--no-default-features".to_owned()];
        words.push(format!("--features={}", self.features.join(",")));
        words.push(if target.kind == "lib" {
            "--lib".to_owned()
        } else {
            format!("--{}={}", target.kind, target.name)
        });
        words.extend(target.as_test.then(|| "--no-run".to_owned()));
        words.into_iter().map(OsString::from).chain(self.package.selection()).chain(self.place()).collect()
    }

    pub fn is_for(&self, target: &CargoTarget) -> bool {
        // A test's build includes the package's binaries, and one of them may have its name.
        target.name == self.target.name && (self.target.kind == "lib" || target.kind == [self.target.kind])
    }

    fn executable(&self, artifacts: &[Artifact], scripts: &[ScriptRun]) -> Option<Executable> {
        let path = artifacts.iter().rev().filter(|it| self.is_for(&it.target)).find_map(|it| it.executable.clone())?;
        // As Cargo does for a test: the search paths that lie within its own folder.
        let linked = scripts.iter().flat_map(|run| &run.linked_paths);
        let linked = linked.map(|it| Path::new(it.split_once('=').map_or(&**it, |(_, path)| path)));
        let own = path.ancestors().skip(1).take(2);
        let library_folders =
            linked.chain(own).filter(|it| it.starts_with(self.target_folder)).map(Path::to_owned).collect();
        Some(Executable { library_folders, ..Executable::at(path) })
    }
}
