//! ONNX models are gated on a machine with no libtorch and no C++ compiler, also in a crate that links its own `ort`.

use crate::support::{Sandbox, Shell, assert_does_not_depend_on, set_every_slowdown};

/// Returns a shell whose user has the subcommand, and has not fetched ONNX Runtime yet.
fn without_cpp(sandbox: &Sandbox) -> Shell {
    sandbox.disable_programs(&["c++", "g++", "clang++"]);
    sandbox.install_from_git();
    sandbox.with_empty_cache()
}

/// The limits that `init` writes have too little headroom for a test that must pass on any machine.
fn record_with_headroom(project: &Shell) {
    project.succeeds("cargo test --test latency -- --record --headroom 900%").has("recorded");
}

#[test]
fn a_new_project_is_gated_and_a_heavier_layer_is_named() {
    let sandbox = Sandbox::new();
    let shell = without_cpp(&sandbox);
    let project = shell.enter("new");
    project.succeeds(r#"git init -qb main && cp "$FIXTURES"/onnx/light/* "$CHECKOUT/models/encoder.onnx" ."#);
    project
        .succeeds("cargo latency init convs.onnx")
        .has("fetching ONNX Runtime")
        .has("the model, with its external data");
    project.fails("cargo latency init encoder.onnx").has("nothing gives the size of `length`");
    project
        .succeeds("cargo latency init encoder.onnx --input input_ids=1x16")
        .has("encoder::total::macs")
        .lacks("::layer::")
        .lacks("::p50");

    assert_does_not_depend_on(&project, &["tch", "torch-sys", "ort"]);
    assert!(!project.path(".cargo").exists());
    project.succeeds("cargo latency doctor").has("ok       onnx      ONNX Runtime").lacks("compiler").lacks("libtorch");

    set_every_slowdown(&project, "300%");
    record_with_headroom(&project);
    project.commit("Add the gate");
    project.succeeds("cargo nextest run --test latency convs::total").has("PASS");
    project.succeeds(r#"git checkout -qb heavier && cp "$FIXTURES"/onnx/heavy/* ."#);
    project
        .fails("cargo test --test latency -- convs::layer")
        .has("its weight went from 16×16×1×1 to 16×16×9×9")
        .lacks("---- convs::layer::first")
        .lacks("---- convs::layer::last");
}

#[test]
fn profile_and_compare_need_no_project() {
    let sandbox = Sandbox::new();
    let shell = without_cpp(&sandbox);
    shell.succeeds(r#"cargo latency profile "$FIXTURES/onnx/net.legacy.onnx""#).has("Heaviest layers");
    shell.succeeds(r#"cargo latency compare "$FIXTURES"/onnx/{heavy,light}/convs.onnx"#).has("is faster than");
}

#[test]
fn a_crate_keeps_its_own_ort_and_its_own_runtime() {
    const PINNED_ORT: &str = r#"ort = { version = "=2.0.0-rc.10", default-features = false, features = ["std"] }"#;
    let sandbox = Sandbox::new();
    let shell = without_cpp(&sandbox);

    // That release of `ort` needs ONNX Runtime 1.22, and links it.
    shell.succeeds(
        "python3 -m pip install --no-deps --only-binary :all: --python-version 3.12 --target wheel onnxruntime==1.22.0",
    );
    let own_runtime = shell.enter("wheel/onnxruntime/capi");
    own_runtime.succeeds("for name in libonnxruntime.so{,.1}; do ln -s libonnxruntime.so.1.22.0 $name; done");
    shell.succeeds("cargo new --quiet --lib --vcs none service");
    let project = shell
        .enter("service")
        .with_variable("ORT_LIB_LOCATION", own_runtime.folder())
        .with_variable("ORT_PREFER_DYNAMIC_LINK", "1")
        .with_variable("LD_LIBRARY_PATH", own_runtime.folder());

    project.append("Cargo.toml", &format!("{PINNED_ORT}\n"));
    project.succeeds(r#"cp "$FIXTURES"/onnx/light/* ."#);
    project.succeeds("cargo latency init convs.onnx").has("Commit these files");
    project.succeeds("cat Cargo.toml").has(PINNED_ORT);

    project.write("tests/latency.rs", include_str!("../../projects/own_ort.rs"));
    project.append(
        "profiles.toml",
        "[profile.serve]\nmodel = { rust = \"serve\" }\ncargo_profile = \"dev\"\ntotal.latency = \"1s\"\n",
    );
    record_with_headroom(&project);
    project.succeeds("cargo test --test latency").has("with ONNX Runtime 1.32").has("test serve::total::p50");

    let on_own_runtime = project.with_variable("ORT_DYLIB_PATH", own_runtime.path("libonnxruntime.so"));
    on_own_runtime.succeeds("cargo test --test latency -- convs::layer").has("with ONNX Runtime 1.22");
    on_own_runtime.succeeds("cargo latency doctor").has("note     onnx      ONNX Runtime 1.22");
}
