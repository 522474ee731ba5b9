//! libtorch and ONNX Runtime are really fetched with the oldest Python that the README names, and in environments that
//! have no pip. The old Python comes from conda-forge, through micromamba.

use std::path::PathBuf;

use crate::support::Sandbox;

/// One way for a machine to install wheels.
struct Installer {
    /// What `install_wheels.py` calls it.
    name: &'static str,
    /// The only folders of the sandbox that are on `PATH`.
    programs: &'static [&'static str],
    /// libtorch is a large download, so it is not fetched again where only the source of pip differs.
    fetches_libtorch: bool,
}

const INSTALLERS: [Installer; 3] = [
    Installer { name: "pip", programs: &["old/bin"], fetches_libtorch: true },
    Installer { name: "uv", programs: &["made-by-uv/bin", "only-uv"], fetches_libtorch: true },
    Installer { name: "ensurepip", programs: &["made-by-uv/bin"], fetches_libtorch: false },
];

/// Makes the folders that `INSTALLERS` name.
fn install_old_pythons(sandbox: &Sandbox) {
    // RHEL 9 and macOS come with these versions of Python and pip.
    sandbox.succeeds(r#"micromamba create -q -y -p "$PWD/old" -c conda-forge python=3.9 pip=21.2 uv"#);
    sandbox.succeeds("old/bin/uv venv --quiet --python old/bin/python3 made-by-uv");
    sandbox.fails("made-by-uv/bin/python3 -m pip").has("No module named pip");
    sandbox.succeeds(r#"mkdir only-uv && ln -s "$PWD/old/bin/uv" only-uv"#);
}

/// Builds a harness that runs ONNX models.
fn onnx_harness(sandbox: &Sandbox) -> PathBuf {
    sandbox.install_from_git();
    let project = sandbox.enter("onnx");
    project.succeeds(r#"git init -q && cp "$FIXTURES"/onnx/light/* . && cargo latency init convs.onnx"#);
    project.built_harness("")
}

#[test]
fn pip_uv_and_ensurepip_each_fetch_with_python_3_9() {
    let sandbox = Sandbox::new();
    install_old_pythons(&sandbox);
    let harness = onnx_harness(&sandbox);
    let project = sandbox.with_empty_cache().enter("project").with_variable("HARNESS", harness);
    project.succeeds(r#"mkdir .cargo && cp "$CHECKOUT"/.cargo/{config.toml,*.py} .cargo"#);
    project.succeeds(r#"cp "$FIXTURES/onnx/identity.onnx" ."#);
    project.write("profiles.toml", "[profile.m]\nmodel = 'identity.onnx'\ntotal.params = '1P'\n");

    for installer in INSTALLERS {
        let path = std::env::join_paths(installer.programs.iter().map(|folder| sandbox.path(folder))).unwrap();
        let project = project.with_variable("ONLY_PROGRAMS", path);
        let on_a_new_machine =
            |line: &str| project.succeeds(&format!(r#"rm -rf "$XDG_CACHE_HOME"; PATH=$ONLY_PROGRAMS; {line}"#));

        on_a_new_machine("python3 .cargo/install_wheels.py").has(&format!("{}, with Python 3.9", installer.name));
        on_a_new_machine(r#""$HARNESS" --profiles profiles.toml --out out"#).has("fetching ONNX Runtime");
        if installer.fetches_libtorch {
            on_a_new_machine("python3 .cargo/fetch_libtorch.py --version 2.15.0");
            project.succeeds("ldd .cargo/libtorch/lib/libtorch_cpu.so").has("libcudart").lacks("not found");
        }
    }
}
