//! Runs commands and edits files in one folder, as a user does at a terminal.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::Printed;

/// A working folder and a whole environment. Commands inherit no other variables.
#[derive(Clone)]
pub struct Shell {
    folder: PathBuf,
    variables: BTreeMap<OsString, OsString>,
}

impl Shell {
    pub fn new(folder: &Path, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { folder: folder.to_owned(), variables: variables.into_iter().collect() }
    }

    /// The same shell in another folder, which is made if it does not exist.
    pub fn enter(&self, folder: &str) -> Self {
        fs::create_dir_all(self.path(folder)).unwrap();
        Self { folder: self.path(folder), ..self.clone() }
    }

    pub fn with_variable(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut shell = self.clone();
        shell.variables.insert(name.into(), value.as_ref().to_owned());
        shell
    }

    pub fn without_variable(&self, name: &str) -> Self {
        let mut shell = self.clone();
        shell.variables.remove(OsStr::new(name));
        shell
    }

    /// The same shell, which looks for programs in `folder` first.
    pub fn with_programs_from(&self, folder: &Path) -> Self {
        let others = std::env::split_paths(&self.variables[OsStr::new("PATH")]);
        self.with_variable("PATH", std::env::join_paths(std::iter::once(folder.to_owned()).chain(others)).unwrap())
    }

    /// Runs a line of Bash, which must exit with zero.
    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Printed {
        let (succeeded, printed) = self.run(line);
        printed.require(succeeded, "should have succeeded");
        printed
    }

    /// Runs a line of Bash, which must not exit with zero.
    #[track_caller]
    pub fn fails(&self, line: &str) -> Printed {
        let (succeeded, printed) = self.run(line);
        printed.require(!succeeded, "should have failed");
        printed
    }

    fn run(&self, line: &str) -> (bool, Printed) {
        let started = Instant::now();
        let mut command = Command::new("bash");
        command.args(["-euc", &format!("exec 2>&1\n{line}")]).current_dir(&self.folder).stdin(Stdio::null());
        let output = command.env_clear().envs(&self.variables).output().expect("bash starts");
        println!("{:>6.1} s  {line}", started.elapsed().as_secs_f64());
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        (output.status.success(), Printed { command: line.to_owned(), text })
    }

    /// Commits every change in the folder.
    #[track_caller]
    pub fn commit(&self, subject: &str) {
        self.succeeds(&format!("git add -A && git commit -qm \"{subject}\""));
    }

    /// The program that `cargo test --test latency` runs, built with the extra `flags`.
    pub fn built_harness(&self, flags: &str) -> PathBuf {
        let messages = self.succeeds(&format!("cargo test --test latency --no-run --message-format json {flags}"));
        let parsed = messages.text.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        let mut harnesses = parsed.filter(|message| message["target"]["name"] == "latency");
        harnesses.find_map(|message| message["executable"].as_str().map(PathBuf::from)).expect("Cargo built the test")
    }

    /// The report.json that a run wrote into the folder `out`.
    pub fn report(&self, out: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(&format!("{out}/report.json"))).unwrap()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("cannot read {file}: {error}"))
    }

    /// Writes a file, and makes the folders above it.
    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Rewrites a file. An edit that changes nothing fails the test, which would otherwise check nothing.
    #[track_caller]
    pub fn edit(&self, file: &str, change: impl FnOnce(&str) -> String) {
        let before = self.read(file);
        let after = change(&before);
        assert!(after != before, "the edit did not change {file}:\n{before}");
        self.write(file, &after);
    }

    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) {
        self.edit(file, |text| text.replace(old, new));
    }

    pub fn append(&self, file: &str, end: &str) {
        self.edit(file, |text| format!("{text}{end}"));
    }

    pub fn prepend(&self, file: &str, start: &str) {
        self.edit(file, |text| format!("{start}{text}"));
    }
}
