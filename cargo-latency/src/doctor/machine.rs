//! The checks of `cargo latency doctor` on the machine itself: its C++ compiler, Python installer, GPUs and CPUs.
//!
//! Each of them runs a program that a build or a user would, and reads what that prints.

use std::process::Command;

use latency_budget_core::util::wheels::INSTALL_WHEELS;

use super::finding::{Finding, Status};

/// Returns what a command prints, or `None` if it cannot be started or fails.
pub fn output(command: &mut Command) -> Option<String> {
    let finished = command.output().ok().filter(|finished| finished.status.success())?;
    Some(String::from_utf8_lossy(&finished.stdout).trim().to_owned())
}

/// Checks the C++ compiler, which builds tch and the shim.
pub fn compiler() -> Finding {
    // CXX may begin with a launcher, as in "ccache g++".
    let variable = std::env::var("CXX").unwrap_or_default();
    let program = variable.split_whitespace().last().unwrap_or("c++");
    let status = match output(Command::new(program).arg("--version")) {
        Some(version) => Status::Good(version.lines().next().unwrap_or(program).to_owned()),
        None => Status::problem(format!("`{program} --version` does not work"), "install g++ or clang, with C++20"),
    };
    status.about("compiler")
}

/// Checks for an installer of Python wheels, from which `runtime` is fetched.
pub fn installer(runtime: &str) -> Finding {
    let status = match output(Command::new("python3").args(["-c", INSTALL_WHEELS]).current_dir("/")) {
        Some(installer) => Status::Good(installer),
        None => Status::problem(
            "there is no python3 with pip, uv or ensurepip",
            format!("install Python 3.9 or later with pip, which fetches {runtime}"),
        ),
    };
    status.about("pip")
}

/// Lists NVIDIA's GPUs as "NAME, DRIVER; NAME, DRIVER", or returns `None` if there are none.
pub fn gpus() -> Option<String> {
    let gpus = output(Command::new("nvidia-smi").args(["--query-gpu=name,driver_version", "--format=csv,noheader"]));
    gpus.map(|gpus| gpus.replace('\n', "; "))
}

/// Checks whether this process may use all of the machine's CPUs, which in a container it often may not.
pub fn cpu_quota() -> Finding {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let online = output(Command::new("getconf").arg("_NPROCESSORS_ONLN"))
        .and_then(|count| count.parse().ok())
        .unwrap_or(allowed);
    let status = if allowed < online {
        Status::note(
            format!("{allowed} of {online} CPUs, by quota or affinity"),
            format!("keep `threads` at {allowed} or less, or use \"all\""),
        )
    } else {
        Status::Good(format!("all {online} CPUs"))
    };
    status.about("quota")
}
