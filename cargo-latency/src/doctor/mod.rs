//! `cargo latency doctor`.

mod libtorch;
mod onnx;
mod scripts;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use latency_budget_core::util::wheels::INSTALL_WHEELS;

use crate::project::{Project, read_toml};

pub enum Diagnosis {
    Good(String),
    /// What is so, and what to do if that is not wanted.
    Note(String, String),
    Bad(String, String),
}

fn output(command: &mut Command) -> Option<String> {
    let finished = command.output().ok().filter(|finished| finished.status.success())?;
    Some(String::from_utf8_lossy(&finished.stdout).trim().to_owned())
}

fn tool(program: &str, arguments: &[&str], fix: &str) -> Diagnosis {
    match output(Command::new(program).args(arguments)) {
        Some(version) => Diagnosis::Good(version.lines().next().unwrap_or(program).to_owned()),
        None => Diagnosis::Bad(format!("`{program} {}` does not work", arguments.join(" ")), fix.to_owned()),
    }
}

fn installer(fetches: &str) -> (&'static str, Diagnosis) {
    let diagnosis = match output(Command::new("python3").args(["-c", INSTALL_WHEELS]).current_dir("/")) {
        Some(installer) => Diagnosis::Good(installer),
        None => Diagnosis::Bad(
            "there is no python3 with pip, uv or ensurepip".to_owned(),
            format!("install Python 3.9 or later with pip, which fetches {fetches}"),
        ),
    };
    ("pip", diagnosis)
}

fn gpus() -> Option<String> {
    let gpus = output(Command::new("nvidia-smi").args(["--query-gpu=name,driver_version", "--format=csv,noheader"]));
    gpus.map(|gpus| gpus.replace('\n', "; "))
}

/// A variable as the build will see it: from the shell, or else from Cargo's configuration.
fn variable(project: Option<&Project>, name: &str) -> Option<(PathBuf, String)> {
    if let Some(value) = env::var_os(name) {
        return Some((value.into(), format!("the {name} variable")));
    }
    project?.configurations().find_map(|path| {
        let configuration = read_toml(&path).ok()?;
        let setting = configuration.get("env")?.get(name)?;
        let value = setting.as_str().or_else(|| setting.get("value")?.as_str())?;
        Some((path.parent()?.parent()?.join(value), path.display().to_string()))
    })
}

fn cpus() -> Diagnosis {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let online = output(Command::new("getconf").arg("_NPROCESSORS_ONLN"))
        .and_then(|count| count.parse().ok())
        .unwrap_or(allowed);
    match allowed < online {
        true => Diagnosis::Note(
            format!("{allowed} of {online} CPUs, by quota or affinity"),
            format!("keep `threads` at {allowed} or less, or use \"all\""),
        ),
        false => Diagnosis::Good(format!("all {online} CPUs")),
    }
}

#[derive(clap::Args)]
pub struct Doctor {
    /// First replace the scripts in .cargo/ that fetch libtorch with this version's, keeping each old one as NAME.old
    #[arg(long)]
    update_scripts: bool,
}

impl Doctor {
    /// Returns whether a run could work.
    pub fn run(self) -> Result<bool> {
        let project = env::current_dir().ok().and_then(|folder| Project::around(&folder).ok());
        if self.update_scripts {
            let found = libtorch::find(project.as_ref());
            let root = found.as_ref().and_then(|it| it.root_of_scripts(project.as_ref()));
            scripts::update(root.context("no scripts of this project's fetch libtorch, so there are none to update")?)?;
        }
        Ok(examine(project))
    }
}

fn examine(project: Option<Project>) -> bool {
    let used = project.as_ref().and_then(Project::backends);
    let (found, mut diagnoses) = (libtorch::find(project.as_ref()), Vec::new());
    // A project that has not adopted the gate may want either.
    if used.is_none_or(|used| used.libtorch) || found.is_some() {
        diagnoses.extend(libtorch::diagnose(found.as_ref(), project.as_ref()));
    }
    if used.is_none_or(|used| used.onnx) {
        let is_new = |(subject, _): &(&str, _)| diagnoses.iter().all(|(known, _)| known != subject);
        diagnoses.extend(onnx::diagnose(project.as_ref()).into_iter().filter(is_new).collect::<Vec<_>>());
    }
    diagnoses.push(("quota", cpus()));
    for (subject, diagnosis) in &diagnoses {
        match diagnosis {
            Diagnosis::Good(fact) => println!("ok       {subject:<9} {fact}"),
            Diagnosis::Note(fact, fix) => println!("note     {subject:<9} {fact}\n{:19}{fix}", ""),
            Diagnosis::Bad(fact, fix) => println!("problem  {subject:<9} {fact}\n{:19}{fix}", ""),
        }
    }
    !diagnoses.iter().any(|(_, diagnosis)| matches!(diagnosis, Diagnosis::Bad(..)))
}
