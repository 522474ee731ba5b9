//! Finds the test target `latency` in a workspace, and the command that runs it.
//!
//! Cargo gives a dependency the features of all the packages that a command selects. So `--package` can give tch other
//! features than a plain `cargo test --test latency` does, and then tch and the C++ shim are compiled again. The
//! command here is the plain one wherever that runs this target and no other.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use latency_budget_core::executable::{Member, Workspace, output_of};

use crate::dependency::Backends;
use crate::origin::PACKAGE;
use crate::project::cargo;

const TARGET: &str = "latency";

/// Whether a package has a test named `latency`, which need not be the gate.
fn has_the_target(package: &Member) -> bool {
    package.targets.iter().any(|target| target.name == TARGET && target.kind == ["test"])
}

fn has_the_gate(package: &Member) -> bool {
    has_the_target(package) && package.dependencies.iter().any(|dependency| dependency.name == PACKAGE)
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize().ok() == other.canonicalize().ok()
}

/// The gate of one package, and the way to select it in a Cargo command.
pub struct TestTarget {
    /// The folder that Cargo runs in.
    folder: PathBuf,
    /// The id to pass as `--package`. It is `None` if a plain command runs just this target.
    package: Option<String>,
    /// The folder of the gate's package.
    pub package_folder: PathBuf,
    /// The folder that Cargo builds into.
    pub target_folder: PathBuf,
}

impl TestTarget {
    /// Finds the gate of the package in `folder`, or else the only one in its workspace.
    pub fn find(folder: &Path) -> Result<Self> {
        let metadata = output_of(cargo().args(["metadata", "--no-deps", "--format-version=1"]).current_dir(folder))?;
        let workspace: Workspace = serde_json::from_str(&metadata).context("cannot read what `cargo metadata` says")?;
        let gates: Vec<&Member> = workspace.packages.iter().filter(|package| has_the_gate(package)).collect();
        let only_one = gates.first().filter(|_| gates.len() == 1);
        let gate =
            gates.iter().find(|package| is_same_folder(&package.manifest_path.with_file_name(""), folder)).or(only_one);
        let gate = gate.with_context(|| format!("the package in {} has no gate", folder.display()))?;

        let selected =
            workspace.packages.iter().filter(|package| workspace.workspace_default_members.contains(&package.id));
        let run_by_a_plain_command = selected.filter(|package| has_the_target(package)).map(|package| &package.id);
        let selected_by = |package| Self {
            folder: folder.to_owned(),
            package,
            package_folder: gate.manifest_path.with_file_name(""),
            target_folder: workspace.target_directory.clone(),
        };
        if run_by_a_plain_command.eq([&gate.id]) {
            Ok(selected_by(None))
        } else if is_same_folder(folder, &workspace.workspace_root) {
            Ok(selected_by(Some(gate.id.clone())))
        } else {
            // Within a member, Cargo selects only that member. Someone who works in one without the gate runs it from
            // the root.
            Self::find(&workspace.workspace_root)
        }
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo();
        command.current_dir(&self.folder).arg(subcommand).args(self.package.iter().map(|id| format!("--package={id}")));
        command
    }

    /// Returns the command `cargo test --test latency --`, ready for the harness's flags.
    pub fn harness(&self) -> Command {
        let mut command = self.cargo("test");
        command.args(["--test", TARGET, "--"]);
        command
    }

    /// Asks Cargo which back ends the harness is built with. Any selected package can turn one on, so one manifest does
    /// not tell.
    pub fn backends(&self) -> Result<Backends> {
        let tree = output_of(self.cargo("tree").args(["--invert", PACKAGE, "--depth=0", "--format={f}"]))?;
        let has = |feature: &str| tree.split([',', ' ', '\n']).any(|word| word == feature);
        Ok(Backends { libtorch: has("libtorch"), onnx: has("onnx"), python: has("python") })
    }
}

#[cfg(test)]
mod tests {
    use latency_budget_core::util::files::write_atomically;

    use super::*;

    /// A workspace with a stand-in for the library. The member `service` turns on a feature of it that no other does.
    struct Checkout(tempfile::TempDir);

    impl Checkout {
        /// `gates` are the folders of the other packages, and "." is the root.
        fn with_gates(gates: &[&str]) -> Self {
            let checkout = Self(tempfile::tempdir().unwrap());
            let members = [gates, &["service", "library"]].concat();
            let workspace =
                format!("[workspace]\nresolver = '3'\nmembers = {members:?}\ndefault-members = {members:?}\n");
            checkout.write("Cargo.toml", &workspace);
            checkout.add_package("library", PACKAGE, "[features]\nlibtorch = []\nonnx = []");
            let library = format!("[dependencies.{PACKAGE}]\npath = {:?}\n", checkout.path("library"));
            checkout.add_package("service", "service", &format!("{library}features = ['libtorch']"));
            for (index, folder) in gates.iter().enumerate() {
                let own_workspace = if *folder == "." { workspace.as_str() } else { "" };
                let target = "[[test]]\nname = 'latency'\nharness = false\n";
                checkout.add_package(folder, &format!("gate{index}"), &format!("{library}{target}{own_workspace}"));
                checkout.write(&format!("{folder}/tests/latency.rs"), &format!("fn main() {{ print!({folder:?}) }}"));
            }
            checkout
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn write(&self, name: &str, text: &str) {
            write_atomically(&self.path(name), text.as_bytes()).unwrap();
        }

        fn add_package(&self, folder: &str, name: &str, rest: &str) {
            let manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}");
            self.write(&format!("{folder}/Cargo.toml"), &manifest);
            self.write(&format!("{folder}/src/lib.rs"), "");
        }

        /// Returns the folders of the gates that ran, and whether anything was compiled.
        fn run(&self, command: &mut Command) -> (String, bool) {
            let output = command.env("CARGO_TARGET_DIR", self.path("target")).env("CARGO_TERM_QUIET", "false").output();
            let output = output.unwrap();
            let log = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{log}");
            (String::from_utf8_lossy(&output.stdout).into_owned(), log.contains("Compiling"))
        }
    }

    #[test]
    fn what_a_plain_command_built_is_not_built_again() {
        for gate in [".", "member"] {
            let checkout = Checkout::with_gates(&[gate]);
            let plain = checkout.run(cargo().args(["test", "--test", TARGET]).current_dir(checkout.path("")));
            assert_eq!(plain, (gate.to_owned(), true));
            let target = TestTarget::find(&checkout.path("")).unwrap();
            assert_eq!(checkout.run(&mut target.harness()), (gate.to_owned(), false));
            let backends = target.backends().unwrap();
            assert!(backends.libtorch && !backends.onnx);
        }
    }

    #[test]
    fn of_several_gates_only_the_nearest_runs() {
        let checkout = Checkout::with_gates(&[".", "member"]);
        for folder in [".", "member"] {
            let target = TestTarget::find(&checkout.path(folder)).unwrap();
            assert_eq!(checkout.run(&mut target.harness()).0, folder);
        }
        assert!(TestTarget::find(&checkout.path("service")).is_err());
    }

    #[test]
    fn a_member_without_a_gate_uses_the_workspaces_build() {
        let checkout = Checkout::with_gates(&["member"]);
        checkout.run(cargo().args(["test", "--test", TARGET]).current_dir(checkout.path("")));
        let target = TestTarget::find(&checkout.path("service")).unwrap();
        assert_eq!(checkout.run(&mut target.harness()), ("member".to_owned(), false));
    }
}
