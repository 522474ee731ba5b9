//! The checks of `cargo latency doctor` on libtorch.
//!
//! They find the libtorch that a build would link, and say whether it is the version that the project's tch needs, and
//! which of the machine's devices it can use.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::finding::{Finding, Status};
use super::machine::{self, gpus, output};
use super::scripts;
use super::torch_version::{self, Needed};
use super::variables::{self, PathVariable};
use crate::project::Project;

/// The place where a build would look for libtorch, which may not be there yet.
pub struct Installation {
    folder: PathBuf,
    /// The variable or configuration file that names it, for a message.
    chosen_by: String,
    /// Whether the project's own scripts fetch it.
    is_fetched: bool,
}

impl Installation {
    /// Follows the variables that torch-sys does. Returns `None` if none of them is set.
    pub fn find(project: Option<&Project>) -> Option<Self> {
        if let Some(PathVariable { chosen_by, .. }) = variables::find(project, "LIBTORCH_USE_PYTORCH") {
            let script = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])";
            let folder = output(Command::new("python3").args(["-c", script]))
                .unwrap_or_else(|| "python3's torch package".to_owned());
            return Some(Self { folder: folder.into(), chosen_by, is_fetched: false });
        }
        let PathVariable { path: folder, chosen_by } = variables::find(project, "LIBTORCH")?;
        Some(Self { is_fetched: folder.with_file_name("fetch_libtorch.py").exists(), folder, chosen_by })
    }

    /// Returns the folder whose `.cargo` holds the scripts that fetch this libtorch. Returns `None` if they are not
    /// this project's, as when the shell names another project's libtorch.
    pub fn root_of_scripts(&self, project: Option<&Project>) -> Option<&Path> {
        let root = self.folder.ancestors().nth(2).filter(|root| self.folder == root.join(".cargo/libtorch"))?;
        (self.is_fetched && project?.package.starts_with(root)).then_some(root)
    }
}

/// Checks that libtorch is there, or will be fetched, and has the version that the project needs.
fn version_status(found: Option<&Installation>, project: Option<&Project>) -> Status {
    let Some(Installation { folder, chosen_by, is_fetched }) = found else {
        return Status::note("none is set up here", "run `cargo latency init MODEL`, or set LIBTORCH");
    };
    let place = format!("{}, chosen by {chosen_by}", folder.canonicalize().as_ref().unwrap_or(folder).display());
    let advice =
        if *is_fetched { "run `python3 .cargo/fetch_libtorch.py`" } else { "point it at the right one, or unset it" };
    match (torch_version::installed_in(folder), project.and_then(torch_version::needed_by)) {
        (None, _) if *is_fetched => Status::note("not fetched yet", "`cargo test --test latency` fetches it"),
        (None, _) => Status::problem(format!("there is no libtorch at {place}"), advice),
        (Some(version), Some(Needed { tch, torch })) if version != torch => {
            Status::problem(format!("tch {tch} needs {torch}, but {version} is at {place}"), advice)
        }
        (Some(version), _) => Status::Good(format!("{version} at {place}")),
    }
}

/// The oldest driver that a fetched CUDA build runs on. Those from PyTorch 2.11 to 2.15 are for CUDA 13.
const OLDEST_DRIVER: u32 = 580;

/// Whether the driver is too old for a fetched CUDA build. The list `gpus` ends with its version.
fn has_old_driver(gpus: &str) -> bool {
    let major = gpus.rsplit(", ").next().and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    major.is_some_and(|major| major < OLDEST_DRIVER)
}

/// Says which devices a profile can use, and what stands in the way of a GPU.
fn devices_status(libtorch: Option<&Installation>) -> Status {
    let has_cuda = libtorch.is_some_and(|libtorch| libtorch.folder.join("lib/libtorch_cuda.so").exists());
    match gpus() {
        Some(gpus) if has_old_driver(&gpus) && libtorch.is_some_and(|libtorch| libtorch.is_fetched) => {
            let fact = format!("cpu; the fetched CUDA build needs driver {OLDEST_DRIVER} or later, and this is {gpus}");
            let advice = "for cuda, update the driver, or set LIBTORCH to a build for an older CUDA";
            if has_cuda { Status::problem(fact, advice) } else { Status::note(fact, advice) }
        }
        Some(gpus) if has_cuda => Status::Good(format!("cpu, and cuda ({gpus})")),
        Some(gpus) => Status::note(
            format!("cpu; this libtorch cannot use {gpus}"),
            "run `python3 .cargo/fetch_libtorch.py --cuda`",
        ),
        None if has_cuda => {
            Status::note("cpu; libtorch has CUDA, but nvidia-smi finds no GPU", "for cuda, install NVIDIA's driver")
        }
        None if cfg!(all(target_os = "macos", target_arch = "aarch64")) => Status::Good("cpu, and mps".to_owned()),
        None => Status::Good("cpu".to_owned()),
    }
}

/// Checks libtorch, and all that is needed to fetch it and to compile against it.
pub fn examine(found: Option<&Installation>, project: Option<&Project>) -> Vec<Finding> {
    let mut findings = vec![machine::compiler()];
    if found.is_none_or(|libtorch| libtorch.is_fetched) {
        findings.push(machine::installer("libtorch"));
    }
    findings.extend(found.and_then(|libtorch| libtorch.root_of_scripts(project)).and_then(scripts::examine));
    findings.push(version_status(found, project).about("libtorch"));
    findings.push(devices_status(found).about("devices"));
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_before_cuda_13_is_old() {
        assert!(has_old_driver("NVIDIA A10G, 570.133.20; NVIDIA A10G, 570.133.20"));
        assert!(!has_old_driver("NVIDIA H100 80GB HBM3, 580.65.06"));
    }

    #[test]
    fn only_a_projects_own_scripts_are_its_to_update() {
        let project = Project { package: "/app/member".into(), workspace: "/app".into() };
        let root = |folder: &str| {
            let found = Installation { folder: folder.into(), chosen_by: String::new(), is_fetched: true };
            found.root_of_scripts(Some(&project)).map(Path::to_owned)
        };
        let roots = ["/app/.cargo/libtorch", "/other/.cargo/libtorch", "/app/tools/libtorch"].map(root);
        assert_eq!(roots, [Some("/app".into()), None, None]);
    }
}
