//! The compiler wrapper in .cargo fetches the libtorch that tch needs, once, when torch-sys first calls it. A small
//! script stands in for pip, so nothing is downloaded.

use std::fs;
use std::process::{Command, Stdio};

use crate::support::*;

/// Python finds this before the real pip. It notes each call, and does what the file `mode` says.
const PIP: &str = r#"
import os, pathlib, signal, sys, time
target = pathlib.Path(sys.argv[sys.argv.index("--target") + 1])
open("calls", "a").write(sys.argv[-1] + "\n")
mode = open("mode").read()
for name in ("lib/libtorch_cpu.so", "lib/libtorch_cuda.so", "include/torch/headeronly/version.h", "../torch-1.dist-info/METADATA"):
    (target / "torch" / name).parent.mkdir(parents=True, exist_ok=True)
    (target / "torch" / name).write_text('  "%s"\n' % sys.argv[-1].split("==")[1])
    if mode == "die":
        os.kill(os.getppid(), signal.SIGKILL)
    if mode != "work":
        sys.exit(1)
time.sleep(0.3)
"#;

fn project() -> Project {
    let project = Project::new("");
    fs::create_dir(project.path(".cargo")).unwrap();
    for script in [".cargo/cxx-with-libtorch", ".cargo/fetch_libtorch.py", ".cargo/install_wheels.py"] {
        fs::copy(root().join(script), project.path(script)).unwrap();
    }
    project.write("pip/__init__.py", "");
    project.write("pip/__main__.py", PIP);
    project.write("mode", "work");
    require_pytorch(&project, "2.15.0");
    project
}

/// Writes the line of torch-sys's build script from which the wrapper reads the version.
fn require_pytorch(project: &Project, version: &str) {
    project.write("build.rs", format!("const TORCH_VERSION: &str = \"{version}\";\n"));
}

/// Calls the wrapper as torch-sys does, with `echo` for the real compiler.
fn compile(project: &Project) -> Command {
    let mut command = Command::new("sh");
    command
        .arg(project.path(".cargo/cxx-with-libtorch"))
        .arg("compiled")
        .current_dir(project.path(""))
        .env_remove("LIBTORCH_USE_PYTORCH");
    command
        .env("LIBTORCH", project.path(".cargo/libtorch"))
        .env("XDG_CACHE_HOME", project.path("cache"))
        .env("PYTHONPATH", project.path(""))
        .env("CXX", "echo");
    command
        .env("CARGO_PKG_NAME", "torch-sys")
        .env("CARGO_PKG_VERSION", "0.27.0")
        .env("CARGO_MANIFEST_DIR", project.path(""));
    command
}

#[test]
fn concurrent_builds_fetch_once_and_another_tch_fetches_its_own() {
    let project = project();
    let builds: Vec<_> = (0..3).map(|_| compile(&project).stdout(Stdio::piped()).spawn().unwrap()).collect();
    for build in builds {
        assert_eq!(build.wait_with_output().unwrap().stdout, b"compiled\n");
    }
    require_pytorch(&project, "2.11.0");
    project.run_command(&mut compile(&project)).assert_green();
    assert_eq!(project.read("calls"), "torch==2.15.0\ntorch==2.11.0\n");
    assert_contains(&project.read(".cargo/libtorch/lib/libtorch_cpu.so"), "2.11.0");
    assert!(!project.path(".cargo/libtorch/lib/libtorch_cuda.so").exists());
}

#[test]
fn the_cuda_build_stays_chosen_when_tch_changes_and_for_the_base() {
    let (work_tree, base) = (project(), project());
    let link = work_tree.path(".cargo/libtorch");
    fs::create_dir_all(work_tree.path("libtorch-2.11.0-cuda-x86_64/torch")).unwrap();
    std::os::unix::fs::symlink("../libtorch-2.11.0-cuda-x86_64/torch", &link).unwrap();
    work_tree.run_command(&mut compile(&work_tree)).assert_green();
    assert_contains(&work_tree.read(".cargo/libtorch/lib/libtorch_cuda.so"), "2.15.0");

    require_pytorch(&base, "2.11.0");
    base.run_command(compile(&base).env("LATENCY_LIBTORCH_OF_WORK_TREE", link)).assert_green();
    assert_contains(&base.read(".cargo/libtorch/lib/libtorch_cuda.so"), "2.11.0");
}

#[test]
fn a_failed_or_interrupted_fetch_leaves_nothing_in_the_way() {
    let project = project();
    project.write("mode", "fail");
    project.run_command(&mut compile(&project)).assert_refused("Or use your own PyTorch 2.15.0");
    project.write("mode", "die");
    assert!(!project.run_command(&mut compile(&project)).green && !project.path(".cargo/libtorch").exists());
    project.write("mode", "work");
    project.run_command(&mut compile(&project)).assert_green();
    assert!(!project.path("cache/latency-budget/fetch.partial").exists());
}

#[test]
fn the_users_own_libtorch_wins_and_a_mismatch_is_one_sentence() {
    let project = project();
    project.write("mine/include/torch/headeronly/version.h", "#define TORCH_VERSION \\\n  \"2.15.0\"\n");
    project.run_command(compile(&project).env("LIBTORCH_USE_PYTORCH", "1")).assert_green();
    project.run_command(compile(&project).env("LIBTORCH", "mine")).assert_green();
    require_pytorch(&project, "2.11.0");
    project
        .run_command(compile(&project).env("LIBTORCH", "mine"))
        .assert_refused("tch 0.27.0 needs PyTorch 2.11.0, but LIBTORCH=mine holds 2.15.0");
    assert!(!project.path("calls").exists());
}
