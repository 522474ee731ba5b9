//! Runs a profile's `build` command, which makes its model files, in the work tree or in a checkout of another
//! revision.
//!
//! The command is traced, and its outputs are cached together with a list of all that it read. It runs again only in a
//! tree where some of that is different. So the candidate and the baseline share one result exactly when nothing that
//! matters has changed. [`Builder`] is the entry point, and a [`Recipe`] is one command with the files that it makes.

mod builder;
mod inspector;
mod ownership;
mod python_reads;
mod reads;
mod recipe;
mod result_cache;
mod run;
mod source_tree;
mod trace;
mod trial;
mod work_tree;

pub use builder::{Attempt, Builder, FinishedBuild};
pub use ownership::mark_as_built;
pub use reads::{PathState, Reads};
pub use recipe::{Recipe, Recipes};
pub use result_cache::{BuildResult, ResultCache};
pub use run::TracedRun;
pub use source_tree::{BuildTools, Digests, SharedFiles, SourceTree, TOOL_FOLDERS, is_generated, is_source_of};
pub use trial::Trial;
