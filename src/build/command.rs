//! Runs a build's command, within a time.

use std::io::{Read, Seek, SeekFrom};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::Recipe;
use crate::executable::Environment;
use crate::process_group::ProcessGroup;
use crate::quantity::Nanos;

const BYTES_SHOWN: u64 = 4000;
const LINES_SHOWN: usize = 20;
const POLL: Duration = Duration::from_millis(10);

/// Returns the end of what it printed, as a sentence for an error.
pub fn run(recipe: &Recipe, environment: &Environment, timeout: Duration) -> Result<String> {
    let mut log = tempfile::tempfile()?;
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(&recipe.command).current_dir(&recipe.folder);
    environment.apply(&mut command);
    // Python holds back what it prints to a file, and one that is killed never writes it.
    command.env("PYTHONUNBUFFERED", "1").stdout(log.try_clone()?).stderr(log.try_clone()?);

    let (group, start) = (ProcessGroup::new()?, Instant::now());
    let mut child = group.spawn(&mut command).context("cannot start a shell for its `build`")?;
    while child.try_wait()?.is_none() && start.elapsed() < timeout {
        std::thread::sleep(POLL);
    }
    let status = child.try_wait()?;
    drop(group);
    child.wait()?;

    let mut end = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(BYTES_SHOWN)))?;
    log.read_to_end(&mut end)?;
    let end = anstream::adapter::strip_str(&String::from_utf8_lossy(&end)).to_string();
    let lines = end.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).tail(LINES_SHOWN);
    let printed = match lines.map(|line| format!("\n    {line}")).join("") {
        lines if lines.is_empty() => "It printed nothing".to_owned(),
        lines => format!("Its output ends:{lines}"),
    };
    match status {
        Some(status) if status.success() => Ok(printed),
        Some(status) => bail!("`{}` failed with {status}. {printed}", recipe.command),
        None => bail!("`{}` was ended by the `timeout` of {}. {printed}", recipe.command, Nanos::from(timeout)),
    }
}
