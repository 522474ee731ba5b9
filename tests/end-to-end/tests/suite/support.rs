use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use latency_budget::Report;
use latency_budget::report::{Case, Profile, Verdict};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    root().join("tests/end-to-end/fixtures").join(name)
}

/// A profile's table. `model` is a path from the fixtures, or the name of a Rust model.
pub fn profile(name: &str, model: &str, rest: &str) -> String {
    let model =
        if model.contains('.') { format!("'{}'", fixture(model).display()) } else { format!("{{ rust = '{model}' }}") };
    format!("[profile.{name}]\nmodel = {model}\n{rest}\n")
}

/// A routine's table. Its worker is the harness as it was built, so that no test waits for Cargo.
pub fn routine(name: &str, routine: &str, rest: &str) -> String {
    profile(name, routine, &format!("cargo_profile = 'dev'\n{rest}"))
}

/// A folder with a profile file, and a machine lock of its own so that tests run side by side.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new(profiles: &str) -> Self {
        let project = Self(tempfile::Builder::new().prefix("projét 1").tempdir().unwrap());
        project.write("profiles.toml", profiles);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn copy(&self, from_fixtures: &str, name: &str) {
        self.write(name, fs::read(fixture(from_fixtures)).unwrap());
    }

    pub fn link(&self, target: &str, name: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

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

    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -qm change");
    }

    /// Commits what `prepare` leaves to `main`, and goes on to another branch.
    pub fn on_a_branch(profiles: &str, prepare: impl FnOnce(&Self)) -> Self {
        let project = Self::new(profiles);
        project.write(".gitignore", "/out\n/lock\n/clone\n/made\n");
        project.git("init -qb main");
        prepare(&project);
        project.commit();
        project.git("checkout -qb work");
        project
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert_contains(&self.read(name), old);
        self.write(name, self.read(name).replace(old, new));
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_harness"));
        // These find libtorch, and find or fetch ONNX Runtime.
        let is_kept = |name: &str| {
            ["PATH", "HOME", "XDG_CACHE_HOME", "ORT_DYLIB_PATH", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"].contains(&name)
                || name.ends_with("LIBRARY_PATH")
                || name.starts_with("PIP_")
                || name.to_lowercase().ends_with("_proxy")
        };
        let inherited = std::env::vars().filter(|(name, _)| is_kept(name));
        command.env_clear().envs(inherited).env("LATENCY_LOCK", self.path("lock")).env("LATENCY_OUT", "out");
        command.env("LATENCY_CACHE", self.path("cache"));
        command.current_dir(self.0.path()).args(flags);
        command
    }

    pub fn finish(&self, command: &mut Command) -> Finished {
        self.collect(command.output().unwrap())
    }

    pub fn collect(&self, output: Output) -> Finished {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Finished {
            green: output.status.success(),
            stdout,
            stderr,
            report: Report::load(self.path("out/report.json")).unwrap_or_default(),
        }
    }

    pub fn run(&self, flags: &[&str]) -> Finished {
        self.finish(&mut self.command(flags))
    }
}

pub fn run(profiles: &str) -> Finished {
    Project::new(profiles).run(&[])
}

pub struct Finished {
    pub green: bool,
    pub stdout: String,
    pub stderr: String,
    pub report: Report,
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

impl Finished {
    #[track_caller]
    pub fn assert_green(self) -> Self {
        assert!(self.green, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn case(&self, name: &str) -> &Case {
        self.report
            .cases
            .iter()
            .find(|case| case.name == name)
            .unwrap_or_else(|| panic!("no {name} in:\n{}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn profile(&self, name: &str) -> &Profile {
        self.report.profile(name).unwrap_or_else(|| panic!("no {name} in:\n{}{}", self.stdout, self.stderr))
    }

    pub fn names(&self) -> Vec<&str> {
        self.report.cases.iter().map(|case| case.name.as_str()).collect()
    }

    pub fn failures(&self) -> Vec<&str> {
        self.report.cases.iter().filter(|case| case.failed).map(|case| case.name.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_error(&self, case: &str, cause: &str) {
        assert_contains(&self.case(case).message, cause);
        assert_eq!((self.case(case).verdict, self.green), (Verdict::Error, false));
    }

    #[track_caller]
    pub fn assert_warning(&self, profile: &str, cause: &str) {
        assert_contains(&self.profile(profile).warnings.join("\n"), cause);
        assert_contains(&self.stdout, cause);
    }

    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        assert_contains(&self.stderr, cause);
        assert!(!self.green);
    }
}
