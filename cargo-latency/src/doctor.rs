//! `cargo latency doctor`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{Project, cargo, read, read_toml};

enum Diagnosis {
    Good(String),
    /// What is so, and what to do if that is not wanted.
    Note(String, String),
    Bad(String, String),
}

struct Installation {
    folder: PathBuf,
    chosen_by: String,
    /// Whether the project's own scripts fetch it.
    is_fetched: bool,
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

fn find_libtorch(project: Option<&Project>) -> Option<Installation> {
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

fn devices(libtorch: Option<&Installation>) -> Diagnosis {
    let has_cuda = libtorch.is_some_and(|libtorch| libtorch.folder.join("lib/libtorch_cuda.so").exists());
    let gpus = output(Command::new("nvidia-smi").args(["--query-gpu=name,driver_version", "--format=csv,noheader"]));
    match (gpus.map(|gpus| gpus.replace('\n', "; ")), has_cuda) {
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

/// Returns whether a run could work.
pub fn run() -> bool {
    let project = env::current_dir().ok().and_then(|folder| Project::around(&folder).ok());
    let found = find_libtorch(project.as_ref());
    let compiler = env::var("CXX").unwrap_or_default();
    let mut diagnoses = vec![(
        "compiler",
        tool(compiler.split_whitespace().last().unwrap_or("c++"), &["--version"], "install g++ or clang, with C++20"),
    )];
    if found.as_ref().is_none_or(|libtorch| libtorch.is_fetched) {
        diagnoses.push((
            "pip",
            tool("python3", &["-m", "pip", "--version"], "install Python 3 with pip, which fetches libtorch"),
        ));
    }
    diagnoses.extend([
        ("libtorch", libtorch(found.as_ref(), project.as_ref())),
        ("devices", devices(found.as_ref())),
        ("quota", cpus()),
    ]);
    for (subject, diagnosis) in &diagnoses {
        match diagnosis {
            Diagnosis::Good(fact) => println!("ok       {subject:<9} {fact}"),
            Diagnosis::Note(fact, fix) => println!("note     {subject:<9} {fact}\n{:19}{fix}", ""),
            Diagnosis::Bad(fact, fix) => println!("problem  {subject:<9} {fact}\n{:19}{fix}", ""),
        }
    }
    !diagnoses.iter().any(|(_, diagnosis)| matches!(diagnosis, Diagnosis::Bad(..)))
}
