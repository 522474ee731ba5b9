//! Helpers that the benchmarks share. They find the full-size models, and run the harness on a temporary
//! `profiles.toml`.
#![allow(dead_code, reason = "each benchmark uses a part of this")]

#[cfg(feature = "bench")]
pub mod ratio;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use latency_budget::Report;

const AS_HARNESS: &str = "BENCHMARK_AS_HARNESS";

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn zoo(file: &str) -> PathBuf {
    let path = root().join("zoo").join(file);
    assert!(path.exists(), "{} is missing; run scripts/zoo", path.display());
    path
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A benchmark is its own test binary: call this first in `main`.
pub fn act_as_harness_if_asked() {
    if std::env::var_os(AS_HARNESS).is_some() {
        std::process::exit(i32::from(latency_budget::main() != std::process::ExitCode::SUCCESS));
    }
}

/// The positional arguments after `cargo bench --`.
pub fn parameters() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect()
}

/// A folder with a profile file.
pub struct Project(pub tempfile::TempDir);

pub struct Outcome {
    pub green: bool,
    pub report: Report,
    pub took: Duration,
}

impl Project {
    pub fn new(profiles: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        std::fs::write(project.file(), profiles).unwrap();
        project
    }

    pub fn file(&self) -> PathBuf {
        self.0.path().join("profiles.toml")
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env(AS_HARNESS, "1").env_remove("CI").stdout(Stdio::null()).stderr(Stdio::null());
        command.arg("--profiles").arg(self.file()).arg("--out").arg(self.0.path()).args(flags);
        command
    }

    pub fn report(&self) -> Report {
        Report::load(self.0.path().join("report.json")).unwrap()
    }

    pub fn run(&self, flags: &[&str]) -> Outcome {
        let start = Instant::now();
        let green = self.command(flags).status().unwrap().success();
        Outcome { green, took: start.elapsed(), report: self.report() }
    }
}
