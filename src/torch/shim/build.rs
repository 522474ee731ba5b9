//! Part of the build script: compiles the C++ shim, and makes libtorch findable when tests run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub fn build() {
    println!("cargo:rerun-if-changed=src/torch/shim");
    println!("cargo:rerun-if-env-changed=LIBTORCH_INCLUDE");
    let lib = PathBuf::from(env::var_os("DEP_TCH_LIBTORCH_LIB").expect("latency-budget needs Linux or macOS"));
    // A deleted libtorch reruns this script, whose compiler fetches it again.
    println!("cargo:rerun-if-changed={}", lib.display());

    let mut compiler = compiler(&lib);
    if cfg!(feature = "internals") {
        compiler.define("LATENCY_INTERNALS", None);
    }
    compiler.file("src/torch/shim/shim.cpp").compile("latency_shim");
    // For the one unit test that has C++ of its own.
    let tool = compiler.get_compiler();
    let command = std::iter::once(tool.path().as_os_str()).chain(tool.args().iter().map(AsRef::as_ref));
    let command: Vec<_> = command.map(OsStr::to_string_lossy).collect();
    println!("cargo:rustc-env=LATENCY_COMPILER={}", command.join("\t"));
    expose_to_tests(&lib);
}

fn compiler(lib: &Path) -> cc::Build {
    let root = env::var_os("LIBTORCH_INCLUDE").map_or_else(|| lib.join(".."), PathBuf::from);
    let abi = env::var("LIBTORCH_CXX11_ABI").unwrap_or_else(|_| "1".to_owned());
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++20")
        // The shim runs inside timed code, so it is optimised even in a debug build. Level 2 takes a fifth longer to compile.
        .opt_level(1)
        .debug(false)
        .warnings(false)
        .define("NDEBUG", None)
        .define("GLOG_USE_GLOG_EXPORT", None)
        .define("_GLIBCXX_USE_CXX11_ABI", abi.as_str())
        .include(root.join("include"))
        .include(root.join("include/torch/csrc/api/include"));
    build
}

/// An rpath does not reach the crates that depend on this one. Cargo does put every search path
/// inside the target directory on the library path of tests, so link to libtorch from there.
fn expose_to_tests(lib: &Path) {
    let link = PathBuf::from(env::var_os("OUT_DIR").expect("set by Cargo")).join("libtorch");
    let _ = fs::remove_file(&link);
    #[cfg(unix)]
    std::os::unix::fs::symlink(lib, &link).expect("the target directory allows symbolic links");
    println!("cargo:rustc-link-search=native={}", link.display());
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", lib.display());
}
