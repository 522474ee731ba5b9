//! Compiles the C++ shim, with the feature `libtorch`.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    #[cfg(all(feature = "libtorch", not(feature = "doc-only")))]
    shim::build();
}

#[cfg(all(feature = "libtorch", not(feature = "doc-only")))]
#[path = "src/torch/shim/build.rs"]
mod shim;
