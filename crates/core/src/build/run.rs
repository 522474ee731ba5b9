//! Runs a recipe's command once under the tracer, and finds out what it read and made.
//!
//! The caller has already found that no cached result suits the tree. What the command read is returned even if it
//! failed, since a file that it looked for in vain may be the reason.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::inspector::TreeInspector;
use super::reads::{PathState, Reads};
use super::recipe::Recipe;
use super::source_tree::SourceTree;
use super::trace::Trace;
use crate::system::tracer::Access;
use crate::timed_command::{TimedCommand, shell};
use crate::util::files;

/// One run of a command, which may have failed.
pub struct TracedRun {
    pub trace: Trace,
    pub reads: Reads,
    /// The files that the command made, or why it failed. Any external data that it wrote comes first, and then the
    /// outputs. A model can also refer to weights that were there before, and those are the user's.
    pub made: Result<Vec<PathBuf>>,
}

/// Returns a file's status change time, which a command cannot set back as it can the modification time.
fn changed_at(file: &fs::Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

/// Runs the command in `tree`, after calling `announce`.
///
/// The outputs are removed first, so that the command cannot write through a link, or leave an old file to pass for a
/// new one.
pub fn run(recipe: &Recipe, tree: &SourceTree, timeout: Duration, announce: &dyn Fn()) -> Result<TracedRun> {
    let mut environment = tree.tools.environment()?;
    announce();
    recipe.outputs.iter().for_each(|output| _ = fs::remove_file(output));

    let hooks = tempfile::tempdir()?;
    let hook = hooks.path().join("sitecustomize.py");
    fs::write(&hook, include_str!("sitecustomize.py"))?;
    environment.prepend("PYTHONPATH", [hooks.path()]);
    recipe.trial.iter().try_for_each(|trial| trial.set_up(hooks.path(), &mut environment))?;

    // The starting time is taken from a new file, so that it is by the same clock as the other files' times.
    let beside_the_outputs = recipe.outputs.first().and_then(|output| output.parent()).unwrap_or(hooks.path());
    let began = tempfile::tempfile_in(beside_the_outputs).and_then(|file| file.metadata());
    let began = began.with_context(|| format!("cannot write in {}", beside_the_outputs.display()))?;

    let mut trace = Trace::default();
    let command = || shell(&recipe.command, &recipe.folder, &environment);
    let printed = TimedCommand { name: recipe.name(), command: &command, timeout }.trace(&mut |event| trace.add(event));
    // An output that is a symbolic link depends on its target, though making the link does not open it.
    for (link, target) in recipe.outputs.iter().filter_map(|output| Some((output, output.read_link().ok()?))) {
        trace.note(Access::Read, &link.with_file_name("").join(target));
    }

    let is_written = |file: &PathBuf| match trace.has_gaps {
        true => file.symlink_metadata().is_ok_and(|file| changed_at(&file) > changed_at(&began)),
        false => trace.paths.get(file).is_some_and(|usage| usage.was_written || !usage.existed) && file.is_file(),
    };
    let made = recipe.data_files().into_iter().filter(is_written).chain(recipe.outputs.clone()).collect_vec();
    recipe.trial.iter().for_each(|trial| trial.leave_out_own_files(&mut trace));
    let mut reads = TreeInspector::new(recipe, tree).reads(&trace, &made, &hook)?;
    let checked = printed.and_then(|printed| {
        if let Some(trial) = &recipe.trial {
            reads.imports = trial.outcome(hooks.path(), &printed)?;
        }
        check_outputs(recipe, &printed)?;
        check_sources_were_not_edited(recipe, &trace, &reads, began.modified()?)
    });
    let checked = match recipe.trial {
        Some(_) => checked,
        None => checked.with_context(|| format!("cannot make {}", recipe.names())),
    };
    Ok(TracedRun { made: checked.map(|()| made), trace, reads })
}

fn check_outputs(recipe: &Recipe, printed: &str) -> Result<()> {
    for output in &recipe.outputs {
        let name = recipe.name_of(output);
        ensure!(output.is_file(), "`{}` did not make the file {}. {printed}", recipe.command, name.display());
    }
    Ok(())
}

/// Fails if someone edited a file that the command read while it ran. The result of the old contents would otherwise be
/// cached as that of the new.
fn check_sources_were_not_edited(recipe: &Recipe, trace: &Trace, reads: &Reads, began: SystemTime) -> Result<()> {
    let is_edited = |path: &Path| {
        let is_the_commands_own = trace.paths.get(path).is_some_and(|usage| usage.was_written || !usage.existed);
        let modified = path.metadata().and_then(|file| file.modified());
        !is_the_commands_own && modified.is_ok_and(|time| time > began && time <= SystemTime::now())
    };
    match reads.seen(recipe).find(|(path, state)| matches!(state, PathState::File(_)) && is_edited(path)) {
        Some((path, _)) => {
            bail!("{} changed while `{}` ran; run the test again", files::shortened(&path).display(), recipe.name())
        }
        None => Ok(()),
    }
}
