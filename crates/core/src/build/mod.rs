//! `build`: makes a profile's files, in the work tree or in a checkout of another revision.
//!
//! The command is traced, and its result is kept with all that it read. It runs again only in a tree where some of
//! that is different, so the two sides of a comparison share one result exactly when nothing that matters has changed.

pub mod command;
mod ownership;
mod python_reads;
mod reads;
mod recipe;
mod results;
mod run;
mod trace;
mod tree;
mod work_tree;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use itertools::Itertools;

pub use ownership::mark_as_built;
pub use reads::{Found, Reads};
pub use recipe::{Recipe, Recipes};
pub use results::{Record, Results};
pub use run::Run;
pub use tree::{Digests, Lender, TOOL_FOLDERS, Tools, Tree, is_generated, is_source_of};

use crate::cache::Cache;
use crate::python::Python;
use crate::util::git::Git;
use crate::util::once::Once;
use work_tree::ShellTools;

pub struct Builder<'a> {
    cache: &'a Cache,
    say: fn(&str),
    /// What has become of each recipe so far, in any tree.
    done: RefCell<HashMap<Recipe, Result<Built, String>>>,
    /// The user's Python, by the folder that it is called from.
    pythons: Once<PathBuf, Rc<Python>>,
}

/// A recipe whose files are in place.
#[derive(Clone)]
pub struct Built {
    pub record: Rc<Record>,
    pub warning: Option<String>,
}

pub enum Attempt {
    Made(Built),
    /// The command reads the files of these recipes, which must be made first.
    Needs(Vec<Recipe>),
}

/// Tries to make a recipe. It is also given the other recipes that have not been made yet.
pub type Attempter<'a> = &'a dyn Fn(&Recipe, &[Recipe]) -> Result<Attempt>;

impl<'a> Builder<'a> {
    /// `say` takes the lines that show its progress.
    pub fn new(cache: &'a Cache, say: fn(&str)) -> Self {
        Self { cache, say, done: RefCell::default(), pythons: Once::default() }
    }

    /// The Python that the user's shell runs in `folder`.
    pub fn python(&self, folder: &Path) -> Result<Rc<Python>> {
        ShellTools { builder: self, folder }.python()
    }

    /// `variables` is as in `Tree`.
    pub fn in_work_tree(
        &self,
        recipes: &Recipes,
        variables: String,
        timeout: Duration,
    ) -> Result<Vec<(Recipe, Built)>> {
        let Some(folder) = recipes.needed.first().map(|recipe| &recipe.folder) else { return Ok(Vec::new()) };
        let root = Git::around(folder).map_or_else(|_| folder.clone(), |git| git.0);
        let tree = Tree { root: &root, variables, tools: &ShellTools { builder: self, folder }, lender: None };
        self.make(recipes, &|recipe, unmade| self.attempt_in_work_tree(recipe, unmade, &tree, timeout))
    }

    /// Makes the needed recipes, and any others whose files they turn out to read. Returns them all.
    pub fn make(&self, recipes: &Recipes, attempt: Attempter) -> Result<Vec<(Recipe, Built)>> {
        let mut made = Vec::new();
        recipes.needed.iter().try_for_each(|recipe| self.make_one(recipe, &recipes.all, attempt, &mut made))?;
        Ok(made)
    }

    /// `others` leaves out the recipes that are waiting for this one, so that no two wait for each other.
    fn make_one(
        &self,
        recipe: &Recipe,
        others: &[Recipe],
        attempt: Attempter,
        made: &mut Vec<(Recipe, Built)>,
    ) -> Result<()> {
        let others = others.iter().filter(|other| *other != recipe).cloned().collect_vec();
        let is_in = |made: &[(Recipe, Built)], wanted: &Recipe| made.iter().any(|(recipe, _)| recipe == wanted);
        while !is_in(made, recipe) {
            let unmade = others.iter().filter(|other| !is_in(made, other)).cloned().collect_vec();
            let earlier = self.done.borrow().get(recipe).cloned();
            let attempted = match earlier {
                Some(earlier) => earlier.map(Attempt::Made),
                None => attempt(recipe, &unmade).map_err(|error| format!("{error:#}")),
            };
            let result = match attempted {
                Ok(Attempt::Needs(needed)) => {
                    needed.iter().try_for_each(|other| self.make_one(other, &others, attempt, made))?;
                    continue;
                }
                Ok(Attempt::Made(built)) => Ok(built),
                Err(cause) => Err(cause),
            };
            self.done.borrow_mut().insert(recipe.clone(), result.clone());
            let built = result.map_err(|cause| anyhow!(cause))?;
            for other in &built.record.reads.needs(recipe, &unmade) {
                self.make_one(other, &others, attempt, made)?;
            }
            made.push((recipe.clone(), built));
        }
        Ok(())
    }

    /// Runs the command once. `place` is for the line that says so, as in " at main".
    pub fn run(&self, recipe: &Recipe, tree: &Tree, place: &str, timeout: Duration) -> Result<Run> {
        run::run(recipe, tree, timeout, &|command| {
            (self.say)(&format!("making {}{place} with {command}", recipe.names()))
        })
    }
}
