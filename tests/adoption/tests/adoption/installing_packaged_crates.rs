//! The crates that `cargo package` makes hold all that a user needs. They are tried in a member of a workspace that is
//! not in git.

use crate::support::{Sandbox, assert_heavier_model_fails};

const LIBRARIES: [&str; 4] = ["latency-budget-core", "latency-budget-onnx", "latency-budget-python", "latency-budget"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Unpacks the crates into the sandbox, has them stand in for published ones, and installs the subcommand.
fn install_from_packaged_crates(sandbox: &Sandbox) {
    let packages = LIBRARIES.map(|name| format!("-p {name}")).join(" ");
    sandbox
        .succeeds(&format!(r#"cd "$CHECKOUT" && cargo package --no-verify --allow-dirty {packages} -p cargo-latency"#));
    for name in LIBRARIES.into_iter().chain(["cargo-latency"]) {
        // A crate's files all have one old time. With `-m` they get the present one, so Cargo trusts no earlier build.
        sandbox.enter("crates").succeeds(&format!(r#"tar -xzmf "$CARGO_TARGET_DIR/package/{name}-{VERSION}.crate""#));
    }
    let patches = LIBRARIES.map(|name| format!("{name}.path = 'crates/{name}-{VERSION}'\n")).concat();
    sandbox.write(".cargo/config.toml", &format!("[patch.crates-io]\n{patches}"));
    sandbox
        .succeeds(&format!("cargo install --debug --root tools --path crates/cargo-latency-{VERSION}"))
        .has("executable");
}

#[test]
fn a_member_of_a_workspace_gets_a_working_gate() {
    let sandbox = Sandbox::new();
    install_from_packaged_crates(&sandbox);
    let workspace = sandbox.enter("project");
    workspace.write("Cargo.toml", "[workspace]\nresolver = \"3\"\n");
    workspace.succeeds("cargo new --quiet --lib --vcs none member");

    let member = workspace.enter("member");
    member.append("Cargo.toml", "# the user's own comment\n");
    member.succeeds(r#"cp "$FIXTURES/stack.scripted.pt" stack.pt"#);
    member.succeeds("cargo latency init stack.pt --input-shape 128x128").has("Commit these files");
    member.succeeds("cat Cargo.toml").has("# the user's own comment");
    // Outside git there is no baseline, so the layers have recorded times.
    assert_heavier_model_fails(&member, "stack::layer::middle::p50");

    workspace.succeeds("cargo test --test latency").has("test result: ok");
    workspace
        .succeeds("cargo latency profile member/stack.pt --input-shape 128x128")
        .has("Heaviest layers")
        .lacks("Compiling")
        .lacks("building the profiler");
}
