//! The parts of Cargo's JSON output that the harness and the subcommand read: `cargo metadata`, and the messages of a
//! build.
//!
//! The crate `cargo_metadata` has such types too. It would replace only the declarations in this file, and would add
//! three crates and about 2.4 CPU seconds to every user's first build.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::program::Executable;

/// A workspace, as `cargo metadata` describes it.
#[derive(Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
    /// Its members. Without `--no-deps`, their dependencies are listed too.
    pub packages: Vec<Member>,
    /// The ids of the packages that a command in this folder selects, unless it names one.
    #[serde(default)]
    pub workspace_default_members: Vec<String>,
}

/// One package of a workspace.
#[derive(Deserialize)]
pub struct Member {
    pub id: String,
    pub name: String,
    pub version: String,
    pub manifest_path: PathBuf,
    pub dependencies: Vec<Dependency>,
    /// The package's features, each with the features and dependencies that it turns on.
    pub features: IndexMap<String, Vec<String>>,
    pub targets: Vec<CargoTarget>,
}

impl Member {
    /// Returns the flags that select just this package. The path alone is not enough, since a root manifest selects the
    /// workspace's default members.
    pub fn selection(&self) -> [OsString; 4] {
        ["--manifest-path".into(), self.manifest_path.clone().into(), "--package".into(), self.id.clone().into()]
    }
}

/// A dependency as a manifest declares it.
#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    pub rename: Option<String>,
    pub optional: bool,
    pub path: Option<PathBuf>,
}

/// A library, binary, test, benchmark or example of a package.
#[derive(Deserialize)]
pub struct CargoTarget {
    pub name: String,
    pub kind: Vec<String>,
    #[serde(default, rename = "required-features")]
    pub required_features: Vec<String>,
}

/// One compiled target of one package.
#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    pub manifest_path: PathBuf,
    pub target: CargoTarget,
    pub filenames: Vec<PathBuf>,
    /// Whether Cargo found it compiled already.
    pub fresh: bool,
    pub executable: Option<PathBuf>,
}

impl Artifact {
    /// Whether its source is a folder that can change, and not a release or a commit.
    pub fn is_local(&self) -> bool {
        self.package_id.starts_with("path+")
    }

    /// Whether its source is a copy of a release or a commit that `cargo vendor` made.
    pub fn is_vendored(&self) -> bool {
        !self.is_local() && self.package_folder().join(".cargo-checksum.json").exists()
    }

    pub fn package_folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }
}

/// One run of a build script.
#[derive(Deserialize)]
pub struct ScriptRun {
    pub package_id: String,
    pub out_dir: PathBuf,
    /// The library search paths that it asked for, each as `PATH` or `KIND=PATH`.
    pub linked_paths: Vec<String>,
}

/// A finished build: the program, and everything that went into it.
pub struct CargoBuild {
    pub executable: Executable,
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<ScriptRun>,
}

/// One line of the output of `--message-format=json`.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum CargoMessage {
    CompilerArtifact(Artifact),
    CompilerMessage { message: Diagnostic },
    BuildScriptExecuted(ScriptRun),
}

/// A warning or an error from the compiler.
#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

/// All that Cargo reported during one build, whether or not that succeeded.
#[derive(Default)]
pub struct BuildMessages {
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<ScriptRun>,
    /// The lines of the compiler's errors.
    pub compiler_errors: Vec<String>,
}

impl BuildMessages {
    /// Reads the output of `--message-format=json`. Lines of any other kind are passed over.
    pub fn read(json: impl Read) -> Self {
        let mut messages = Self::default();
        for line in BufReader::new(json).lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(CargoMessage::CompilerArtifact(artifact)) => messages.artifacts.push(artifact),
                Ok(CargoMessage::BuildScriptExecuted(run)) => messages.scripts.push(run),
                Ok(CargoMessage::CompilerMessage { message }) if message.level == "error" => {
                    messages.compiler_errors.extend(message.rendered.lines().map(str::to_owned));
                }
                _ => {}
            }
        }
        messages
    }
}
