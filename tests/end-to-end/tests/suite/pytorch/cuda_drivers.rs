//! The harness says why CUDA is unavailable. These tests load PyTorch's real CUDA libraries, with no driver and with a
//! mock of an old one, so they need no GPU.

use std::path::Path;
use std::process::Command;

use latency_budget::report::Verdict;

use crate::support::*;

fn with_cuda_libraries(project: &Project) -> Command {
    let mut command = project.command(&[]);
    command.env("LD_LIBRARY_PATH", std::env::join_paths([project.path(""), root().join("zoo/pytorch/lib")]).unwrap());
    command
}

/// Compiles a mock of the driver, which only tells its version. That is CUDA 11.4's.
fn add_an_old_driver(project: &Project) {
    project.write("driver.c", "int cuDriverGetVersion(int *version) { *version = 11040; return 0; }");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"]).current_dir(project.path(""));
    assert!(compiler.status().unwrap().success());
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_pytorch_has_cuda_libraries_that_really_load() {
    let project = Project::new(&profile("m", "stack.pt2", "device = 'cuda'"));
    let run = project.run_command(with_cuda_libraries(&project).env("CUDA_VISIBLE_DEVICES", ""));
    run.assert_error("m::runs", "the CUDA libraries loaded, but found no NVIDIA driver or no device");
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_pytorch_says_that_a_driver_is_too_old_and_nothing_takes_its_place() {
    let devices = [("skip", "device = 'cuda'\nif_unavailable = 'skip'"), ("auto", "device = 'auto'")];
    // The harness itself asks about a profile that builds, and more than once.
    let build =
        format!("build = {{ command = 'cp \"{}\" m.pt2', sources = ['driver.c'] }}", fixture("stack.pt2").display());
    let built = format!("[profile.built]\nmodel = 'm.pt2'\n{build}\ntotal = '1s'\n{}", devices[0].1);
    let project = Project::new(&(devices.map(|(name, rest)| profile(name, "stack.pt2", rest)).concat() + &built));
    add_an_old_driver(&project);
    let run = project.run_command(&mut with_cuda_libraries(&project));
    for case in ["skip::runs", "auto::runs", "built::total::p50"] {
        run.assert_error(case, "too old (found version 11040)");
    }
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_pytorch_that_main_has_used_is_an_error_only_where_there_is_a_driver() {
    let project = Project::new(&profile("m", "stack.pt2", "device = 'cuda'\nif_unavailable = 'skip'"));
    let run = || project.run_command(with_cuda_libraries(&project).env("SEED_IN_MAIN", "1"));
    if !Path::new("/proc/driver/nvidia").exists() {
        assert_eq!(run().case("m::runs").verdict, Verdict::Skipped);
    }
    add_an_old_driver(&project);
    run().assert_error("m::runs", "`main` used libtorch before the harness");
}
