//! Notes how the crate is being built and, with the feature `libtorch`, compiles the C++ shim.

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
    #[cfg(all(feature = "libtorch", not(feature = "doc-only")))]
    shim::build();
}

#[cfg(all(feature = "libtorch", not(feature = "doc-only")))]
#[path = "src/backend/torch/shim/build.rs"]
mod shim;
