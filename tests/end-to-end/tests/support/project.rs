//! A user's project in a temporary folder, and the ways to run a harness in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use latency_budget::Report;
use tempfile::TempDir;

use super::{FinishedRun, assert_contains, fixture};

/// A folder with a `profiles.toml`. It has a cache and a machine lock of its own, so that tests run side by side.
pub struct Project {
    folder: TempDir,
    /// The path of the test binary that it runs.
    harness: &'static str,
    /// The `PATH` of the harness, where it is not that of the tests.
    search_path: Option<String>,
}

/// Runs these profiles once, in a new project.
pub fn run(profiles: &str) -> FinishedRun {
    Project::new(profiles).run(&[])
}

/// Runs these profiles once, in a new project that is [`Project::without_libtorch`].
pub fn run_without_libtorch(profiles: &str) -> FinishedRun {
    Project::without_libtorch(profiles).run(&[])
}

impl Project {
    /// A project whose harness has every back end.
    pub fn new(profiles: &str) -> Self {
        // The name has a space and an accent, as a user's folder may.
        let folder = tempfile::Builder::new().prefix("projét 1").tempdir().unwrap();
        let project = Self { folder, harness: env!("CARGO_BIN_EXE_harness"), search_path: None };
        project.write("profiles.toml", profiles);
        project
    }

    /// A project whose harness runs only routines and ONNX models. Use this unless the test is about PyTorch: libtorch
    /// takes a third of a second to start, in the controller and again in each worker.
    pub fn without_libtorch(profiles: &str) -> Self {
        Self { harness: env!("CARGO_BIN_EXE_harness-without-libtorch"), ..Self::new(profiles) }
    }

    /// Gives the harness a Python that has no packages. It lists every installed package for each `build`, which takes
    /// most of a test's time where the machine's own Python has many.
    pub fn with_empty_python(self) -> Self {
        let search_path = format!("{}:{}", empty_python().join("bin").display(), std::env::var("PATH").unwrap());
        Self { search_path: Some(search_path), ..self }
    }

    /// Makes the project a git repository, as it is at the start of a pull request. What `prepare_main` leaves is
    /// committed to `main`, and the branch `work` is checked out. Git ignores the folders `made` and `clone`.
    pub fn on_a_branch(self, prepare_main: impl FnOnce(&Self)) -> Self {
        self.write(".gitignore", "/out\n/lock\n/clone\n/made\n");
        self.git("init -qb main");
        prepare_main(&self);
        self.commit();
        self.git("checkout -qb work");
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn copy_fixture(&self, fixture_name: &str, name: &str) {
        self.write(name, fs::read(fixture(fixture_name)).unwrap());
    }

    /// Copies the `light` or the `heavy` ONNX convolutions into a folder, as `convs.onnx` and its external data. The two
    /// differ in the size of the kernel of `middle`.
    pub fn copy_convolutions(&self, light_or_heavy: &str, folder: &str) {
        for file in ["convs.onnx", "convs.onnx.data"] {
            self.copy_fixture(&format!("onnx/{light_or_heavy}/{file}"), &format!("{folder}/{file}"));
        }
    }

    pub fn symlink(&self, target: &str, name: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// Edits a file, which must have `old` in it.
    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert_contains(&self.read(name), old);
        self.write(name, self.read(name).replace(old, new));
    }

    /// Runs git and returns what it printed. The arguments are split at spaces.
    pub fn git(&self, arguments: &str) -> String {
        let mut command = Command::new("git");
        for setting in
            ["user.name=test", "user.email=test@example.com", "commit.gpgsign=false", "protocol.file.allow=always"]
        {
            command.args(["-c", setting]);
        }
        let output = command.args(arguments.split(' ')).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Commits every change.
    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -qm change");
    }

    /// Runs the harness to its end.
    pub fn run(&self, flags: &[&str]) -> FinishedRun {
        self.run_command(&mut self.command(flags))
    }

    /// The command that `run` would run, for a test to add variables to. It inherits next to none, so that the tests
    /// behave alike in CI and under nextest.
    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(self.harness);
        self.isolate(&mut command);
        command.args(flags);
        command
    }

    /// The harness's command, started by a shell that first runs `shell_line`, such as a `ulimit`.
    pub fn command_after(&self, shell_line: &str) -> Command {
        let mut command = Command::new("sh");
        self.isolate(&mut command);
        command.args(["-c", &format!("{shell_line} && exec \"$0\""), self.harness]);
        command
    }

    pub fn run_command(&self, command: &mut Command) -> FinishedRun {
        self.finished_run(command.output().unwrap())
    }

    /// Starts the harness in the background. Pass the result to `wait_for`.
    pub fn start(&self, flags: &[&str]) -> Child {
        self.command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn wait_for(&self, harness: Child) -> FinishedRun {
        self.finished_run(harness.wait_with_output().unwrap())
    }

    fn isolate(&self, command: &mut Command) {
        let inherited = std::env::vars().filter(|(name, _)| is_needed_to_find_runtimes(name));
        command.env_clear().envs(inherited).current_dir(self.folder.path());
        command.envs(self.search_path.as_ref().map(|folders| ("PATH", folders)));
        command
            .env("LATENCY_LOCK", self.path("lock"))
            .env("LATENCY_CACHE", self.path("cache"))
            .env("LATENCY_OUT", "out");
    }

    fn finished_run(&self, output: Output) -> FinishedRun {
        FinishedRun {
            green: output.status.success(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: Report::load(self.path("out/report.json")).unwrap_or_default(),
        }
    }
}

/// Whether the harness needs this variable to find libtorch, or to find or fetch ONNX Runtime.
fn is_needed_to_find_runtimes(variable: &str) -> bool {
    ["PATH", "HOME", "XDG_CACHE_HOME", "ORT_DYLIB_PATH", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"].contains(&variable)
        || variable.ends_with("LIBRARY_PATH")
        || variable.starts_with("PIP_")
        || variable.to_lowercase().ends_with("_proxy")
}

/// A virtual environment that all the tests share. It is made once, in Cargo's folder for the files of tests.
fn empty_python() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::create_dir_all(folder).unwrap();
    // Under nextest, each test is a process of its own.
    let lock = fs::File::create(folder.join("empty-python.lock")).unwrap();
    lock.lock().unwrap();
    let environment = folder.join("empty-python");
    if !environment.join("bin/python3").exists() {
        let made = Command::new("python3").args(["-m", "venv", "--clear", "--without-pip"]).arg(&environment).status();
        assert!(made.unwrap().success());
    }
    environment
}
