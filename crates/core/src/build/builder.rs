//! Makes a set of recipes in the right order, each at most once in a run.
//!
//! One command may read the files that another makes, and that may show only when it is traced. The builder then makes
//! the other first, and tries again. How one recipe is made depends on the tree: `work_tree.rs` does it for the
//! candidate, and `prepare/base/built_files.rs` for the baseline.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::recipe::{Recipe, Recipes};
use super::result_cache::BuildResult;
use super::run::{self, TracedRun};
use super::source_tree::SourceTree;
use crate::cache::Cache;
use crate::python::Python;
use crate::util::display::printable;
use crate::util::memo::Memo;

/// Runs `build` commands, and remembers what came of each for the rest of the run.
pub struct Builder<'a> {
    pub(super) cache: &'a Cache,
    /// This function prints a line before each command that is run.
    log: fn(&str),
    /// The outcome of each recipe that has been made or has failed, in any tree.
    done: RefCell<HashMap<Recipe, Result<FinishedBuild, String>>>,
    /// The user's Python, by the folder that it is called from.
    pub(super) pythons: Memo<PathBuf, Rc<Python>>,
}

/// A recipe whose files are in place.
#[derive(Clone)]
pub struct FinishedBuild {
    pub recipe: Recipe,
    pub result: Rc<BuildResult>,
    pub warning: Option<String>,
}

/// What came of one attempt to make a recipe, if it did not fail.
pub enum Attempt {
    Made(FinishedBuild),
    /// The command reads the files of these recipes, which must be made first.
    Needs(Vec<Recipe>),
}

/// A function that tries to make a recipe in one tree. It is also given the other recipes that have not been made yet.
pub type AttemptFn<'a> = &'a dyn Fn(&Recipe, &[Recipe]) -> Result<Attempt>;

impl<'a> Builder<'a> {
    pub fn new(cache: &'a Cache, log: fn(&str)) -> Self {
        Self { cache, log, done: RefCell::default(), pythons: Memo::default() }
    }

    /// Forgets what has been made, so that each recipe is looked up in the cache again when it is next needed.
    pub fn forget(&self) {
        self.done.borrow_mut().clear();
    }

    /// Makes the needed recipes, and any others whose files they turn out to read. Returns them all.
    pub fn make(&self, recipes: &Recipes, attempt: AttemptFn) -> Result<Vec<FinishedBuild>> {
        let mut made = Vec::new();
        recipes.needed.iter().try_for_each(|recipe| self.make_one(recipe, &recipes.all, attempt, &mut made))?;
        Ok(made)
    }

    /// Makes `recipe` after the recipes whose files it reads, and adds them all to `made`.
    ///
    /// `others` leaves out the recipes that are waiting for this one, so that no two wait for each other.
    fn make_one(
        &self,
        recipe: &Recipe,
        others: &[Recipe],
        attempt: AttemptFn,
        made: &mut Vec<FinishedBuild>,
    ) -> Result<()> {
        let others = others.iter().filter(|other| *other != recipe).cloned().collect_vec();
        let is_in = |made: &[FinishedBuild], wanted: &Recipe| made.iter().any(|build| build.recipe == *wanted);
        while !is_in(made, recipe) {
            let unmade = others.iter().filter(|other| !is_in(made, other)).cloned().collect_vec();
            let (needed, finished) = match self.attempt_unless_done(recipe, &unmade, attempt)? {
                Attempt::Needs(needed) => (needed, None),
                // A build that was done for an earlier profile still brings along the builds that it read from.
                Attempt::Made(build) => (build.result.reads.needs(recipe, &unmade), Some(build)),
            };
            for other in &needed {
                self.make_one(other, &others, attempt, made)?;
            }
            made.extend(finished);
        }
        Ok(())
    }

    /// Calls `attempt`, unless this run has already made the recipe or failed to.
    fn attempt_unless_done(&self, recipe: &Recipe, unmade: &[Recipe], attempt: AttemptFn) -> Result<Attempt> {
        let earlier = self.done.borrow().get(recipe).cloned();
        let outcome = match earlier {
            Some(outcome) => outcome,
            None => match attempt(recipe, unmade) {
                Ok(Attempt::Needs(needed)) => return Ok(Attempt::Needs(needed)),
                Ok(Attempt::Made(build)) => Ok(build),
                Err(error) => Err(format!("{error:#}")),
            },
        };
        self.done.borrow_mut().insert(recipe.clone(), outcome.clone());
        outcome.map(Attempt::Made).map_err(|cause| anyhow!(cause))
    }

    /// Runs a recipe's command once, and logs a line about it. `place` says in that line where it runs, as in " at
    /// main".
    pub fn run(&self, recipe: &Recipe, tree: &SourceTree, place: &str, timeout: Duration) -> Result<TracedRun> {
        let name = printable(recipe.name());
        let announcement = match recipe.trial {
            Some(_) => format!("running {name}{place} once, to see what it reads"),
            None => format!("making {}{place} with `{name}`", recipe.names()),
        };
        run::run(recipe, tree, timeout, &|| (self.log)(&announcement))
    }
}
