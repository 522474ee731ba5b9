//! Notes how the crate is being built, so that a worker can be built in the same way.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let variable = |name| env::var(name).expect("set by Cargo");
    let out = PathBuf::from(variable("OUT_DIR"));
    let profile_folder =
        out.ancestors().find(|folder| folder.ends_with("build")).and_then(|it| it.parent()?.file_name());
    println!("cargo:rustc-env=LATENCY_BUILT_IN={}", profile_folder.unwrap_or_default().display());
    println!("cargo:rustc-env=LATENCY_BUILT_FOR={}", variable("TARGET"));
    println!("cargo:rustc-env=LATENCY_OPT_LEVEL={}", variable("OPT_LEVEL"));
}
