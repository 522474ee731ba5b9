//! A temporary folder outside this repository, with the environment of a user who has never seen the project.
//!
//! Compiling is most of what these tests cost, so all their projects share one target folder, which is kept between
//! runs. Tests assert on what Cargo does and does not compile, so only one sandbox exists at a time.

use std::ffi::OsString;
use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Shell, checkout};

/// Derefs to a shell in its top folder. Commands there can name this repository as `$CHECKOUT`, and the test models'
/// folder as `$FIXTURES`.
pub struct Sandbox {
    shell: Shell,
    /// Where the shared target folder is while a project has borrowed it.
    borrowed_target: Option<PathBuf>,
    _only_sandbox: File,
}

/// The folder that holds the shared target folder and the sandboxes' lock.
fn kept_folder() -> PathBuf {
    checkout().join("target/adoption")
}

fn shared_target() -> PathBuf {
    kept_folder().join("projects")
}

/// Whether a variable says how this machine reaches its tools, caches and registries. No others enter the sandbox.
fn describes_the_machine(name: &str) -> bool {
    let names = ["PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "CARGO_HOME", "CCACHE_DIR", "REQUESTS_CA_BUNDLE"];
    let prefixes = ["RUSTUP_", "PIP_", "HF_", "SSL_CERT_"];
    // rustup sets this one for all that Cargo runs, and it would override a project's own toolchain file.
    let chooses_the_toolchain = name.starts_with("RUSTUP_TOOLCHAIN");
    names.contains(&name)
        || name.to_lowercase().ends_with("_proxy")
        || prefixes.iter().any(|prefix| name.starts_with(prefix)) && !chooses_the_toolchain
}

fn environment(folder: &Path) -> impl Iterator<Item = (OsString, OsString)> {
    let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_the_machine));
    let paths = [
        ("CHECKOUT", checkout().to_owned()),
        ("FIXTURES", checkout().join("tests/end-to-end/fixtures")),
        ("CARGO_TARGET_DIR", shared_target()),
        // The margins here are wide, so these runs need not wait for the machine's other measurements.
        ("LATENCY_LOCK", folder.join("measurement.lock")),
    ];
    let settings = [
        ("GIT_AUTHOR_NAME", "test"),
        ("GIT_AUTHOR_EMAIL", "test@example.com"),
        ("GIT_COMMITTER_NAME", "test"),
        ("GIT_COMMITTER_EMAIL", "test@example.com"),
        // These two only shorten the builds.
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ("CARGO_INCREMENTAL", "0"),
    ];
    inherited
        .chain(paths.map(|(name, path)| (name.into(), path.into())))
        .chain(settings.map(|(name, value)| (name.into(), value.into())))
}

impl Sandbox {
    /// Waits until no other sandbox exists.
    pub fn new() -> Self {
        fs::create_dir_all(shared_target()).unwrap();
        let lock = File::create(kept_folder().join("sandbox.lock")).unwrap();
        lock.lock().unwrap();

        // Cargo compiles tch again whenever the project's path changes, so every sandbox of a run has the same path.
        let name = format!("latency-adoption-{}", std::process::id());
        let folder = std::env::temp_dir().canonicalize().unwrap().join(name);
        fs::create_dir(&folder).unwrap();
        let shell = Shell::new(&folder, environment(&folder)).with_programs_from(&folder.join("tools/bin"));
        let sandbox = Self { shell, borrowed_target: None, _only_sandbox: lock };
        sandbox.remove_what_earlier_tests_left();
        sandbox
    }

    fn remove_what_earlier_tests_left(&self) {
        // The harness keeps its reports, and its cache of models and baselines, in these folders.
        self.succeeds(r#"rm -rf "$CARGO_TARGET_DIR"/{latency,latency-cache}"#);

        // Cargo keeps a build of our crates for every commit that it has seen, which would fill the disk.
        let commit = self.succeeds(r#"git -C "$CHECKOUT" rev-parse HEAD"#).text;
        let last_commit = kept_folder().join("commit");
        if fs::read_to_string(&last_commit).ok().as_ref() != Some(&commit) {
            self.succeeds(r#"find "$CARGO_TARGET_DIR" -mindepth 1 -name '*latency*' -prune -exec rm -rf {} +"#);
            fs::write(last_commit, commit).unwrap();
        }
    }

    /// Installs the subcommand from this repository's `HEAD`, as the README says to. Projects that it sets up then
    /// take the library from that commit too.
    pub fn install_from_git(&self) {
        self.succeeds(r#"cargo install --debug --root tools --git "file://$CHECKOUT" cargo-latency"#).has("executable");
    }

    /// Makes these programs fail, as if the machine did not have them.
    pub fn disable_programs(&self, programs: &[&str]) {
        for program in programs {
            self.succeeds(&format!(r#"mkdir -p tools/bin && ln -s "$(type -P false)" tools/bin/{program}"#));
        }
    }

    /// A shell whose user has an empty cache, and so has fetched no runtime yet.
    pub fn with_empty_cache(&self) -> Shell {
        self.with_variable("XDG_CACHE_HOME", self.enter("cache").folder())
    }

    /// Moves the shared target folder into `project`, where Cargo has it by default, until the sandbox is dropped.
    /// Returns a shell for the project that uses it there.
    pub fn lend_target_folder(&mut self, project: &Shell) -> Shell {
        project.succeeds(r#"mv "$CARGO_TARGET_DIR" target"#);
        self.borrowed_target = Some(project.path("target"));
        project.without_variable("CARGO_TARGET_DIR")
    }

    /// The report.json of the last run that had no `--out` and used the shared target folder.
    pub fn last_report(&self) -> serde_json::Value {
        self.report(shared_target().join("latency").to_str().unwrap())
    }
}

impl Deref for Sandbox {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(borrowed) = &self.borrowed_target {
            // `mv` also works between file systems. If it fails, the next test only has more to compile.
            let _ = Command::new("mv").arg(borrowed).arg(shared_target()).status();
        }
        let _ = fs::remove_dir_all(self.folder());
    }
}
