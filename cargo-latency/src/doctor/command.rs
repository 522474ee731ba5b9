//! The flags of `cargo latency doctor`, and the choice of which checks to make.
//!
//! A project that has the gate is checked only for the runtimes that it uses. Anywhere else, both libtorch and ONNX
//! Runtime are checked.

use anyhow::{Context, Result};

use super::finding::{Finding, Status};
use super::libtorch::{self, Installation};
use super::{machine, onnx, python, scripts};
use crate::dependency::Backends;
use crate::project::Project;
use crate::wheel;

/// The arguments of `cargo latency doctor`.
#[derive(clap::Args)]
pub struct Doctor {
    /// First replace the scripts in .cargo/ that fetch libtorch with this version's, keeping each old one as NAME.old
    #[arg(long)]
    update_scripts: bool,
}

impl Doctor {
    /// Prints the findings, and returns whether a run could work.
    pub fn run(self) -> Result<bool> {
        let project = std::env::current_dir().ok().and_then(|folder| Project::around(&folder).ok());
        let project = project.as_ref();
        let installation = Installation::find(project);
        if self.update_scripts {
            let root = installation.as_ref().and_then(|installation| installation.root_of_scripts(project));
            scripts::update(root.context("no scripts of this project's fetch libtorch, so there are none to update")?)?;
        }
        let findings = examine(project, installation.as_ref());
        findings.iter().for_each(|finding| println!("{finding}"));
        Ok(!findings.iter().any(|finding| matches!(finding.status, Status::Problem { .. })))
    }
}

fn examine(project: Option<&Project>, installation: Option<&Installation>) -> Vec<Finding> {
    let of_the_wheel = wheel::is_running().then_some(Backends { libtorch: false, onnx: true, python: true });
    let used = of_the_wheel.or_else(|| project.and_then(Project::backends));
    let mut findings = Vec::from_iter(used.is_some_and(|used| used.python).then(python::examine));
    if used.is_none_or(|used| used.libtorch) || (installation.is_some() && !wheel::is_running()) {
        findings.extend(libtorch::examine(installation, project));
    }
    if used.is_none_or(|used| used.onnx) {
        for finding in onnx::examine(project) {
            // Both runtimes may need the installer, which is listed once.
            if findings.iter().all(|earlier| earlier.subject != finding.subject) {
                findings.push(finding);
            }
        }
    }
    findings.push(machine::cpu_quota());
    findings
}
