//! Runs Cargo, to describe a workspace or to build a worker's program.
//!
//! While a build runs, its progress is shown. If it fails, the error holds the compiler's messages without Cargo's
//! other output. `cargo_output.rs` has the types that Cargo's JSON is read into.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::cargo_output::{Artifact, BuildMessages, CargoBuild, CargoTarget, Member, ScriptRun, Workspace};
use super::environment::Environment;
use super::fingerprint::Target;
use super::program::Executable;
use super::vendored::stale_packages;
use crate::system::process_group::ProcessGroup;

const ERROR_LINES_KEPT: usize = 30;

/// The folder, variables and flags with which every Cargo command for one source tree is run.
pub struct Cargo {
    pub folder: PathBuf,
    pub environment: Environment,
    pub flags: Vec<OsString>,
}

/// One target for Cargo to build, and how to build it.
pub struct BuildRequest<'a> {
    pub package: &'a Member,
    pub target: &'a Target,
    pub features: &'a [String],
    pub profile: &'a str,
    pub target_folder: &'a Path,
    /// Whether to name the platform with `--target`.
    pub names_platform: bool,
}

impl Cargo {
    /// Runs Cargo in the test's package, where it finds the user's configuration. It is run with `--frozen`, since it
    /// has just built this program and all that it needs is on disk.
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

    /// Describes the workspace of `manifest`, or else the one around the folder in which Cargo runs.
    pub fn workspace(&self, manifest: Option<&Path>) -> Result<Workspace> {
        let mut command = self.command("metadata");
        command.args(["--no-deps", "--format-version", "1"]);
        command.args(manifest.into_iter().flat_map(|path| [Path::new("--manifest-path"), path]));
        Ok(serde_json::from_str(&output_of(&mut command)?)?)
    }

    /// Builds a program. `announcement` is logged first, if there is anything to compile.
    ///
    /// Vendored dependencies that were edited are compiled again, which Cargo by itself would not do.
    pub fn build(&self, request: &BuildRequest, announcement: &str, log: fn(&str)) -> Result<CargoBuild> {
        let built = self.build_once(request, announcement, log)?;
        let stale = stale_packages(&built)?;
        if stale.is_empty() {
            return Ok(built);
        }
        let mut clean = self.command("clean");
        clean.args(request.output_flags()).arg("--manifest-path").arg(&request.package.manifest_path);
        output_of(clean.args(stale.iter().unique().flat_map(|id| ["--package", id])))?;
        let built = self.build_once(request, announcement, log)?;
        ensure!(stale_packages(&built)?.is_empty(), "Cargo did not compile {} again", stale[0]);
        Ok(built)
    }

    fn build_once(&self, request: &BuildRequest, announcement: &str, log: fn(&str)) -> Result<CargoBuild> {
        let mut json = tempfile::tempfile()?;
        let mut command = self.command(if request.target.as_test { "test" } else { "build" });
        command.args(request.arguments()).arg("--message-format=json");
        let group = ProcessGroup::new()?;
        let mut build =
            group.spawn(command.stdout(json.try_clone()?).stderr(Stdio::piped())).context("cannot run cargo")?;
        let cargo_errors = build.stderr.take().map(|stderr| follow_progress(stderr, announcement, log));
        let succeeded = build.wait()?.success();

        json.rewind()?;
        let BuildMessages { artifacts, scripts, compiler_errors } = BuildMessages::read(json);
        let errors = compiler_errors.iter().chain(cargo_errors.iter().flatten());
        let mut errors = errors.filter(|line| !is_build_script_noise(line)).take(ERROR_LINES_KEPT);
        ensure!(succeeded, "\n{}", errors.join("\n"));
        let executable = request.executable(&artifacts, &scripts).context("Cargo built no program")?;
        Ok(CargoBuild { executable, artifacts, scripts })
    }
}

/// Logs Cargo's progress until it ends, and returns what it printed from its first error on.
fn follow_progress(stderr: impl Read, announcement: &str, log: fn(&str)) -> Vec<String> {
    let mut announcement = Some(announcement);
    let mut errors = Vec::new();
    for line in BufReader::new(stderr).lines().map_while(Result::ok) {
        if line.trim_start().starts_with("Compiling ") || line.contains("file lock on build") {
            if let Some(announcement) = announcement.take() {
                log(announcement);
            }
            log(&line);
        } else if line.starts_with("error") || !errors.is_empty() {
            errors.push(line);
        }
    }
    errors
}

/// Whether a line is one of the instructions to Cargo, or of the unset variables, that a failed build script lists
/// before it gives the cause.
fn is_build_script_noise(line: &str) -> bool {
    let line = line.trim_start();
    (line.starts_with("cargo:") && !line.contains("warning=") && !line.contains("error=")) || line.ends_with(" = None")
}

/// Returns what a Cargo command prints, or its error output as the error.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl BuildRequest<'_> {
    /// Returns the flags that decide the folder into which Cargo builds.
    fn output_flags(&self) -> Vec<OsString> {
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
        words.into_iter().map(OsString::from).chain(self.package.selection()).chain(self.output_flags()).collect()
    }

    /// Whether `target` is the one that is to be built.
    pub fn is_for(&self, target: &CargoTarget) -> bool {
        // A test's build includes the package's binaries, and one of them may have its name.
        target.name == self.target.name && (self.target.kind == "lib" || target.kind == [self.target.kind])
    }

    /// Finds the program among the things that Cargo built.
    fn executable(&self, artifacts: &[Artifact], scripts: &[ScriptRun]) -> Option<Executable> {
        let path = artifacts
            .iter()
            .rev()
            .filter(|artifact| self.is_for(&artifact.target))
            .find_map(|artifact| artifact.executable.clone())?;
        // Like `cargo test`, this gives the program those library search paths that lie within the target folder.
        let linked = scripts.iter().flat_map(|run| &run.linked_paths);
        let linked = linked.map(|entry| Path::new(entry.split_once('=').map_or(&**entry, |(_kind, path)| path)));
        let own = path.ancestors().skip(1).take(2);
        let library_folders =
            linked.chain(own).filter(|folder| folder.starts_with(self.target_folder)).map(Path::to_owned).collect();
        Some(Executable { library_folders, ..Executable::at(path) })
    }
}
