//! The part of the crate's build script that compiles the C++ shim, which gives access to the parts of libtorch that
//! tch does not cover. It compiles against the libtorch that torch-sys found. It also arranges for a user's tests to
//! find libtorch when they run, without `LD_LIBRARY_PATH` being set by hand.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Compiles the shim, and prints the instructions for Cargo.
pub fn build() {
    println!("cargo:rerun-if-changed=src/torch/shim");
    println!("cargo:rerun-if-env-changed=LIBTORCH_INCLUDE");
    let lib = PathBuf::from(env::var_os("DEP_TCH_LIBTORCH_LIB").expect("latency-budget needs Linux or macOS"));
    // If libtorch is deleted, this script runs again, and the project's compiler wrapper then fetches libtorch anew.
    println!("cargo:rerun-if-changed={}", lib.display());

    let mut compiler = compiler(&lib);
    if cfg!(feature = "internals") {
        compiler.define("LATENCY_INTERNALS", None);
    }
    compiler.file("src/torch/shim/shim.cpp").compile("latency_shim");
    // The unit test in simulated_device.rs compiles C++ of its own, with the same command.
    let tool = compiler.get_compiler();
    let command = std::iter::once(tool.path().as_os_str()).chain(tool.args().iter().map(AsRef::as_ref));
    let command: Vec<_> = command.map(OsStr::to_string_lossy).collect();
    println!("cargo:rustc-env=LATENCY_COMPILER={}", command.join("\t"));
    expose_to_tests(&lib);
}

/// Returns the compiler's settings for the libtorch whose libraries are in `lib`.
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

/// Lets tests find libtorch at run time. An rpath covers only this crate's own executables. For the crates that depend
/// on it, Cargo puts every search path that is inside the target directory on the library path, so this adds a symbolic
/// link to libtorch there.
fn expose_to_tests(lib: &Path) {
    let link = PathBuf::from(env::var_os("OUT_DIR").expect("set by Cargo")).join("libtorch");
    let _ = fs::remove_file(&link);
    #[cfg(unix)]
    std::os::unix::fs::symlink(lib, &link).expect("the target directory allows symbolic links");
    println!("cargo:rustc-link-search=native={}", link.display());
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", lib.display());
}
