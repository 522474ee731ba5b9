//! Compiles the C++ shim, with the feature `libtorch`, and notes where the feature `python` has its files.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    for name in ["DEP_LATENCY_BUDGET_PYTHON_SOURCES", "DEP_LATENCY_BUDGET_PYTHON_OUT_DIR"] {
        std::env::var(name).iter().for_each(|folder| println!("cargo:rustc-env={name}={folder}"));
    }
    #[cfg(all(feature = "libtorch", not(feature = "doc-only")))]
    shim::build();
}

#[cfg(all(feature = "libtorch", not(feature = "doc-only")))]
#[path = "src/torch/shim/build.rs"]
mod shim;
