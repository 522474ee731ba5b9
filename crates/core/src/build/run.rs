//! Runs a recipe's command once, and finds out what it read and made.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::Recipe;
use super::command::{Tool, shell};
use super::reads::{Found, Observer, Reads};
use super::trace::Trace;
use super::tree::Tree;
use crate::system::tracer::Access;
use crate::util::display::printable;
use crate::util::files;

/// A run that may have failed. What it looked for can say why.
pub struct Run {
    pub trace: Trace,
    pub reads: Reads,
    /// Any external data that it wrote, and then the outputs. A model can also refer to weights that were there
    /// before, and those are the user's.
    pub made: Result<Vec<PathBuf>>,
}

fn changed_at(file: &fs::Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

/// The outputs are removed first, so that the command cannot write through a link, or leave an old file to pass for a new one.
pub fn run(recipe: &Recipe, tree: &Tree, timeout: Duration, announce: &dyn Fn(&str)) -> Result<Run> {
    let mut environment = tree.tools.environment()?;
    announce(&format!("`{}`", printable(&recipe.command)));
    recipe.outputs.iter().for_each(|output| _ = fs::remove_file(output));

    let hooks = tempfile::tempdir()?;
    let hook = hooks.path().join("sitecustomize.py");
    fs::write(&hook, include_str!("sitecustomize.py"))?;
    environment.prepend("PYTHONPATH", [hooks.path()]);

    // A new file tells the time by the clock that the other files' times come from.
    let beside_the_outputs = recipe.outputs.first().and_then(|it| it.parent()).unwrap_or(&recipe.folder);
    let began = tempfile::tempfile_in(beside_the_outputs).and_then(|file| file.metadata());
    let began = began.with_context(|| format!("cannot write in {}", beside_the_outputs.display()))?;

    let mut trace = Trace::default();
    let command = || shell(&recipe.command, &recipe.folder, &environment);
    let printed = Tool { name: &recipe.command, command: &command, timeout }.trace(&mut |event| trace.add(event));
    // Making a symbolic link does not open its target.
    for (link, target) in recipe.outputs.iter().filter_map(|output| Some((output, output.read_link().ok()?))) {
        trace.note(Access::Read, &link.with_file_name("").join(target));
    }

    let is_written = |file: &PathBuf| match trace.has_gaps {
        true => file.symlink_metadata().is_ok_and(|it| changed_at(&it) > changed_at(&began)),
        false => trace.paths.get(file).is_some_and(|usage| usage.was_written || !usage.existed) && file.is_file(),
    };
    let made = recipe.data_files().into_iter().filter(is_written).chain(recipe.outputs.clone()).collect_vec();
    let reads = Observer::new(recipe, tree).reads(&trace, &made, &hook)?;
    let checked = printed.and_then(|printed| {
        check_outputs(recipe, &printed)?;
        check_sources_stood_still(recipe, &trace, &reads, began.modified()?)
    });
    Ok(Run { made: checked.map(|()| made).with_context(|| format!("cannot make {}", recipe.names())), trace, reads })
}

fn check_outputs(recipe: &Recipe, printed: &str) -> Result<()> {
    for output in &recipe.outputs {
        let name = recipe.name_of(output);
        ensure!(output.is_file(), "`{}` did not make the file {}. {printed}", recipe.command, name.display());
    }
    Ok(())
}

/// The result of the old contents would otherwise be kept as that of the new.
fn check_sources_stood_still(recipe: &Recipe, trace: &Trace, reads: &Reads, began: SystemTime) -> Result<()> {
    let is_edited = |path: &Path| {
        let is_the_commands_own = trace.paths.get(path).is_some_and(|usage| usage.was_written || !usage.existed);
        let modified = path.metadata().and_then(|it| it.modified());
        !is_the_commands_own && modified.is_ok_and(|time| time > began && time <= SystemTime::now())
    };
    match reads.seen(recipe).find(|(path, found)| matches!(found, Found::File(_)) && is_edited(path)) {
        Some((path, _)) => {
            bail!("{} changed while `{}` ran; run the test again", files::shortened(&path).display(), recipe.command)
        }
        None => Ok(()),
    }
}
