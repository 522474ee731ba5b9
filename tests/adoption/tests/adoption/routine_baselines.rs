//! A routine's git baseline is the base's own code, with the base's features, configuration, toolchain and data, and
//! with nothing of the work tree's.
//!
//! The routine, in `projects/reports_its_build.rs`, returns what it was built with and what it read. So `output_error`
//! shows which code each side ran, and nothing is timed.

use crate::support::{Printed, Sandbox, Shell, checkout};

/// What the gate prints when it finds that the base is the same as the work tree.
const BASE_NOT_RUN: &str = "not run: main";
/// What the gate prints when the routine returned something else at the base.
const OUTPUTS_DIFFER: &str = "is other text than the baseline's";
const GATE: &str = "cargo test --test latency";

const PROFILES: &str = r#"
[profile.app]
model = { rust = "given" }
cargo_profile = "dev"
baseline = { git = "main" }
total.output_error = "0%"
"#;

/// A crate in git, with one dependency beside its repository and one that is vendored. Its base is the branch `main`.
struct App {
    sandbox: Sandbox,
    project: Shell,
}

impl App {
    fn new() -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.succeeds("cargo new --quiet --lib --vcs none neighbour && cargo new --quiet --lib released");
        sandbox.append("neighbour/Cargo.toml", "[features]\nheavy = []\n");
        sandbox.write("neighbour/src/lib.rs", "pub const HEAVY: bool = cfg!(feature = \"heavy\");\n");
        sandbox.write("released/src/lib.rs", "pub const SIZE: u32 = 1;\n");
        sandbox.enter("released").commit("A release");

        // The base is checked out within the target folder, and so finds the work tree's configuration above it.
        let project = sandbox.enter("app");
        let project = sandbox.lend_target_folder(&project);
        let app = Self { sandbox, project };
        app.write_the_crate();
        app.vendor_the_released_dependency();
        app.project.succeeds("git init -q -b main");
        app.project.commit("The base");
        app
    }

    fn released_url(&self) -> String {
        format!("file://{}", self.sandbox.path("released").display())
    }

    fn write_the_crate(&self) {
        let manifest = format!(
            r#"[package]
name = "app"
edition = "2024"

[features]
default = []
extra = []

[dev-dependencies]
latency-budget = {{ path = "{}", default-features = false }}
neighbour = {{ path = "../neighbour", features = [] }}
released = {{ git = "{}" }}

[[test]]
name = "latency"
harness = false
"#,
            checkout().display(),
            self.released_url()
        );
        self.project.write("Cargo.toml", &manifest);
        self.project.write("tests/latency.rs", include_str!("../../projects/reports_its_build.rs"));
        self.project.write("profiles.toml", PROFILES);
        self.project.write(".gitignore", "/target\n");
        self.project.write(".cargo/config.toml", "[env]\nPOOL = \"1\"\n");
        for file in ["README.md", "docs/compiled.md", "docs/prompt.md", "vocabulary.txt"] {
            self.project.write(file, "one\n");
        }
        self.update_the_lock_file();
    }

    /// Leaves what `cargo vendor` would, for that one dependency.
    fn vendor_the_released_dependency(&self) {
        self.project.write("vendor/released/.cargo-checksum.json", r#"{"files":{},"package":null}"#);
        self.project.succeeds("cp -r ../released/{Cargo.toml,src} vendor/released");
        let replacement = format!(
            "[source.released]\ngit = \"{}\"\nreplace-with = \"vendored\"\n[source.vendored]\ndirectory = \"vendor\"\n",
            self.released_url()
        );
        self.project.append(".cargo/config.toml", &replacement);
    }

    fn update_the_lock_file(&self) {
        self.project.succeeds("cargo metadata --format-version 1 >/dev/null");
    }

    /// Drops the last change, and returns the project as the base has it.
    fn start_change(&self) -> &Shell {
        self.project.succeeds("git checkout -q -f -B change main && git clean -fdq");
        &self.project
    }

    fn merge(&self, subject: &str) {
        self.project.commit(subject);
        self.project.succeeds("git branch -f main");
    }

    /// Gives the change to the base, and takes it out of the work tree.
    fn give_the_change_to_the_base(&self, subject: &str) {
        self.merge(subject);
        self.project.succeeds("git checkout -q --no-overlay HEAD~ .");
    }

    #[track_caller]
    fn assert_outputs_differ(&self) -> Printed {
        let printed = self.project.fails(GATE);
        printed.has(OUTPUTS_DIFFER);
        printed
    }
}

#[test]
fn the_base_has_its_own_code_and_data() {
    let app = App::new();
    let project = &app.project;

    // A change that the routine cannot see needs no worker for the base.
    app.start_change().replace("README.md", "one", "two");
    project.succeeds(GATE).has(BASE_NOT_RUN).lacks("building the worker");

    // The base's worker is built once, from the dependencies that the work tree has compiled.
    app.start_change().replace("tests/latency.rs", "as written", "as changed");
    app.assert_outputs_differ()
        .has("code: tests/latency.rs")
        .lacks("Compiling serde")
        .lacks("Compiling latency-budget");
    app.assert_outputs_differ().lacks("Compiling");
    project.fails("cargo nextest run --test latency").has(OUTPUTS_DIFFER);
    project.commit("Change the code");
    app.assert_outputs_differ();

    // The first is compiled in, the second is opened by a relative path, and the third by an absolute one.
    for file in ["docs/compiled.md", "docs/prompt.md", "vocabulary.txt"] {
        app.start_change().replace(file, "one", "two");
        app.assert_outputs_differ();
    }

    // Cargo does not notice an edit to a vendored dependency that it has already compiled.
    app.start_change().replace("vendor/released/src/lib.rs", "1", "2");
    app.assert_outputs_differ().has("code: vendor/released/src/lib.rs");

    // This file is not committed yet.
    app.start_change().write("tuning/cpu/sizes", "one\n");
    project.fails(GATE).has("files that it may open: tuning");
}

#[test]
fn the_base_has_its_own_features_and_cargo_configuration() {
    const NO_DEBUG_ASSERTIONS: &str = "profile.dev.package.app.debug-assertions = false\n";
    let app = App::new();
    let project = &app.project;

    app.start_change().replace("Cargo.toml", "default = []", r#"default = ["extra"]"#);
    app.assert_outputs_differ();
    app.start_change().replace("Cargo.toml", "features = [] }", r#"features = ["heavy"] }"#);
    app.assert_outputs_differ();

    // Features on the command line are for both sides. The comment makes the base need a worker of its own.
    app.start_change().prepend("tests/latency.rs", "// A comment.\n");
    project.succeeds(&format!("{GATE} --features extra,neighbour/heavy")).has("test result: ok").lacks(BASE_NOT_RUN);

    app.start_change().replace(".cargo/config.toml", r#"POOL = "1""#, r#"POOL = "8""#);
    project.fails(GATE).has("POOL, in the [env] of Cargo's configuration");
    app.start_change().prepend(".cargo/config.toml", NO_DEBUG_ASSERTIONS);
    app.assert_outputs_differ();

    // A configuration that git ignores is for both sides.
    app.start_change().prepend("tests/latency.rs", "// A comment.\n");
    project.write(".git/info/exclude", "/.cargo/config\n");
    project.write(".cargo/config", NO_DEBUG_ASSERTIONS);
    project.succeeds(GATE).has("test result: ok").lacks(BASE_NOT_RUN);
    project.succeeds("rm .cargo/config");

    // The crate becomes a workspace in which it is not a default member.
    app.start_change().append("Cargo.toml", "[workspace]\nmembers = ['other']\ndefault-members = ['other']\n");
    project.succeeds("cargo new --quiet --lib --vcs none other");
    project.succeeds(&format!("{GATE} --package app")).has("test result: ok");
}

#[test]
fn the_base_has_its_own_toolchain() {
    let app = App::new();
    // This toolchain is the usual one, except that its compiler sets a variable which the routine reports.
    let toolchain = app.sandbox.enter("toolchain");
    let rustc = toolchain.succeeds("rustup which rustc").text;
    toolchain.write("bin/rustc", &format!("#!/bin/sh\nOTHER_COMPILER=yes exec '{}' \"$@\"\n", rustc.trim()));
    toolchain.succeeds(r#"chmod +x bin/rustc && ln -s "$(rustup which cargo)" bin/cargo && mkdir lib"#);

    let toolchain = toolchain.folder().display();
    app.start_change().write("rust-toolchain.toml", &format!("[toolchain]\npath = \"{toolchain}\"\n"));
    app.give_the_change_to_the_base("Use another toolchain");
    app.assert_outputs_differ().has(&format!("Rust toolchain: {toolchain} → "));
}

#[test]
fn a_base_with_another_release_of_the_harness_is_built_with_this_one() {
    let app = App::new();
    // That release does not exist, so the base cannot have been built with it.
    let this_release = format!("path = \"{}\"", checkout().display());
    app.start_change().replace("Cargo.toml", &this_release, r#"git = "file:///nowhere", tag = "old""#);
    let entry = |version: &str| format!("name = \"latency-budget\"\nversion = \"{version}\"\n");
    let old_source = format!("source = \"git+file:///nowhere?tag=old#{}\"\n", "0".repeat(40));
    app.project.replace("Cargo.lock", &entry(env!("CARGO_PKG_VERSION")), &(entry("0.0.1") + &old_source));
    app.give_the_change_to_the_base("Use another release");
    app.project.succeeds(GATE).has("building the worker of main");
}

#[test]
fn an_absolute_path_may_not_lead_the_base_to_changed_code() {
    let app = App::new();
    let library = app.project.path("library").display().to_string();
    let dependency = format!("[dev-dependencies]\nlibrary = {{ path = \"{library}\" }}\n");
    app.start_change().replace("Cargo.toml", "[dev-dependencies]\n", &dependency);
    app.project.succeeds("cargo new --quiet --lib --vcs none library");
    app.update_the_lock_file();
    app.merge("Add a library");

    app.project.append("library/src/lib.rs", "// Changed.\n");
    app.project.fails(GATE).has(&format!("it would have the work tree's {library}"));
}

#[test]
fn a_base_that_does_not_build_is_an_error() {
    let app = App::new();
    app.start_change().append("tests/latency.rs", "compile_error!(\"it was broken\");\n");
    app.give_the_change_to_the_base("Break it");
    app.project.fails(GATE).has("cannot build its test").has("error: it was broken");
}
