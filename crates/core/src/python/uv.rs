//! Runs uv, the tool that resolves and installs the baseline's Python packages.
//!
//! The uv on the `PATH` is used if it is recent enough. Otherwise a fixed release is fetched into the user's cache,
//! once.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::executable::Environment;
use crate::timed_command::TimedCommand;
use crate::util::wheels;

const FETCHED_VERSION: &str = "0.14.0";
/// The oldest release of uv that reads and writes `pylock.toml` as the harness needs.
const OLDEST_VERSION: [u32; 2] = [0, 8];

/// Each of pip's variables, with the one that uv reads in its place. A machine may be told to use a mirror by pip's
/// alone.
const FROM_PIP: [(&str, &str); 4] = [
    ("PIP_INDEX_URL", "UV_INDEX_URL"),
    ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    ("PIP_FIND_LINKS", "UV_FIND_LINKS"),
    ("PIP_CERT", "SSL_CERT_FILE"),
];

/// A usable uv, with the variables that it is run with.
pub struct Uv {
    program: PathBuf,
    environment: Environment,
    timeout: Duration,
}

/// Whether the `PATH` has a uv that is recent enough.
fn is_on_the_path() -> bool {
    let printed = Command::new("uv").arg("--version").output().map(|output| output.stdout).unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    printed.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok()).ge(OLDEST_VERSION)
}

/// Returns the path of the harness's own uv, after fetching it if need be.
fn fetched(log: fn(&str)) -> Result<PathBuf> {
    let program = wheels::folder("uv", FETCHED_VERSION)?.join("uv");
    if !program.exists() {
        log(&format!("fetching uv {FETCHED_VERSION} into {}, once", program.with_file_name("").display()));
        wheels::fetch(&format!("uv=={FETCHED_VERSION}"), &program, |wheel| Ok(wheel.join("bin/uv")))
            .context("could not fetch uv; install it, or check that pip reaches its index")?;
    }
    Ok(program)
}

impl Uv {
    /// Finds or fetches uv. `timeout` is the longest wait for each of its commands.
    pub fn find(timeout: Duration, log: fn(&str)) -> Result<Self> {
        let mut environment = Environment::of_the_shell();
        for (of_pip, own) in FROM_PIP {
            let value = environment.get(own).or_else(|| environment.get(of_pip));
            environment.set(own, value);
        }
        // These variables would have uv install into the user's own Python.
        for name in ["UV_SYSTEM_PYTHON", "UV_PYTHON", "VIRTUAL_ENV", "UV_LOCKED"] {
            environment.set(name, None);
        }
        Ok(Self { program: if is_on_the_path() { "uv".into() } else { fetched(log)? }, environment, timeout })
    }

    /// Runs `uv SUBCOMMAND ARGUMENTS...` in `folder`.
    pub fn run(&self, subcommand: &str, arguments: &[&dyn AsRef<OsStr>], folder: &Path) -> Result<()> {
        let arguments: Vec<&OsStr> = arguments.iter().map(|argument| argument.as_ref()).collect();
        let command = || {
            let mut command = Command::new(&self.program);
            command.args(subcommand.split(' ')).arg("--quiet").args(&arguments).current_dir(folder);
            self.environment.apply(&mut command);
            command
        };
        TimedCommand { name: &format!("uv {subcommand}"), command: &command, timeout: self.timeout }.run()
    }
}
