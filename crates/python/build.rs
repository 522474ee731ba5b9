//! Tells latency-budget's build script where this package's files are. `src/python.rs` there explains why.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let variable = |name| std::env::var(name).expect("set by Cargo");
    println!("cargo:sources={}", variable("CARGO_MANIFEST_DIR"));
    println!("cargo:out_dir={}", variable("OUT_DIR"));
    if variable("CARGO_CFG_TARGET_OS") == "macos" {
        // Python's functions come from the interpreter that loads the module.
        println!("cargo:rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    }
}
