//! Which libtorch a build would find, and what it needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Diagnosis, gpus, installer, output, scripts, tool, variable};
use crate::project::{Project, cargo, read};

pub struct Installation {
    folder: PathBuf,
    chosen_by: String,
    /// Whether the project's own scripts fetch it.
    is_fetched: bool,
}

impl Installation {
    /// The folder that holds their `.cargo`, unless the shell names another project's.
    pub fn root_of_scripts(&self, project: Option<&Project>) -> Option<&Path> {
        let root = self.folder.ancestors().nth(2).filter(|root| self.folder == root.join(".cargo/libtorch"))?;
        (self.is_fetched && project?.package.starts_with(root)).then_some(root)
    }
}

pub fn find(project: Option<&Project>) -> Option<Installation> {
    if let Some((_, chosen_by)) = variable(project, "LIBTORCH_USE_PYTORCH") {
        let script = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])";
        let folder = output(Command::new("python3").args(["-c", script]))
            .unwrap_or_else(|| "python3's torch package".to_owned());
        return Some(Installation { folder: folder.into(), chosen_by, is_fetched: false });
    }
    let (folder, chosen_by) = variable(project, "LIBTORCH")?;
    Some(Installation { is_fetched: folder.with_file_name("fetch_libtorch.py").exists(), folder, chosen_by })
}

fn version_of(libtorch: &Path) -> Option<String> {
    let headers = ["include/torch/headeronly/version.h", "include/torch/csrc/api/include/torch/version.h"];
    let text: String = headers.iter().filter_map(|header| read(&libtorch.join(header)).ok()).collect();
    text.split('"').find(|part| part.starts_with(|first: char| first.is_ascii_digit())).map(str::to_owned)
}

/// The version of tch in the project's lock file, and of the PyTorch that it needs.
fn needed_by(project: &Project) -> Option<(String, String)> {
    let metadata =
        output(cargo().args(["metadata", "--locked", "--format-version", "1"]).current_dir(&project.package))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).ok()?;
    let bindings = metadata["packages"].as_array()?.iter().find(|package| package["name"] == "torch-sys")?;
    let script = read(&Path::new(bindings["manifest_path"].as_str()?).with_file_name("build.rs")).ok()?;
    let torch = script.split_once("const TORCH_VERSION: &str = \"")?.1.split('"').next()?;
    Some((bindings["version"].as_str()?.to_owned(), torch.to_owned()))
}

fn libtorch(found: Option<&Installation>, project: Option<&Project>) -> Diagnosis {
    let Some(Installation { folder, chosen_by, is_fetched }) = found else {
        return Diagnosis::Note(
            "none is set up here".to_owned(),
            "run `cargo latency init MODEL`, or set LIBTORCH".to_owned(),
        );
    };
    let place = format!("{}, chosen by {chosen_by}", folder.canonicalize().as_ref().unwrap_or(folder).display());
    let fix =
        if *is_fetched { "run `python3 .cargo/fetch_libtorch.py`" } else { "point it at the right one, or unset it" }
            .to_owned();
    match (version_of(folder), project.and_then(needed_by)) {
        (None, _) if *is_fetched => {
            Diagnosis::Note("not fetched yet".to_owned(), "`cargo test --test latency` fetches it".to_owned())
        }
        (None, _) => Diagnosis::Bad(format!("there is no libtorch at {place}"), fix),
        (Some(version), Some((tch, needed))) if version != needed => {
            Diagnosis::Bad(format!("tch {tch} needs {needed}, but {version} is at {place}"), fix)
        }
        (Some(version), _) => Diagnosis::Good(format!("{version} at {place}")),
    }
}

/// The oldest driver that a fetched CUDA build runs on. Those from PyTorch 2.11 to 2.15 are for CUDA 13.
const OLDEST_DRIVER: u32 = 580;

/// `gpus` ends with the driver's version.
fn has_old_driver(gpus: &str) -> bool {
    let major = gpus.rsplit(", ").next().and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    major.is_some_and(|major| major < OLDEST_DRIVER)
}

fn devices(libtorch: Option<&Installation>) -> Diagnosis {
    let has_cuda = libtorch.is_some_and(|libtorch| libtorch.folder.join("lib/libtorch_cuda.so").exists());
    match (gpus(), has_cuda) {
        (Some(gpus), _) if has_old_driver(&gpus) && libtorch.is_some_and(|it| it.is_fetched) => {
            let fact = format!("cpu; the fetched CUDA build needs driver {OLDEST_DRIVER} or later, and this is {gpus}");
            let fix = "for cuda, update the driver, or set LIBTORCH to a build for an older CUDA".to_owned();
            if has_cuda { Diagnosis::Bad(fact, fix) } else { Diagnosis::Note(fact, fix) }
        }
        (Some(gpus), true) => Diagnosis::Good(format!("cpu, and cuda ({gpus})")),
        (Some(gpus), false) => Diagnosis::Note(
            format!("cpu; this libtorch cannot use {gpus}"),
            "run `python3 .cargo/fetch_libtorch.py --cuda`".to_owned(),
        ),
        (None, true) => Diagnosis::Note(
            "cpu; libtorch has CUDA, but nvidia-smi finds no GPU".to_owned(),
            "for cuda, install NVIDIA's driver".to_owned(),
        ),
        (None, false) if cfg!(all(target_os = "macos", target_arch = "aarch64")) => {
            Diagnosis::Good("cpu, and mps".to_owned())
        }
        (None, false) => Diagnosis::Good("cpu".to_owned()),
    }
}

pub fn diagnose(found: Option<&Installation>, project: Option<&Project>) -> Vec<(&'static str, Diagnosis)> {
    let compiler = env::var("CXX").unwrap_or_default();
    let compiler = compiler.split_whitespace().last().unwrap_or("c++");
    let mut diagnoses = vec![("compiler", tool(compiler, &["--version"], "install g++ or clang, with C++20"))];
    diagnoses.extend(found.is_none_or(|libtorch| libtorch.is_fetched).then(|| installer("libtorch")));
    let is_there = found.is_some_and(|libtorch| version_of(&libtorch.folder).is_some());
    diagnoses
        .extend(found.and_then(|it| it.root_of_scripts(project)).and_then(|root| scripts::diagnose(root, is_there)));
    diagnoses.extend([("libtorch", libtorch(found, project)), ("devices", devices(found))]);
    diagnoses
}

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
